//! Changing the config in place.

use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::DocumentMut;

use super::{Config, errors};
use crate::base::{files, input_limits};

/// Applies `change` while other writers wait. The file is written only if the result is a valid
/// config, and keeps its comments, line endings and byte-order mark.
pub fn edit<T>(path: &Path, change: impl FnOnce(&mut DocumentMut) -> Result<T>) -> Result<T> {
    let _others_wait = files::lock_folder(&files::private_folder(files::folder_of(path))?)?;
    let in_file = || path.display().to_string();
    let bytes = files::read_bytes(path, input_limits::CONFIG_BYTES)?.unwrap_or_default();
    let mark = if bytes.starts_with(b"\xef\xbb\xbf") { "\u{feff}" } else { "" };
    let old = files::decode(bytes).with_context(in_file)?;

    let mut document = old
        .parse::<DocumentMut>()
        .map_err(|error| errors::explain(&old, error.span(), error.message()))
        .with_context(in_file)?;
    let outcome = change(&mut document)?;

    let mut new = document.to_string();
    if old.lines().next().is_some_and(|first| old[first.len()..].starts_with("\r\n")) {
        new = new.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Config::parse(&new).with_context(|| format!("{} is left as it was", path.display()))?;
    if new != old {
        files::replace(path, format!("{mark}{new}").as_bytes(), 0o600)?;
    }
    Ok(outcome)
}
