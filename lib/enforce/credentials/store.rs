//! The private store: one file of mode 0600 for each credential, in the data folder.
//!
//! A file is replaced whole, so neither readers nor writers of different credentials need a lock.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result, anyhow, bail};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::base::files;
use crate::base::input_limits::MIB;
use crate::base::places::Places;
use crate::policy::config::Name;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Written {
    format: u32,
    #[serde(default)]
    value: String,
}

pub fn read(places: &Places, name: &Name) -> Result<Option<SecretString>> {
    let path = path(places, name);
    let Some(text) = files::read_text(&path, MIB)? else { return Ok(None) };
    // The parser's own message could quote the value.
    let Written { format, value } = serde_json::from_str(&text).map_err(|_| {
        anyhow!("{} is damaged; `mcp-bind set {name}` writes it anew", path.display())
    })?;
    if format != FORMAT {
        bail!("{} has format {format}, and this release reads format {FORMAT}", path.display());
    }
    Ok((!value.is_empty()).then(|| value.into()))
}

pub fn write(places: &Places, name: &Name, value: &SecretString) -> Result<()> {
    files::private_folder(places.secrets())?;
    let written = Written { format: FORMAT, value: value.expose_secret().to_owned() };
    files::replace(&path(places, name), &serde_json::to_vec(&written)?, 0o600)
}

/// Deletes a value, and returns whether there was one.
pub fn remove(places: &Places, name: &Name) -> Result<bool> {
    let path = path(places, name);
    files::remove_drafts(&places.secrets(), files::Keeper::Toolkit)
        .with_context(|| format!("cannot remove a draft in {}", places.secrets().display()))?;
    match fs::remove_file(&path) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error).with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// A stamp that changes whenever the stored value does.
pub fn stamp(places: &Places, name: &Name) -> Option<files::Stamp> {
    files::Stamp::of(&path(places, name))
}

fn path(places: &Places, name: &Name) -> PathBuf {
    places.secrets().join(format!("{name}.json"))
}
