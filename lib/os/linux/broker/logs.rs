//! Diverts the logs that a server writes beside its read-only code to a folder in its home.
//!
//! Nothing is made or changed in the code, so the server cannot read such a log back. That is why
//! only logs are diverted: a server that keeps its data there must fail, not start empty.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::{Mode, mkdirat};

use super::call::{Answer, Call};
use crate::os::linux::descriptors::{open_path, real_path};

/// The folder in the server's home.
const FOLDER: &str = "logs";
/// How many of a path's last parts may be missing.
const MOST_MISSING: usize = 8;

pub struct Logs {
    /// Real paths, each with whether it is code. The innermost decides, and of equal ones the last.
    regions: Vec<(PathBuf, bool)>,
    home: File,
}

impl Logs {
    pub fn new(regions: impl Iterator<Item = (PathBuf, bool)>, home: &Path) -> io::Result<Self> {
        let real = regions.filter_map(|(path, is_code)| Some((resolve(&path)?.0, is_code)));
        let regions = real.filter(|(path, _)| path.parent().is_some()).collect();
        Ok(Self { regions, home: open_path(home)? })
    }

    /// `None` unless the call makes a log or a folder for logs in the code.
    pub(super) fn divert(&self, call: &Call) -> Option<io::Result<Answer>> {
        let [first, second, third, ..] = call.arguments();
        let (folder, path, flags) = match call.number() {
            libc::SYS_openat => (first, second, Some(third)),
            libc::SYS_mkdirat => (first, second, None),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => (libc::AT_FDCWD as u64, first, Some(second)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_mkdir => (libc::AT_FDCWD as u64, first, None),
            _ => return None,
        };
        let flags = flags.map(|bits| OFlag::from_bits_retain(bits as i32));
        // A file that must be new is a lock or a draft, which could not be removed or renamed.
        if flags.is_some_and(|it| !it.contains(OFlag::O_CREAT) || it.contains(OFlag::O_EXCL)) {
            return None;
        }
        let written = call.read_path(path).ok().filter(|it| words(it.as_ref()).any(says_log))?;
        let (path, exists) =
            resolve(&call.as_seen_by_caller(call.descriptor(folder).join(written)))?;
        let holders = self.regions.iter().filter(|(region, _)| path.starts_with(region));
        let (code, _) = holders.max_by_key(|it| it.0.as_os_str().len()).filter(|it| it.1)?;
        let inside = path.strip_prefix(code).ok()?;
        match flags {
            None => (!exists && has_log_folder(inside)).then_some(Ok(Answer::Done)),
            Some(flags) => {
                let is_log = is_log_file(inside) || (!exists && has_log_folder(inside.parent()?));
                let name = inside.file_name().filter(|_| is_log)?;
                Some(self.hand_over(call, name, flags))
            }
        }
    }

    /// Opens a log for the caller. The server can put anything in its home, and the broker is less
    /// confined than it is, so no link is followed and only a regular file is given.
    fn hand_over(&self, call: &Call, name: &OsStr, flags: OFlag) -> io::Result<Answer> {
        let _ = mkdirat(&self.home, FOLDER, Mode::S_IRWXU);
        let careful = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
        let folder = openat(&self.home, FOLDER, careful | OFlag::O_DIRECTORY, Mode::empty())?;
        let kept = flags & (OFlag::O_ACCMODE | OFlag::O_CREAT | OFlag::O_APPEND | OFlag::O_TRUNC);
        let log = File::from(openat(&folder, name, careful | kept, Mode::S_IRUSR | Mode::S_IWUSR)?);
        if !log.metadata()?.is_file() {
            return Err(Errno::EROFS.into());
        }
        call.answer_with(log.as_fd(), flags.contains(OFlag::O_CLOEXEC))?;
        Ok(Answer::Done)
    }
}

/// The real path that `path` has or would have, and whether it exists.
fn resolve(path: &Path) -> Option<(PathBuf, bool)> {
    let mut above = path.ancestors().take(MOST_MISSING + 1);
    let (existing, held) = above.find_map(|up| Some((up, open_path(up).ok()?)))?;
    let missing = path.strip_prefix(existing).ok()?.components();
    let is_plain = missing.clone().all(|part| matches!(part, Component::Normal(_)));
    let real = real_path(&held).ok().filter(|_| is_plain)?;
    Some((real.components().chain(missing).collect(), existing == path))
}

fn words(text: &OsStr) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.as_encoded_bytes().split(|byte| !byte.is_ascii_alphabetic())
}

fn says_log(word: &[u8]) -> bool {
    word.eq_ignore_ascii_case(b"log") || word.eq_ignore_ascii_case(b"logs")
}

/// As in `dist/logs/today` or `.log`. A longer name, such as `work-log`, may be a package's.
fn has_log_folder(path: &Path) -> bool {
    path.iter().any(|name| says_log(name.to_string_lossy().trim_start_matches('.').as_bytes()))
}

/// As in `server.log`, `server.log.2026-01-31` or `debug-log.txt`.
fn is_log_file(path: &Path) -> bool {
    let mut words = words(path.file_name().unwrap_or_default()).filter(|it| !it.is_empty()).rev();
    match words.next() {
        Some(b"txt") => words.any(says_log),
        last => last.is_some_and(says_log) && path.extension().is_some(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_are_told_from_code_and_data_by_whole_words() {
        for name in ["a.log", "A.LOG", "a.log.1", "a.log.2026-01-31", "log.txt", "mcp_logs_1.txt"] {
            assert!(is_log_file(Path::new(name)), "{name}");
        }
        for name in ["log", "log.js", "a.log.js", "work-log.json", "catalog.txt", "a.log/b"] {
            assert!(!is_log_file(Path::new(name)), "{name}");
        }
        for (path, is) in
            [("a/logs/b", true), (".Log", true), ("work-log/data", false), ("log4js", false)]
        {
            assert_eq!(has_log_folder(Path::new(path)), is, "{path}");
        }
    }
}
