use std::process::ExitCode;

use clap::Parser;
use mcp_confine::commands::prove;

/// Show what a server's sandbox refuses, by running probes in the server's place
///
/// Each attempt is made inside the sandbox, and again outside it as a control. None of the server's
/// code runs, no file's content is printed, and no other host is contacted. The exit status is 1 if
/// anything that is not granted, or any --path, was reached.
#[derive(Parser)]
#[command(name = "mcp-prove", version)]
pub struct Cli {
    #[command(flatten)]
    options: prove::Options,
}

fn main() -> ExitCode {
    mcp_confine::cli::finish(prove::run(&Cli::parse().options))
}
