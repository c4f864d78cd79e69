use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mcp_confine::cli;
use mcp_confine::commands::audit::{self, FilterArgs};
use mcp_confine::flags::{FormatArgs, PlaceArgs};

/// Query, sum up and verify the log of MCP sessions
#[derive(Parser)]
#[command(name = "mcp-audit", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    /// Go on showing events and the servers' stderr as they come, from a minute ago or --since
    #[arg(long, short)]
    follow: bool,

    #[command(flatten)]
    filter: FilterArgs,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    places: PlaceArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Count each server's calls, refusals, and hosts reached and refused
    Summary,

    /// Check each log's chain of hashes; exit 1 if a line was changed or removed
    Verify {
        /// The log files [default: all in the data folder]
        files: Vec<PathBuf>,
    },
}

fn main() -> ExitCode {
    let Cli { command, follow, filter, format, places } = Cli::parse();
    cli::finish(match command {
        None => audit::query(&filter, follow, &format, &places),
        Some(_) if follow => Err(anyhow::anyhow!("--follow shows events, so it takes no command")),
        Some(Command::Summary) => audit::summary(&filter, &format, &places),
        Some(Command::Verify { files }) => audit::verify(&files, &filter, &format, &places),
    })
}
