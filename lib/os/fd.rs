//! Descriptors: passing them between processes, and waiting on them.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout};

/// Takes over a descriptor that the parent left open, and keeps children from inheriting it.
pub fn adopt(number: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: `fcntl` takes any number, and fails on one that is not open.
    let copy = Errno::result(unsafe { libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3) })?;
    if number > 2 {
        set_inherited(number, false)?;
    }
    // SAFETY: the copy was just made, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(copy) })
}

/// Lets the child of `command` inherit a descriptor under its present number, which is returned.
/// It stays open in this process until `command` is dropped.
pub fn pass_to(command: &mut Command, descriptor: impl Into<OwnedFd>) -> RawFd {
    let descriptor = descriptor.into();
    let number = descriptor.as_raw_fd();
    // SAFETY: the closure makes one async-signal-safe call and allocates nothing.
    unsafe { command.pre_exec(move || set_inherited(descriptor.as_raw_fd(), true)) };
    number
}

fn set_inherited(number: RawFd, inherited: bool) -> io::Result<()> {
    let flags = if inherited { 0 } else { libc::FD_CLOEXEC };
    // SAFETY: this sets a flag, and fails on a number that is not open.
    Errno::result(unsafe { libc::fcntl(number, libc::F_SETFD, flags) })?;
    Ok(())
}

/// A file with no name that holds `content`, so that there is nothing to clean up.
pub fn anonymous_file(content: &[u8]) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    let mut file = {
        use nix::sys::memfd::{MFdFlags, memfd_create};
        File::from(memfd_create(c"mcp-confine", MFdFlags::MFD_CLOEXEC)?)
    };
    #[cfg(not(target_os = "linux"))]
    let mut file = tempfile::tempfile()?;
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

/// Standard input for a child, holding a secret. A short one goes through a pipe, since an
/// anonymous file is on the disk on macOS.
pub fn secret_input(content: &[u8]) -> io::Result<OwnedFd> {
    const SMALLEST_PIPE: usize = 4096;
    if content.len() > SMALLEST_PIPE {
        return Ok(anonymous_file(content)?.into());
    }
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(content)?;
    Ok(reader.into())
}

pub fn set_nonblocking(descriptor: impl AsFd) -> io::Result<()> {
    let flags = OFlag::from_bits_retain(fcntl(&descriptor, FcntlArg::F_GETFL)?);
    fcntl(&descriptor, FcntlArg::F_SETFL(flags | OFlag::O_NONBLOCK))?;
    Ok(())
}

/// Waits until a read would not block. False after `timeout`.
pub fn wait_readable(descriptor: BorrowedFd, timeout: Option<Duration>) -> bool {
    wait_for(descriptor, PollFlags::POLLIN, timeout)
}

/// Waits until a write would not block. False after `timeout`.
pub fn wait_writable(descriptor: BorrowedFd, timeout: Option<Duration>) -> bool {
    wait_for(descriptor, PollFlags::POLLOUT, timeout)
}

/// Waits until one of the sources is readable or closed, and says which are. After `timeout`, none.
///
/// If it cannot wait, all count as closed. A server can cause that in `mcp-init` by lowering its
/// limit on open files, and a loop that tried again would never see the lifeline close.
pub fn readable<const N: usize>(
    sources: [Option<BorrowedFd>; N],
    timeout: Option<Duration>,
) -> [bool; N] {
    let mut polled: Vec<_> =
        sources.iter().flatten().map(|source| PollFd::new(*source, PollFlags::POLLIN)).collect();
    let has_failed = poll(&mut polled, timeout).is_err();
    let mut ready = polled.iter().map(|source| has_failed || source.any().unwrap_or(true));
    sources.map(|source| source.is_some() && ready.next() == Some(true))
}

/// Whether nothing reads the other end any more.
pub fn is_hung_up(descriptor: BorrowedFd) -> bool {
    // macOS reports a hang-up only to a caller that asks for some event.
    let mut polled = [PollFd::new(descriptor, PollFlags::POLLOUT)];
    let _ = poll(&mut polled, Some(Duration::ZERO));
    polled[0].revents().is_some_and(|it| it.intersects(PollFlags::POLLHUP | PollFlags::POLLERR))
}

/// How many bytes wait in a pipe; 0 if that cannot be told.
pub fn bytes_in_pipe(pipe: BorrowedFd) -> u64 {
    let mut count: libc::c_int = 0;
    // SAFETY: FIONREAD writes one `c_int`, and `count` is valid for that.
    unsafe { libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &mut count) };
    count.try_into().unwrap_or(0)
}

/// Waits until a descriptor has one of the events, or hangs up. False after `timeout`.
pub fn wait_for(descriptor: BorrowedFd, events: PollFlags, timeout: Option<Duration>) -> bool {
    // On an error, the read or write that follows names it.
    poll(&mut [PollFd::new(descriptor, events)], timeout).unwrap_or(true)
}

/// Waits until one of `polled` is ready. False after `timeout`, which a signal does not extend.
pub fn poll(polled: &mut [PollFd], timeout: Option<Duration>) -> io::Result<bool> {
    let (began, mut left) = (Instant::now(), timeout);
    loop {
        let limit = left.map_or(PollTimeout::NONE, |t| t.try_into().unwrap_or(PollTimeout::MAX));
        match nix::poll::poll(polled, limit) {
            Err(Errno::EINTR) => left = timeout.map(|t| t.saturating_sub(began.elapsed())),
            outcome => return Ok(outcome? > 0),
        }
    }
}
