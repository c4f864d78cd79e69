//! Finding the clients' config files, and telling whose a file is.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use clap::ValueEnum;
use serde_json::Value;

use super::clients::{Client, FOLDERS};
use crate::base::files::{self, resolved};
use crate::base::{input_limits, places};

/// The files that mark the top of a Claude Code plugin and of a Gemini CLI extension.
pub const PLUGIN_MANIFESTS: [&str; 2] = [".claude-plugin/plugin.json", "gemini-extension.json"];

/// A client's config, which need not exist.
#[derive(Clone, Debug)]
pub struct Location {
    pub path: PathBuf,
    pub client: Option<Client>,
    /// The project to which the whole file belongs.
    pub project: Option<PathBuf>,
}

impl Location {
    /// Describes a config file. Its client is `client`, or else is inferred from the path.
    pub fn of(path: &Path, client: Option<Client>) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let real = resolved(&path);
        for &known in Client::value_variants() {
            if own_files(known)?.iter().any(|own| resolved(own) == real) {
                return Ok(Self { path, client: client.or(Some(known)), project: None });
            }
        }
        for &known in Client::value_variants() {
            let mut patterns = known.facts().in_project.iter();
            if let Some(project) = patterns.find_map(|pattern| start_of(&path, pattern)) {
                return Ok(Self { path, client: client.or(Some(known)), project: Some(project) });
            }
        }
        Ok(Self { path, client, project: None })
    }

    /// Whether the file may have come with a repository. A home that is kept in git is not one.
    pub fn may_be_cloned(&self) -> bool {
        let home = places::home().unwrap_or_default();
        let mut folders = self.path.ancestors().take_while(|folder| *folder != home);
        self.project.is_some() || folders.any(|folder| folder.join(".git").exists())
    }

    /// The files of these clients, each once: the user's own, and then the workspace's.
    pub fn all(clients: &[Client], workspace: &Path) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for &client in clients {
            let at = |project: Option<&Path>, path| Self {
                path,
                client: Some(client),
                project: project.map(resolved),
            };
            all.extend(own_files(client)?.into_iter().map(|path| at(None, path)));
            all.extend(project_files(client, workspace).map(|path| at(Some(workspace), path)));
        }
        let mut seen = HashSet::new();
        all.retain(|location| seen.insert(resolved(&location.path)));
        Ok(all)
    }

    /// The folder of the plugin or extension that holds this file, or else the file's own.
    pub fn plugin_folder(&self) -> &Path {
        let is_top = |it: &&Path| PLUGIN_MANIFESTS.iter().any(|mark| it.join(mark).is_file());
        let mut above = self.path.ancestors().skip(1).take(3);
        above.find(is_top).unwrap_or(files::folder_of(&self.path))
    }

    /// Whether the client replaces this file when it updates a plugin or an extension.
    pub fn is_of_a_plugin(&self) -> bool {
        self.project.is_none()
            && self.path.iter().any(|part| part == "plugins" || part == "extensions")
    }
}

pub fn project_files(client: Client, project: &Path) -> impl Iterator<Item = PathBuf> {
    client.facts().in_project.iter().flat_map(move |pattern| matches(project, pattern))
}

fn own_files(client: Client) -> Result<Vec<PathBuf>> {
    let patterns = client.facts().own.iter();
    let mut paths = patterns.map(|pattern| in_home(pattern)).collect::<Result<Vec<_>>>()?.concat();
    if client == Client::ClaudeCode {
        paths.extend(claude_plugins()?.iter().flat_map(|plugin| files_of_plugin(plugin)));
    }
    Ok(paths)
}

fn in_home(pattern: &str) -> Result<Vec<PathBuf>> {
    let (home, (first, rest)) = (places::home()?, pattern.split_once('/').unwrap_or((pattern, "")));
    let Some((_, variable, usual)) = FOLDERS.iter().find(|(name, ..)| *name == first) else {
        return Ok(matches(&home, pattern));
    };
    let moved = env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    Ok(matches(&moved.unwrap_or_else(|| home.join(usual)), rest))
}

/// The paths that a pattern stands for. One with no `*` need not exist.
fn matches(start: &Path, pattern: &str) -> Vec<PathBuf> {
    let step = |paths: Vec<PathBuf>, name: &str| {
        if name != "*" {
            return paths.iter().map(|path| path.join(name)).collect();
        }
        let inside = paths.iter().flat_map(fs::read_dir).flatten().flatten();
        let mut inside: Vec<_> = inside.map(|entry| entry.path()).collect();
        inside.sort();
        inside
    };
    pattern.split_terminator('/').fold(vec![start.to_owned()], step)
}

/// The folder from which `pattern` leads to `path`.
fn start_of(path: &Path, pattern: &str) -> Option<PathBuf> {
    let up = |path: PathBuf, name: &str| {
        path.parent().filter(|_| name == "*" || path.ends_with(name)).map(Path::to_owned)
    };
    pattern.rsplit('/').try_fold(path.to_owned(), up).map(|folder| resolved(&folder))
}

/// The folders of Claude Code's plugins. Its cache also keeps replaced versions, which it marks.
fn claude_plugins() -> Result<Vec<PathBuf>> {
    let mut folders = in_home("$CLAUDE/plugins/cache/*/*/*")?;
    folders.retain(|folder| !folder.join(".orphaned_at").exists());
    for list in in_home("$CLAUDE/plugins/installed_plugins.json")? {
        let list = json_at(&list);
        let plugins = list["plugins"].as_object().into_iter().flat_map(|it| it.values());
        let installs = plugins.flat_map(one_or_many);
        folders.extend(installs.filter_map(|it| it["installPath"].as_str()).map(PathBuf::from));
    }
    Ok(folders)
}

/// A plugin's manifest may hold servers, or name further files that do.
fn files_of_plugin(folder: &Path) -> Vec<PathBuf> {
    let manifest = folder.join(PLUGIN_MANIFESTS[0]);
    let servers = json_at(&manifest)["mcpServers"].take();
    let named = one_or_many(&servers).iter().filter_map(Value::as_str).chain([".mcp.json"]);
    let mut paths: Vec<_> = named.map(|name| folder.join(name).components().collect()).collect();
    paths.extend(servers.is_object().then_some(manifest));
    paths.retain(|path| path.is_file());
    paths
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A JSON file that only points at others. One that the client could not read either is empty.
fn json_at(path: &Path) -> Value {
    let text = files::read_text(path, input_limits::CONFIG_BYTES).ok().flatten();
    text.and_then(|text| serde_json::from_str(&text).ok())
        .filter(Value::is_object)
        .unwrap_or_default()
}
