//! A process's exit and changes in folders, each as a descriptor that becomes readable.

use std::fs::File;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::path::Path;

use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

/// Becomes readable when a process exits. A parent-death signal would follow only one thread.
pub fn exit_of(pid: u32) -> io::Result<OwnedFd> {
    // SAFETY: the call takes plain numbers.
    let number = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) })?;
    // SAFETY: the descriptor was just made, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(number as RawFd) })
}

/// Becomes readable when a name appears in, or leaves, one of the folders. Reads never block.
pub fn watch_folders(folders: &[&Path]) -> io::Result<File> {
    let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK)?;
    let changes = AddWatchFlags::IN_CREATE | AddWatchFlags::IN_DELETE | AddWatchFlags::IN_MOVE;
    for folder in folders {
        inotify.add_watch(*folder, changes)?;
    }
    Ok(OwnedFd::from(inotify).into())
}
