use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;
use mcp_confine::cli;
use mcp_confine::commands::guard::{self, Options};
use mcp_confine::flags::{CallerArgs, SpecArgs};

#[allow(dead_code, clippy::duplicate_mod, reason = "it is a program of its own too")]
#[path = "mcp-run.rs"]
mod run;

/// Check one MCP server's pin and every call to it, between a client on stdio and that server
#[derive(Parser)]
#[command(name = "mcp-guard", version)]
pub struct Cli {
    #[command(flatten)]
    server: SpecArgs,

    #[command(flatten)]
    caller: CallerArgs,

    /// The session's id in the log [default: a random one]
    #[arg(long, value_name = "ID")]
    session: Option<String>,

    /// With --spec, read the server's entry again when the config or the lock changes, as is done for a name
    #[arg(long)]
    follow: bool,

    /// Sign a fatal error as mcp-session, which is the command that the person ran
    #[arg(long, hide = true)]
    for_driver: bool,

    /// The command that speaks for the server [default: mcp-run or mcp-http, with the same spec]
    #[arg(last = true)]
    command: Vec<OsString>,
}

fn main() -> ExitCode {
    if guard::is_started_as_run() {
        return run::Cli::parse_from(std::env::args_os().skip(1)).run();
    }
    let Cli { server, caller, session, follow, for_driver, command } = Cli::parse();
    let session = session.as_deref();
    let outcome =
        guard::serve(Options { server: &server, caller: &caller, session, follow, command });
    if for_driver { cli::finish_as("mcp-session", outcome) } else { cli::finish(outcome) }
}
