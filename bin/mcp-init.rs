use std::process::ExitCode;

use clap::Parser;
use mcp_confine::commands::init;

/// The first process inside each sandbox; mcp-run starts it, and it is not run by hand
///
/// It starts the server, reaps its children, carries its connections to the proxy, and ends
/// everything inside when mcp-run is gone.
#[derive(Parser)]
#[command(name = "mcp-init", version)]
pub struct Cli {
    #[command(flatten)]
    options: init::Options,
}

fn main() -> ExitCode {
    mcp_confine::cli::finish(init::run(&Cli::parse().options))
}
