//! `mcp-trust remove`, and what a removed server leaves behind.
//!
//! Its private homes are kept, and they go by name. So a note of whose they are keeps another
//! server from being added under that name and reading them.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::record::Turn;
use super::reviewed;
use crate::base::places::Places;
use crate::base::{files, input_limits};
use crate::enforce::sandbox;
use crate::policy::config::{self, Entry, Name, Source, entries};
use crate::policy::lock::Lock;
use crate::policy::spec::Catalog;
use crate::policy::workspaces;

/// An entry, an approval or a kept home may be all that there is of the server.
pub fn remove(places: &Places, name: &str, purge: bool) -> Result<()> {
    let _turn = Turn::take(places)?;
    let Catalog { config, lock, .. } = Catalog::open(places.clone())?;
    let (entry, name) = (config.server(name), name.parse::<Name>()?);
    let note = note_file(places, &name);
    let is_known = lock.names().any(|locked| *locked == name) || purge && note.exists();
    let entry = if is_known { entry.ok() } else { Some(entry?) };

    Lock::record(&places.lock(), &name, None)?;
    if entry.is_some() {
        config::edit(&places.config, |document| entries::remove(document, &name))?;
    }
    workspaces::forget(places, &name)?;
    reviewed::forget(places, &name);
    if purge {
        sandbox::forget_homes(places, &name)?;
        let _ = fs::remove_file(note);
    } else if let Some(entry) = entry.filter(|entry| entry.url.is_none()) {
        files::replace(&note, owner_of_homes(entry).as_bytes(), 0o600)?;
    }
    Ok(())
}

pub fn check_inherits_nothing(places: &Places, entry: &Entry) -> Result<()> {
    let name = &entry.name;
    let note = files::read_text(&note_file(places, name), input_limits::CONFIG_BYTES)?;
    if entry.url.is_none() && note.is_some_and(|note| note != owner_of_homes(entry)) {
        bail!(
            "another server was named `{name}`, and this one could read what it stored; \
             pick another name, or delete that with `mcp-trust remove {name} --purge`"
        );
    }
    Ok(())
}

/// Another version of the same package or image is the same server.
fn owner_of_homes(entry: &Entry) -> String {
    let source = match entry.source() {
        Source::Package(package) => format!("{:?} {}", package.registry, package.name),
        Source::Image(image) => image.name.clone(),
        Source::Program(_) => entry.command.join(" "),
        other => other.to_string(),
    };
    json!({"format": 1, "source": source}).to_string()
}

fn note_file(places: &Places, name: &Name) -> PathBuf {
    places.data.join("reviews").join(format!("{name}+removed"))
}
