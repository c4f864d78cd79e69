//! A manifest as the lock holds it.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Manifest;
use crate::base::digest;
use crate::base::json::{self, Extent};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PinnedManifest {
    pub hash: String,
    /// The manifest, left unparsed since most steps do not need it.
    pub content: Box<RawValue>,
}

impl Manifest {
    pub fn pin(&self) -> Result<PinnedManifest> {
        let content = RawValue::from_string(self.to_string())?;
        // Check the size as the lock will write it, or the lock might be too large to read back.
        Extent::default().add(&json::escape_invisible(content.get())).context("the manifest")?;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json::Json;
    use crate::mcp::manifest::Kind;

    #[test]
    fn what_could_not_be_read_back_is_not_pinned() {
        let zeros = ["[".repeat(120), "0,".repeat(272_000), "0".into(), "]".repeat(120)].concat();
        let just_within = Json::parse(&format!(r#"{{"name":"t","x":{zeros}}}"#)).unwrap();
        let mut manifest = Manifest::default();
        manifest.add(Kind::Tool, just_within).unwrap();
        assert!(format!("{:#}", manifest.pin().unwrap_err()).contains("once indented"));
    }
}
