//! Handing descriptors to another process, at its start or over a socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::signal::SigSet;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

// macOS has neither flag. There, `hand_over` keeps what was received from a sandbox.
#[cfg(target_os = "linux")]
const FLAGS: [MsgFlags; 2] = [MsgFlags::MSG_NOSIGNAL, MsgFlags::MSG_CMSG_CLOEXEC];
#[cfg(target_os = "macos")]
const FLAGS: [MsgFlags; 2] = [MsgFlags::empty(); 2];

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

/// Marks every descriptor but the standard streams to be closed by the next `exec`.
pub fn close_the_rest_on_exec() {
    // SAFETY: both calls only set a flag, and fail on a number that is not open.
    unsafe {
        // Linux has this call from 5.11 on.
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) == 0 {
            return;
        }
        for number in 3..libc::sysconf(libc::_SC_OPEN_MAX).clamp(1024, 65536) {
            libc::fcntl(number as RawFd, libc::F_SETFD, libc::FD_CLOEXEC);
        }
    }
}

/// Sends up to three descriptors, on one byte of the stream.
pub fn send(socket: &UnixStream, descriptors: &[BorrowedFd]) -> io::Result<()> {
    let numbers: Vec<_> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = [ControlMessage::ScmRights(&numbers)];
    let byte = [IoSlice::new(b"\n")];
    sendmsg::<()>(socket.as_raw_fd(), &byte, &rights, FLAGS[0], None)?;
    Ok(())
}

pub fn receive(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; 3]));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), FLAGS[1])?;
    let mut received = Vec::new();
    for part in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(numbers) = part {
            // SAFETY: the kernel has just made these descriptors for this process.
            received.extend(numbers.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
        }
    }
    Ok(received)
}
