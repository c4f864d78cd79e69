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

/// `None` if there is none or it is damaged: `mcp-trust pull` writes each of them anew.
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
