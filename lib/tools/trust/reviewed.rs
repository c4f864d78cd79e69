//! What a person was last shown of a server, so that a later `--yes` approves that and no more.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::base::cli::Refusal;
use crate::base::places::Places;
use crate::base::{digest, files, input_limits};
use crate::enforce::consent;
use crate::mcp::manifest::Manifest;
use crate::policy::config::{Entry, Name};
use crate::policy::lock::Code;
use crate::policy::spec::Spec;

/// The record's format. Format 1 covered neither the settings nor the scripts that the config
/// names.
const FORMAT: u32 = 2;

#[derive(PartialEq, Serialize, Deserialize)]
struct Hashes {
    format: u32,
    grants: String,
    code: String,
    manifest: String,
}

/// The record of one server's review.
pub struct Reviewed<'a> {
    spec: &'a Spec,
    /// The entry as the config has it. In an update, `spec` has another source.
    written: &'a Entry,
}

impl<'a> Reviewed<'a> {
    pub fn of(spec: &'a Spec, written: Option<&'a Entry>) -> Self {
        Self { spec, written: written.unwrap_or(&spec.entry) }
    }

    pub fn save(&self, code: &Code, manifest: &Manifest) -> Result<()> {
        self.spec.places.data_folder("reviews")?;
        let hashes = self.hashes(FORMAT, code, manifest)?;
        files::replace(&self.file(), &serde_json::to_vec(&hashes)?, 0o600)
    }

    /// Fails if the grants changed since the review. Call it before starting the server, which uses
    /// them.
    pub fn check_grants(&self) -> Result<()> {
        match self.load()? {
            Some(shown) if shown.grants != self.hash_of_grants(shown.format)? => {
                bail!(not_as_reviewed(self.spec.name(), "entry or workspace"))
            }
            _ => Ok(()),
        }
    }

    pub fn check_server(&self, code: &Code, manifest: &Manifest) -> Result<()> {
        match self.load()? {
            Some(shown) if shown != self.hashes(shown.format, code, manifest)? => {
                bail!(not_as_reviewed(self.spec.name(), "code or manifest"))
            }
            _ => Ok(()),
        }
    }

    pub fn forget(&self) {
        let _ = fs::remove_file(self.file());
        forget(&self.spec.places, self.spec.name());
    }

    /// Loads the reviewed hashes. A damaged record matches nothing.
    fn load(&self) -> Result<Option<Hashes>> {
        let text = files::read_text(&self.file(), input_limits::KIB)?;
        let hashes = text.map(|text| serde_json::from_str(&text)).transpose();
        hashes.map_err(|_| not_as_reviewed(self.spec.name(), "record of a review").into())
    }

    fn hashes(&self, format: u32, code: &Code, manifest: &Manifest) -> Result<Hashes> {
        let code = digest::sha256(serde_json::to_vec(code)?);
        Ok(Hashes { format, grants: self.hash_of_grants(format)?, code, manifest: manifest.hash() })
    }

    /// Hashes the grants with the tools as the config has them, since tools chosen by flags come
    /// from the user.
    fn hash_of_grants(&self, format: u32) -> Result<String> {
        let mut spec = self.spec.clone();
        spec.entry.tools.clone_from(&self.written.tools);
        let workspace = (!spec.entry.mounts.is_empty()).then_some(&spec.places.workspace);
        Ok(digest::sha256(match format {
            1 => serde_json::to_vec(&(spec.grants().in_format_1(), workspace))?,
            _ => serde_json::to_vec(&(spec.grants(), workspace, consent::asked(&spec)?))?,
        }))
    }

    /// The record's path. An update's review is stored apart from that of the current entry.
    fn file(&self) -> PathBuf {
        let mut file = file_of(&self.spec.places, self.spec.name()).into_os_string();
        let source = self.spec.entry.source().to_string();
        if source != self.written.source().to_string() {
            file.push(format!("-{}", digest::file_name_for(source)));
        }
        file.into()
    }
}

pub fn not_as_reviewed(name: &Name, part: &str) -> Refusal {
    Refusal(format!(
        "{name} is not approved: its {part} is not the one that was reviewed; review it again"
    ))
}

pub fn forget(places: &Places, name: &Name) {
    let _ = fs::remove_file(file_of(places, name));
}

fn file_of(places: &Places, name: &Name) -> PathBuf {
    places.data.join("reviews").join(format!("{name}-{}", places.config_id()))
}
