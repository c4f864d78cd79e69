//! `mcp.toml`: its keys as checked types, and edits that keep the user's comments.

mod choices;
mod credential;
mod edit;
pub mod entries;
mod entry;
mod errors;
mod glob;
mod loose;
mod mount;
mod names;
mod network;
mod quantities;
pub mod references;
mod requirements;
mod rules;
#[cfg(test)]
mod schema;
mod source;
pub mod tables;

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::Spanned;

pub use self::glob::Glob;
pub use choices::{
    Access, Ask, CrossServer, Effect, Engine, OnDrift, OnUnlisted, Role, Runtime, Start, Transport,
};
pub use credential::{Binding, Credential, CredentialSource, CredentialUse, Position};
pub use edit::edit;
pub use entries::server_table;
pub use entry::{Entry, ToolPolicy};
pub use mount::Mount;
pub use names::{Name, is_env_name, is_variable_name};
pub use network::{Network, PrivateNetwork};
pub use quantities::{Age, Seconds, Size};
pub use requirements::{check_python, check_requirement, requirements_in};
pub use rules::check as check_entry;
pub use source::{ImageRef, Package, Registry, Source};

use crate::base::{files, input_limits, text};

/// The `[mcp]` table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    pub runtime: Runtime,
    pub engine: Engine,
    pub confirm: Vec<String>,
    pub confirm_timeout: Option<Seconds>,
    pub start: Start,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Seconds>,
    pub on_drift: OnDrift,
    pub cross_server: CrossServer,
    pub max_message: Option<Size>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_release_age: Option<Age>,
}

impl Settings {
    pub fn confirm_timeout(&self) -> Duration {
        self.confirm_timeout.map_or(Duration::from_secs(120), Seconds::duration)
    }

    pub fn max_message(&self) -> usize {
        self.max_message.map_or(input_limits::MESSAGE_BYTES, |size| size.bytes() as usize)
    }
}

/// The `[policy]` table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Policy {
    pub allow_host_mcp: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub settings: Settings,
    pub policy: Policy,
    pub credentials: Vec<Credential>,
    pub bindings: Vec<Binding>,
    pub servers: Vec<Entry>,
    /// The line on which each of `servers` starts.
    server_lines: Vec<usize>,
}

/// The file as written, with the place of each table for errors that span several keys.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Written {
    mcp: Settings,
    policy: Policy,
    credential: Vec<Spanned<Credential>>,
    binding: Vec<Spanned<Binding>>,
    server: Vec<Spanned<Entry>>,
}

impl Config {
    /// A file that does not exist is a config with nothing in it.
    pub fn load(path: &Path) -> Result<Self> {
        let text = files::read_text(path, input_limits::CONFIG_BYTES)?.unwrap_or_default();
        Self::parse(&text).with_context(|| path.display().to_string())
    }

    pub fn parse(text: &str) -> Result<Self> {
        let Written { mcp: settings, policy, credential, binding, server } = parse_toml(text)?;

        let mut names = HashSet::new();
        let credentials = checked(text, credential, |credential| {
            unique(&mut names, "credential", &credential.name)?;
            credential.check().with_context(|| format!("credential `{}`", credential.name))
        })?;
        let bindings = checked(text, binding, Binding::check)?;
        names.clear();
        let line_ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let line_of =
            |table: &Spanned<Entry>| 1 + line_ends.partition_point(|end| *end < table.span().start);
        let server_lines = server.iter().map(line_of).collect();
        let servers = checked(text, server, |entry| {
            unique(&mut names, "server", &entry.name)?;
            rules::check(entry, &credentials).with_context(|| format!("server `{}`", entry.name))
        })?;
        Ok(Self { settings, policy, credentials, bindings, servers, server_lines })
    }

    pub fn line_of(&self, server: &Name) -> usize {
        let index = self.servers.iter().position(|entry| entry.name == *server);
        index.and_then(|index| self.server_lines.get(index)).copied().unwrap_or(1)
    }

    pub fn server(&self, name: &str) -> Result<&Entry> {
        self.servers.iter().find(|entry| entry.name.as_str() == name).ok_or_else(|| {
            let known = self.servers.iter().map(|entry| entry.name.as_str());
            let hint = match text::nearest(name, known) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => "`mcp-trust list` shows the servers, and `mcp-trust add` adds one".into(),
            };
            anyhow!("no server is named `{}`; {hint}", text::excerpt(name))
        })
    }
}

/// Parses TOML, with errors that are worded for the person who edits the file.
pub fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| errors::explain(text, error.span(), error.message()))
}

fn checked<T>(
    text: &str,
    tables: Vec<Spanned<T>>,
    mut check: impl FnMut(&T) -> Result<()>,
) -> Result<Vec<T>> {
    for table in &tables {
        let line = || format!("line {}", errors::line_at(text, table.span().start));
        check(table.get_ref()).with_context(line)?;
    }
    Ok(tables.into_iter().map(Spanned::into_inner).collect())
}

/// Fails if a name is used twice, ignoring case: names become file names, and some file systems
/// ignore it.
fn unique(seen: &mut HashSet<String>, kind: &str, name: &Name) -> Result<()> {
    if !seen.insert(name.as_str().to_ascii_lowercase()) {
        bail!("there is already a {kind} named `{name}`");
    }
    Ok(())
}
