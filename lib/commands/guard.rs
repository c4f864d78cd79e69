//! `mcp-guard`.

use std::ffi::OsString;

use anyhow::{Result, ensure};

use crate::audit;
use crate::cli::Exit;
use crate::flags::{CallerArgs, SpecArgs};
use crate::guard::{self, Caller, ServerCommand};

pub struct Options<'a> {
    pub server: &'a SpecArgs,
    pub caller: &'a CallerArgs,
    pub session: Option<&'a str>,
    pub command: Vec<OsString>,
}

pub fn serve(options: Options) -> Result<Exit> {
    let Options { server, caller, session, command } = options;
    ensure!(!server.reads_stdin(), "standard input is the client's; give the spec as --spec FILE");
    let caller = Caller {
        role: caller.role,
        actor: caller.actor.clone(),
        quiet: caller.quiet,
        session: session.map_or_else(audit::new_session_id, str::parse)?,
    };
    guard::serve(server.load()?, ServerCommand::of(command), caller)
}
