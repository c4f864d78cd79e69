use std::process::ExitCode;

use clap::Parser;
use mcp_confine::commands::sweep;

/// Remove the containers, processes and run folders that dead sessions have left
///
/// It removes only what carries the name of an owner of this user that is provably gone, and prints
/// one line for each removal. The exit status is 2 if something could not be removed.
#[derive(Parser)]
#[command(name = "mcp-sweep", version)]
pub struct Cli {
    #[command(flatten)]
    options: sweep::Options,
}

fn main() -> ExitCode {
    mcp_confine::cli::finish(sweep::run(&Cli::parse().options))
}
