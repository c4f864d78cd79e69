//! Finding the server that a launcher such as `npx` or `uvx` starts.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Scope;
use super::uv::UvOptions;
use super::words::Words;
use crate::base::text::excerpt;
use crate::base::{files, input_limits};
use crate::policy::config::{Engine, Package, is_variable_name};
use crate::tools::import::foreign::Variables;

/// How many of `env`, `cmd /c` and `sh -c` may stand before the launcher.
const MOST_PREFIXES: usize = 8;

#[derive(Debug, PartialEq)]
pub enum Launcher {
    Package {
        spec: String,
        program: Option<String>,
        options: UvOptions,
    },
    /// `mcp-remote`, whose work `mcp-http` does.
    Bridge,
    Container(Engine),
    Local(String),
}

/// Identifies the launcher, and returns it with the remaining arguments. Variables set by an `env`
/// prefix are added to `env`.
pub fn recognise(mut words: Vec<String>, env: &mut Variables) -> Result<(Launcher, Vec<String>)> {
    for _ in 0..MOST_PREFIXES {
        let (program, rest) = words.split_first().context("its `command` names no program")?;
        let heads: Vec<_> = rest.iter().take(2).map(String::as_str).collect();
        let after = |count: usize| rest[count..].to_vec();
        let engine = |name| if name == "podman" { Engine::Podman } else { Engine::Docker };
        words = match (base_name(program).as_str(), &heads[..]) {
            _ if program.split_once('=').is_some_and(|(name, _)| is_variable_name(name)) => {
                env.extend(program.split_once('=').map(|it| (it.0.to_owned(), it.1.to_owned())));
                after(0)
            }
            ("env" | "exec", [next, ..]) if !next.starts_with('-') => after(0),
            ("cmd", ["/c" | "/C", ..]) => after(1),
            ("sh" | "bash" | "zsh", ["-c" | "-lc", line]) if rest.len() == 2 => simple(line)?,
            ("npx" | "bunx" | "pnpx", _) => return npm(after(0)),
            ("npm", ["exec" | "x", ..]) | ("pnpm" | "yarn", ["dlx", ..]) | ("bun", ["x", ..]) => {
                let mut words = after(1);
                // The first `--` is the launcher's own, even after the package.
                words.iter().position(|word| word == "--").map(|at| words.remove(at));
                return npm(words);
            }
            ("uvx", _) => return pypi(after(0)),
            ("pipx", ["run", ..]) => return pypi(after(1)),
            ("uv", ["tool", "run"]) => return pypi(after(2)),
            ("uv", ["run", ..]) => {
                return Ok(uv_run(after(1)).unwrap_or((Launcher::Local(program.clone()), after(0))));
            }
            ("mcp-remote", _) => return Ok((Launcher::Bridge, after(0))),
            (name @ ("docker" | "podman"), ["run", ..]) => {
                return Ok((Launcher::Container(engine(name)), after(1)));
            }
            (name @ ("docker" | "podman"), ["container", "run"]) => {
                return Ok((Launcher::Container(engine(name)), after(2)));
            }
            (
                name @ ("docker" | "podman" | "npm" | "pnpm" | "yarn" | "pipx" | "ssh" | "sudo"
                | "wsl" | "env" | "cargo" | "go" | "nix"),
                _,
            ) => bail!(
                "`{name}` starts it in a way that cannot be pinned; \
                 name its package, image or folder to `mcp-trust add`"
            ),
            _ => return Ok((Launcher::Local(program.clone()), after(0))),
        };
    }
    bail!("its `command` has too many programs in front of the server")
}

/// Refuses an entry that names another registry. Packages come from the user's own, where the same
/// name may be a stranger's.
pub fn check_registry(spec: &str, env: &Variables, scope: &Scope) -> Result<()> {
    let names_a_registry = |name: &&String| {
        let name = name.to_lowercase();
        ["npm_config_", "yarn_", "bun_", "uv_", "pip_"].iter().any(|tool| name.starts_with(tool))
            && ["registry", "index", "find_links", "userconfig", "globalconfig", "config_file"]
                .iter()
                .any(|word| name.contains(word))
    };
    let own_settings = scope.workspace.join(".npmrc");
    let has_own = spec.starts_with("npm:")
        && scope.workspace != scope.home
        && files::read_text(&own_settings, input_limits::CONFIG_BYTES)?
            .is_some_and(|text| text.contains("registry"));
    let place = env.keys().find(names_a_registry).map(|name| excerpt(name));
    match place.or(has_own.then(|| own_settings.display().to_string())) {
        Some(place) => bail!(
            "{place} picks its registry, and yours may have another package of that name; \
             set the registry in your shell, and use `mcp-trust add --package`"
        ),
        None => Ok(()),
    }
}

pub fn base_name(program: &str) -> String {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    name.trim_end_matches(".exe").trim_end_matches(".cmd").to_owned()
}

/// Splits a shell line into words, failing if it uses shell features.
fn simple(line: &str) -> Result<Vec<String>> {
    let needs_a_shell = line.contains(|c| "|&;<>()`$*\n".contains(c));
    shlex::split(line).filter(|_| !needs_a_shell).context(
        "a shell line starts it, and what that runs cannot be pinned; \
         name the server itself to `mcp-trust add`",
    )
}

fn npm(words: Vec<String>) -> Result<(Launcher, Vec<String>)> {
    let (mut words, mut package) = (Words::new(words), None);
    while let Some(option) = words.option() {
        match option.as_str() {
            "-y" | "--yes" | "-q" | "--quiet" | "-s" | "--silent" | "--no-install" | "--bun"
            | "--prefer-offline" | "--prefer-online" | "--offline" | "--ignore-scripts" => {}
            "-p" | "--package" => {
                let earlier = package.replace(words.value_of(&option)?);
                ensure!(earlier.is_none(), "it installs several packages, and an entry has one");
            }
            other => bail!(unknown(other, "npx", "~/.npmrc")),
        }
    }
    let (spec, program) = package_and_program(package, &mut words)?;
    let spec = format!("npm:{}", spec.trim_end_matches("@latest"));
    let launcher = match registry_name(&spec)? {
        "mcp-remote" => Launcher::Bridge,
        runner @ ("tsx" | "ts-node" | "@smithery/cli") => bail!(
            "`{runner}` only runs other code, which would not be pinned; \
             name that code to `mcp-trust add`"
        ),
        _ => Launcher::Package { spec, program, options: UvOptions::default() },
    };
    Ok((launcher, words.into_rest()))
}

fn pypi(words: Vec<String>) -> Result<(Launcher, Vec<String>)> {
    let (mut words, mut package, mut options) = (Words::new(words), None, UvOptions::default());
    while let Some(option) = words.option() {
        match option.as_str() {
            "--from" | "--spec" => package = Some(words.value_of(&option)?),
            other => ensure!(options.take(other, &mut words)?, unknown(other, "uvx", "uv.toml")),
        }
    }
    let (spec, program) = package_and_program(package, &mut words)?;
    Ok((pypi_package(&spec, program, options)?, words.into_rest()))
}

/// Reads `uv run --with PACKAGE PROGRAM`. Returns `None` if it runs a script or a project.
fn uv_run(words: Vec<String>) -> Option<(Launcher, Vec<String>)> {
    let (mut words, mut options) = (Words::new(words), UvOptions::default());
    while let Some(option) = words.option() {
        options.take(&option, &mut words).ok().filter(|is_known| *is_known)?;
    }
    let (program, args) = (words.operand()?, words.into_rest());
    let runs_a_script = program.contains('/')
        || program.ends_with(".py")
        || program.starts_with("python") && args.first().is_none_or(|word| word != "-m");
    if runs_a_script || options.with.is_empty() {
        return None;
    }
    let is_own =
        |it: &String| it.split(['[', '<', '>', '=', '!', '~', '@']).next() == Some(&program);
    let spec = options.with.remove(options.with.iter().position(is_own).unwrap_or(0));
    Some((pypi_package(&spec, Some(program), options).ok()?, args))
}

fn pypi_package(spec: &str, program: Option<String>, mut options: UvOptions) -> Result<Launcher> {
    let mut spec = spec.trim_end_matches("@latest").replacen('@', "==", 1);
    // A range becomes a constraint, within which the newest release is pinned.
    if let Some(at) = spec.find(['<', '>', '!', '~']) {
        let range = spec.split_off(at);
        options.constraints.push(format!("{}{range}", spec.split('[').next().unwrap_or_default()));
    }
    let spec = format!("pypi:{}", spec.trim());
    registry_name(&spec)?;
    Ok(Launcher::Package { spec, program, options })
}

fn package_and_program(
    package: Option<String>,
    words: &mut Words,
) -> Result<(String, Option<String>)> {
    let operand = words.operand().context("its launcher is given no package")?;
    Ok(match package {
        Some(package) => (package, Some(operand)),
        None => (operand, None),
    })
}

/// Checks that `spec` is a registry package. Errors do not quote it, since a URL may hold a
/// password.
fn registry_name(spec: &str) -> Result<&str> {
    Package::split(spec).ok().map(|(_, name, _)| name).context(
        "its package is not a registry's NAME or NAME@VERSION; for code from git or a folder, \
         install it yourself and use `mcp-trust add --path`",
    )
}

fn unknown(option: &str, launcher: &str, settings: &str) -> String {
    format!(
        "{launcher}'s option {} has no counterpart here; \
         if it names a registry, set that in {settings} and take the option out",
        excerpt(option)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<(Launcher, Vec<String>)> {
        recognise(shlex::split(line).unwrap(), &mut Variables::new())
    }

    #[test]
    fn launchers_are_seen_through() {
        for (line, spec, program) in [
            ("/opt/node/bin/npx -y @a/b@latest -y", "npm:@a/b", None),
            ("cmd /c npx.cmd --package=a@1.2.0 b -y", "npm:a@1.2.0", Some("b")),
            ("npm exec --yes a -- -y", "npm:a", None),
            ("env A=b sh -c 'C=d exec pnpm dlx a -y'", "npm:a", None),
            ("uv run --with a==1 b -y", "pypi:a==1", Some("b")),
            ("uvx a@1.0 -y", "pypi:a==1.0", None),
            ("uv tool run -q --from 'a[cli]==2' b -y", "pypi:a[cli]==2", Some("b")),
        ] {
            let package = Launcher::Package {
                spec: spec.into(),
                program: program.map(Into::into),
                options: UvOptions::default(),
            };
            assert_eq!(read(line).unwrap(), (package, vec!["-y".to_owned()]), "{line}");
        }
    }

    #[test]
    fn what_cannot_be_pinned_is_refused() {
        for line in [
            "npx github:a/b",
            "npx tsx main.ts",
            "npx -y",
            "uvx --with-editable b a",
            "uvx --from git+https://code.test/a a",
            "bash -c 'cd /srv && node a.js'",
            "docker exec -i a b",
        ] {
            assert!(read(line).is_err(), "{line}");
        }
    }
}
