//! `mcp-guard`.

use std::ffi::OsString;

use anyhow::{Result, ensure};

use crate::base::cli::Exit;
use crate::enforce::guard::{self, Caller, Follower, ServerCommand};
use crate::enforce::log;
use crate::os::process;
use crate::policy::flags::{CallerArgs, SpecArgs};

pub struct Options<'a> {
    pub server: &'a SpecArgs,
    pub caller: &'a CallerArgs,
    pub session: Option<&'a str>,
    pub follow: bool,
    pub command: Vec<OsString>,
}

/// Whether this program was started to be `mcp-run`. The process then takes that name.
pub fn is_started_as_run() -> bool {
    let is_run = std::env::args_os().nth(1).is_some_and(|word| word == ServerCommand::AS_RUN);
    if is_run {
        process::set_name(c"mcp-run");
    }
    is_run
}

pub fn serve(options: Options) -> Result<Exit> {
    let Options { server, caller, session, follow, command } = options;
    ensure!(!server.reads_stdin(), "standard input is the client's; give the spec as --spec FILE");
    process::share_one_heap();
    process::end_with_parent()?;
    let caller = Caller {
        role: caller.role,
        actor: caller.actor.clone(),
        quiet: caller.quiet,
        session: session.map_or_else(log::new_session_id, str::parse)?,
    };
    // Start watching the files before reading them, so that no change is missed.
    let by_name = server.name.as_ref().map(|_| server.places.find()).transpose()?;
    let mut follower = by_name.map(|places| Follower::new(&places));
    let spec = server.load()?;
    let followed_file = server.spec.clone().filter(|_| follow);
    if let Some(file) = &followed_file {
        ensure!(
            command.is_empty() || command.iter().any(|word| file == word),
            "with --follow, the command after -- must have {} as a word of its own, so that it can be given the new spec",
            file.display()
        );
        follower = Some(Follower::new(&spec.places).since(file.metadata()?.modified()?));
    }
    guard::serve(spec, follower, ServerCommand::of(command, followed_file), caller)
}
