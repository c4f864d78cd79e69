//! Learning which file or process a descriptor refers to.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use nix::sys::socket::{getsockopt, sockopt};

pub use crate::os::handover::{
    FIRST_HANDED, close_the_rest_on_exec, grow_table, hand_over, receive, send,
};

/// The pid of the process that connected, unless it is outside this pid namespace.
pub fn peer_process(socket: &UnixStream) -> Option<u32> {
    let peer = getsockopt(socket, sockopt::PeerCredentials).ok()?;
    u32::try_from(peer.pid()).ok().filter(|pid| *pid != 0)
}

/// Opens `path` with `O_PATH`, which refers to the file without reading it.
pub fn open_path(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_PATH).open(path)
}

/// Makes a file in `folder` that has no name, and so is gone when it is closed.
pub fn nameless_file_in(folder: &Path) -> io::Result<File> {
    File::options().write(true).custom_flags(libc::O_TMPFILE).mode(0o600).open(folder)
}

/// A path in `/proc` that leads to an open file, even if it has been renamed since.
pub fn alias_of(held: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", held.as_fd().as_raw_fd()).into()
}

/// The current path of an open file, with no link in it.
pub fn real_path(held: impl AsFd) -> io::Result<PathBuf> {
    fs::read_link(alias_of(held))
}

/// The real path and the status of a file. Both come from one descriptor, so they agree.
pub fn resolve(path: &Path) -> io::Result<(PathBuf, Metadata)> {
    let file = open_path(path)?;
    Ok((real_path(&file)?, file.metadata()?))
}

pub fn is_anonymous_pipe(descriptor: BorrowedFd) -> bool {
    real_path(descriptor)
        .is_ok_and(|name| name.as_os_str().as_encoded_bytes().starts_with(b"pipe:"))
}
