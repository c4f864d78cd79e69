//! Candidates: dependency trees that have been resolved but not yet approved.

use std::path::PathBuf;

use anyhow::Result;

use crate::base::digest;
use crate::base::places::Places;
use crate::enforce::code::records;
use crate::policy::config::{Entry, ImageRef, Package};
use crate::policy::lock::{Code, PypiOptions};
use crate::policy::spec::Spec;

/// The tree that the lock holds for the entry's package, or else the candidate for it.
pub fn known_code(spec: &Spec, package: &Package) -> Result<Option<Code>> {
    match spec.approval.as_ref().map(|approval| &approval.code) {
        Some(locked) if locked.is_tree_for(&spec.entry) => Ok(Some(locked.clone())),
        _ => records::load(&candidate_file(&spec.places, package, &spec.entry)),
    }
}

pub fn candidate_file(places: &Places, package: &Package, entry: &Entry) -> PathBuf {
    let image = entry.base_image.as_ref().map(ImageRef::to_string).unwrap_or_default();
    let mut key = format!("{package} {image}");
    let options = PypiOptions::of(entry);
    if !options.is_empty() {
        key += &serde_json::json!(options).to_string();
    }
    places.data.join("code/candidates").join(digest::file_name_for(key))
}
