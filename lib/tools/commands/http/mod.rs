//! `mcp-http`, and the subcommands of `mcp-bind` that deal with OAuth.

mod login;

use anyhow::{Context, Result, ensure};
use url::Url;

pub use crate::enforce::remote::LoginOptions;
pub use login::{LoginArgs, LogoutArgs, RefreshArgs, login, logout, refresh};

use crate::base::cli::Exit;
use crate::enforce::{consent, remote};
use crate::policy::config::{self, Entry, Name, PrivateNetwork};
use crate::policy::events::Event;
use crate::policy::flags::{EventArgs, SpecArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    server: SpecArgs,

    /// A server that is not in the config. It gets no credential
    #[arg(long, conflicts_with_all = ["name", "spec"])]
    url: Option<Url>,

    /// Let the name in --url lead to a private address
    #[arg(long, requires = "url")]
    private_network: bool,

    #[command(flatten)]
    events: EventArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let events = args.events.open()?;
    let (server, outcome) = if let Some(url) = &args.url {
        let entry = entry_for("server".parse()?, url, args.private_network)?;
        (entry.name.to_string(), remote::serve_without_credentials(&entry, &events))
    } else {
        ensure!(
            !args.server.reads_stdin(),
            "standard input carries the messages; give the spec with --spec FILE"
        );
        let spec = args.server.load()?;
        let served = consent::require_to_start(&spec).and_then(|()| remote::serve(&spec, &events));
        (spec.name().to_string(), served)
    };
    let Err(error) = outcome else { return Ok(Exit::Yes) };
    events.send(&Event::Failed { server, reason: format!("{error:#}") });
    Ok(Exit::CouldNotTell)
}

/// Builds the entry for a `--url`, validated like one in the config.
fn entry_for(name: Name, url: &Url, private_network: bool) -> Result<Entry> {
    let private_network = PrivateNetwork::All(private_network);
    let entry = Entry { url: Some(url.clone()), private_network, ..Entry::named(name) };
    config::check_entry(&entry, &[]).context("--url")?;
    Ok(entry)
}
