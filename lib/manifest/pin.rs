//! A manifest as the lock holds it.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Manifest;
use crate::digest;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PinnedManifest {
    pub hash: String,
    /// Left as text, since most steps never look inside.
    pub content: Box<RawValue>,
}

impl Manifest {
    pub fn pin(&self) -> Result<PinnedManifest> {
        let content = RawValue::from_string(self.to_string())?;
        Ok(PinnedManifest { hash: digest::sha256(content.get()), content })
    }

    pub fn from_pin(pinned: &PinnedManifest) -> Result<Self> {
        let manifest = Self::parse(pinned.content.get()).context("the manifest in the lock")?;
        ensure!(
            manifest.hash() == pinned.hash,
            "the manifest in the lock does not match its hash; restore the lock, or approve again"
        );
        Ok(manifest)
    }
}
