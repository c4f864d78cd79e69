//! In which folders a server is offered, and in which its mounts are approved.
//!
//! Mounts are relative, so without this `"."` would grant every folder that a client starts in.
//! The record is in the data folder, because its paths mean nothing on another machine.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::base::places::Places;
use crate::base::{digest, files, input_limits};
use crate::policy::config::{Entry, Mount, Name};
use crate::policy::spec::Spec;

#[derive(Serialize, Deserialize)]
struct Record {
    /// 1 if the first release wrote it, which recorded no consent beside it.
    format: u32,
    workspace: String,
    mounts: Vec<Mount>,
}

/// Whether the entry's `workspaces`, if it has any, hold this workspace.
pub fn is_offered(entry: &Entry, places: &Places) -> bool {
    entry.workspaces.as_ref().is_none_or(|folders| {
        folders
            .iter()
            .filter_map(|folder| places.configured_path(folder).ok()?.canonicalize().ok())
            .any(|folder| places.workspace.starts_with(folder))
    })
}

pub fn is_approved(spec: &Spec) -> Result<bool> {
    if spec.entry.workspaces.is_some() || spec.entry.mounts.is_empty() {
        return Ok(is_offered(&spec.entry, &spec.places));
    }
    let file = record_file(spec);
    let Some(text) = files::read_text(&file, input_limits::CONFIG_BYTES)? else { return Ok(false) };
    let record: Record = serde_json::from_str(&text)
        .with_context(|| format!("{} is damaged; approve the server again", file.display()))?;
    Ok(spec.entry.mounts.iter().all(|mount| mount.is_within(&record.mounts)))
}

/// Approves the entry's present mounts for the spec's workspace, on this machine.
pub fn approve(spec: &Spec) -> Result<()> {
    if spec.entry.mounts.is_empty() {
        return Ok(());
    }
    let record = Record {
        format: 2,
        workspace: spec.places.workspace.display().to_string(),
        mounts: spec.entry.mounts.clone(),
    };
    let file = record_file(spec);
    files::private_folder(files::folder_of(&file))?;
    files::replace(&file, &serde_json::to_vec(&record)?, 0o600)
}

/// Whether the first release approved this server of this config, in any workspace.
pub fn has_record_of_format_1(spec: &Spec) -> bool {
    let files = files::list(&folder(&spec.places, spec.name())).unwrap_or_default();
    let mut texts = files.into_iter().flat_map(fs::read);
    texts.any(|text| serde_json::from_slice::<Record>(&text).is_ok_and(|it| it.format == 1))
}

/// Withdraws a server's approval in every workspace.
pub fn forget(places: &Places, name: &Name) -> Result<()> {
    Ok(files::remove_tree(&folder(places, name))?)
}

fn folder(places: &Places, name: &Name) -> PathBuf {
    places.data.join("workspaces").join(format!("{name}-{}", places.config_id()))
}

fn record_file(spec: &Spec) -> PathBuf {
    let workspace = digest::file_name_for(spec.places.workspace.as_os_str().as_encoded_bytes());
    folder(&spec.places, spec.name()).join(workspace + ".json")
}
