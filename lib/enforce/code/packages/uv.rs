//! uv's commands, always limited to wheels, and what its errors say is missing.

use std::path::Path;
use std::process::Command;

use anyhow::{Error, Result, bail};

use super::interpreter::Interpreter;
use super::tool;
use crate::base::host_programs::HostPrograms;
use crate::base::text::excerpt;

pub struct Uv<'a> {
    pub host: &'a HostPrograms,
    pub python: &'a Interpreter,
    /// `python` cannot run here, so uv is given its version and platform.
    pub in_image: bool,
    /// An empty folder for temporary files.
    pub scratch: &'a Path,
    /// The time after which releases are held back, as uv takes it.
    pub before: Option<String>,
}

impl Uv<'_> {
    pub fn compile(&self) -> Result<Command> {
        compile_for(self.host, &self.python.version, self.scratch)
    }

    /// The option that holds back young releases, if any are.
    pub fn holding_back(&self) -> Option<String> {
        self.before.as_ref().map(|time| format!("--exclude-newer={time}"))
    }

    pub fn install(&self, folder: &Path) -> Result<Command> {
        let mut command = tool::uv(self.host)?;
        command.args(["pip", "install", "--quiet", "--only-binary=:all:", "--link-mode=copy"]);
        command.arg("--no-compile-bytecode").arg("--target").arg(folder);
        // They are for resolving, and would ask for hashes of their own here.
        command.env_remove("UV_CONSTRAINT").env_remove("UV_OVERRIDE");
        if self.in_image {
            command.args(["--python-version", &self.python.version]);
            command.args(["--python-platform", &platform(self.python)]);
        } else {
            command.arg("--python").arg(&self.python.path);
        }
        Ok(command)
    }

    /// The user's indexes, in the order in which uv tries them.
    pub fn indexes(&self) -> Result<Vec<String>> {
        let settings = settings(self.compile()?, "--emit-index-url")?;
        let values = |option| settings.lines().filter_map(move |line| line.strip_prefix(option));
        Ok(values("--extra-index-url ").chain(values("--index-url ")).map(String::from).collect())
    }

    pub fn check_nothing_is_built(&self) -> Result<()> {
        check_nothing_is_built(self.compile()?)
    }
}

/// Builds `uv pip compile`. It names the output file, since the user's settings may name another.
pub fn compile_for(host: &HostPrograms, python: &str, scratch: &Path) -> Result<Command> {
    let output = scratch.join("compiled.txt");
    // uv would prefer the versions of an earlier attempt.
    let _ = std::fs::remove_file(&output);
    let mut command = tool::uv(host)?;
    command.args(["pip", "compile", "--no-header", "--no-annotate", "--python-version", python]);
    command.arg("--output-file").arg(output);
    Ok(command)
}

fn settings(mut compile: Command, flag: &str) -> Result<String> {
    tool::run(compile.args([flag, "--offline", "/dev/null"]))
}

/// Fails if uv would build from source. A `no-binary` in the user's settings overrides
/// `--only-binary`, and no flag clears it.
pub fn check_nothing_is_built(compile: Command) -> Result<()> {
    let options = settings(compile, "--emit-build-options")?;
    match options.lines().find_map(|line| line.strip_prefix("--no-binary ")) {
        Some(name) => bail!(
            "your uv.toml has `no-binary` for {}, and building that would run its code on \
             this machine; name other settings in UV_CONFIG_FILE",
            excerpt(name)
        ),
        None => Ok(()),
    }
}

/// The nearest platform that uv has a name for.
fn platform(python: &Interpreter) -> String {
    let minor = python.glibc.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
    match minor {
        None => format!("{}-unknown-linux-musl", python.cpu),
        Some(..28) => format!("{}-manylinux_2_17", python.cpu),
        Some(28..31) => format!("{}-manylinux_2_28", python.cpu),
        Some(minor) => format!("{}-manylinux_2_{}", python.cpu, minor.min(40)),
    }
}

/// The project that uv's error says has no wheel for this machine.
pub fn lacks_a_wheel(error: &Error) -> Option<String> {
    let said = format!("{error:#}");
    let hinted = said.split_once("heels are required for `").map(|(_, rest)| rest);
    let named = [" has no usable wheels", " has no wheels with"]
        .iter()
        .find_map(|phrase| said.split_once(phrase)?.0.rsplit(' ').next());
    let is_in_a_name = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let name = hinted.or(named)?.split(|c| !is_in_a_name(c)).next()?;
    name.starts_with(|c: char| c.is_ascii_alphanumeric()).then(|| name.to_owned())
}

/// The oldest Python after `current` that uv's error says a package needs, as in `3.12`.
pub fn needed_python(error: &Error, current: &Interpreter) -> Option<String> {
    let said = format!("{error:#}").replace("Python >=", "Python>=");
    let minors = said
        .split("Python>=3.")
        .skip(1)
        .filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok());
    let current: u32 = current.version.split('.').nth(1)?.parse().ok()?;
    minors.filter(|minor| *minor > current).min().map(|minor| format!("3.{minor}"))
}
