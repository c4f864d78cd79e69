//! Candidates: dependency trees that have been resolved but not yet approved.

use std::path::PathBuf;

use anyhow::Result;

use crate::base::digest;
use crate::base::places::Places;
use crate::enforce::code::records;
use crate::policy::config::{ImageRef, Package};
use crate::policy::lock::Code;
use crate::policy::spec::Spec;

/// The tree that the lock holds for the entry's package, or else the candidate for it.
pub fn known_code(spec: &Spec, package: &Package) -> Result<Option<Code>> {
    match spec.approval.as_ref().map(|approval| &approval.code) {
        Some(locked) if locked.package() == Some(package) => Ok(Some(locked.clone())),
        _ => records::load(&candidate_file(&spec.places, package, spec.entry.base_image.as_ref())),
    }
}

pub fn candidate_file(
    places: &Places,
    package: &Package,
    base_image: Option<&ImageRef>,
) -> PathBuf {
    let image = base_image.map(ImageRef::to_string).unwrap_or_default();
    places.data.join("code/candidates").join(digest::file_name_for(format!("{package} {image}")))
}
