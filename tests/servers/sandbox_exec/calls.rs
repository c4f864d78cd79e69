//! The Seatbelt operations that each system call of Linux stands for.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::{AT_FDCWD, c_long};

use super::model::{Model, Object};

pub struct Call<'a> {
    pub model: &'a Model,
    pub pid: u32,
    pub arguments: [u64; 6],
}

/// Where a call has a path: the arguments that hold its folder's descriptor and its text.
type Place = (Option<usize>, Option<usize>);
type Check = fn(&Call) -> Option<bool>;

const FIRST: Place = (None, Some(0));
const AT: Place = (Some(0), Some(1));
const SECOND_AT: Place = (Some(2), Some(3));
const DESCRIPTOR: Place = (Some(0), None);

#[rustfmt::skip]
const CHECKS: &[(c_long, Check)] = &[
    (libc::SYS_openat, |it| it.open(AT, 2)),
    (libc::SYS_execve, |it| it.on_file("process-exec", FIRST)),
    (libc::SYS_mkdirat, |it| it.create(AT)),
    (libc::SYS_symlinkat, |it| it.create((Some(1), Some(2)))),
    (libc::SYS_unlinkat, |it| it.on_name("file-write-unlink", AT)),
    (libc::SYS_renameat2, |it| it.rename(AT, SECOND_AT)),
    (libc::SYS_linkat, |it| Some(it.on_name("file-link", AT)? && it.create(SECOND_AT)?)),
    (libc::SYS_fchmod, |it| it.set_mode(DESCRIPTOR, 1)),
    (libc::SYS_fchmodat, |it| it.set_mode(AT, 2)),
    (libc::SYS_fchownat, |it| it.on_file("file-write-owner", AT)),
    (libc::SYS_utimensat, |it| it.on_file("file-write-times", AT)),
    (libc::SYS_setxattr, |it| it.on_file("file-write-xattr", FIRST)),
    (libc::SYS_kill, |it| it.on_process("signal", it.arguments[0] as u32)),
    (libc::SYS_setpriority, |it| it.on_process("system-sched", it.arguments[1] as u32)),
    (libc::SYS_connect, |it| it.on_address("network-outbound", 1)),
    (libc::SYS_sendto, |it| it.on_address("network-outbound", 4)),
    (libc::SYS_bind, |it| it.on_address("network-bind", 1)),
    #[cfg(target_arch = "aarch64")] (38 /* renameat */, |it| it.rename(AT, SECOND_AT)),
    #[cfg(target_arch = "x86_64")] (libc::SYS_rename, |it| it.rename(FIRST, (None, Some(1)))),
    #[cfg(target_arch = "x86_64")] (libc::SYS_mkdir, |it| it.create(FIRST)),
    #[cfg(target_arch = "x86_64")] (libc::SYS_symlink, |it| it.create((None, Some(1)))),
    #[cfg(target_arch = "x86_64")] (libc::SYS_unlink, |it| it.on_name("file-write-unlink", FIRST)),
    #[cfg(target_arch = "x86_64")] (libc::SYS_chmod, |it| it.set_mode(FIRST, 1)),
    #[cfg(target_arch = "x86_64")] (libc::SYS_chown, |it| it.on_file("file-write-owner", FIRST)),
];

pub fn watched() -> impl Iterator<Item = c_long> {
    CHECKS.iter().map(|(number, _)| *number)
}

impl Call<'_> {
    pub fn is_allowed(&self, number: c_long) -> Option<bool> {
        CHECKS.iter().find(|(known, _)| *known == number)?.1(self)
    }

    fn open(&self, place: Place, flags: usize) -> Option<bool> {
        let (flags, written) = (self.arguments[flags] as i32, self.written(place)?);
        // What Linux shows in `/proc`, macOS gives through other calls.
        if let Ok(rest) = written.strip_prefix("/proc") {
            let pid = rest.iter().next()?.to_str()?.parse().unwrap_or(self.pid);
            return self.on_process("process-info-pidinfo", pid);
        }
        let path = followed(&written)?;
        if flags & libc::O_TMPFILE == libc::O_TMPFILE {
            return Some(self.allows("file-write-create", &path.join("nameless")));
        }
        if !path.exists() {
            let has_mode =
                self.arguments[3] & 0o6000 == 0 || self.allows("file-write-setugid", &path);
            return (flags & libc::O_CREAT != 0)
                .then(|| has_mode && self.allows("file-write-create", &path));
        }
        let access = flags & libc::O_ACCMODE;
        let may_read = access == libc::O_WRONLY || self.allows("file-read-data", &path);
        Some(may_read && (access == libc::O_RDONLY || self.allows("file-write-data", &path)))
    }

    fn create(&self, place: Place) -> Option<bool> {
        let path = named(&self.written(place)?)?;
        path.symlink_metadata().is_err().then(|| self.allows("file-write-create", &path))
    }

    fn rename(&self, from: Place, to: Place) -> Option<bool> {
        let replaces = self.on_name("file-write-unlink", to).unwrap_or(true);
        let creates = self.allows("file-write-create", &named(&self.written(to)?)?);
        Some(self.on_name("file-write-unlink", from)? && replaces && creates)
    }

    fn set_mode(&self, place: Place, mode: usize) -> Option<bool> {
        let is_plain = self.arguments[mode] & 0o6000 == 0;
        let may_set = is_plain || self.on_file("file-write-setugid", place)?;
        Some(may_set && self.on_file("file-write-mode", place)?)
    }

    fn on_file(&self, operation: &str, place: Place) -> Option<bool> {
        Some(self.allows(operation, &self.written(place)?.canonicalize().ok()?))
    }

    fn on_name(&self, operation: &str, place: Place) -> Option<bool> {
        let path = named(&self.written(place)?)?;
        path.symlink_metadata().is_ok().then(|| self.allows(operation, &path))
    }

    fn on_process(&self, operation: &str, pid: u32) -> Option<bool> {
        let parent = |pid: &u32| {
            let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
            status.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
        };
        let mut above = std::iter::successors(parent(&pid), parent);
        let target = match above.any(|it| it == std::process::id()) {
            _ if pid == self.pid => "self",
            true => "same-sandbox",
            false => "others",
        };
        Some(self.model.allows(operation, Object::Other("target", target)))
    }

    fn on_address(&self, operation: &str, index: usize) -> Option<bool> {
        let bytes = self.memory(self.arguments[index])?;
        let port = u16::from_be_bytes([bytes[2], bytes[3]]);
        let is_local = match u16::from_ne_bytes([bytes[0], bytes[1]]).into() {
            libc::AF_INET => bytes[4..8] == [127, 0, 0, 1],
            libc::AF_INET6 => bytes[8..24] == std::net::Ipv6Addr::LOCALHOST.octets(),
            _ => false,
        };
        let address = format!("tcp {}:{port}", if is_local { "localhost" } else { "elsewhere" });
        Some(self.model.allows(operation, Object::Other("remote", &address)))
    }

    /// Asks about a path as a Mac would have it.
    fn allows(&self, operation: &str, path: &Path) -> bool {
        let inside = path.strip_prefix("/").unwrap_or(path);
        let top = match inside.iter().next().and_then(OsStr::to_str) {
            Some("tmp" | "var" | "etc") => "/private",
            Some("lib" | "lib64") => "/usr",
            _ => "/",
        };
        let on_mac = Path::new(top).join(inside);
        let object = if path.is_dir() { Object::Folder(&on_mac) } else { Object::File(&on_mac) };
        self.model.allows(operation, object)
    }

    /// The path as the caller wrote it, made absolute.
    fn written(&self, (folder, text): Place) -> Option<PathBuf> {
        let start = match folder.map_or(AT_FDCWD, |index| self.arguments[index] as i32) {
            AT_FDCWD => "cwd".to_owned(),
            number => format!("fd/{number}"),
        };
        let start = fs::read_link(format!("/proc/{}/{start}", self.pid)).ok()?;
        Some(match text.and_then(|index| self.memory(self.arguments[index])) {
            Some(bytes) => start.join(OsStr::from_bytes(bytes.split(|byte| *byte == 0).next()?)),
            None => start,
        })
    }

    fn memory(&self, address: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; 4096];
        File::open(format!("/proc/{}/mem", self.pid)).ok()?.read_at(&mut bytes, address).ok()?;
        Some(bytes)
    }
}

/// The path with no link above its last part.
fn named(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

/// The path with no link at all, though the file may be missing.
fn followed(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| match path.read_link() {
        Ok(target) => named(&path.parent()?.join(target)),
        Err(_) => named(path),
    })
}
