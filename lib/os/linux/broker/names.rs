//! Refuses calls that would make a [`Reserved`] name.

use std::io;
use std::path::PathBuf;

use nix::errno::Errno;

use super::call::{Answer, Call};
use crate::os::linux::descriptors::{open_path, real_path};
use crate::os::linux::reserved::{Making, Reserved};

/// The broker can meet these limits where the server's own call would not, so they refuse the call.
const LIMITS: [i32; 5] =
    [libc::ENAMETOOLONG, libc::ELOOP, libc::EMFILE, libc::ENFILE, libc::ENOMEM];

/// `None` if the call creates no name at all.
pub fn check(call: &Call, reserved: &Reserved) -> Option<io::Result<Answer>> {
    let [first, second, third, fourth, fifth, _] = call.arguments();
    let check = |folder, path, making| {
        if reserved.is_empty() {
            return Ok(Answer::Continue);
        }
        match place(call, folder, path, making) {
            Ok(path) if reserved.forbids(&path, making) => Err(Errno::EROFS.into()),
            Err(error) if error.raw_os_error().is_some_and(|it| LIMITS.contains(&it)) => Err(error),
            // Any other path that cannot be followed is left to the kernel.
            _ => Ok(Answer::Continue),
        }
    };
    #[cfg(target_arch = "x86_64")]
    let here = libc::AT_FDCWD as u64;
    Some(match call.number() {
        libc::SYS_openat => check(first, second, Making::File),
        libc::SYS_mkdirat | libc::SYS_mknodat => check(first, second, Making::Empty),
        libc::SYS_symlinkat => check(second, third, Making::Tree),
        libc::SYS_renameat2 if fifth as u32 & libc::RENAME_EXCHANGE != 0 => {
            check(first, second, Making::Tree).and_then(|_| check(third, fourth, Making::Tree))
        }
        libc::SYS_renameat | libc::SYS_renameat2 | libc::SYS_linkat => {
            check(third, fourth, Making::Tree)
        }
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open | libc::SYS_creat => check(here, first, Making::File),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_mkdir | libc::SYS_mknod => check(here, first, Making::Empty),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename | libc::SYS_link | libc::SYS_symlink => check(here, second, Making::Tree),
        _ => return None,
    })
}

/// Resolves the path that a call would create.
fn place(call: &Call, descriptor: u64, path: u64, making: Making) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = call.descriptor(descriptor).join(call.read_path(path)?);
    for _ in 0..=MOST_LINKS {
        path = call.as_seen_by_caller(path);
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::EINVAL)?;
        let folder = real_path(&open_path(folder)?)?;
        match folder.join(name).read_link() {
            Ok(target) if making == Making::File => path = folder.join(target),
            _ => return Ok(folder.join(name)),
        }
    }
    Err(Errno::ELOOP.into())
}
