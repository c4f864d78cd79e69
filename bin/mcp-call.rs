use std::process::ExitCode;

use clap::Parser;
use mcp_confine::cli;
use mcp_confine::commands::call;
use mcp_confine::flags::{CallerArgs, PlaceArgs};

/// Make one guarded call to an MCP tool: JSON arguments on standard input, the result on standard output
#[derive(Parser)]
#[command(name = "mcp-call", version)]
pub struct Cli {
    /// A server of the config
    name: String,

    /// One of its tools that is on
    tool: String,

    #[command(flatten)]
    caller: CallerArgs,

    #[command(flatten)]
    places: PlaceArgs,
}

fn main() -> ExitCode {
    let Cli { name, tool, caller, places } = Cli::parse();
    cli::finish(call::call(&name, &tool, &caller, &places))
}
