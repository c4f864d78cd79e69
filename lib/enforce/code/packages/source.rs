//! Building a wheel from a source distribution, in a sandbox.
//!
//! uv would run the build on the host, so it is never allowed to see one. It gets the finished
//! wheel instead.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::tool::{self, BuildError, Jobs};
use super::uv::Uv;
use crate::base::text::excerpt;
use crate::enforce::code::Launch;
use crate::enforce::code::toolchain::utf8;
use crate::policy::config::check_requirement;

const STEPS: [&str; 4] = ["-I", "-S", "-c", include_str!("source.py")];

pub struct Built {
    pub wheel: PathBuf,
    /// The hash of the source distribution.
    pub hash: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Project {
    build_system: BuildSystem,
}

#[derive(Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct BuildSystem {
    requires: Vec<String>,
    build_backend: String,
    backend_path: Vec<String>,
}

impl Default for BuildSystem {
    /// What PEP 517 prescribes for a project that names no backend.
    fn default() -> Self {
        Self {
            requires: vec!["setuptools".into()],
            build_backend: "setuptools.build_meta:__legacy__".into(),
            backend_path: Vec::new(),
        }
    }
}

/// Writes an empty wheel into `folder` for each source release, so that uv can choose a version.
pub fn write_stubs(uv: &Uv, name: &str, folder: &Path) -> Result<()> {
    tool::run(on_host(uv)?.args(["stubs", name]).arg(folder)).map(drop)
}

fn on_host(uv: &Uv) -> Result<Command> {
    ensure!(!uv.in_image, "a release with no wheel cannot be built for a `base_image`");
    let mut command = Command::new(&uv.python.path);
    // An index's address may hold a password, so it is not an argument.
    command.args(STEPS).current_dir("/").env("INDEXES", uv.indexes()?.join(" "));
    Ok(command)
}

/// Downloads and builds one release. With `pinned`, the download must have one of those hashes.
pub fn build(
    uv: &Uv,
    (name, version): (&str, &str),
    pinned: Option<&[String]>,
    jobs: Jobs,
) -> Result<Built> {
    let folder = uv.scratch.join(format!("build-{name}-{version}"));
    // The build can write only `work`, so it cannot redirect what the host writes to the others.
    let [work, tools, built] = ["work", "tools", "built"].map(|part| folder.join(part));
    [&work, &tools, &built].into_iter().try_for_each(fs::create_dir_all)?;
    let hash = tool::run(on_host(uv)?.args(["download", name, version]).arg(work.join("archive")))?;
    let hash = hash.trim().to_owned();
    ensure!(
        pinned.is_none_or(|pinned| pinned.contains(&hash)),
        "the source of {name} {version} does not have the hash that the lock pins"
    );

    let step = |words: &[&str]| {
        let mut launch = Launch::default();
        let python = launch.show_program(&uv.python.path)?;
        launch.show_headers(&uv.python.path);
        launch.show(&tools);
        let words = STEPS.iter().chain(words).map(|word| word.to_string());
        launch.argv = [python].into_iter().chain(words).collect();
        tool::succeeded("its build", &jobs(launch, Some(&work))?)
            .with_context(|| BuildError(format!("cannot build {name} {version}")))
    };
    let install = |requires: &[String]| {
        requires.iter().try_for_each(|it| check_requirement(it))?;
        if !requires.is_empty() {
            tool::run(uv.install(&tools)?.args(uv.holding_back()).arg("--").args(requires))?;
        }
        anyhow::Ok(())
    };
    let file: String = tool::step(&format!("building {name} {version} in a sandbox"), || {
        let project: Project = toml::from_str(&step(&["unpack", "archive"])?)
            .with_context(|| format!("the pyproject.toml of {name} cannot be read"))?;
        let BuildSystem { requires, build_backend, backend_path } = project.build_system;
        let backend = [vec![utf8(&tools)?, build_backend], backend_path].concat();
        let hook =
            |name| step(&[vec![name], backend.iter().map(String::as_str).collect()].concat());
        install(&requires)?;
        install(&last_line::<Vec<String>>(&hook("requires")?)?)?;
        last_line(&hook("build")?)
    })?;

    let is_own_wheel = !file.contains('/')
        && file.ends_with(".whl")
        && file.split('-').next().is_some_and(|it| super::pypi::plain_name(it) == name)
        && work.join(&file).symlink_metadata().is_ok_and(|status| status.is_file());
    ensure!(is_own_wheel, "the build of {name} made `{}`, which is not its wheel", excerpt(&file));
    fs::rename(work.join(&file), built.join(&file))?;
    Ok(Built { wheel: built.join(file), hash })
}

fn last_line<T: DeserializeOwned>(output: &str) -> Result<T> {
    serde_json::from_str(output.lines().last().unwrap_or_default())
        .context("its build backend gave no answer")
}
