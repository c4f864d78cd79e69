//! `mcp-trust remove`, and what a removed server leaves behind.
//!
//! Its private homes are kept under its name. A note records their owner, so that another server
//! cannot be added under that name and read them.

use std::fs::{self, DirEntry};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::record::EditLock;
use super::reviewed;
use crate::base::places::Places;
use crate::base::{files, input_limits};
use crate::policy::config::{self, Entry, Name, Source, entries};
use crate::policy::lock::Lock;
use crate::policy::spec::Catalog;
use crate::policy::workspaces;
use crate::tools::leftovers;

/// Removes a server, even if only its entry, its approval or a kept home is left.
pub fn remove(places: &Places, name: &str, purge: bool) -> Result<()> {
    let edit_lock = EditLock::acquire(places)?;
    let Catalog { config, lock, .. } = Catalog::open(places.clone())?;
    let (entry, name) = (config.server(name), name.parse::<Name>()?);
    let notes = note_files(places, &name);
    let is_noted = notes.iter().any(|note| note.exists());
    let is_locked = lock.names().any(|locked| *locked == name);
    let entry = if is_locked || purge && is_noted { entry.ok() } else { Some(entry?) };

    // Write the note first, so that no failure below leaves homes without an owner. The owner is
    // the approved server, since an unapproved entry could be anyone's.
    let approved = lock.approval(&name).ok().flatten().map(|approval| approval.grants.entry);
    if is_locked || !is_noted {
        let owner = approved.as_ref().or(entry);
        if owner.is_none_or(|owner| owner.url.is_none()) {
            let owner = owner.map(owner_of_homes).unwrap_or_default();
            files::replace(&notes[0], owner.as_bytes(), 0o600)?;
        }
    }

    Lock::record(&places.lock(), &name, None)?;
    if entry.is_some() {
        config::edit(&places.config, |document| entries::remove(document, &name))?;
    }
    crate::enforce::consent::withdraw(places, &name)?;
    workspaces::forget(places, &name)?;
    reviewed::forget(places, &name);
    if !purge {
        return Ok(());
    }
    let discarded = leftovers::discard_homes(places, &name)?;
    notes.iter().try_for_each(|note| files::remove_tree(note))?;
    // A large home takes a while, which other commands need not wait for.
    drop(edit_lock);
    let Some(homes) = discarded else { return Ok(()) };
    files::remove_tree(&homes).with_context(|| {
        format!("`{name}` is removed and no server gets its data, but {} is left", homes.display())
    })
}

/// Refuses a new server that would get the homes which another one left under its name.
pub fn check_inherits_nothing(places: &Places, entry: &Entry) -> Result<()> {
    let name = &entry.name;
    let [own, shared] =
        note_files(places, name).map(|note| files::read_text(&note, input_limits::CONFIG_BYTES));
    if entry.url.is_none() && own?.or(shared?).is_some_and(|note| note != owner_of_homes(entry)) {
        bail!(inheritance(places, name));
    }
    Ok(())
}

/// Refuses an entry that would get what the server in the lock has stored, after that one's entry was
/// deleted or pointed at other code by hand. Local code that `is_edited` in place keeps its homes.
pub fn check_succeeds(
    places: &Places,
    approved: &Entry,
    entry: &Entry,
    is_edited: bool,
) -> Result<()> {
    let is_local = |it: &Entry| matches!(it.source(), Source::Folder(_) | Source::Program(_));
    let is_same = owner_of_homes(approved) == owner_of_homes(entry)
        || is_edited && is_local(approved) && is_local(entry);
    let mut homes = fs::read_dir(places.homes(entry.name.as_str())).into_iter().flatten().flatten();
    let is_used =
        |home: DirEntry| fs::read_dir(home.path()).map_or(true, |mut it| it.next().is_some());
    if entry.url.is_none() && !is_same && homes.any(is_used) {
        bail!(inheritance(places, &entry.name));
    }
    Ok(())
}

fn inheritance(places: &Places, name: &Name) -> String {
    format!(
        "another server was named `{name}`, and this one could read what it stored; \
         pick another name, or delete that with `mcp-trust remove {} --purge`",
        places.in_a_command(name)
    )
}

/// Identifies a server's code without its version, so that an update keeps its homes.
fn owner_of_homes(entry: &Entry) -> String {
    let source = match entry.source() {
        Source::Package(package) => format!("{:?} {}", package.registry, package.name),
        Source::Image(image) => image.name.clone(),
        Source::Program(_) => entry.command.join(" "),
        other => other.to_string(),
    };
    json!({"format": 1, "source": source}).to_string()
}

/// This config's note, and the one that release 0.1.0 kept for all configs.
fn note_files(places: &Places, name: &Name) -> [PathBuf; 2] {
    [format!("{name}-{}+removed", places.config_id()), format!("{name}+removed")]
        .map(|file| places.data.join("reviews").join(file))
}
