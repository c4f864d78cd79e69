//! The files and folders that an entry's words name, and which of them are code.
//!
//! Every interpreter has its own options, so none is parsed. Each word of `command`, `args` and
//! `env` is searched for paths, and the file itself tells whether it is code.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::toolchain::is_system;
use crate::base::files;
use crate::policy::config::Access;
use crate::policy::spec::Spec;

const INTERPRETERS: [&str; 9] =
    ["node", "nodejs", "python", "sh", "bash", "ruby", "perl", "php", "bun"];

#[rustfmt::skip]
const CODE_ENDINGS: [&str; 42] = [
    "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "node", "wasm", "py", "pyc", "pyz", "pex",
    "whl", "egg", "rb", "pl", "pm", "php", "phar", "sh", "bash", "zsh", "ps1", "lua", "tcl", "awk",
    "jar", "war", "class", "java", "kts", "groovy", "clj", "dll", "so", "exs", "jl", "r", "go", "dart",
];
const NATIVE: &[u8] = b"\x7fELF";
/// What ends a path inside a word: in `--import=a.js`, `a.jar:b.jar` or a line of shell.
const SEPARATORS: &str = " \t\r\n=:,;'\"`()<>|&@";

pub struct Named {
    /// The absolute path, as the server would open it.
    pub path: PathBuf,
    /// The path with links resolved.
    pub real: PathBuf,
    pub is_code: bool,
}

/// The entry's mounts, with links resolved.
pub struct Mounts(Vec<(PathBuf, Access)>);

impl Mounts {
    pub fn of(Spec { entry, places, .. }: &Spec) -> Self {
        let inside = entry.mounts.iter().map(|it| (places.workspace.join(&it.path), it.access));
        let outside = entry.host_mounts.iter();
        let outside =
            outside.flat_map(|it| places.configured_path(&it.path).map(|at| (at, it.access)));
        Self(inside.chain(outside).map(|(at, access)| (files::resolved(&at), access)).collect())
    }

    /// What the server may do with `real`, or `None` if no mount holds it.
    pub fn access(&self, real: &Path) -> Option<Access> {
        let holders = self.0.iter().filter(|(mount, _)| real.starts_with(mount));
        holders.max_by_key(|(mount, _)| mount.as_os_str().len()).map(|(_, access)| *access)
    }
}

/// The paths named in `words` (those after the program), `args` and `env`, in that order. Code
/// files need not exist yet. Interpreters and system programs are left out.
pub fn named_by(spec: &Spec, words: &[String]) -> Vec<Named> {
    let (workspace, mounts) = (&spec.places.workspace, Mounts::of(spec));
    let locate =
        |piece: &str| workspace.join(piece.replace("${workspace}", &workspace.to_string_lossy()));
    let mut named = Vec::new();
    for word in words.iter().chain(&spec.entry.args).chain(spec.entry.env.values()) {
        for piece in pieces(word, |piece| locate(piece).exists()) {
            let is_absolute = piece.starts_with('/') || piece.starts_with("${workspace}");
            let is_path = is_absolute || piece.contains('/') || piece == ".";
            if !is_path && !has_code_ending(Path::new(piece)) || piece.starts_with("${home}") {
                continue;
            }
            let path: PathBuf = locate(piece).components().collect();
            let real = files::resolved(&path);
            let path = if path.iter().any(|part| part == "..") { real.clone() } else { path };
            // A relative path starts at the workspace, of which the server sees only its mounts.
            let is_mounted = mounts.access(&real).is_some();
            if !is_mounted && !piece.starts_with('/') {
                continue;
            }
            let start = if real.is_file() { first_bytes(&real) } else { Vec::new() };
            if start == NATIVE && (is_system(&real) || is_interpreter(&path)) {
                continue;
            }
            let is_code = !real.is_dir()
                && (has_code_ending(&path) || start == NATIVE || start.starts_with(b"#!"));
            if is_code || is_mounted && (is_absolute || real.exists()) {
                named.push(Named { path, real, is_code });
            }
        }
    }
    named
}

/// The parts of a word that may be paths. One that `exists` is not split, whatever it holds.
fn pieces(word: &str, exists: impl Fn(&str) -> bool) -> Vec<&str> {
    let (mut found, mut rest) = (Vec::new(), word);
    let ends_path = |letter| SEPARATORS.contains(letter);
    while !rest.is_empty() {
        // As in `-I/srv/lib`.
        if let [b'-', letter, b'/' | b'.' | b'$', ..] = rest.as_bytes()
            && letter.is_ascii_alphabetic()
        {
            rest = &rest[2..];
        }
        rest = rest.strip_prefix("file://").unwrap_or(rest);
        let shortest = rest.find(ends_path).unwrap_or(rest.len());
        let is_url = rest[shortest..].starts_with("://");
        let mut end = if is_url { rest.find(' ').unwrap_or(rest.len()) } else { shortest };
        if rest[..shortest].contains('/') {
            let ends = rest.match_indices(ends_path).map(|(at, _)| at).chain([rest.len()]);
            end = ends.take(8).filter(|end| exists(&rest[..*end])).last().unwrap_or(end);
        }
        found.extend((end > 0 && !is_url).then(|| &rest[..end]));
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    found
}

pub fn has_code_ending(path: &Path) -> bool {
    path.extension().is_some_and(|it| CODE_ENDINGS.iter().any(|code| it.eq_ignore_ascii_case(code)))
}

fn first_bytes(file: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    // A file that this user cannot read is one that the server cannot run, so errors are ignored.
    let _ = files::open_file(file).and_then(|file| file.take(4).read_to_end(&mut start));
    start
}

pub fn is_interpreter(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}
