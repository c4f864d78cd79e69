//! Changing the config in place.

use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::DocumentMut;

use super::{Config, errors};
use crate::base::{files, input_limits};

/// Applies `change` while other writers wait. The file is written only if the result is a valid
/// config, and keeps its comments, owner, mode, encoding and line endings.
pub fn edit<T>(path: &Path, change: impl FnOnce(&mut DocumentMut) -> Result<T>) -> Result<T> {
    files::private_folder(files::folder_of(path))?;
    let mut outcome = None;
    files::edit_text(path, input_limits::CONFIG_BYTES, 0o600, |old| {
        let mut document = old
            .parse::<DocumentMut>()
            .map_err(|error| errors::explain(old, error.span(), error.message()))
            .with_context(|| path.display().to_string())?;
        outcome = Some(change(&mut document)?);
        let new = document.to_string();
        Config::parse(&new).with_context(|| format!("{} is left as it was", path.display()))?;
        Ok(Some(new))
    })?;
    outcome.context("the config was not read")
}
