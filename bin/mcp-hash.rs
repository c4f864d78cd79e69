use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mcp_confine::cli;
use mcp_confine::commands::hash::{self, Check, GateFormat};
use mcp_confine::flags::{FormatArgs, PlaceArgs, SpecArgs};

/// Hash, read, compare and check the manifests of MCP servers
#[derive(Parser)]
#[command(name = "mcp-hash", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    /// A manifest, a tools/list result or a whole JSON-RPC reply to hash; - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,

    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Print a server's live manifest, read through its own sandbox or transport
    Read(SpecArgs),

    /// Show what differs between two manifests; exit 1 if anything does
    Diff {
        /// The earlier manifest, or - for standard input
        old: PathBuf,
        /// The later manifest, or - for standard input
        new: PathBuf,
        #[command(flatten)]
        format: FormatArgs,
    },

    /// The CI gate: exit 0 if servers are as approved, 1 if not, 2 if it could not tell
    Check {
        /// The servers to check [default: all that are not disabled]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Compare this manifest, or standard input for -, instead of starting the server
        #[arg(long, value_name = "FILE")]
        manifest: Option<PathBuf>,
        /// Compare only code and grants: start nothing and read no credential
        #[arg(long)]
        offline: bool,
        /// Give the servers, for this run, all that the lock asks of this machine
        #[arg(long, conflicts_with = "offline")]
        yes: bool,
        /// Also hold the servers to this policy, beside the machine's and $MCP_CONFINE_POLICY
        #[arg(long, value_name = "FILE")]
        policy: Vec<PathBuf>,
        /// How to print the report [default: text on a terminal, json when piped]
        #[arg(long)]
        format: Option<GateFormat>,
        #[command(flatten)]
        places: PlaceArgs,
    },
}

fn main() -> ExitCode {
    let Cli { file, command } = Cli::parse();
    cli::finish(match &command {
        None => hash::hash(&file),
        Some(Command::Read(server)) => hash::read(server),
        Some(Command::Diff { old, new, format }) => hash::diff(old, new, format),
        Some(Command::Check { names, manifest, offline, yes, policy, format, places }) => {
            hash::check_under(
                policy,
                &Check {
                    names,
                    manifest: manifest.as_deref(),
                    offline: *offline,
                    yes: *yes,
                    format: *format,
                    places,
                },
            )
        }
    })
}
