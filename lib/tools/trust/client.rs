//! The entry by which an MCP client starts a server through this toolkit.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::base::places::{self, Places};
use crate::base::text;
use crate::policy::config::{Entry, Name};
use crate::policy::managed;

/// A client's entry. All paths are absolute, since a desktop client has its own `PATH`, folder and
/// variables. A project's entry is committed, so it names no path at all.
#[derive(Serialize)]
pub struct ClientEntry {
    #[serde(skip)]
    name: Name,
    pub command: String,
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}

impl ClientEntry {
    pub fn of(places: &Places, entry: &Entry) -> Result<Self> {
        let home = places::home().unwrap_or_default();
        let mut args = vec![entry.name.to_string()];
        if !places.has_usual_config() {
            args.extend(places.config_flags().iter().map(|word| word.display().to_string()));
        }
        if places.is_project {
            let (name, command) = (entry.name.clone(), "mcp-session".to_owned());
            return Ok(Self { name, command, args, env: BTreeMap::new() });
        }
        let names_it =
            entry.args.iter().chain(entry.env.values()).any(|it| it.contains("${workspace}"));
        if names_it || !entry.mounts.is_empty() {
            args.extend(["--workspace".to_owned(), places.workspace.display().to_string()]);
        }
        let mut env = BTreeMap::new();
        if places.data != home.join(".local/share/mcp-confine") {
            env.insert("MCP_CONFINE_DATA".to_owned(), places.data.display().to_string());
        }
        // Most clients give a server only the variables that its entry names.
        if let Some(policy) = managed::named_file() {
            env.insert(managed::VARIABLE.to_owned(), policy.display().to_string());
        }
        let command = places::sibling("mcp-session")?.display().to_string();
        Ok(Self { name: entry.name.clone(), command, args, env })
    }
}

impl fmt::Display for ClientEntry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let json = serde_json::to_string(self).map_err(|_| fmt::Error)?;
        writeln!(f, "In a client's config, under \"mcpServers\":\n  \"{}\": {json}", self.name)?;
        let call = ["mcp-call"].into_iter().chain(self.args.iter().map(String::as_str));
        writeln!(f, "From a shell:\n  echo '{{…}}' | {} TOOL", text::shell_line(call))
    }
}
