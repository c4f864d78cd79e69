//! npm packages: resolved to a whole tree, then installed from that tree alone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::interpreter::Interpreter;
use super::programs::{Program, Programs};
use super::tool;
use crate::base::host_programs::HostPrograms;
use crate::base::text::excerpt;
use crate::base::{files, input_limits};
use crate::enforce::code::{finder, toolchain};
use crate::policy::config::{Package, Registry};
use crate::policy::lock::{Code, NpmPackage};

type Tree = BTreeMap<String, NpmPackage>;

/// npm settings that override the user's `.npmrc`. An npm too old for the `allow` ones still cannot
/// use git, and anything else that it fetches from outside the registry is refused afterwards.
const SETTINGS: [&str; 18] = [
    "--ignore-scripts",
    "--allow-git=none",
    "--allow-remote=none",
    "--allow-file=none",
    "--allow-directory=none",
    "--git=false",
    "--omit-lockfile-registry-resolved",
    "--package-lock",
    "--lockfile-version=3",
    "--install-strategy=hoisted",
    "--include=optional",
    "--include=peer",
    "--no-bin-links",
    "--no-global",
    "--no-dry-run",
    "--no-audit",
    "--no-fund",
    "--no-update-notifier",
];

#[derive(Deserialize)]
struct PackageLock {
    packages: BTreeMap<String, Locked>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Locked {
    name: Option<String>,
    version: String,
    integrity: String,
    resolved: Option<String>,
    in_bundle: bool,
    extraneous: bool,
    optional: bool,
    dependencies: BTreeMap<String, Value>,
    has_install_script: bool,
    os: Value,
    cpu: Value,
    libc: Value,
}

fn npm(host: &HostPrograms, folder: &Path) -> Result<Command> {
    let mut command =
        finder::on_host(host, "npm").context("an npm package is installed with npm")?;
    command.current_dir(folder).arg("--prefix").arg(folder).args(SETTINGS).arg("--loglevel=error");
    Ok(command)
}

/// Resolves a package's whole tree. `wanted` is a version, a range or a tag, and `scratch` an empty
/// folder. Releases after the time `before` are passed over. The flag says that the package cannot
/// work unless install scripts run.
pub fn resolve(
    host: &HostPrograms,
    name: &str,
    wanted: &str,
    before: Option<&str>,
    scratch: &Path,
) -> Result<(Code, bool)> {
    let is_range = |c: char| c.is_ascii_alphanumeric() || " .-+_^~<>=*|".contains(c);
    ensure!(
        wanted.chars().all(is_range) && !wanted.starts_with('.'),
        "`{}` is not a version, a range or a tag",
        excerpt(wanted)
    );
    fs::write(scratch.join("package.json"), "{}")?;
    write_lock(host, &["--save", &format!("{name}@{wanted}")], before, scratch)?;
    let lock = files::read_input(&scratch.join("package-lock.json"), input_limits::LOCK_BYTES)?;
    Ok((code_of(name, &lock)?, needs_native_build(name, &lock)?))
}

/// Fails unless the registry had every release of the tree at the time `before`.
pub fn check_age(
    host: &HostPrograms,
    package: &Package,
    tree: &Tree,
    before: &str,
    scratch: &Path,
) -> Result<()> {
    check(package, tree).context("the lock's entry is damaged")?;
    // npm applies the time only to what it resolves, so each release is asked for under an alias.
    let releases: BTreeSet<_> =
        tree.values().map(|it| format!("npm:{}@{}", it.name, it.version)).collect();
    let aliases: BTreeMap<_, _> = (0..).map(|at| format!("release-{at}")).zip(releases).collect();
    fs::write(scratch.join("package.json"), json!({"dependencies": aliases}).to_string())?;
    // These flags let in releases for other platforms, and several versions of one package.
    write_lock(host, &["--force", "--legacy-peer-deps"], Some(before), scratch)
}

/// Has npm resolve the `package.json` in `scratch`, and install nothing.
fn write_lock(
    host: &HostPrograms,
    words: &[&str],
    before: Option<&str>,
    scratch: &Path,
) -> Result<()> {
    let mut install = npm(host, scratch)?;
    install.args(["install", "--package-lock-only"]).args(words);
    if let Some(before) = before {
        // No package is named `.`, so this replaces the exceptions in the person's own settings.
        install.arg(format!("--before={before}")).arg("--min-release-age-exclude=.");
    }
    match tool::run(&mut install) {
        // To list what a package bundles, npm opens its archive, and takes the registry's own
        // address for a URL dependency (npm/cli#9800). A real one is then refused by `code_of`.
        Err(error) if error.to_string().contains("EALLOWREMOTE") => {
            tool::run(install.arg("--allow-remote=all"))
        }
        ran => ran,
    }
    .map(drop)
}

/// Whether the package itself requires a module whose install script fetches or compiles a binary.
fn needs_native_build(name: &str, package_lock: &str) -> Result<bool> {
    let PackageLock { packages } = serde_json::from_str(package_lock)?;
    let root = folder_of(name);
    let is_native = |it: &Locked| {
        let fetches = |name: &String| name == "prebuild-install" || name.ends_with("node-pre-gyp");
        it.has_install_script && !it.optional && it.dependencies.keys().any(fetches)
    };
    // keytar opens the desktop's keychain, which no sandbox has.
    let required = packages.get(&root).into_iter().flat_map(|it| it.dependencies.keys());
    let folders = required.filter(|it| *it != "keytar").map(|it| folder_of(it));
    let mut found =
        folders.filter_map(|it| packages.get(&format!("{root}/{it}")).or(packages.get(&it)));
    Ok(found.any(is_native))
}

fn code_of(name: &str, package_lock: &str) -> Result<Code> {
    let lock: PackageLock = serde_json::from_str(package_lock).context("npm's package-lock")?;
    let mut tree = Tree::new();
    // A bundled package is inside its parent's archive, whose hash covers it. An extraneous one is
    // left over in a package's shrinkwrap, and nothing depends on it. An optional one with no
    // version is not in the registry, and npm would not install it either.
    let is_absent = |it: &Locked| it.optional && it.version.is_empty() && it.resolved.is_none();
    let is_needed = |(at, it): &(String, Locked)| {
        !at.is_empty() && !it.in_bundle && !it.extraneous && !is_absent(it)
    };
    for (folder, found) in lock.packages.into_iter().filter(is_needed) {
        let name = found.name.unwrap_or_else(|| split_folder(&folder).1.to_owned());
        ensure!(
            found.resolved.is_none() && !found.integrity.is_empty(),
            "`{}` comes from git, a URL or a folder, so it has no registry hash to pin \
             (or npm is older than 8.11)",
            excerpt(&name)
        );
        let package = NpmPackage {
            name,
            version: found.version,
            integrity: found.integrity,
            install_script: found.has_install_script,
            os: words(&found.os),
            cpu: words(&found.cpu),
            libc: words(&found.libc),
        };
        tree.insert(folder, package);
    }
    let root = tree.get(&folder_of(name)).context("npm left the package itself out")?;
    let package = format!("npm:{name}@{}", root.version).parse()?;
    check(&package, &tree)?;
    Ok(Code::Npm { package, tree })
}

/// Validates a locked tree. The lock may come from anyone, and its text goes into npm's files.
fn check(package: &Package, tree: &Tree) -> Result<()> {
    for (folder, NpmPackage { name, version, integrity, .. }) in tree {
        let is_name = |name: &str| format!("npm:{name}@0.0.0").parse::<Package>().is_ok();
        let names = folder.strip_prefix("node_modules/").map(|rest| rest.split("/node_modules/"));
        ensure!(
            names.is_some_and(|mut names| names.all(is_name))
                && is_name(name)
                && Registry::Npm.is_exact_version(version),
            "`{}` is not a registry package's folder, with its name and exact version",
            excerpt(folder)
        );
        ensure!(
            ["sha512-", "sha384-", "sha256-", "sha1-"]
                .iter()
                .any(|kind| { integrity.strip_prefix(kind).is_some_and(|hash| hash.len() >= 27) }),
            "{name} {version} has no hash"
        );
    }
    let root = tree.get(&folder_of(&package.name));
    ensure!(
        root.is_some_and(|root| root.name == package.name && root.version == package.version),
        "the tree does not hold {package} itself"
    );
    Ok(())
}

/// Fills `folder` with exactly those packages of the tree that are for this platform.
pub fn install(
    host: &HostPrograms,
    package: &Package,
    tree: &Tree,
    node: &Interpreter,
    folder: &Path,
) -> Result<()> {
    check(package, tree).context("the lock's entry is damaged")?;
    let lock = package_lock(tree, node);
    fs::write(folder.join("package.json"), lock["packages"][""].to_string())?;
    fs::write(folder.join("package-lock.json"), lock.to_string())?;
    tool::run(npm(host, folder)?.arg("ci"))?;
    // npm's own records may name the registry, and the server can read this folder.
    fs::remove_file(folder.join("package-lock.json"))?;
    let _ = fs::remove_file(folder.join("node_modules/.package-lock.json"));
    tree.keys().try_for_each(|package| link_programs(package, folder))
}

/// Links a package's programs into the `.bin` beside it, where other packages look for them. npm is
/// not left to do that, since it has followed a package's `bin` out of the tree before.
fn link_programs(package: &str, tree: &Path) -> Result<()> {
    let (above, name) = split_folder(package);
    let links = tree.join(above).join("node_modules/.bin");
    let way_up = "../".repeat(Path::new(above).components().count() + 2);
    // A package for another platform is absent, and one whose `bin` leads out gets no links.
    for (name, program) in programs_in(package, name, tree).unwrap_or_default() {
        let link = links.join(&name);
        if Path::new(&name).file_name() == Some(name.as_ref()) && link.symlink_metadata().is_err() {
            fs::create_dir_all(&links)?;
            symlink(Path::new(&way_up).join(&program.file), link)?;
            fs::set_permissions(tree.join(&program.file), Permissions::from_mode(0o755))?;
        }
    }
    Ok(())
}

/// Builds a `package-lock.json` in which every package is an exact, required dependency of its
/// parent. npm then has nothing to resolve, and cannot skip a package that fails its hash as
/// optional.
fn package_lock(tree: &Tree, node: &Interpreter) -> Value {
    let libc = if node.glibc.is_empty() { "musl" } else { "glibc" };
    let mut packages = json!({"": {}});
    for (folder, package) in tree {
        let NpmPackage { name, version, integrity, .. } = package;
        let (parent, alias) = split_folder(folder);
        let wanted = fits(&package.os, &node.os)
            && fits(&package.cpu, &node.cpu)
            && fits(&package.libc, libc);
        if wanted && packages.get(parent).is_some() {
            let exact =
                if alias == name { version.clone() } else { format!("npm:{name}@{version}") };
            packages[parent]["dependencies"][alias] = exact.into();
            packages[folder] = json!({"name": name, "version": version, "integrity": integrity});
        }
    }
    json!({"lockfileVersion": 3, "requires": true, "packages": packages})
}

/// npm's rule for `os`, `cpu` and `libc`, whose words may be negated with `!`.
fn fits(listed: &[String], ours: &str) -> bool {
    !listed.iter().any(|word| word.strip_prefix('!') == Some(ours))
        && (listed.iter().all(|word| word.starts_with('!'))
            || listed.iter().any(|word| word == ours || word == "any"))
}

/// The `bin` of the package's own `package.json`.
pub fn programs(package: &Package, tree: &Path) -> Result<Programs> {
    programs_in(&folder_of(&package.name), &package.name, tree)
}

fn programs_in(folder: &str, package: &str, tree: &Path) -> Result<Programs> {
    let folder = tree.join(folder);
    let about = files::read_existing(&folder.join("package.json"), input_limits::CONFIG_BYTES)?;
    let about: Value = serde_json::from_str(&about).context("its package.json")?;
    let named = match &about["bin"] {
        Value::Object(named) => named.iter().map(|(name, file)| (name.as_str(), file)).collect(),
        Value::Null => Vec::new(),
        file => vec![(package.rsplit('/').next().unwrap_or_default(), file)],
    };
    let mut programs = Programs::new();
    for (name, file) in named {
        let Ok(file) = folder.join(file.as_str().unwrap_or_default()).canonicalize() else {
            continue;
        };
        let (Ok(inside), true) = (file.strip_prefix(tree), file.is_file()) else {
            bail!("its program `{}` is not a file of the package", excerpt(name));
        };
        let is_javascript =
            file.extension().is_some_and(|end| end.to_string_lossy().ends_with("js"));
        let interpreter_options = match toolchain::shebang(&file)? {
            Some((interpreter, options)) if interpreter.ends_with("node") => Some(options),
            _ => is_javascript.then(Vec::new),
        };
        programs.insert(name.to_owned(), Program { file: inside.to_owned(), interpreter_options });
    }
    Ok(programs)
}

pub fn folder_of(name: &str) -> String {
    format!("node_modules/{name}")
}

/// The folder of the package that holds this one (empty at the top), and the name it has there.
fn split_folder(folder: &str) -> (&str, &str) {
    folder
        .rsplit_once("/node_modules/")
        .unwrap_or(("", folder.strip_prefix("node_modules/").unwrap_or(folder)))
}

fn words(one_or_many: &Value) -> Vec<String> {
    let many = one_or_many.as_array().map_or(std::slice::from_ref(one_or_many), Vec::as_slice);
    many.iter().filter_map(|word| word.as_str().map(str::to_owned)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HASH: &str = "sha512-AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

    fn tree_with(folder: &str, mut entry: Value) -> Result<Tree> {
        entry["integrity"] = entry.get("integrity").cloned().unwrap_or(HASH.into());
        let root = json!({"version": "1.0.0", "integrity": HASH});
        let lock = json!({"packages": {"": {}, "node_modules/tide": root, folder: entry}});
        match code_of("tide", &lock.to_string())? {
            Code::Npm { tree, .. } => Ok(tree),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn only_hashed_registry_packages_are_locked() {
        for (folder, entry) in [
            ("node_modules/a", json!({"version": "1.0.0", "resolved": "git+ssh://x.test/a"})),
            ("node_modules/a", json!({"version": "1.0.0", "integrity": ""})),
            ("node_modules/a", json!({"version": "1.0.0", "integrity": "md5-x"})),
            ("node_modules/a", json!({"version": "https://x.test/a.tgz"})),
            ("node_modules/a", json!({"version": "1.0.0", "name": "--registry=x"})),
            ("node_modules/../../a", json!({"version": "1.0.0"})),
        ] {
            assert!(tree_with(folder, entry.clone()).is_err(), "{folder} {entry}");
        }
    }

    #[test]
    fn an_optional_package_that_the_registry_lacks_is_left_out() {
        let absent = |optional| json!({"optional": optional, "integrity": ""});
        assert_eq!(tree_with("node_modules/a", absent(true)).unwrap().len(), 1);
        assert!(tree_with("node_modules/a", absent(false)).is_err());
    }

    #[test]
    fn other_platforms_are_locked_and_not_installed() {
        let node = |os: &str| Interpreter {
            path: "node".into(),
            version: "22.0.0".into(),
            os: os.into(),
            cpu: "x64".into(),
            glibc: "2.36".into(),
        };
        let folder = "node_modules/tide/node_modules/@s/b";
        let entry = json!({"name": "real", "version": "2.0.0", "os": "darwin", "cpu": ["!arm"]});
        let tree = tree_with(folder, entry).unwrap();
        assert!(package_lock(&tree, &node("linux"))["packages"].get(folder).is_none());
        let lock = package_lock(&tree, &node("darwin"));
        assert_eq!(lock["packages"]["node_modules/tide"]["dependencies"]["@s/b"], "npm:real@2.0.0");
    }
}
