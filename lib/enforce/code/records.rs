//! The small JSON files that are kept in the data folder.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::{files, input_limits, json};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record<T> {
    format: u32,
    content: T,
}

/// Loads a record that cannot be rebuilt. A missing one is empty, and a damaged one is an error
/// with `fix`.
pub fn load_or_refuse<T: DeserializeOwned + Default>(file: &Path, fix: &str) -> Result<T> {
    let is_there = file.symlink_metadata().is_ok();
    match load(file)? {
        None if is_there => bail!("{} is damaged; {fix}", file.display()),
        record => Ok(record.unwrap_or_default()),
    }
}

/// Loads a record that `mcp-trust pull` can rebuild. Returns `None` if it is missing or damaged.
pub fn load<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let Some(bytes) = files::read_bytes(file, input_limits::LOCK_BYTES)? else { return Ok(None) };
    let text = String::from_utf8_lossy(&bytes);
    if let Ok(Record { format: FORMAT, content }) = serde_json::from_str(&text) {
        return Ok(Some(content));
    }
    match json::Object::parse(&text).ok().and_then(|fields| fields.get("format")) {
        Some(format) if format != FORMAT.to_string() => {
            bail!("{} has format {format}, and this release reads format {FORMAT}", file.display())
        }
        _ => Ok(None),
    }
}

pub fn save(file: &Path, content: &impl Serialize) -> Result<()> {
    files::private_folder(files::folder_of(file))?;
    let text = serde_json::to_vec(&Record { format: FORMAT, content })
        .with_context(|| file.display().to_string())?;
    files::replace(file, &text, 0o600)
}
