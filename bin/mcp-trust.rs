use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mcp_confine::cli;
use mcp_confine::commands::apparmor;
use mcp_confine::commands::import::{FileArgs, ImportArgs};
use mcp_confine::commands::trust::{AddArgs, ApprovalArgs, Role, SetupArgs, ToolArgs, Trust};
use mcp_confine::flags::{FormatArgs, PlaceArgs};

/// Add, review and approve MCP servers
///
/// Approval pins a server's code, grants and manifest in mcp.lock. A session offers only what is
/// pinned there, and nothing is approved without a terminal or --yes.
#[derive(Parser)]
#[command(name = "mcp-trust", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten, next_help_heading = "Common options")]
    places: PlaceArgs,

    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Install, review and approve a new server, and print its entry for a client
    Add(Box<AddArgs>),

    /// Search the built-in profiles of well-known servers, which `add NAME` uses
    Catalog {
        /// Words to find in a profile's name, description, package or hosts [default: list all]
        #[arg(value_name = "WORD")]
        words: Vec<String>,
    },

    /// Copy the servers of a client's config into mcp.toml, and wrap those that are approved
    Import(ImportArgs),

    /// Put back the entries that `import --wrap` replaced in a client's config
    Unwrap(FileArgs),

    /// After a clone: agree to the project's approved servers, install them and give them your keys
    Join {
        /// Servers of the project [default: all that are not disabled]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Agree to all that they ask of this machine
        #[arg(long, short)]
        yes: bool,
    },

    /// Install servers' packages and images, exactly as the lock has them where it does
    Pull {
        /// Servers of the config [default: all that are not disabled]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },

    /// Start a server in its sandbox, and show its grants, its tools and what has changed
    Review {
        /// A server of the config
        name: String,
        /// Show only the matching tools, prompts and templates, with every field
        #[arg(long, value_name = "GLOB")]
        tool: Vec<String>,
        /// Also show every field of everything that the server declares
        #[arg(long, conflicts_with = "tool")]
        full: bool,
        /// Start it without asking, with grants that are not yet agreed to; this approves nothing
        #[arg(long, short)]
        yes: bool,
    },

    /// Pin a server's code, grants and manifest as they are now, and turn tools on
    ///
    /// Several servers are shown in one table, with one decision for all that are routine.
    Approve {
        /// Servers of the config
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        approval: ApprovalArgs,
    },

    /// List the packages that have a newer version, and exit with 1 if any has
    Outdated {
        /// Servers of the config [default: all that are not disabled]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },

    /// Review and approve a newer package or image; the old one works until then
    Update {
        /// A server of the config
        #[arg(required_unless_present = "all")]
        name: Option<String>,
        /// Review in turn each package that has a newer version
        #[arg(long, conflicts_with_all = ["name", "expect"])]
        all: bool,
        /// A package's version [default: the newest], or an image's tag
        #[arg(value_name = "VERSION")]
        to: Option<String>,
        #[command(flatten)]
        approval: ApprovalArgs,
    },

    /// List an approved server's tools, or turn some on or off
    Tool {
        /// A server of the config
        name: String,
        /// Turn tools on without asking; turning them off never asks
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        tools: ToolArgs,
    },

    /// Let a server reach more hosts, or see more folders
    Allow {
        /// A server of the config
        name: String,
        /// HOST or *.DOMAIN for ports 443 and 80, or with :PORT or :FIRST-LAST
        #[arg(value_name = "HOST", required_unless_present_any = ["from_log", "real_key", "mount"])]
        hosts: Vec<String>,
        /// Offer the hosts that the server was lately refused
        #[arg(long)]
        from_log: bool,
        /// Also bind this key of the server to the hosts, as NAME or NAME=POSITION
        #[arg(long, value_name = "KEY", requires = "hosts", conflicts_with = "from_log")]
        key: Vec<String>,
        /// Give the server this key itself, where its stand-in cannot work
        #[arg(long, value_name = "KEY", conflicts_with_all = ["hosts", "from_log", "mount"])]
        real_key: Vec<String>,
        /// A folder, as PATH or PATH:write; a relative one starts at the workspace
        #[arg(long, value_name = "FOLDER", conflicts_with_all = ["hosts", "from_log"])]
        mount: Vec<String>,
        /// Allow them without asking
        #[arg(long, short)]
        yes: bool,
    },

    /// Change how a server is installed or started; most changes then need approval
    Set {
        /// A server of the config
        name: String,
        /// A plain variable, never a key; ${workspace} and ${home} expand in the value
        #[arg(long, value_name = "NAME=VALUE")]
        env: Vec<String>,
        #[command(flatten)]
        setup: SetupArgs,
    },

    /// Show each server's state, runtime, network and mounts, without starting any
    List,

    /// Try each runtime and each approved server, check the files and the clients, and give each fix
    Doctor,

    /// Allow sandboxes where AppArmor restricts user namespaces, as on Ubuntu 24.04; it needs root
    Apparmor {
        /// What to do with mcp-confine's AppArmor profile
        action: apparmor::Action,
    },

    /// Print the names of the servers that a session would have, in the config's order
    Names {
        /// Servers of the config [default: all that this workspace offers]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// The caller's role, which each server's `min_role` is compared with
        #[arg(long, default_value = "user")]
        role: Role,
    },

    /// Print servers' specs, one JSON line each when piped
    Show {
        /// Servers of the config
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },

    /// Remove a server from the config and the lock
    Remove {
        /// A server of the config or the lock
        name: String,
        /// Also delete its private homes, with whatever it has stored there
        #[arg(long)]
        purge: bool,
    },
}

fn main() -> ExitCode {
    let Cli { command, places, format } = Cli::parse();
    cli::finish(Trust::new(&places, &format).and_then(|trust| match command {
        Command::Add(args) => trust.add(&args),
        Command::Catalog { words } => trust.search_catalog(&words),
        Command::Import(args) => trust.import(&args),
        Command::Unwrap(args) => trust.unwrap(&args),
        Command::Join { .. } if places.named_config().is_some() => {
            Err(anyhow::anyhow!("join finds the project's config itself; --workspace says where"))
        }
        Command::Join { names, yes } => trust.join(&names, yes),
        Command::Pull { names } => trust.pull(&names),
        Command::Review { name, tool, full, yes } => trust.review(&name, tool, full, yes),
        Command::Approve { names, approval } => trust.approve(&names, &approval),
        Command::Outdated { names } => trust.outdated(&names),
        Command::Update { name: None, approval, .. } => trust.update_all(&approval),
        Command::Update { name: Some(name), to, approval, .. } => {
            trust.update(&name, to.as_deref(), &approval)
        }
        Command::Tool { name, yes, tools } => trust.tool(&name, &tools, yes),
        Command::Allow { name, real_key, yes, .. } if !real_key.is_empty() => {
            trust.allow_real_keys(&name, &real_key, yes)
        }
        Command::Allow { name, mount, yes, .. } if !mount.is_empty() => {
            trust.allow_mounts(&name, &mount, yes)
        }
        Command::Allow { name, hosts, key, from_log, yes, .. } => {
            trust.allow(&name, &hosts, &key, from_log, yes)
        }
        Command::Set { name, env, setup } => trust.set(&name, &setup, &env),
        Command::List => trust.list(),
        Command::Doctor => trust.doctor(),
        Command::Apparmor { action } => apparmor::run(action),
        Command::Names { names, role } => trust.names(&names, role),
        Command::Show { names } => trust.show(&names),
        Command::Remove { name, purge } => trust.remove(&name, purge),
    }))
}
