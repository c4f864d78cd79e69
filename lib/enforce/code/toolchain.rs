//! What a program needs beside itself in order to start: its interpreter and their libraries.
//!
//! These often live in the home, so only a toolchain's own folders are made visible.

use std::fs;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::finder::Finder;
use crate::base::{files, places};

/// How a server's code starts, in whichever sandbox.
#[derive(Debug, Default)]
pub struct Launch {
    /// The program and the words before the entry's `args`.
    pub argv: Vec<String>,
    /// Defaults, which the entry's `env` overrides. A value may hold `${home}`.
    pub env: Vec<(String, String)>,
    /// The code's and the interpreter's files and folders, each mounted at its host path.
    pub read_only: Vec<PathBuf>,
    /// Folders to put first on `PATH`.
    pub path: Vec<PathBuf>,
    /// While this is open, neither a sweep nor a pull deletes the package's install.
    pub(super) _in_use: Option<File>,
}

/// The system folders that every sandbox mounts.
const SYSTEM: [&str; 5] = ["/usr", "/bin", "/sbin", "/lib", "/lib64"];
/// The parts of a prefix such as `~/.nvm/versions/node/v22.1.0` that its programs read.
const PARTS: [&str; 7] =
    ["bin", "lib", "lib64", "libexec", "pyvenv.cfg", "ssl/openssl.cnf", "ssl/cacert.pem"];
/// The parts of a Homebrew prefix that its programs load: the loader, and other formulae's
/// libraries and certificates. The rest of `etc`, and `var`, hold the user's settings and data.
const HOMEBREW_PARTS: [&str; 6] = [
    "Cellar",
    "opt",
    "lib",
    "etc/openssl@3/openssl.cnf",
    "etc/openssl@3/cert.pem",
    "etc/ca-certificates",
];
const MOST_LINKS: usize = 40;
const MOST_INTERPRETERS: usize = 4;

impl Launch {
    /// Appends the words that run `program`. A script's interpreter is named outright, since
    /// `#!/usr/bin/env` would search another `PATH` inside the sandbox.
    pub(super) fn run(&mut self, program: &Path, finder: &mut Finder) -> Result<()> {
        let mut words = Vec::new();
        let mut program = program.to_owned();
        for _ in 0..MOST_INTERPRETERS {
            words.insert(0, self.show_program(&program)?);
            let Some((interpreter, options)) = shebang(&program)? else {
                self.argv.append(&mut words);
                return Ok(());
            };
            words.splice(..0, options);
            program = finder
                .find(&interpreter, program.parent())
                .with_context(|| format!("the interpreter of {}", program.display()))?;
        }
        bail!("{} is a script whose interpreters are scripts without end", program.display())
    }

    /// Makes a program and its toolchain visible, and gives the path to start it by.
    pub(super) fn show_program(&mut self, program: &Path) -> Result<String> {
        let real = program.canonicalize().with_context(|| program.display().to_string())?;
        let folder = files::folder_of(program).canonicalize()?;
        let named = folder.join(program.file_name().unwrap_or_default());
        // Python finds its virtual environment, and a multi-call binary its mode, from the path
        // that starts it.
        let in_venv = folder.with_file_name("pyvenv.cfg").is_file();
        let keeps_name = in_venv || (real.parent() == Some(&folder) && self.show_toolchain(&real));
        if in_venv {
            let leads_there = |step: &&PathBuf| step.canonicalize().is_ok_and(|end| end == real);
            links_from(&named).iter().filter(leads_there).for_each(|step| self.show_file(step));
        } else if folder.parent().is_some_and(|prefix| real.starts_with(prefix)) {
            self.show_toolchain(&named);
        }
        self.show_file(&real);
        let packages = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        if let Some(packages) = packages {
            self.show(packages);
        }
        utf8(if keeps_name { &named } else { &real })
    }

    fn show_file(&mut self, file: &Path) {
        self.show_toolchain(file);
        self.show_store(file);
        self.show(file);
    }

    /// Makes the C headers of an interpreter visible, for a build.
    pub(super) fn show_headers(&mut self, interpreter: &Path) {
        if let Some(prefix) = prefix_of(interpreter) {
            self.show_parts(prefix, &["include"]);
        }
    }

    /// Homebrew and snap keep a program's loader and libraries in other packages of their store.
    fn show_store(&mut self, program: &Path) {
        let above = |name| program.ancestors().find(|folder| folder.ends_with(name));
        let home = files::resolved(&places::home().unwrap_or_default());
        if let Some(prefix) = above("Cellar").and_then(Path::parent) {
            if !home.starts_with(prefix) {
                self.show_parts(prefix, &HOMEBREW_PARTS);
            }
        // `~/snap` is not the store, but the data of the user's snaps.
        } else if let Some(store) = above("snap").filter(|store| !store.starts_with(&home)) {
            let names = fs::read_dir(store).into_iter().flatten().flatten();
            let names: Vec<_> = names.filter_map(|it| it.file_name().into_string().ok()).collect();
            let is_needed =
                |name: &&str| name.starts_with("core") || program.starts_with(store.join(name));
            let needed: Vec<_> = names.iter().map(String::as_str).filter(is_needed).collect();
            self.show_parts(store, &needed);
        }
    }

    /// Shows those of `parts` that are inside `prefix`. A link could lead anywhere, such as to the
    /// home.
    fn show_parts(&mut self, prefix: &Path, parts: &[&str]) {
        let real_prefix = files::resolved(prefix);
        let is_inside = |real: PathBuf| real.starts_with(&real_prefix) && real != real_prefix;
        let parts = parts.iter().map(|part| prefix.join(part));
        let parts = parts.filter(|part| part.canonicalize().is_ok_and(is_inside));
        parts.for_each(|part| self.show(&part));
    }

    /// If `program` is in the `bin` of a toolchain, makes that toolchain visible and returns true.
    fn show_toolchain(&mut self, program: &Path) -> bool {
        if is_system(program) {
            return true;
        }
        let Some(prefix) = prefix_of(program) else { return false };
        self.show_parts(prefix, &PARTS);
        // On macOS, the Python in a framework's `bin` only starts the one in its `Resources`.
        if prefix.parent().is_some_and(|up| up.ends_with("Versions")) {
            self.show_parts(prefix, &["Python", "Python3", "Resources"]);
        }
        if !self.path.contains(&prefix.join("bin")) {
            self.path.push(prefix.join("bin"));
        }
        true
    }

    pub(super) fn show(&mut self, path: &Path) {
        if !is_system(path) && !self.read_only.iter().any(|shown| path.starts_with(shown)) {
            self.read_only.retain(|shown| !shown.starts_with(path));
            self.read_only.push(path.to_owned());
        }
    }
}

pub fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|folder| path.starts_with(folder))
}

/// The toolchain folder that holds `program`. `~/bin` and `~/.local/bin` belong to no one
/// toolchain.
fn prefix_of(program: &Path) -> Option<&Path> {
    let prefix = program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    let (real, home) = (prefix.canonicalize().ok()?, places::home().unwrap_or_default());
    let home = home.canonicalize().unwrap_or(home);
    (prefix.join("lib").is_dir() && !home.join(".local").starts_with(real)).then_some(prefix)
}

/// `link`, what it points to, and so on.
fn links_from(link: &Path) -> Vec<PathBuf> {
    let follow = |link: &PathBuf| {
        let mut target = PathBuf::new();
        for part in files::folder_of(link).join(fs::read_link(link).ok()?).components() {
            match part {
                Component::ParentDir => drop(target.pop()),
                part => target.push(part),
            }
        }
        Some(target)
    };
    std::iter::successors(Some(link.to_owned()), follow).take(MOST_LINKS).collect()
}

/// The interpreter that a script's first line names, with its options.
pub fn shebang(file: &Path) -> Result<Option<(String, Vec<String>)>> {
    let mut start = Vec::with_capacity(512);
    files::open_file(file)
        .and_then(|opened| opened.take(512).read_to_end(&mut start))
        .with_context(|| format!("cannot read {}", file.display()))?;
    Ok(parse_shebang(&String::from_utf8_lossy(&start)))
}

fn parse_shebang(start: &str) -> Option<(String, Vec<String>)> {
    let line = start.trim_start_matches('\u{feff}').lines().next()?.strip_prefix("#!")?.trim();
    let (program, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    let rest = rest.trim();
    if program.ends_with("/env") {
        let words = shlex::split(rest.strip_prefix("-S").unwrap_or(rest))?;
        if let Some((name, options)) = words.split_first()
            && !name.starts_with('-')
            && !name.contains('=')
        {
            return Some((name.clone(), options.to_vec()));
        }
    }
    // The kernel passes the rest of the line as one word.
    let option = (!rest.is_empty()).then(|| rest.to_owned());
    program.starts_with('/').then(|| (program.to_owned(), option.into_iter().collect()))
}

pub fn utf8(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("the path {} is not UTF-8", path.display()));
    text.map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_line_gives_the_interpreter_and_its_options() {
        let words = |line| parse_shebang(line).map(|(name, rest)| [vec![name], rest].concat());
        assert_eq!(words("#!/usr/bin/env node\r\n").unwrap(), ["node"]);
        assert_eq!(words("#!/usr/bin/env -S node -a 'b c'\n").unwrap(), ["node", "-a", "b c"]);
        assert_eq!(words("#! /bin/sh -e -u\n").unwrap(), ["/bin/sh", "-e -u"]);
        assert_eq!(words("#!/usr/bin/env -S A=1 sh").unwrap(), ["/usr/bin/env", "-S A=1 sh"]);
        assert_eq!(words("\x7fELF"), None);
    }
}
