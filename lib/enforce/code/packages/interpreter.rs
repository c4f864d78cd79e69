//! The Node or Python that a package is installed for: the user's own, or a base image's.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::tool::{self, Jobs};
use crate::base::host_programs::HostPrograms;
use crate::base::text;
use crate::enforce::code::{Launch, finder};
use crate::policy::config::{Entry, Registry};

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

/// Asks uv for a Python, since it knows its own, pyenv's and the system's.
fn find_python(host: &HostPrograms, entry: &Entry, oldest: Option<&str>) -> Result<PathBuf> {
    // The MCP SDK needs 3.10, and older Pythons are still the default on some systems.
    let request = chosen_python(entry).unwrap_or_else(|| format!(">={}", oldest.unwrap_or("3.10")));
    let mut find = tool::uv(host)?;
    find.args(["python", "find", "--system", "--no-project", "--", &request]);
    let found = tool::run(&mut find).with_context(|| {
        let install = text::shell_line(["uv", "python", "install", &request]);
        format!("no Python {request} was found; `{install}` installs one")
    })?;
    Ok(PathBuf::from(found.trim_end()))
}
