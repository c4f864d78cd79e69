//! Which servers need a review of their own. Whatever is not known to be routine does.

use anyhow::Result;

use crate::base::files;
use crate::base::json::Json;
use crate::base::net::Host;
use crate::enforce::consent::{self, Ask, Kind as Asked};
use crate::mcp::manifest::Kind;
use crate::policy::config::{self, Transport};
use crate::policy::spec::Spec;
use crate::tools::trust::env_files::EnvFiles;
use crate::tools::trust::proposal::Proposal;
use crate::tools::trust::review;

/// Keys that a row shows, that grant nothing, or whose grants need consent. A key that a later
/// release adds is thus reviewed until it is listed here.
#[rustfmt::skip]
const ROUTINE_KEYS: &[&str] = &[
    "name", "transport", "package", "image", "path", "url", "command", "args", "env", "python",
    "constraints", "mounts", "hide", "ignore", "network", "proxy_only", "on_unlisted", "runtime",
    "engine", "memory", "pids", "cpus", "tmp", "workspaces", "shared_home", "private", "min_role",
    "roots", "tools", "ask_to_write", "follow_workspace",
];

/// Why the entry is not routine, if it is not. This starts nothing.
pub fn of_entry(spec: &Spec) -> Result<Option<String>> {
    let (entry, grants) = (&spec.entry, spec.grants());
    let is_shared = consent::is_shared(&spec.places);
    let is_routine = |ask: &Ask| match ask.kind {
        Asked::Confirm => !is_shared,
        Asked::Project => true,
        Asked::Workspaces => is_for_this_workspace(spec),
        _ => false,
    };
    let has_settings = grants.settings.iter().flatten().next().is_some();
    let reason = if entry.transport() == Transport::HostProcess {
        "runs UNCONFINED"
    } else if spec.approval.is_some() {
        "was approved before"
    } else if entry.build {
        "runs install scripts"
    } else if entry.tools.keys().any(|tool| entry.ask_for(tool) == config::Ask::Never) {
        "writes without a confirm"
    } else if !entry.credential_uses().is_empty() {
        "gets a key"
    } else if !consent::asked(spec)?.iter().all(is_routine)
        || consent::unpinned_outside_file(spec)?.is_some()
    {
        "reaches beyond the workspace"
    } else if entry.network.is_public() || entry.hosts().iter().any(Host::is_wildcard) {
        "may reach hosts that it does not name"
    } else if !entry.mounts.is_empty() && !entry.network.is_none() {
        "could send your files to its hosts"
    } else if EnvFiles::seen_by(spec).is_some() {
        "can read a .env file"
    } else if is_shared && has_settings {
        "gets settings from the project's config"
    } else {
        let keys =
            serde_json::from_value::<serde_json::Map<_, _>>(serde_json::json!(grants.entry))?;
        let other = keys.keys().find(|key| !ROUTINE_KEYS.contains(&key.as_str()));
        return Ok(other.map(|key| format!("sets `{key}`")));
    };
    Ok(Some(reason.to_owned()))
}

/// Why a server is not routine, now that it has been read and its tools are chosen.
pub fn of_server(proposal: &Proposal) -> Result<Option<String>> {
    let (manifest, tools) = (&proposal.live.manifest, &proposal.spec.entry.tools);
    let lines = Kind::ALL.into_iter().flat_map(|kind| review::lines_of(manifest, kind, tools));
    let instructions = manifest.instructions.clone().map(Json::String);
    let mut notes = lines.map(|line| line.notes).chain(instructions.iter().map(review::notes_on));
    let note = notes.find_map(|notes| notes.into_iter().next());
    // A fix that was accepted during the start may have changed the entry.
    Ok(of_entry(&proposal.spec)?.or(note.map(|note| format!("lists something that {note}"))))
}

fn is_for_this_workspace(Spec { entry, places, .. }: &Spec) -> bool {
    entry.workspaces.iter().flatten().all(|folder| {
        places.configured_path(folder).is_ok_and(|it| files::resolved(&it) == places.workspace)
    })
}
