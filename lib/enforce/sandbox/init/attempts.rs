//! Carries the server's calls about sockets from the broker's thread to the forwarder's.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, TrySendError};

use nix::errno::Errno;

use crate::os::linux::broker::Call;

/// Each waiting call is a blocked thread, so only a server that keeps killing those meets this.
const MOST_WAITING: usize = 1024;

pub struct Attempts {
    calls: Receiver<Call>,
    wakeup: UnixStream,
}

impl Attempts {
    /// Also gives the function by which the broker adds a call. It never waits.
    pub fn new() -> io::Result<(Self, impl Fn(Call) + Send)> {
        let ((sender, calls), (wakeup, waker)) =
            (mpsc::sync_channel(MOST_WAITING), UnixStream::pair()?);
        waker.set_nonblocking(true)?;
        let add = move |call: Call| match sender.try_send(call) {
            // If this write would block, the forwarder has a wake-up to read already.
            Ok(()) => drop((&waker).write(&[0])),
            Err(TrySendError::Full(call) | TrySendError::Disconnected(call)) => {
                call.answer(Err(Errno::ENOBUFS.into()));
            }
        };
        Ok((Self { calls, wakeup }, add))
    }

    /// Readable when there are calls to take.
    pub fn wakeup(&self) -> BorrowedFd<'_> {
        self.wakeup.as_fd()
    }

    /// The calls that wait. `None` once the broker has ended.
    pub fn take(&self) -> Option<Vec<Call>> {
        (&self.wakeup).read(&mut [0; MOST_WAITING]).ok().filter(|length| *length > 0)?;
        Some(self.calls.try_iter().take(MOST_WAITING).collect())
    }
}
