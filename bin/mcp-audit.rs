use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};
use mcp_confine::cli::{self, Format};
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

    /// How to print the report [default: text on a terminal, json when piped]
    #[arg(long, global = true)]
    format: Option<Form>,

    #[command(flatten)]
    places: PlaceArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Form {
    Text,
    Json,
    /// For `report`, whose text is Markdown
    Markdown,
}

#[derive(Subcommand)]
enum Command {
    /// Count each server's calls, refusals, and hosts reached and refused
    Summary,

    /// Print one document for a security review: each server's source, grants, proof and activity
    Report,

    /// Check each log's chain of hashes; exit 1 if a line was changed or removed
    Verify {
        /// The log files [default: all in the data folder]
        files: Vec<PathBuf>,
    },
}

fn main() -> ExitCode {
    let Cli { command, follow, filter, format, places } = Cli::parse();
    let is_markdown = format == Some(Form::Markdown);
    let format = format.map(|it| if it == Form::Json { Format::Json } else { Format::Text });
    let format = FormatArgs { format };
    cli::finish(match command {
        Some(Command::Report) if !follow => audit::report(&filter, &format, &places),
        _ if is_markdown => Err(anyhow::anyhow!("only `mcp-audit report` prints Markdown")),
        None => audit::query(&filter, follow, &format, &places),
        Some(Command::Summary) if !follow => audit::summary(&filter, &format, &places),
        Some(Command::Verify { files }) if !follow => {
            audit::verify(&files, &filter, &format, &places)
        }
        Some(_) => Err(anyhow::anyhow!("--follow shows events, so it takes no command")),
    })
}
