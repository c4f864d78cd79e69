//! `sandbox` on other systems, where every contained server is unavailable and says why.

mod answers;

use std::path::Path;
use std::process::Output;

use anyhow::{Result, bail};

use crate::base::places::Places;
use crate::base::sweep::Sweep;
use crate::enforce::code::Launch;
use crate::policy::config::{Engine, ImageRef, Name};
use crate::policy::spec::{Catalog, Spec};
use answers::{Assessment, Diagnosis};

pub fn unavailable<T>() -> Result<T> {
    bail!("contained servers need Linux, and this is not Linux; remote servers work here")
}

pub fn assess(_: &Spec) -> Assessment {
    Assessment { runtime: unavailable(), warnings: Vec::new() }
}

pub fn check_mounts(_: &Spec) -> Result<()> {
    unavailable()
}

pub fn check_init(_: &Path) -> Result<()> {
    unavailable()
}

pub fn engine_for(spec: &Spec) -> Engine {
    spec.engine()
}

pub fn has_image(_: Engine, _: &ImageRef) -> Result<bool> {
    unavailable()
}

pub fn pull_image(_: Engine, _: &str) -> Result<ImageRef> {
    unavailable()
}

pub fn run_job(_: &Spec, _: Launch, _: Option<&Path>) -> Result<Output> {
    unavailable()
}

// With no runtime, there is none to try and nothing that one has left.

pub fn diagnose(_: &Catalog) -> Vec<Diagnosis> {
    Vec::new()
}

pub fn discard_homes(_: &Places, _: &Name) -> Result<Option<std::path::PathBuf>> {
    Ok(None)
}

pub fn remove_leftovers(_: &mut Sweep, _: &Places) -> Result<()> {
    Ok(())
}
