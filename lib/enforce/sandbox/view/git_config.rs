//! Reads git's config files for the files and folders that git would include or run.
//!
//! Git is not asked: that takes a process for each repository, and leaves out an include whose
//! condition is false now but that a server can make true, such as `onbranch:`.

use std::collections::HashSet;
use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::fcntl::OFlag;
use nix::unistd::User;

use crate::base::files::{self, resolved};
use crate::base::input_limits::MIB;
use crate::base::places;

const CONFIG_BYTES: usize = 4 * MIB;
const CONFIG_FILES: usize = 1000;

/// Keys whose value is a command line, by their last part.
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "fsmonitor", "sshcommand", "editor", "pager", "askpass", "gitproxy", "alternaterefscommand",
    "external", "command", "cmd", "textconv", "clean", "smudge", "process", "driver", "helper",
    "program", "defaultkeycommand", "difffilter", "uploadpack", "receivepack", "packobjectshook",
    "tocmd", "cccmd", "headercmd", "sendmailcmd", "smtpserver", "tunnel", "update",
];
/// Sections in which any key may hold a command line.
const COMMAND_SECTIONS: &[&str] = &["alias", "pager", "difftool", "mergetool", "browser", "man"];

/// What some config files name. Relative paths start where git runs its hooks.
#[derive(Default)]
pub struct GitConfig {
    /// The files themselves and all that they include, whether they exist or not.
    pub files: Vec<PathBuf>,
    pub worktree: Option<PathBuf>,
    /// Folders of hooks, and programs.
    programs: Vec<PathBuf>,
    /// Arguments of programs. One that is a file may be a script.
    arguments: Vec<PathBuf>,
}

impl GitConfig {
    /// The system's config and the person's.
    pub fn global() -> Result<Self> {
        let home = places::home()?;
        let mut files =
            vec!["/etc/gitconfig".into(), home.join(".gitconfig"), home.join(".config/git/config")];
        files.extend(env::var_os("XDG_CONFIG_HOME").map(|it| Path::new(&it).join("git/config")));
        let named = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"].into_iter().filter_map(env::var_os);
        files.extend(named.map(PathBuf::from));
        files.retain(|file| file.is_absolute());
        Self::read(files)
    }

    pub fn read(mut waiting: Vec<PathBuf>) -> Result<Self> {
        let (mut config, mut seen) = (Self::default(), HashSet::new());
        while let Some(file) = waiting.pop() {
            config.files.push(file.clone());
            let Some(text) = read_plain_file(&file)? else { continue };
            let folder = resolved(files::folder_of(&file));
            if !seen.insert(folder.join(file.file_name().unwrap_or_default())) {
                continue;
            }
            for (section, key, value) in settings(&text).into_iter().filter(|it| !it.2.is_empty()) {
                match (section.as_str(), key.as_str()) {
                    ("include" | "includeif", "path") => waiting.push(folder.join(path(&value))),
                    ("core", "hookspath") | ("init", "templatedir") => {
                        config.programs.push(path(&value));
                    }
                    ("core", "worktree") => config.worktree = Some(path(&value)),
                    ("alias", _) if !value.starts_with(b"!") => {}
                    (section, key)
                        if COMMANDS.contains(&key) || COMMAND_SECTIONS.contains(&section) =>
                    {
                        config.add_command(&value);
                    }
                    _ => {}
                }
            }
            ensure!(
                config.files.len() + waiting.len() <= CONFIG_FILES,
                "{} takes git's config past the limit of {CONFIG_FILES} files; include fewer",
                file.display()
            );
        }
        Ok(config)
    }

    fn add_command(&mut self, line: &[u8]) {
        let line = line.strip_prefix(b"!").unwrap_or(line);
        // Some keys take a bare path, which may have spaces in it.
        self.arguments.push(path(line));
        for (index, word) in shlex::bytes::Shlex::new(line).enumerate() {
            let word = word.strip_suffix(b";").unwrap_or(&word);
            let is_program = index == 0 && word.contains(&b'/') && !word.contains(&b'=');
            if is_program { &mut self.programs } else { &mut self.arguments }.push(path(word));
        }
    }

    /// What git would run when it works in `folder`.
    pub fn run_in(&self, folder: &Path) -> Vec<PathBuf> {
        let scripts = self.arguments.iter().map(|it| folder.join(it)).filter(|it| it.is_file());
        self.programs.iter().map(|it| folder.join(it)).chain(scripts).collect()
    }
}

/// The folder that a `.git` file or a `commondir` names after `prefix`.
pub fn pointer(file: &Path, prefix: &str) -> Result<Option<PathBuf>> {
    let text = read_plain_file(file)?;
    let target = text.as_ref().and_then(|text| text.strip_prefix(prefix.as_bytes()));
    Ok(target.map(|it| resolved(&files::folder_of(file).join(OsStr::from_bytes(it.trim_ascii())))))
}

/// Reads a regular file. It never waits on a FIFO, which a server may have left in its place.
fn read_plain_file(path: &Path) -> Result<Option<Vec<u8>>> {
    if !path.is_file() {
        return Ok(None);
    }
    let read = || {
        let file = File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)?;
        files::read_limited(file, CONFIG_BYTES)
    };
    // Git also skips another user's unreadable file. The person's own is an error, because it may
    // become readable again.
    let is_anothers =
        || path.metadata().is_ok_and(|it| it.uid() != nix::unistd::geteuid().as_raw());
    match read() {
        Err(error) if error.is::<std::io::Error>() && is_anothers() => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot check git's {}", path.display())),
    }
}

/// Expands `~`, `~USER` and `$HOME`.
fn path(value: &[u8]) -> PathBuf {
    let path = Path::new(OsStr::from_bytes(value.strip_prefix(b":(optional)").unwrap_or(value)));
    let mut parts = path.iter();
    let home = match parts.next().and_then(OsStr::to_str) {
        Some("~" | "$HOME" | "${HOME}") => places::home().ok(),
        Some(first) if first.starts_with('~') => {
            User::from_name(&first[1..]).ok().flatten().map(|user| user.dir)
        }
        _ => None,
    };
    home.map_or_else(|| path.to_owned(), |home| home.join(parts.as_path()))
}

/// Each setting's section (without its subsection) and key, in lower case, and its value.
fn settings(text: &[u8]) -> Vec<(String, String, Vec<u8>)> {
    let mut bytes = text.iter().copied().enumerate();
    let is_line_end = |at: usize| text[at..].starts_with(b"\r\n");
    let mut bytes = bytes.by_ref().filter(|(at, _)| !is_line_end(*at)).map(|it| it.1).peekable();
    let (mut found, mut section, mut key) = (Vec::new(), String::new(), String::new());
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
    while let Some(byte) = bytes.next() {
        match byte {
            b'[' => {
                let name = std::iter::from_fn(|| bytes.next_if(is_name));
                section = name.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
                value(&mut bytes, b']');
            }
            b'#' | b';' => while bytes.next_if(|byte| *byte != b'\n').is_some() {},
            b'=' => {
                found.push((section.clone(), std::mem::take(&mut key), value(&mut bytes, b'\n')))
            }
            b'\n' => key.clear(),
            _ if is_name(&byte) => key.push(char::from(byte.to_ascii_lowercase())),
            _ => {}
        }
    }
    found
}

/// Reads up to an unquoted `end`, with git's quotes, escapes, comments and continued lines.
fn value(bytes: &mut impl Iterator<Item = u8>, end: u8) -> Vec<u8> {
    let (mut value, mut kept, mut is_quoted) = (Vec::new(), 0, false);
    while let Some(byte) = bytes.next().filter(|byte| *byte != b'\n') {
        match byte {
            _ if byte == end && !is_quoted => break,
            b'#' | b';' if !is_quoted => {
                bytes.find(|byte| *byte == b'\n');
                break;
            }
            b' ' | b'\t' | b'\r' if !is_quoted => {
                value.extend((!value.is_empty()).then_some(byte));
                continue;
            }
            b'"' => is_quoted = !is_quoted,
            b'\\' => match bytes.next() {
                Some(b'\n') | None => {}
                Some(b'n') => value.push(b'\n'),
                Some(b't') => value.push(b'\t'),
                Some(b'b') => value.push(8),
                Some(other) => value.push(other),
            },
            _ => value.push(byte),
        }
        kept = value.len();
    }
    value.truncate(kept);
    value
}
