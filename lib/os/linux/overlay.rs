//! Mounts a file or folder over itself, so that it cannot be renamed or, if read-only, changed.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};

/// Moves to a mount namespace that this process may change. Bubblewrap's may belong to an outer
/// user namespace.
pub fn enter_new_mount_namespace() -> io::Result<()> {
    Ok(unshare(CloneFlags::CLONE_NEWNS)?)
}

/// Mounts an open file over itself, with no path that could be swapped. It needs Linux 5.12.
pub fn overlay(held: &File, is_read_only: bool) -> io::Result<()> {
    const CLONE: libc::c_int = 1;
    const READ_ONLY: u64 = 1;
    const BOTH_PATHS_EMPTY: libc::c_int = 0x4 | 0x40;
    let (place, empty) = (held.as_raw_fd(), c"".as_ptr());
    let whole = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    // `struct mount_attr`, whose first field is the attributes to set.
    let attributes = [if is_read_only { READ_ONLY } else { 0 }, 0, 0, 0];
    // SAFETY: the pointers outlive the calls, and `open_tree` gives a new descriptor.
    unsafe {
        let flags = whole | CLONE | libc::O_CLOEXEC;
        let copy = Errno::result(libc::syscall(libc::SYS_open_tree, place, empty, flags))?;
        let copy = OwnedFd::from_raw_fd(copy as RawFd);
        let (tree, size) = (copy.as_raw_fd(), size_of_val(&attributes));
        Errno::result(libc::syscall(
            libc::SYS_mount_setattr,
            tree,
            empty,
            whole,
            &attributes,
            size,
        ))?;
        let flags = BOTH_PATHS_EMPTY;
        Errno::result(libc::syscall(libc::SYS_move_mount, tree, empty, place, empty, flags))?;
    }
    Ok(())
}
