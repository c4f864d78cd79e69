//! PyPI packages: their locked lists, installed from wheels into a plain folder.
//!
//! A virtual environment is no use here: its Python runs every `.pth` file when it starts.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::programs::{Program, Programs};
use super::source;
use super::tool::{self, BuildError, Jobs};
use super::uv::{self, Uv};
use crate::base::host_programs::HostPrograms;
use crate::base::text::excerpt;
use crate::base::{files, input_limits};
use crate::policy::config::{self, Package, Registry};
use crate::policy::lock::{Code, PypiPackage};

/// Python's arguments for compiling bytecode. Its hashes are never rechecked, since the tree is
/// read-only and pinned.
pub const COMPILE: [&str; 8] =
    ["-I", "-S", "-m", "compileall", "-qq", "-j0", "--invalidation-mode=unchecked-hash", "--"];

/// The first uv with `--exclude-newer-package`.
const UV_FOR_AGES: [u32; 3] = [0, 8, 4];
/// An older uv says that a release has no wheel before it looks at its age.
const UV_FOR_AGES_OF_SOURCES: [u32; 3] = [0, 11, 33];

const CERTIFI_ADDITION: &str = r#"

# Added by mcp-confine: a sandbox's CA roots are in SSL_CERT_FILE.
def where(_own=where):
    return __import__("os").environ.get("SSL_CERT_FILE") or _own()
"#;

pub fn parse_requirements(compiled: &str) -> Result<Vec<PypiPackage>> {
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
pub fn requirements(package: &Package, tree: &[PypiPackage]) -> Result<String> {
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

/// Installs the tree's wheels. With `jobs`, a release that has none for this machine is built from
/// its pinned source.
pub fn install(
    uv: &Uv,
    package: &Package,
    tree: &[PypiPackage],
    jobs: Option<Jobs>,
    folder: &Path,
) -> Result<()> {
    uv.check_nothing_is_built()?;
    let text = requirements(package, tree).context("the lock's entry is damaged")?;
    let mut left: Vec<_> = tree.iter().zip(text.lines()).collect();
    let list = uv.scratch.join("requirements.txt");
    loop {
        fs::write(&list, left.iter().map(|it| it.1).collect::<Vec<_>>().join("\n"))?;
        let mut install = uv.install(folder)?;
        install.args(["--require-hashes", "--no-deps", "--requirements"]).arg(&list);
        let Err(error) = tool::run(&mut install) else { return Ok(()) };
        let lacking = left.iter().position(|(it, _)| lacks_a_wheel(it, &error));
        let Some((it, _)) = lacking.map(|at| left.remove(at)) else { return Err(error) };
        let Some(jobs) = jobs else { return Err(error.context(BuildError::no_wheel(&it.name))) };
        let built = source::build(uv, (&it.name, &it.version), Some(&it.hashes), jobs)?;
        tool::run(uv.install(folder)?.arg("--no-deps").arg(built.wheel))?;
    }
}

/// Points certifi at the sandbox's CA roots, as Debian points it at the system's. A client that asks
/// certifi reads no variable, and would reject the proxy that swaps its stand-in.
pub fn redirect_certifi(folder: &Path) -> Result<()> {
    let module = files::resolved(folder).join("certifi/__init__.py");
    let is_own_file = files::resolved(&module) == module;
    match files::read_text(&module, input_limits::CONFIG_BYTES)? {
        Some(text) if is_own_file && text.contains("where") => {
            Ok(fs::write(&module, text + CERTIFI_ADDITION)?)
        }
        _ => Ok(()),
    }
}

/// Fails unless the index had every release of the tree at the time `before`. With `builds`, a
/// release need not have had a wheel.
pub fn check_age(
    host: &HostPrograms,
    code: &Code,
    builds: bool,
    before: &str,
    scratch: &Path,
) -> Result<()> {
    let Code::Pypi { package, python, tree, .. } = code else { bail!("it is no PyPI package") };
    config::check_python(python)?;
    let text = requirements(package, tree).context("the lock's entry is damaged")?;
    check_ages(host, python, tree.iter().zip(text.lines()).collect(), builds, before, scratch)
}

/// The same for some releases, each with its line of a requirements file.
pub fn check_ages(
    host: &HostPrograms,
    python: &str,
    mut left: Vec<(&PypiPackage, &str)>,
    builds: bool,
    before: &str,
    scratch: &Path,
) -> Result<()> {
    tool::require_uv(host, UV_FOR_AGES, "`min_release_age`")?;
    let list = scratch.join("requirements.in");
    uv::check_nothing_is_built(uv::compile_for(host, python, scratch)?)?;
    loop {
        fs::write(&list, left.iter().map(|it| it.1).collect::<Vec<_>>().join("\n"))?;
        let mut compile = uv::compile_for(host, python, scratch)?;
        compile.args(["--universal", "--no-deps", "--only-binary=:all:", "--no-sources"]);
        compile.env_remove("UV_CONSTRAINT").env_remove("UV_OVERRIDE").arg(&list);
        // Naming each package overrides the exceptions in the person's own settings.
        let names = left.iter().map(|(it, _)| &it.name);
        compile.args(names.map(|name| format!("--exclude-newer-package={name}={before}")));
        let Err(error) = tool::run(&mut compile) else { return Ok(()) };
        let lacking = left.iter().position(|(it, _)| builds && lacks_a_wheel(it, &error));
        left.remove(lacking.ok_or(error)?);
        let what = "`min_release_age` with `build`";
        let is_known = tool::require_uv(host, UV_FOR_AGES_OF_SOURCES, what)?;
        ensure!(is_known, "{what} needs a uv whose version can be read");
    }
}

/// Whether uv's error says that this very release has no wheel.
fn lacks_a_wheel(release: &PypiPackage, error: &anyhow::Error) -> bool {
    uv::lacks_a_wheel(error).is_some_and(|name| name == release.name)
        && format!("{error:#}").contains(&format!("=={}", release.version))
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
    Registry::pypi_name(name)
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
