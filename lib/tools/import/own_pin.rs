//! Servers whose pinned folder also holds a client's config, which wrapping edits.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ValueEnum;

use super::clients::Client;
use super::locations::project_files;
use crate::base::files::resolved;
use crate::base::places::Places;
use crate::enforce::consent;
use crate::policy::config::Entry;
use crate::policy::spec::Catalog;

/// Claude Code writes this file at each permission that is granted.
const CLAUDE_PERMISSIONS: &str = ".claude/settings.local.json";

/// Has a new entry ignore the clients' configs in its folder, of which `file` may be one.
pub fn ignore_configs(entry: &mut Entry, places: &Places, file: &Path) -> Option<String> {
    let folder = folder_of(entry, places)?;
    let clients = Client::value_variants().iter();
    let configs = clients.flat_map(|client| project_files(*client, &folder));
    let mut paths: Vec<_> = configs.chain([file.to_owned()]).filter(|it| it.is_file()).collect();
    if paths.contains(&folder.join(".mcp.json")) {
        paths.push(folder.join(CLAUDE_PERMISSIONS));
    }
    let inside = |path: &PathBuf| Some(resolved(path).strip_prefix(&folder).ok()?.to_owned());
    let names: BTreeSet<_> = paths.iter().filter_map(inside).map(|it| glob_for(&it)).collect();
    entry.ignore = names.iter().flat_map(|name| name.parse()).collect();
    let names = Vec::from_iter(names).join(", ");
    (!names.is_empty()).then(|| format!("its pin leaves out, and it cannot read: {names}"))
}

/// Fails if an edit of `file` would change the pin of an approved server.
pub fn check_is_unpinned(catalog: &Catalog, file: &Path) -> Result<()> {
    let file = resolved(file);
    for entry in catalog.config.servers.iter().filter(|entry| !entry.dev) {
        let folder = folder_of(entry, &catalog.places);
        let Some(inside) = folder.and_then(|it| file.strip_prefix(it).ok()) else { continue };
        let is_ignored =
            |path: &Path| entry.ignore.iter().any(|it| it.matches(path, path != inside));
        if !inside.ancestors().any(is_ignored) && catalog.lock.approval(&entry.name)?.is_some() {
            bail!(
                "wrapping would edit a file in the pin of {0}; add {1:?} to `ignore` in that \
                 entry, and run `mcp-trust approve {0}`",
                entry.name,
                glob_for(inside)
            );
        }
    }
    Ok(())
}

fn glob_for(inside: &Path) -> String {
    format!("/{}", glob::Pattern::escape(&inside.to_string_lossy()))
}

/// In a project's config, spells paths from the config's folder, so that they hold in every clone.
pub fn make_portable(entry: &mut Entry, places: &Places) {
    if !consent::is_shared(places) {
        return;
    }
    let has_own_program = entry.path.is_none() && entry.package.is_none() && entry.image.is_none();
    let program = entry.command.first_mut().filter(|word| has_own_program && word.contains('/'));
    let top = resolved(places.config_folder());
    let workspaces = entry.workspaces.iter_mut().flatten();
    for written in entry.path.iter_mut().chain(workspaces).chain(program) {
        let Ok(path) = places.configured_path(written) else { continue };
        if let Ok(inside) = path.strip_prefix(&top) {
            *written = format!("./{}", inside.display()).trim_end_matches('/').to_owned();
        }
    }
}

fn folder_of(entry: &Entry, places: &Places) -> Option<PathBuf> {
    places.configured_path(entry.path.as_ref()?).ok().map(|path| resolved(&path))
}
