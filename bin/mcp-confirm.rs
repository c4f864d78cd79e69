use std::process::ExitCode;

use clap::Parser;
use mcp_confine::cli;
use mcp_confine::commands::confirm;

/// Answer, in this terminal, the calls of your MCP sessions that wait for a confirm
#[derive(Parser)]
#[command(name = "mcp-confirm", version)]
pub struct Cli {
    /// Act as a `confirm` program: show the one question on standard input in a desktop window
    #[arg(long)]
    dialog: bool,
}

fn main() -> ExitCode {
    cli::finish(if Cli::parse().dialog { confirm::in_dialog() } else { confirm::in_terminal() })
}
