//! Changes a file's mode or times for the server, inside its writable folders only.
//!
//! Landlock does not cover these calls, and refusing them breaks git and most programs that copy.
//! The broker makes the change, on the descriptor that it checked.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::call::{Answer, Call};
use crate::os::linux::descriptors::{alias_of, real_path};
use crate::os::linux::syscalls::FCHMODAT2;

enum Change {
    Mode(u32),
    Times([TimeSpec; 2]),
}

pub fn change(call: &Call, writable: &[PathBuf]) -> io::Result<Answer> {
    let (file, change) = decode(call)?;
    call.check_waiting()?;
    let path = real_path(&file)?;
    if !writable.iter().any(|folder| path.starts_with(folder)) {
        return Err(Errno::EPERM.into());
    }
    match change {
        Change::Mode(mode) => {
            let kept = if file.metadata()?.is_dir() { 0o3777 } else { 0o777 };
            fs::set_permissions(alias_of(&file), Permissions::from_mode(mode & kept))?;
        }
        Change::Times([accessed, modified]) => {
            let follow = UtimensatFlags::FollowSymlink;
            utimensat(AT_FDCWD, &alias_of(&file), &accessed, &modified, follow)?;
        }
    }
    Ok(Answer::Done)
}

fn decode(call: &Call) -> io::Result<(File, Change)> {
    let [first, second, third, fourth, ..] = call.arguments();
    let mode = |argument: u64| Change::Mode(argument as u32);
    Ok(match call.number() {
        libc::SYS_fchmod => (open(call, first, None, 0)?, mode(second)),
        libc::SYS_fchmodat => (open(call, first, Some(second), 0)?, mode(third)),
        FCHMODAT2 => (open(call, first, Some(second), fourth as i32)?, mode(third)),
        libc::SYS_utimensat => {
            let path = (second != 0).then_some(second);
            (open(call, first, path, fourth as i32)?, Change::Times(times(call, third)?))
        }
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (open(call, libc::AT_FDCWD as u64, Some(first), 0)?, mode(second)),
        _ => return Err(Errno::ENOSYS.into()),
    })
}

/// Opens the file that a call names by a descriptor and a pointer to a relative path.
fn open(call: &Call, descriptor: u64, path: Option<u64>, flags: i32) -> io::Result<File> {
    let name = path.map(|address| call.read_path(address)).transpose()?.unwrap_or_default();
    let (mut full, mut options) = (call.descriptor(descriptor), libc::O_PATH);
    if !name.as_os_str().is_empty() {
        full = call.as_seen_by_caller(full.join(name));
        if flags & libc::AT_SYMLINK_NOFOLLOW != 0 {
            options |= libc::O_NOFOLLOW;
        }
    } else if path.is_some() && flags & libc::AT_EMPTY_PATH == 0 {
        return Err(Errno::ENOENT.into());
    }
    File::options().read(true).custom_flags(options).open(full)
}

fn times(call: &Call, address: u64) -> io::Result<[TimeSpec; 2]> {
    if address == 0 {
        return Ok([TimeSpec::UTIME_NOW; 2]);
    }
    let mut words = [[0; 8]; 4];
    call.read(address, words.as_flattened_mut())?;
    let [a, b, c, d] = words.map(i64::from_ne_bytes);
    Ok([TimeSpec::new(a, b), TimeSpec::new(c, d)])
}
