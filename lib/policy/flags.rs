//! Flags that several commands take.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Arg, ArgAction, Args};

use crate::base::cli::Format;
use crate::base::places::Places;
use crate::policy::config::Role;
use crate::policy::events::Events;
use crate::policy::spec::{Catalog, Spec};

/// What `--project` sets `config` to. No file has this name. A field of its own would break callers
/// that build a `PlaceArgs`.
const NEAREST_PROJECT: &str = "\0project";

fn project_flag() -> Arg {
    let help =
        "Use the nearest mcp.toml in or above the workspace, and its folder as the workspace";
    let flag = Arg::new("project").long("project").help(help).action(ArgAction::SetTrue);
    flag.global(true).conflicts_with("config")
}

#[derive(Args, Clone, Debug)]
#[command(arg = project_flag())]
pub struct PlaceArgs {
    /// The config file [default: $MCP_CONFINE_CONFIG, else ~/.config/mcp-confine/mcp.toml]
    #[arg(long, global = true, value_name = "FILE")]
    #[arg(default_value_if("project", "true", NEAREST_PROJECT))]
    pub config: Option<PathBuf>,

    /// The folder that mounts are relative to [default: the current folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
}

impl PlaceArgs {
    pub(crate) fn find(&self) -> Result<Places> {
        let places = Places::find(self.named_config(), self.workspace.as_deref())?;
        let is_project = self.config.is_some() && self.named_config().is_none();
        if is_project { places.of_nearest_project() } else { Ok(places) }
    }

    /// The file that `--config` names.
    pub fn named_config(&self) -> Option<&Path> {
        self.config.as_deref().filter(|file| *file != Path::new(NEAREST_PROJECT))
    }
}

#[derive(Args, Clone, Debug)]
pub struct SpecArgs {
    /// A server of the config, or - for a spec on standard input
    #[arg(conflicts_with = "spec")]
    pub name: Option<String>,

    /// A file that holds the server's spec, as `mcp-trust show NAME` prints it
    #[arg(long, value_name = "FILE")]
    pub spec: Option<PathBuf>,

    #[command(flatten)]
    pub places: PlaceArgs,
}

impl SpecArgs {
    pub(crate) fn reads_stdin(&self) -> bool {
        self.name.as_deref() == Some("-") || self.spec.as_deref() == Some(Path::new("-"))
    }

    pub(crate) fn load(&self) -> Result<Spec> {
        match (self.name.as_deref(), &self.spec) {
            (Some("-"), _) => Spec::read(Path::new("-")),
            (Some(name), _) => Catalog::open(self.places.find()?)?.spec(name),
            (None, Some(file)) => Spec::read(file),
            (None, None) => bail!("name a server, or give --spec FILE"),
        }
    }
}

#[derive(Args, Clone, Debug)]
pub struct CallerArgs {
    /// The caller's role, which a server's or a tool's `min_role` is compared with
    #[arg(long, default_value = "user")]
    pub role: Role,

    /// Who the session is for, as the log and confirms name them
    #[arg(long, value_name = "NAME")]
    pub actor: Option<String>,

    /// Show the end of a server's stderr only if the server fails
    #[arg(long)]
    pub quiet: bool,
}

#[derive(Args, Clone, Debug)]
pub struct EventArgs {
    /// Write events, as JSON lines, to this open descriptor
    #[arg(long, value_name = "FD", env = Events::VARIABLE, hide_env_values = true)]
    pub events_fd: Option<i32>,
}

impl EventArgs {
    pub(crate) fn open(&self) -> Result<Events> {
        Events::open(self.events_fd)
    }
}

#[derive(Args, Clone, Debug)]
pub struct FormatArgs {
    /// How to print the report [default: text on a terminal, json when piped]
    #[arg(long, global = true)]
    pub format: Option<Format>,
}

impl FormatArgs {
    pub(crate) fn choose(&self) -> Format {
        self.format.unwrap_or_else(Format::for_stdout)
    }
}
