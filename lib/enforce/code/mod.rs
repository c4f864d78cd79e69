//! A server's code: fetching it, pinning it, and saying how it starts.

mod coverage;
mod finder;
mod integrity;
mod local;
mod named;
mod packages;
pub mod records;
mod toolchain;
mod tree;

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::base::files;
use crate::policy::config::Source;
use crate::policy::lock::Code;
use crate::policy::spec::Spec;
pub use coverage::coverage;
use finder::Finder;
pub use integrity::{Depth, Integrity};
use local::Local;
pub use named::{has_code_ending, is_interpreter};
pub use packages::{
    BuildError, Cutoff, Jobs, OLD_SDK, Pull, documented_variables, exact_package, fit_package,
    known_age, newest_package, unreferenced,
};
pub use toolchain::Launch;

/// A program by its path, or by its name on `PATH`.
pub fn find_program(name: &str) -> Result<PathBuf> {
    finder::search(name, None)
}

/// Works out how to start the server's code, without starting any process.
pub fn launch(spec: &Spec) -> Result<Launch> {
    match spec.entry.source() {
        Source::Folder(_) | Source::Program(_) => {
            Ok(Local::of(spec, &mut Finder::recalling(spec)?)?.launch)
        }
        Source::Image(_) => Ok(Launch { argv: spec.entry.command.clone(), ..Launch::default() }),
        Source::Package(package) => packages::launch(spec, package),
        Source::Remote(_) => bail!("`{}` is remote, so there is nothing to start", spec.name()),
    }
}

/// The single files that a local server can read only because its entry names them as code. A
/// compiled program is left out, like the interpreter of a script.
pub fn files_shown(spec: &Spec) -> Result<Vec<PathBuf>> {
    if !matches!(spec.entry.source(), Source::Folder(_) | Source::Program(_)) {
        return Ok(Vec::new());
    }
    let (local, mounts) =
        (Local::of(spec, &mut Finder::recalling(spec)?)?, named::Mounts::of(spec));
    let is_script = toolchain::shebang(&local.program).is_ok_and(|line| line.is_some());
    let compiled = (!is_script).then(|| files::resolved(&local.program));
    let is_extra = |file: &PathBuf| {
        Some(file) != compiled.as_ref()
            && !toolchain::is_system(file)
            && mounts.access(file).is_none()
    };
    Ok(local.pinned_files().into_iter().map(PathBuf::from).filter(is_extra).collect())
}

/// The code files that a `path` entry names outside its folder, if it can be started.
pub fn loads(spec: &Spec) -> Vec<PathBuf> {
    let local = Finder::recalling(spec).and_then(|mut finder| Local::of(spec, &mut finder));
    local.iter().flat_map(Local::loads).map(PathBuf::from).collect()
}

/// Where a local server's code is, without links: its folder or program, and the other code that
/// its entry names. An interpreter is left out, unless it is all that the entry names.
pub fn local_origins(spec: &Spec) -> Result<Vec<PathBuf>> {
    if !matches!(spec.entry.source(), Source::Folder(_) | Source::Program(_)) {
        return Ok(Vec::new());
    }
    let local = Local::of(spec, &mut Finder::recalling(spec)?)?;
    let is_own_program = local.program.is_absolute() && !is_interpreter(&local.program);
    let program = is_own_program.then(|| files::resolved(&local.program));
    let others = program.into_iter().chain(local.loads().map(PathBuf::from));
    let others = others.filter(|path| !path.starts_with(&local.pinned));
    Ok([files::resolved(&local.pinned)].into_iter().chain(others).collect())
}

/// Whether the code on this machine is the approved code. Starts no process, so an image's
/// presence is left to the engine that runs it.
pub fn check(spec: &Spec, approved: &Code, depth: Depth) -> Result<Integrity> {
    let current = match spec.entry.source() {
        Source::Folder(_) | Source::Program(_) => {
            return match Finder::recalling(spec).and_then(|mut it| Local::of(spec, &mut it)) {
                Ok(local) => local.check(&spec.places, approved, depth),
                Err(error) => Ok(Integrity::Missing(format!("{error:#}"))),
            };
        }
        Source::Package(package) => return packages::check(spec, package, approved, depth),
        Source::Image(image) => Code::Image { image: image.clone() },
        Source::Remote(_) => Code::Remote,
    };
    Ok(if current == *approved {
        Integrity::Same
    } else {
        Integrity::Differs(vec!["its source is not the approved one".to_owned()])
    })
}

/// Makes the entry's code ready to start, and gives what approval would pin.
pub fn pull(spec: &Spec, how: Pull, jobs: Jobs) -> Result<Code> {
    match spec.entry.source() {
        Source::Folder(_) | Source::Program(_) => {
            let mut finder = Finder::searching(spec)?;
            let code = Local::of(spec, &mut finder)?.pin(&spec.places)?;
            finder.save()?;
            Ok(code)
        }
        Source::Package(package) => packages::pull(spec, package, how, jobs),
        Source::Image(image) => Ok(Code::Image { image: image.clone() }),
        Source::Remote(_) => Ok(Code::Remote),
    }
}
