//! Resolving and installing packages. An install is built in a temporary folder, then renamed into
//! place.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::age::Cutoff;
use super::candidates::{candidate_file, known_code};
use super::install::{Install, note_config};
use super::interpreter::{Interpreter, name_in_image, numbers};
use super::resolve::{Resolved, Resolver, Sources};
use super::uv::Uv;
use super::{BuildError, Jobs, npm, pypi, tool};
use crate::base::cli::output;
use crate::base::host_programs::HostPrograms;
use crate::base::places::Places;
use crate::base::{files, text};
use crate::enforce::code::finder::{self, Finder};
use crate::enforce::code::toolchain::utf8;
use crate::enforce::code::{Depth, Launch, records};
use crate::policy::config::{self, Entry, Package, Registry};
use crate::policy::lock::Code;
use crate::policy::spec::Spec;

/// How much of a package is resolved and installed again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pull {
    /// Only what is missing or was changed.
    IfNeeded,
    /// Also an install that was made for another interpreter than this shell finds.
    ForThisShell,
    /// The tree is resolved again, and becomes the candidate.
    Newest,
}

const DRAFT: &str = ".draft-";

/// Resolves a package whose version is missing, a range or a tag to today's exact release. None of its
/// code runs.
pub fn exact_package(places: &Places, entry: &Entry, written: &str) -> Result<Package> {
    if let Ok(exact) = written.parse() {
        return Ok(exact);
    }
    let code = resolve_newest(places, entry, written)?.code;
    code.package().cloned().context("no package was resolved")
}

/// Resolves the newest release that `written` allows, and keeps its tree as the candidate.
pub fn resolve_newest(places: &Places, entry: &Entry, written: &str) -> Result<Resolved> {
    let entry = &Entry { base_image: None, ..entry.clone() };
    let resolved = resolve_loose(places, entry, written, Cutoff::in_force(places)?.as_ref())?;
    if let Some(package) = resolved.code.package().filter(|_| resolved.is_whole) {
        records::save(&candidate_file(places, package, entry), &resolved.code)?;
    }
    Ok(resolved)
}

/// The newest release of a package that can be installed. Nothing is kept, and none of its code runs.
pub fn newest_package(spec: &Spec, package: &Package, cutoff: Option<&Cutoff>) -> Result<Package> {
    let entry = &Entry { base_image: None, ..spec.entry.clone() };
    let latest = Package { version: "latest".to_owned(), ..package.clone() }.to_string();
    let code = resolve_loose(&spec.places, entry, &latest, cutoff)?.code;
    code.package().cloned().context("no package was resolved")
}

fn resolve_loose(
    places: &Places,
    entry: &Entry,
    written: &str,
    cutoff: Option<&Cutoff>,
) -> Result<Resolved> {
    let (registry, name, wanted) = Package::split(written)?;
    let packages = places.data_folder("packages")?;
    let _others_wait = files::lock_folder(&packages)?;
    let host = &HostPrograms::of(places)?;
    // The entry has not been checked yet, since it had no package.
    entry.with.iter().chain(&entry.constraints).try_for_each(|it| config::check_requirement(it))?;
    entry.python.as_deref().map_or(Ok(()), config::check_python)?;
    let mut interpreter = Interpreter::on_host(host, registry, entry, None)?;
    let scratch = draft_in(&packages)?;
    let resolver =
        Resolver { host, entry, name, sources: Sources::Skip, scratch: scratch.path(), cutoff };
    resolve(&resolver, registry, wanted, &mut interpreter)
}

pub fn pull(spec: &Spec, package: &Package, how: Pull, jobs: Jobs) -> Result<Code> {
    let packages = spec.places.data_folder("packages")?;
    let _others_wait = files::lock_folder(&packages)?;
    remove_drafts(&packages)?;
    note_config(&spec.places)?;

    let (host, in_image) = (&HostPrograms::of(&spec.places)?, spec.entry.base_image.is_some());
    let find_interpreter = |oldest: Option<&str>| match in_image {
        true => Interpreter::in_image(package.registry, jobs),
        false => Interpreter::on_host(host, package.registry, &spec.entry, oldest),
    };
    let mut interpreter = None;
    let cutoff = Cutoff::in_force(&spec.places)?;
    let code = match known_code(spec, package)?.filter(|_| how != Pull::Newest) {
        Some(code) => code,
        None => {
            let Package { registry, name, version } = package;
            let found = interpreter.insert(find_interpreter(None)?);
            let (entry, scratch) = (&spec.entry, draft_in(&packages)?);
            let sources = if entry.build { Sources::Build(jobs) } else { Sources::Refuse };
            let scratch = &scratch.path().canonicalize()?;
            let resolver =
                Resolver { host, entry, name, sources, scratch, cutoff: cutoff.as_ref() };
            let code = resolve(&resolver, *registry, Some(version), found)?.code;
            records::save(&candidate_file(&spec.places, package, entry), &code)?;
            code
        }
    };

    cutoff.iter().try_for_each(|cutoff| cutoff.require(spec, &code))?;
    let install = Install::of(&spec.places, &spec.entry, &code)?;
    let mut intact = install.receipt()?.filter(|receipt| !receipt.has_lost_its_interpreter());
    if let Some(receipt) = &intact
        && install.changes(receipt, Depth::Full)?.is_some()
    {
        output::say(format_args!("the installed files of {package} were changed"));
        intact = None;
    }
    if intact.is_some() && (how != Pull::ForThisShell || in_image) {
        return Ok(code);
    }
    let oldest = match &code {
        Code::Pypi { python, .. } => Some(python.as_str()),
        _ => None,
    };
    let interpreter = match interpreter.map_or_else(|| find_interpreter(oldest), Ok) {
        // This shell has no interpreter, but the recorded one still works.
        Err(_) if intact.is_some() => return Ok(code),
        found => found?,
    };
    if intact.is_none_or(|receipt| receipt.interpreter != interpreter) {
        let draft = draft_in(&packages)?;
        fill(&Install { folder: draft.path().canonicalize()? }, spec, &code, interpreter, jobs)
            .with_context(|| format!("cannot install {package}"))?;
        if install.folder.exists() {
            fs::rename(&install.folder, draft_in(&packages)?.keep())?;
        }
        fs::rename(draft.path(), &install.folder)?;
        remove_drafts(&packages)?;
    }
    Ok(code)
}

fn resolve(
    resolver: &Resolver,
    registry: Registry,
    wanted: Option<&str>,
    interpreter: &mut Interpreter,
) -> Result<Resolved> {
    let Resolver { host, name, scratch, cutoff, .. } = *resolver;
    let before = cutoff.map(Cutoff::timestamp);
    let shown = format!("{name} {}", text::excerpt(wanted.unwrap_or("(newest)")));
    tool::step(&format!("resolving {shown}"), || match registry {
        Registry::Npm => {
            let (code, needs_native_build) =
                npm::resolve(host, name, wanted.unwrap_or("latest"), before.as_deref(), scratch)?;
            Ok(Resolved { code, is_whole: true, needs_native_build, names_new_sdk: false })
        }
        Registry::Pypi => resolver.resolve(wanted, interpreter),
    })
    .with_context(|| match cutoff {
        Some(cutoff) => format!("cannot resolve {shown} while {}", cutoff.rule),
        None => format!("cannot resolve {shown}"),
    })
}

fn fill(
    draft: &Install,
    spec: &Spec,
    code: &Code,
    interpreter: Interpreter,
    jobs: Jobs,
) -> Result<()> {
    let (folder, in_image) = (draft.tree(), spec.entry.base_image.is_some());
    let host = &HostPrograms::of(&spec.places)?;
    fs::create_dir(&folder)?;
    let count = text::count(code.releases().len(), "package");
    let (package, programs) = match code {
        Code::Npm { package, tree } => {
            let doing = format!("installing {count} for Node {}", interpreter.version);
            tool::step(&doing, || npm::install(host, package, tree, &interpreter, &folder))?;
            if spec.entry.build {
                let doing = "running install scripts in a sandbox";
                tool::step(doing, || build(spec, &interpreter, &folder, jobs))?;
            }
            (package, npm::programs(package, &folder)?)
        }
        Code::Pypi { package, python, tree, .. } => {
            ensure!(
                interpreter.numbers() >= numbers(python),
                "its tree was resolved for Python {} or later, and this is {}",
                text::excerpt(python),
                interpreter.version
            );
            let doing = format!("installing {count} for Python {}", interpreter.version);
            let scratch = &draft.folder.join("scratch");
            fs::create_dir(scratch)?;
            let before = Cutoff::in_force(&spec.places)?.as_ref().map(Cutoff::timestamp);
            let uv = Uv { host, python: &interpreter, in_image, scratch, before };
            let builds = spec.entry.build.then_some(jobs);
            tool::step(&doing, || pypi::install(&uv, package, tree, builds, &folder))?;
            files::remove_tree(scratch)?;
            pypi::redirect_certifi(&folder)?;
            tool::step("compiling bytecode", || compile(&interpreter, in_image, &folder, jobs))?;
            (package, pypi::programs(package, &folder)?)
        }
        _ => bail!("the lock's entry is not a package's"),
    };
    draft.seal(package, interpreter, in_image, programs)
}

/// Compiles Python bytecode, which runs none of the code. Failures are ignored: wheels hold files
/// that are not meant to compile, and a file without bytecode only starts slower.
fn compile(python: &Interpreter, in_image: bool, folder: &Path, jobs: Jobs) -> Result<()> {
    if in_image {
        let words = [name_in_image(Registry::Pypi)].into_iter().chain(pypi::COMPILE).chain(["."]);
        jobs(
            Launch { argv: words.map(String::from).collect(), ..Launch::default() },
            Some(folder),
        )?;
    } else {
        Command::new(&python.path).args(pypi::COMPILE).arg(folder).current_dir("/").output()?;
    }
    Ok(())
}

fn build(spec: &Spec, node: &Interpreter, folder: &Path, jobs: Jobs) -> Result<()> {
    let mut launch = Launch::default();
    if spec.entry.base_image.is_some() {
        launch.argv.push("npm".to_owned());
    } else {
        let npm = finder::search("npm", node.path.parent())?;
        let mut finder = Finder::searching(spec)?;
        launch.run(&finder.see_through_shim(npm)?, &mut finder)?;
        // With Node's headers at hand, node-gyp needs no network.
        let prefix = files::folder_of(files::folder_of(&node.path));
        if prefix.join("include/node").is_dir() {
            launch.show_headers(&node.path);
            launch.env.push(("npm_config_nodedir".into(), utf8(prefix)?));
            // A Node with shared libraries, as conda's is, has their headers beside its own.
            launch.env.push(("CPATH".into(), utf8(&prefix.join("include"))?));
        }
    }
    let words = ["rebuild", "--no-ignore-scripts", "--no-update-notifier", "--loglevel=error"];
    launch.argv.extend(words.map(String::from));
    launch.env.push(("npm_config_dangerously_allow_all_scripts".into(), "true".into()));
    let built = tool::succeeded("npm rebuild", &jobs(launch, Some(folder))?);
    let failure = "an install script failed; it can reach only the entry's `network`";
    built.map(drop).context(BuildError(failure.into()))
}

fn draft_in(packages: &Path) -> Result<TempDir> {
    let draft = tempfile::Builder::new().prefix(DRAFT).tempdir_in(packages);
    draft.with_context(|| format!("cannot write in {}", packages.display()))
}

/// Removes the leftovers of interrupted pulls, and replaced installs that no server still runs
/// from. The caller must hold the folder's lock.
fn remove_drafts(packages: &Path) -> Result<()> {
    for child in fs::read_dir(packages)? {
        let child = child?;
        if child.file_name().to_string_lossy().starts_with(DRAFT)
            && let Ok(Some(_claim)) = (Install { folder: child.path() }).claim()
        {
            // An orphaned npm may still be writing there. The next pull then removes it.
            let _ = files::remove_tree(&child.path());
        }
    }
    Ok(())
}
