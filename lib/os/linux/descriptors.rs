//! Handing descriptors to a sandbox, and learning which file a descriptor refers to.

use std::fs::{self, File, Metadata};
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::signal::SigSet;
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, getsockopt, recvmsg, sendmsg, sockopt,
};

/// The number of the first descriptor that [`hand_over`] gives. It is fixed, so that an argv can
/// be printed before anything is opened.
pub const FIRST_HANDED: RawFd = 64;

/// Grows this process's table of descriptors to what [`hand_over`] needs. Once there is a second
/// thread, the kernel takes milliseconds to do that.
pub fn grow_table(any: BorrowedFd) {
    if let Ok(copy) = fcntl(any, FcntlArg::F_DUPFD_CLOEXEC(FIRST_HANDED)) {
        // SAFETY: the copy was just made, so nothing else owns it.
        drop(unsafe { OwnedFd::from_raw_fd(copy) });
    }
}

/// The child of `command` inherits its standard streams, `descriptors` numbered from
/// [`FIRST_HANDED`], and nothing else.
pub fn hand_over(command: &mut Command, descriptors: &[OwnedFd]) -> io::Result<()> {
    let past_the_last = FIRST_HANDED + descriptors.len() as RawFd;
    let mut copies = Vec::new();
    for descriptor in descriptors {
        let copy = fcntl(descriptor, FcntlArg::F_DUPFD_CLOEXEC(past_the_last))?;
        // SAFETY: the copy was just made, so nothing else owns it.
        copies.push(unsafe { OwnedFd::from_raw_fd(copy) });
    }
    let renumber = move || {
        SigSet::empty().thread_set_mask()?;
        close_the_rest_on_exec();
        for (number, copy) in (FIRST_HANDED..).zip(&copies) {
            // SAFETY: whatever had this number in the child was about to be closed.
            Errno::result(unsafe { libc::dup2(copy.as_raw_fd(), number) })?;
        }
        Ok(())
    };
    // SAFETY: the closure makes only async-signal-safe calls and allocates nothing.
    unsafe { command.pre_exec(renumber) };
    Ok(())
}

pub(super) fn close_the_rest_on_exec() {
    // SAFETY: both calls only set a flag, and fail on a number that is not open.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) != 0 {
            // Before Linux 5.11.
            for number in 3..libc::sysconf(libc::_SC_OPEN_MAX).clamp(1024, 65536) {
                libc::fcntl(number as RawFd, libc::F_SETFD, libc::FD_CLOEXEC);
            }
        }
    }
}

/// Sends up to three descriptors, on one byte of the stream.
pub fn send(socket: &UnixStream, descriptors: &[BorrowedFd]) -> io::Result<()> {
    let numbers: Vec<_> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = [ControlMessage::ScmRights(&numbers)];
    let byte = [IoSlice::new(b"\n")];
    sendmsg::<()>(socket.as_raw_fd(), &byte, &rights, MsgFlags::MSG_NOSIGNAL, None)?;
    Ok(())
}

pub fn receive(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; 3]));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let flags = MsgFlags::MSG_CMSG_CLOEXEC;
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), flags)?;
    let mut received = Vec::new();
    for part in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(numbers) = part {
            // SAFETY: the kernel has just made these descriptors for this process.
            received.extend(numbers.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
        }
    }
    Ok(received)
}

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
