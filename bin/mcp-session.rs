use std::process::ExitCode;

use clap::Parser;
use mcp_confine::cli;
use mcp_confine::commands::session;
use mcp_confine::flags::{CallerArgs, PlaceArgs};

/// Serve confined, pinned MCP servers to a client on standard input and output
#[derive(Parser)]
#[command(name = "mcp-session", version)]
pub struct Cli {
    /// The servers. One keeps its tool names; with several, or none for all that this workspace
    /// offers, tools are named SERVER__TOOL
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Print the shell script that does the same for each server, and start nothing
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    caller: CallerArgs,

    #[command(flatten)]
    places: PlaceArgs,
}

fn main() -> ExitCode {
    let Cli { names, explain, caller, places } = Cli::parse();
    cli::finish(session::serve(&names, explain, &caller, &places))
}
