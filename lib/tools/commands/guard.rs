//! `mcp-guard`.

use std::ffi::OsString;

use anyhow::{Result, ensure};

use crate::base::cli::Exit;
use crate::enforce::guard::{self, Caller, ServerCommand};
use crate::enforce::log;
use crate::policy::flags::{CallerArgs, SpecArgs};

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
        session: session.map_or_else(log::new_session_id, str::parse)?,
    };
    guard::serve(server.load()?, ServerCommand::of(command), caller)
}
