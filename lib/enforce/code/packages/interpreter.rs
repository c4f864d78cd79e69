//! The Node or Python that a package is installed for: the user's own, or a base image's.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::tool::{self, Jobs};
use crate::base::host_programs::HostPrograms;
use crate::base::{places, text};
use crate::enforce::code::{Launch, finder};
use crate::policy::config::{self, Entry, Registry};

/// The MCP SDK needs this, and older Pythons are still the default on some systems.
pub const OLDEST_PYTHON: &str = "3.10";
/// For each version manager: the variable that names its folder, the usual one in the home, and
/// where in that the Pythons are.
const PYTHON_STORES: [(&str, &str, &str); 3] = [
    ("PYENV_ROOT", ".pyenv", "versions"),
    ("ASDF_DATA_DIR", ".asdf", "installs/python"),
    ("MISE_DATA_DIR", ".local/share/mise", "installs/python"),
];

const ASK_NODE: &str = "JSON.stringify({path: process.execPath, cpu: process.arch, \
    os: process.platform, version: process.versions.node, \
    glibc: process.report.getReport().header.glibcVersionRuntime || ''})";
const ASK_PYTHON: &str = "import json, os, platform, sys; libc, version = platform.libc_ver(); \
    print(json.dumps(dict(path=os.path.realpath(sys.executable), cpu=platform.machine(), \
    os=sys.platform, version='%d.%d' % sys.version_info[:2], \
    glibc=version if libc == 'glibc' else '')))";

/// An interpreter's own report of its version and platform, in Node's or Python's terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interpreter {
    /// The real program, behind any link or version manager's shim.
    pub path: PathBuf,
    pub version: String,
    pub os: String,
    pub cpu: String,
    /// The version of glibc, or empty with another C library.
    pub glibc: String,
}

impl Interpreter {
    /// Finds and queries the host's interpreter. `oldest_python` is the minimum that a locked tree
    /// needs.
    pub fn on_host(
        host: &HostPrograms,
        registry: Registry,
        entry: &Entry,
        oldest_python: Option<&str>,
    ) -> Result<Self> {
        let mut command = match registry {
            Registry::Npm => finder::on_host(host, "node").context("an npm package needs Node")?,
            Registry::Pypi => Command::new(find_python(host, entry, oldest_python)?),
        };
        let program = PathBuf::from(command.get_program());
        command.args(question(registry)).current_dir("/").env_remove("NODE_OPTIONS");
        Self::from_answer(&tool::run(&mut command)?, &program)
    }

    /// The host's first Python within `range`, such as `>=3.10,<3.13`.
    pub fn python_within(host: &HostPrograms, entry: &Entry, range: &str) -> Option<Self> {
        config::check_python(range).ok()?;
        let entry = Entry { python: Some(range.to_owned()), ..entry.clone() };
        Self::on_host(host, Registry::Pypi, &entry, None).ok()
    }

    pub fn numbers(&self) -> Vec<u32> {
        numbers(&self.version)
    }

    /// Whether the entry or the shell says which Python to use.
    pub fn is_chosen(entry: &Entry) -> bool {
        chosen_python(entry).is_some()
    }

    pub fn in_image(registry: Registry, jobs: Jobs) -> Result<Self> {
        let name = name_in_image(registry);
        let argv = [name].into_iter().chain(question(registry).iter().copied()).map(String::from);
        let ran = jobs(Launch { argv: argv.collect(), ..Launch::default() }, None)?;
        let answer = tool::succeeded(name, &ran)
            .with_context(|| format!("the `base_image` must have `{name}` on its PATH"))?;
        Self::from_answer(&answer, Path::new(name))
    }

    fn from_answer(answer: &str, program: &Path) -> Result<Self> {
        serde_json::from_str(answer.lines().last().unwrap_or_default())
            .with_context(|| format!("{} did not say which version it is", program.display()))
    }
}

/// A version in a form that sorts.
pub fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map(|part| part.parse().unwrap_or(u32::MAX)).collect()
}

pub fn name_in_image(registry: Registry) -> &'static str {
    match registry {
        Registry::Npm => "node",
        Registry::Pypi => "python3",
    }
}

fn question(registry: Registry) -> &'static [&'static str] {
    match registry {
        Registry::Npm => &["-p", ASK_NODE],
        Registry::Pypi => &["-I", "-S", "-c", ASK_PYTHON],
    }
}

fn chosen_python(entry: &Entry) -> Option<String> {
    entry.python.clone().or_else(|| env::var("UV_PYTHON").ok().filter(|it| !it.is_empty()))
}

fn find_python(host: &HostPrograms, entry: &Entry, oldest: Option<&str>) -> Result<PathBuf> {
    let chosen = chosen_python(entry);
    // A tree is surest to work with the version that it was resolved for.
    let exact = oldest.filter(|_| chosen.is_none()).and_then(|it| ask_uv(host, it).ok());
    let request = chosen.unwrap_or_else(|| format!(">={}", oldest.unwrap_or(OLDEST_PYTHON)));
    exact.map_or_else(|| ask_uv(host, &request), Ok).with_context(|| {
        let install = text::shell_line(["uv", "python", "install", &request]);
        format!("no Python {request} was found; `{install}` installs one")
    })
}

/// uv knows its own Pythons and those on `PATH`. It is also shown, last, those that a version manager
/// has installed and not selected.
fn ask_uv(host: &HostPrograms, request: &str) -> Result<PathBuf> {
    let home = places::home().unwrap_or_default();
    let stores = PYTHON_STORES.iter().map(|(variable, usual, versions)| {
        env::var_os(variable).map_or_else(|| home.join(usual), PathBuf::from).join(versions)
    });
    let installs = stores.filter(|it| it.is_absolute()).flat_map(fs::read_dir).flatten().flatten();
    let mut folders: Vec<_> = installs.map(|install| install.path().join("bin")).collect();
    folders.retain(|folder| host.is_safe(folder));
    folders.sort();
    let mut find = tool::uv(host)?;
    find.env("PATH", env::join_paths(host.path().chain(folders))?);
    find.args(["python", "find", "--system", "--no-project", "--", request]);
    Ok(PathBuf::from(tool::run(&mut find)?.trim_end()))
}
