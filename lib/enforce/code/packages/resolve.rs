//! Resolving a PyPI package's tree, for every platform and with a Python that it accepts.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::age::Cutoff;
use super::interpreter::{Interpreter, OLDEST_PYTHON};
use super::pypi::{check_ages, parse_requirements, plain_name, requirements};
use super::release::Release;
use super::source::{self, Built};
use super::tool::{self, BuildError, Jobs};
use super::uv::{self, Uv};
use crate::base::cli::output;
use crate::base::files;
use crate::base::host_programs::HostPrograms;
use crate::base::text::excerpt;
use crate::policy::config::{Entry, Registry};
use crate::policy::lock::{Code, PypiOptions, PypiPackage};

/// What to do about a release that has no wheel.
#[derive(Clone, Copy)]
pub enum Sources<'a> {
    Refuse,
    /// Choose its version, and leave its dependencies unknown.
    Skip,
    Build(Jobs<'a>),
}

pub struct Resolver<'a> {
    pub host: &'a HostPrograms,
    pub entry: &'a Entry,
    pub name: &'a str,
    pub sources: Sources<'a>,
    pub scratch: &'a Path,
    pub cutoff: Option<&'a Cutoff>,
}

pub struct Resolved {
    pub code: Code,
    /// False if `Sources::Skip` left dependencies out.
    pub is_whole: bool,
    /// It cannot work unless an install script makes a binary.
    pub needs_native_build: bool,
    /// Its own code uses version 2 of the Python MCP SDK.
    pub names_new_sdk: bool,
}

impl Resolver<'_> {
    /// Resolves `wanted`, or else the newest release. `python` is replaced if the package needs
    /// another one and the entry leaves the choice open.
    pub fn resolve(&self, wanted: Option<&str>, python: &mut Interpreter) -> Result<Resolved> {
        let is_open = self.entry.base_image.is_none() && !Interpreter::is_chosen(self.entry);
        let mut resolved = self.resolve_from(wanted, python);
        let lacks_wheels =
            resolved.as_ref().map_or_else(|it| uv::lacks_a_wheel(it).is_some(), |it| !it.is_whole);
        if is_open && lacks_wheels {
            // Pinned dependencies often have wheels only for the Pythons of their time.
            let mut older = python.clone();
            while let Some(next) = self.python_within(&format!("<{}", older.version))
                && next.numbers() < older.numbers()
            {
                older = next;
                let mut tried = older.clone();
                if let Some(whole) =
                    self.resolve_from(wanted, &mut tried).ok().filter(|it| it.is_whole)
                {
                    (resolved, *python) = (Ok(whole), tried);
                    break;
                }
            }
        }
        let mut resolved = resolved?;

        let package = resolved.code.package().context("no package was resolved")?.clone();
        // A release with no wheel says nothing.
        let release = Release::read(&self.uv(python, self.scratch), &package).unwrap_or_default();
        let range = release.pythons.filter(|_| is_open);
        let other =
            range.and_then(|it| self.python_within(&it)).filter(|it| it.version != python.version);
        if let Some(mut other) = other
            && let Ok(again) = self.resolve_from(Some(&package.version), &mut other)
        {
            (resolved, *python) = (again, other);
        }
        Ok(Resolved { names_new_sdk: release.names_new_sdk, ..resolved })
    }

    fn python_within(&self, range: &str) -> Option<Interpreter> {
        Interpreter::python_within(self.host, self.entry, &format!(">={OLDEST_PYTHON},{range}"))
    }

    fn uv<'a>(&'a self, python: &'a Interpreter, scratch: &'a Path) -> Uv<'a> {
        let before = self.cutoff.map(Cutoff::timestamp);
        Uv { host: self.host, python, in_image: self.entry.base_image.is_some(), scratch, before }
    }

    /// Resolves for `python`, which is replaced if uv says that a newer one is needed.
    fn resolve_from(&self, wanted: Option<&str>, python: &mut Interpreter) -> Result<Resolved> {
        let name = self.name;
        let request = match wanted.filter(|wanted| *wanted != "latest") {
            None => name.to_owned(),
            Some(wanted) if Registry::Pypi.is_exact_version(wanted.trim_end_matches(".*")) => {
                format!("{name}=={wanted}")
            }
            Some(wanted) => bail!("`{}` is not a version", excerpt(wanted)),
        };
        let (tree, is_whole) = loop {
            let error = match self.tree(&request, python) {
                Ok(found) => break found,
                Err(error) => error,
            };
            let Some(needed) = uv::needed_python(&error, python) else { return Err(error) };
            let lack = format!("it needs Python {needed} or later, and this is {}", python.version);
            if self.entry.base_image.is_some() || Interpreter::is_chosen(self.entry) {
                bail!("{lack}; change `python`, UV_PYTHON or the `base_image`, whichever chose it");
            }
            let newer = Interpreter::on_host(self.host, Registry::Pypi, self.entry, Some(&needed))
                .context(lack.clone())?;
            ensure!(newer.numbers() > python.numbers(), lack);
            *python = newer;
        };

        let roots = tree.iter().filter(|found| found.name == plain_name(name));
        let versions: Vec<_> = roots.map(|root| root.version.as_str()).collect();
        let found = match versions[..] {
            [] => bail!("uv left the package itself out"),
            [only] => only,
            // uv lists one release for each range of Pythons, in order.
            [oldest, .., newest] => {
                return self.resolve_from(Some(newest), &mut *python).or_else(|error| {
                    output::say(format_args!("taking {name} {oldest}, not {newest}: {error:#}"));
                    self.resolve_from(Some(oldest), python)
                });
            }
        };
        // `1.0` also matches a release named `1.0.0`, and the entry's spelling is the one to keep.
        let version = wanted.filter(|it| Registry::Pypi.is_exact_version(it)).unwrap_or(found);
        let package = format!("pypi:{name}=={version}").parse()?;
        if is_whole {
            requirements(&package, &tree)?;
        }
        let (python, options) = (python.version.clone(), PypiOptions::of(self.entry));
        let code = Code::Pypi { package, python, tree, options };
        Ok(Resolved { code, is_whole, needs_native_build: false, names_new_sdk: false })
    }

    /// Runs uv until it succeeds. A project with no wheel first gets empty ones, so that uv chooses
    /// its version. That version is then built, which shows its dependencies.
    fn tree(&self, request: &str, python: &Interpreter) -> Result<(Vec<PypiPackage>, bool)> {
        let scratch = &tempfile::tempdir_in(self.scratch)?.keep();
        let uv = self.uv(python, scratch);
        uv.check_nothing_is_built()?;
        let [input, limits, stubs] = ["in", "constraints", "stubs"].map(|it| scratch.join(it));
        fs::write(&input, format!("{request}\n{}", self.entry.with.join("\n")))?;
        fs::write(&limits, self.entry.constraints.join("\n"))?;
        fs::create_dir(&stubs)?;
        let stub_of = |it: &PypiPackage| {
            stubs.join(format!("{}-{}-py3-none-any.whl", it.name.replace('-', "_"), it.version))
        };
        let (mut stubbed, mut built) = (Vec::new(), BTreeMap::<_, Built>::new());
        let mut too_young = None;
        loop {
            let mut compile = uv.compile()?;
            compile.args(["--universal", "--generate-hashes", "--only-binary=:all:"]);
            compile.arg("--no-sources").arg(&input).args(uv.holding_back());
            // The flag would replace the shell's `UV_CONSTRAINT`.
            if !self.entry.constraints.is_empty() {
                compile.arg("--constraint").arg(&limits);
            }
            for folder in built.values().map(|it| files::folder_of(&it.wheel)).chain([&*stubs]) {
                compile.arg("--find-links").arg(folder);
            }
            let mut tree = match tool::run(&mut compile) {
                Ok(compiled) => parse_requirements(&compiled)?,
                Err(error) => match uv::lacks_a_wheel(&error).filter(|it| !stubbed.contains(it)) {
                    None => {
                        let error = too_young.unwrap_or(error);
                        return Err(error.context(format!("for Python {}", python.version)));
                    }
                    Some(name) if matches!(self.sources, Sources::Refuse) => {
                        return Err(error.context(BuildError::no_wheel(&name)));
                    }
                    Some(name) => {
                        source::write_stubs(&uv, &name, &stubs)?;
                        stubbed.push(name);
                        continue;
                    }
                },
            };
            let unbuilt = tree.iter().find(|it| stub_of(it).exists());
            // A stub has no date, so the index is asked about the release that it stands for.
            if let (Some(it), Some(before)) = (unbuilt, &uv.before)
                && let line = format!("{}=={}", it.name, it.version)
                && let Err(error) =
                    check_ages(self.host, &python.version, vec![(it, &line)], true, before, scratch)
            {
                too_young = Some(error);
                fs::remove_file(stub_of(it))?;
                continue;
            }
            match (unbuilt, self.sources) {
                (Some(it), Sources::Build(jobs)) => {
                    let wheel = source::build(&uv, (&it.name, &it.version), None, jobs)?;
                    built.insert((it.name.clone(), it.version.clone()), wheel);
                    fs::remove_file(stub_of(it))?;
                }
                (Some(_), _) => return Ok((tree, false)),
                (None, _) => {
                    for it in &mut tree {
                        if let Some(built) = built.get(&(it.name.clone(), it.version.clone())) {
                            it.hashes = vec![built.hash.clone()];
                        }
                    }
                    return Ok((tree, true));
                }
            }
        }
    }
}
