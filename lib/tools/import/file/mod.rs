//! A client's config file, and the servers in it.

mod edited;
mod json;
mod json_edit;
mod launch;
mod toml;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};

use super::clients::Client;
use super::locations::Location;
use crate::base::{files, input_limits, places};

pub use edited::EditedFile;
pub use launch::{LOGIN_KEYS, Launch, launch_of};

/// The size limit of a client's JSON. It is large because Claude Code keeps its history there too.
const MOST_BYTES: usize = 64 * input_limits::MIB;

const SERVER_MAPS: [&[&str]; 8] = [
    &["mcpServers"],
    &["servers"],
    &["context_servers"],
    &["mcp_servers"],
    &["mcp", "servers"],
    &["mcp.servers"],
    &["amp.mcpServers"],
    &["mcp"],
];

pub struct ClientFile {
    pub location: Location,
    /// The parts of the file that can hold servers.
    root: Value,
}

/// One entry of a file.
#[derive(Clone, Debug)]
pub struct Listed {
    /// The keys that lead to it. The last is its name.
    pub keys: Vec<String>,
    pub value: Value,
    pub project: Option<PathBuf>,
}

impl ClientFile {
    pub fn read(location: &Location) -> Result<Self> {
        let bytes = bytes_of(location)?;
        let file = files::decode(bytes).and_then(|text| Self::parse(location, &text));
        file.with_context(|| location.path.display().to_string())
    }

    fn parse(location: &Location, text: &str) -> Result<Self> {
        let root = match is_toml(location) {
            true => toml::parse(text)?,
            false => json::parse(text, &SERVER_MAPS.map(|keys| keys[0]))?,
        };
        for keys in &SERVER_MAPS[..4] {
            let is_empty = |list: &Vec<Value>| list.is_empty();
            match at(&root, keys) {
                None | Some(Value::Null | Value::Object(_)) => {}
                Some(other) if other.as_array().is_some_and(is_empty) => {}
                Some(_) => bail!("`{}` must map each server's name to its entry", keys[0]),
            }
        }
        Ok(Self { location: location.clone(), root })
    }

    pub fn servers(&self) -> Vec<Listed> {
        let mut servers = Vec::new();
        let mut add = |keys: &[&str], project: Option<&Path>| {
            for (name, value) in
                at(&self.root, keys).and_then(Value::as_object).into_iter().flatten()
            {
                // Under `mcp` and at the top, some files keep settings and others servers.
                let is_shared = keys == ["mcp"] || keys.is_empty();
                if !is_shared || value.get("command").or(value.get("url")).is_some() {
                    let keys = keys.iter().copied().chain([name.as_str()]).map(str::to_owned);
                    let project = project.map(files::resolved);
                    servers.push(Listed { keys: keys.collect(), value: value.clone(), project });
                }
            }
        };
        for keys in SERVER_MAPS {
            add(keys, self.location.project.as_deref());
        }
        // A plugin's file may be a bare map of servers.
        let is_bare = SERVER_MAPS.iter().all(|keys| at(&self.root, keys).is_none());
        let name = self.location.path.to_string_lossy();
        if is_bare && (name.ends_with("mcp.json") || self.location.is_of_a_plugin()) {
            add(&[], self.location.project.as_deref());
        }
        for folder in self.root["projects"].as_object().into_iter().flat_map(Map::keys) {
            add(&["projects", folder, "mcpServers"], Some(Path::new(folder)));
        }
        servers
    }

    pub fn entry(&self, keys: &[String]) -> Option<&Value> {
        at(&self.root, keys)
    }

    pub fn is_toml(&self) -> bool {
        is_toml(&self.location)
    }
}

impl Listed {
    pub fn name(&self) -> &str {
        self.keys.last().map_or("", String::as_str)
    }

    /// Whether the entry starts our `mcp-session`. A program of that name inside the project does
    /// not count.
    pub fn is_wrapped(&self) -> bool {
        let is_installed = |program: &Path| {
            let is_in = |project: &PathBuf| files::resolved(program).starts_with(project);
            program.as_os_str() == "mcp-session"
                || places::sibling("mcp-session").is_ok_and(|ours| ours == program)
                || (program.is_absolute() && !self.project.as_ref().is_some_and(is_in))
        };
        starts_a_session(&self.value) && program_of(&self.value).is_some_and(is_installed)
    }

    pub fn is_disabled(&self) -> bool {
        let says = |key: &str, flag: bool| match &self.value[key] {
            Value::String(word) => word.eq_ignore_ascii_case(&flag.to_string()),
            other => *other == flag,
        };
        says("disabled", true) || says("enabled", false)
    }
}

/// Whether an entry starts a program called `mcp-session`.
pub fn starts_a_session(entry: &Value) -> bool {
    program_of(entry).is_some_and(|program| program.ends_with("mcp-session"))
}

fn program_of(entry: &Value) -> Option<&Path> {
    let command = &entry["command"];
    command.as_str().or(command[0].as_str()).or(command["path"].as_str()).map(Path::new)
}

pub fn bytes_of(location: &Location) -> Result<Vec<u8>> {
    let limit = if is_toml(location) { input_limits::CONFIG_BYTES } else { MOST_BYTES };
    let bytes = files::read_bytes(&location.path, limit)?;
    bytes.with_context(|| format!("{}: no such file", location.path.display()))
}

fn is_toml(location: &Location) -> bool {
    location.client == Some(Client::Codex)
        || location.path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"))
}

fn at<'a>(root: &'a Value, keys: &[impl AsRef<str>]) -> Option<&'a Value> {
    keys.iter().try_fold(root, |value, key| value.get(key.as_ref()))
}
