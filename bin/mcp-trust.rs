use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mcp_confine::cli::{self, FormatArgs, PlaceArgs};
use mcp_confine::commands::trust;

/// Add, review and approve MCP servers
#[derive(Parser)]
#[command(name = "mcp-trust", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    places: PlaceArgs,

    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Pin a server's code, grants and manifest in the lock
    Approve {
        /// A server of the config
        name: String,
        /// Approve without asking
        #[arg(long, required = true)]
        yes: bool,
        #[command(flatten)]
        tools: trust::ToolArgs,
    },
    /// Print servers' specs, one JSON line each when piped
    Show {
        /// Servers of the config
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
}

fn main() -> ExitCode {
    let Cli { command, places, format } = Cli::parse();
    cli::finish(match command {
        Command::Approve { name, tools, .. } => trust::approve(&places, &name, &tools),
        Command::Show { names } => trust::show(&places, &format, &names),
    })
}
