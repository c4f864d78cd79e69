//! PyPI packages: resolved for every platform, then installed from wheels into a plain folder.
//!
//! A virtual environment is no use here: its Python runs every `.pth` file when it starts.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::interpreter::Interpreter;
use super::programs::{Program, Programs};
use super::tool::{self, uv};
use crate::base::host_programs::HostPrograms;
use crate::base::text::excerpt;
use crate::base::{files, input_limits};
use crate::policy::config::{Package, Registry};
use crate::policy::lock::{Code, PypiPackage};

/// Python's arguments for compiling bytecode. Its hashes are never rechecked, since the tree is
/// read-only and pinned.
pub const COMPILE: [&str; 8] =
    ["-I", "-S", "-m", "compileall", "-qq", "-j0", "--invalidation-mode=unchecked-hash", "--"];

const LIST: &str = "requirements.txt";

/// Resolves a package's whole tree, for `wanted` or else the newest release. `scratch` is an empty
/// folder.
pub fn resolve(
    host: &HostPrograms,
    name: &str,
    wanted: Option<&str>,
    python: &Interpreter,
    scratch: &Path,
) -> Result<Code> {
    let request = match wanted.filter(|wanted| *wanted != "latest") {
        None => name.to_owned(),
        Some(wanted) if Registry::Pypi.is_exact_version(wanted.trim_end_matches(".*")) => {
            format!("{name}=={wanted}")
        }
        Some(wanted) => bail!("`{}` is not a version", excerpt(wanted)),
    };
    let input = scratch.join("requirements.in");
    fs::write(&input, request)?;
    check_nothing_is_built(host, python, scratch)?;
    let mut compile = compile(host, python, scratch)?;
    compile.args(["--universal", "--generate-hashes", "--only-binary=:all:", "--no-sources"]);
    let compiled = tool::run(compile.arg(input)).with_context(|| {
        format!("for Python {} (UV_PYTHON picks another), from wheels only", python.version)
    })?;

    let tree = parse_requirements(&compiled)?;
    let root = tree.iter().find(|found| found.name == plain_name(name));
    let found = &root.context("uv left the package itself out")?.version;
    // `1.0` also matches a release named `1.0.0`, and the entry's spelling is the one to keep.
    let version = wanted.filter(|wanted| Registry::Pypi.is_exact_version(wanted)).unwrap_or(found);
    let package = format!("pypi:{name}=={version}").parse()?;
    requirements(&package, &tree)?;
    Ok(Code::Pypi { package, python: python.version.clone(), tree })
}

/// Builds the `uv pip compile` command. It names the output file, since the user's settings may
/// name another.
fn compile(host: &HostPrograms, python: &Interpreter, scratch: &Path) -> Result<Command> {
    let mut command = uv(host)?;
    command.args(["pip", "compile", "--no-header", "--no-annotate", "--python-version"]);
    command.arg(&python.version).arg("--output-file").arg(scratch.join(LIST));
    Ok(command)
}

/// Fails if uv would build from source. A `no-binary` in the user's settings overrides
/// `--only-binary`, and no flag clears it.
fn check_nothing_is_built(host: &HostPrograms, python: &Interpreter, scratch: &Path) -> Result<()> {
    let asking = ["--emit-build-options", "--offline", "/dev/null"];
    let options = tool::run(compile(host, python, scratch)?.args(asking))?;
    match options.lines().find_map(|line| line.strip_prefix("--no-binary ")) {
        Some(name) => bail!(
            "your uv.toml has `no-binary` for {}, and building that would run its code on this \
             machine; name other settings in UV_CONFIG_FILE",
            excerpt(name)
        ),
        None => Ok(()),
    }
}

fn parse_requirements(compiled: &str) -> Result<Vec<PypiPackage>> {
    let mut tree: Vec<PypiPackage> = Vec::new();
    for line in compiled.lines().map(|line| line.trim_end_matches('\\').trim()) {
        if let (Some(hash), Some(package)) = (line.strip_prefix("--hash="), tree.last_mut()) {
            package.hashes.push(hash.to_owned());
        } else if !line.is_empty() && !line.starts_with(['#', '-']) {
            let (release, marker) =
                line.split_once(';').map_or((line, None), |(release, marker)| {
                    (release.trim(), Some(marker.trim().to_owned()))
                });
            let (name, version) = release.split_once("==").with_context(|| {
                let name = release.split([' ', '@']).next().unwrap_or_default();
                format!("`{}` comes from git or a URL, so it cannot be pinned", excerpt(name))
            })?;
            let (name, version) = (plain_name(name), version.to_owned());
            tree.push(PypiPackage { name, version, marker, hashes: Vec::new() });
        }
    }
    Ok(tree)
}

/// Renders a locked tree as a requirements file. The lock may come from anyone, so none of its text
/// may become an option or a new line.
fn requirements(package: &Package, tree: &[PypiPackage]) -> Result<String> {
    let is_marker = |marker: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " _.-+*'\"()<>=!~,".contains(c);
        marker.chars().all(is_plain) && !marker.contains(" -") && !marker.starts_with('-')
    };
    let is_hash = |hash: &String| {
        let digits = ["sha256:", "sha384:", "sha512:"].iter().find_map(|of| hash.strip_prefix(of));
        digits.is_some_and(|hex| hex.len() >= 64 && hex.bytes().all(|b| b.is_ascii_hexdigit()))
    };
    let mut text = String::new();
    for PypiPackage { name, version, marker, hashes } in tree {
        format!("pypi:{name}=={version}").parse::<Package>()?;
        ensure!(marker.as_deref().is_none_or(is_marker), "the marker of {name} is not one");
        ensure!(!hashes.is_empty() && hashes.iter().all(is_hash), "{name} {version} has no hash");
        let marker = marker.as_ref().map(|marker| format!(" ; {marker}")).unwrap_or_default();
        writeln!(text, "{name}=={version}{marker} --hash={}", hashes.join(" --hash="))?;
    }
    let release = |version: &str| version.trim_end_matches(".0").to_owned();
    let mut roots = tree.iter().filter(|found| found.name == plain_name(&package.name)).peekable();
    ensure!(
        roots.peek().is_some() && roots.all(|it| release(&it.version) == release(&package.version)),
        "the tree does not hold {package} itself"
    );
    Ok(text)
}

/// Installs the tree's wheels. With `in_image`, `python` cannot run here, so uv is given its
/// version and platform.
pub fn install(
    host: &HostPrograms,
    package: &Package,
    tree: &[PypiPackage],
    python: &Interpreter,
    in_image: bool,
    folder: &Path,
) -> Result<()> {
    let scratch = files::folder_of(folder);
    check_nothing_is_built(host, python, scratch)?;
    let list = scratch.join(LIST);
    fs::write(&list, requirements(package, tree).context("the lock's entry is damaged")?)?;
    let mut install = uv(host)?;
    install.args(["pip", "install", "--quiet", "--require-hashes", "--no-deps"]);
    install.args(["--only-binary=:all:", "--link-mode=copy", "--no-compile-bytecode"]);
    if in_image {
        install.args(["--python-version", &python.version, "--python-platform", &platform(python)]);
    } else {
        install.arg("--python").arg(&python.path);
    }
    tool::run(install.arg("--target").arg(folder).arg("--requirements").arg(&list))?;
    Ok(fs::remove_file(list)?)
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

/// The files that the package's own record lists, from the top of the tree.
pub fn recorded_files(package: &Package, tree: &Path) -> Result<Vec<PathBuf>> {
    for child in fs::read_dir(tree)? {
        let folder = child?.path();
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let release = name.strip_suffix(".dist-info").and_then(|release| release.rsplit_once('-'));
        if release.is_some_and(|(name, _)| plain_name(name) == plain_name(&package.name)) {
            let record = files::read_input(&folder.join("RECORD"), input_limits::LOCK_BYTES)?;
            let listed = record.lines().filter_map(|line| line.split(',').next());
            let stays_inside =
                |file: &PathBuf| file.components().all(|it| matches!(it, Component::Normal(_)));
            return Ok(listed.map(PathBuf::from).filter(stays_inside).collect());
        }
    }
    bail!("{package} is not for this platform")
}

pub fn programs(package: &Package, tree: &Path) -> Result<Programs> {
    let mut programs = Programs::new();
    for file in recorded_files(package, tree)? {
        let (true, Some(name)) = (file.parent() == Some(Path::new("bin")), file.file_name()) else {
            continue;
        };
        let mut start = Vec::new();
        File::open(tree.join(&file))?.take(256).read_to_end(&mut start)?;
        // With a long path uv starts a Python script as `sh`, which hands it to Python.
        let start = String::from_utf8_lossy(&start);
        let is_python = start.starts_with("#!")
            && (start.lines().next().is_some_and(|line| line.contains("python"))
                || start.contains("\n'''exec'"));
        let name = name.to_string_lossy().into_owned();
        programs.insert(name, Program { file, interpreter_options: is_python.then(Vec::new) });
    }
    Ok(programs)
}

/// The name without its extras, as PyPI compares it.
pub fn plain_name(name: &str) -> String {
    let name = name.split('[').next().unwrap_or_default().to_lowercase();
    name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree() -> Vec<PypiPackage> {
        let hash = format!("--hash=sha256:{}", "a".repeat(64));
        let compiled = format!(
            "--index-url https://mirror.test\n\nkiln-mcp[cli]==1.0.0 \\\n    {hash}\n\
             pywin32==312 ; sys_platform == 'win32' \\\n    {hash} \\\n    {hash}\n"
        );
        parse_requirements(&compiled).unwrap()
    }

    #[test]
    fn a_compiled_list_comes_back_without_its_index() {
        let text = requirements(&"pypi:Kiln_MCP[cli]==1.0".parse().unwrap(), &tree()).unwrap();
        assert_eq!(text.lines().count(), 2);
        assert!(text.contains("pywin32==312 ; sys_platform == 'win32' --hash="), "{text}");
        assert!(parse_requirements("kiln @ git+https://x.test/kiln\n").is_err());
    }

    #[test]
    fn a_lock_cannot_pass_options_to_uv() {
        let edits: [fn(&mut PypiPackage); 5] = [
            |it| it.name = "--index-url=x".into(),
            |it| it.version = "1\n--no-binary :all:".into(),
            |it| it.marker = Some("os_name == 'a' --no-binary".into()),
            |it| it.hashes = vec!["sha256:00 -e .".into()],
            |it| it.hashes.clear(),
        ];
        for edit in edits {
            let mut tree = tree();
            edit(&mut tree[1]);
            assert!(requirements(&"pypi:kiln-mcp==1.0.0".parse().unwrap(), &tree).is_err());
        }
    }
}
