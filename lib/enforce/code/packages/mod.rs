//! npm and PyPI packages. None of their code runs on the host, and a session installs nothing.
//!
//! Only approval writes the lock. Until then a resolved tree is a candidate in the data folder.

mod age;
mod candidates;
mod fetch;
mod fit;
mod install;
mod interpreter;
mod npm;
mod programs;
mod pypi;
mod release;
mod resolve;
mod source;
mod tool;
mod uv;
mod variables;

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Result, bail};

pub use age::{Cutoff, known_age};
use candidates::known_code;
pub use fetch::{Pull, exact_package, newest_package, pull};
pub use fit::{OLD_SDK, fit_package};
use install::{Install, Receipt, known_configs};
pub use tool::{BuildError, Jobs};
pub use variables::documented_variables;

use super::{Depth, Integrity, Launch};
use crate::base::files;
use crate::base::places::Places;
use crate::policy::config::Package;
use crate::policy::lock::Code;
use crate::policy::spec::{Catalog, Spec};

/// Finds and locks a package's install. The inner error says what is missing.
fn installed(spec: &Spec, package: &Package) -> Result<Result<(Install, Receipt, File), String>> {
    let fix = format!("run `mcp-trust pull {}`", spec.in_a_command());
    if let Some(code) = known_code(spec, package)? {
        let install = Install::of(&spec.places, &spec.entry, &code)?;
        match install.hold()?.zip(install.receipt()?) {
            Some((_, receipt)) if receipt.has_lost_its_interpreter() => {
                let path = receipt.interpreter.path.display();
                return Ok(Err(format!(
                    "{package} was installed for {path}, which is gone; {fix}"
                )));
            }
            Some((held, receipt)) => return Ok(Ok((install, receipt, held))),
            None => {}
        }
    }
    Ok(Err(format!("{package} is not installed; {fix}")))
}

pub fn launch(spec: &Spec, package: &Package) -> Result<Launch> {
    match installed(spec, package)? {
        Ok((install, receipt, held)) => {
            Ok(Launch { _in_use: Some(held), ..install.launch(&receipt, &spec.entry.command)? })
        }
        Err(missing) => bail!(missing),
    }
}

pub fn check(spec: &Spec, package: &Package, approved: &Code, depth: Depth) -> Result<Integrity> {
    if approved.package() != Some(package) {
        let before = approved.package().map_or("another source".to_owned(), Package::to_string);
        return Ok(Integrity::Differs(vec![format!("{package} is not approved; {before} was")]));
    }
    let (install, receipt, _held) = match installed(spec, package)? {
        Ok(found) => found,
        Err(missing) => return Ok(Integrity::Missing(missing)),
    };
    Ok(install.changes(&receipt, depth)?.map_or(Integrity::Same, |mut lines| {
        let name = spec.in_a_command();
        let what = format!("the installed files of {package} were changed");
        lines.insert(0, format!("{what}; `mcp-trust pull {name}` installs them again"));
        Integrity::Differs(lines)
    }))
}

/// An installed package that no config's entry needs.
pub struct Unreferenced {
    pub folder: PathBuf,
    /// `None` for the leftovers of an interrupted install.
    pub package: Option<Package>,
    /// A lock that keeps servers from starting from it. `None` if one is running, so it must be
    /// kept.
    pub claim: Option<File>,
}

/// Lists the installs that no config needs. The returned lock blocks pulls, so that none is removed
/// half way.
pub fn unreferenced(catalog: &Catalog) -> Result<(files::FolderLock, Vec<Unreferenced>)> {
    let packages = catalog.places.data_folder("packages")?;
    let pulls_wait = files::lock_folder(&packages)?;
    let mut needed = needed_by(catalog)?;
    for config in known_configs(&catalog.places)? {
        needed.extend(needed_by(&Catalog::open(Places { config, ..catalog.places.clone() })?)?);
    }
    let mut found = Vec::new();
    for child in fs::read_dir(packages)? {
        let install = Install { folder: child?.path() };
        if !needed.contains(&install.folder) {
            let package = install.receipt()?.map(|receipt| receipt.package);
            found.push(Unreferenced { claim: install.claim()?, folder: install.folder, package });
        }
    }
    Ok((pulls_wait, found))
}

fn needed_by(catalog: &Catalog) -> Result<Vec<PathBuf>> {
    let mut needed = Vec::new();
    for entry in &catalog.config.servers {
        let spec = catalog.spec_of(entry.clone())?;
        if let Some(approval) = &spec.approval {
            needed.push(Install::of(&spec.places, &approval.grants.entry, &approval.code)?.folder);
        }
        if let Some(package) = &entry.package
            && let Some(code) = known_code(&spec, package)?
        {
            needed.push(Install::of(&spec.places, entry, &code)?.folder);
        }
    }
    Ok(needed)
}
