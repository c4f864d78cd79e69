use std::process::ExitCode;

use clap::Parser;
use mcp_confine::cli;
use mcp_confine::commands::egress::{self, ListenArgs};

/// An HTTP proxy that reaches only the hosts on a list
///
/// The first line of standard input is the policy, as in
/// {"server": "notes", "allow": ["api.example.com", "localhost:5432"]}. The proxy prints a `ready`
/// event, then one `mcp.egress` event for each attempt, and stops when standard input ends.
#[derive(Parser)]
#[command(name = "mcp-egress", version)]
pub struct Cli {
    #[command(flatten)]
    listen: ListenArgs,
}

fn main() -> ExitCode {
    cli::finish(egress::run(&Cli::parse().listen))
}
