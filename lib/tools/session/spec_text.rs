//! A serialised spec for a guard, with the few fields that the driver reads.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::mcp::manifest::{Manifest, PinnedManifest};
use crate::mcp::protocol::Features;
use crate::policy::config::{Name, Settings};

/// A partly parsed spec. Other fields are ignored here, since the steps validate all of it.
#[derive(Deserialize)]
pub struct SpecText {
    #[serde(skip)]
    pub text: String,
    entry: EntryPart,
    pub settings: Settings,
    approval: Option<ApprovalPart>,
}

#[derive(Deserialize)]
struct EntryPart {
    name: Name,
    url: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct ApprovalPart {
    features: Features,
    manifest: PinnedManifest,
}

impl SpecText {
    pub fn parse(text: &str) -> Result<Self> {
        let read = serde_json::from_str(text).context("mcp-trust printed no spec")?;
        Ok(Self { text: text.to_owned(), ..read })
    }

    pub fn name(&self) -> &Name {
        &self.entry.name
    }

    pub fn is_remote(&self) -> bool {
        self.entry.url.is_some()
    }

    pub fn features(&self) -> Features {
        self.approval.as_ref().map(|approval| approval.features).unwrap_or_default()
    }

    /// The approved manifest. `None` if there is none or it is damaged, which the guard reports.
    pub fn manifest(&self) -> Option<Manifest> {
        Manifest::from_pin(&self.approval.as_ref()?.manifest).ok()
    }
}
