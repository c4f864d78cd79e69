//! The flags of `mcp-trust import` and `mcp-trust unwrap`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;

use super::clients::Client;
use super::locations::Location;
use crate::base::places::Places;
use crate::base::text;

#[derive(Args, Clone, Debug)]
pub struct FileArgs {
    /// A client's config file
    #[arg(required_unless_present = "client")]
    file: Option<PathBuf>,

    /// This client's own configs, and its configs in the workspace; with FILE, whose file that is
    #[arg(long, ignore_case = true)]
    client: Option<Client>,
}

#[derive(Args, Clone, Debug)]
pub struct ImportArgs {
    #[command(flatten)]
    pub files: FileArgs,

    /// Point the client at mcp-session for each server that is approved, keeping a backup; on a
    /// terminal, offer to review the others first
    #[arg(long)]
    pub wrap: bool,

    /// Put a project's servers in its own mcp.toml, and wrap them with no path of this machine
    #[arg(long, conflicts_with = "config")]
    pub shared: bool,

    /// Report what would be imported, and write neither the config nor the client's file
    #[arg(long, conflicts_with = "wrap")]
    pub dry_run: bool,

    /// Take only this entry of the client's file
    #[arg(long, value_name = "NAME")]
    pub(super) only: Vec<String>,

    /// The hosts that a new entry may reach, or `public` or `none`, in place of those proposed
    #[arg(long, value_name = "NAME=HOST,…", value_parser = pair)]
    network: Vec<(String, String)>,

    /// Import an entry under another name, or use a server of the config for it
    #[arg(long = "as", value_name = "NAME=SERVER", value_parser = pair)]
    server: Vec<(String, String)>,
}

fn pair(written: &str) -> Result<(String, String)> {
    let (name, value) = written.rsplit_once('=').context("write the entry's name and `=` first")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl FileArgs {
    /// The client files to work on. It fails if there are none.
    pub(crate) fn locations(&self, places: &Places) -> Result<Vec<Location>> {
        if let Some(file) = &self.file {
            return Ok(vec![Location::of(file, self.client)?]);
        }
        let client = self.client.context("name a file, or give --client")?;
        let (present, absent): (Vec<_>, Vec<_>) = Location::all(&[client], &places.workspace)?
            .into_iter()
            .partition(|it| it.path.exists());
        if present.is_empty() {
            let paths: Vec<_> = absent.iter().map(|it| it.path.display().to_string()).collect();
            bail!("{client} has no config at {}; name its file", paths.join(" or "));
        }
        Ok(present)
    }
}

impl ImportArgs {
    pub(super) fn hosts_for(&self, entry: &str) -> Vec<String> {
        let lists = self.network.iter().filter(|(name, _)| name == entry);
        lists.flat_map(|(_, hosts)| hosts.split(',')).map(|host| host.trim().to_owned()).collect()
    }

    pub(super) fn server_for(&self, entry: &str) -> Option<&str> {
        self.server.iter().rfind(|(name, _)| name == entry).map(|(_, server)| server.as_str())
    }

    /// Fails if a flag names an entry that does not exist, which is probably a typo.
    pub(super) fn check_names(&self, entries: &[String]) -> Result<()> {
        let paired = self.network.iter().chain(&self.server).map(|(name, _)| name);
        if let Some(name) = self.only.iter().chain(paired).find(|name| !entries.contains(name)) {
            let nearest = text::nearest(name, entries.iter().map(String::as_str));
            let hint = nearest.map(|it| format!("; did you mean `{}`?", text::excerpt(it)));
            bail!("the client has no entry `{}`{}", text::excerpt(name), hint.unwrap_or_default());
        }
        Ok(())
    }
}
