//! Signals, a process's end and changes in folders, each as a descriptor that becomes readable.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};

use nix::NixPath;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::unistd::pipe2;

static SIGNAL_PIPE: AtomicI32 = AtomicI32::new(-1);

extern "C" fn note_signal(number: libc::c_int) {
    let (errno, byte) = (Errno::last_raw(), number as u8);
    // SAFETY: `write` is async-signal-safe, and the pipe is never closed.
    unsafe { libc::write(SIGNAL_PIPE.load(Ordering::Relaxed), (&raw const byte).cast(), 1) };
    Errno::set_raw(errno);
}

pub struct Wakeup(File);

impl Wakeup {
    /// Gives one byte for each signal. A handler, unlike a mask, does not pass to children.
    /// A process calls this once.
    pub fn on_signals(signals: &[Signal]) -> io::Result<Self> {
        let (reader, writer) = pipe2(OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)?;
        SIGNAL_PIPE.store(writer.into_raw_fd(), Ordering::Relaxed);
        let handler = SigHandler::Handler(note_signal);
        let action = SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty());
        for signal in signals {
            // SAFETY: the handler only writes to a pipe.
            unsafe { sigaction(*signal, &action) }?;
        }
        SigSet::from_iter(signals.iter().copied()).thread_unblock()?;
        Ok(Self(reader.into()))
    }

    /// Unlike a parent-death signal, this waits for the whole process, not for one of its threads.
    pub fn on_exit_of(pid: u32) -> io::Result<Self> {
        // SAFETY: the call takes plain numbers.
        Self::adopt(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) } as RawFd)
    }

    /// Wakes when a name appears in, or leaves, one of the folders.
    pub fn on_names_in<'a>(folders: impl IntoIterator<Item = &'a Path>) -> io::Result<Self> {
        // SAFETY: the call takes plain numbers.
        let wakeup =
            Self::adopt(unsafe { libc::inotify_init1(libc::IN_CLOEXEC | libc::IN_NONBLOCK) })?;
        let changes = libc::IN_CREATE | libc::IN_DELETE | libc::IN_MOVE;
        for folder in folders {
            // SAFETY: the name is a C string that outlives the call.
            Errno::result(folder.with_nix_path(|name| unsafe {
                libc::inotify_add_watch(wakeup.0.as_raw_fd(), name.as_ptr(), changes)
            })?)?;
        }
        Ok(wakeup)
    }

    fn adopt(result: RawFd) -> io::Result<Self> {
        let number = Errno::result(result)?;
        // SAFETY: callers pass the result of a call that makes a new descriptor.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(number) }.into()))
    }

    /// What has come so far.
    pub fn drain(&self) -> Vec<u8> {
        let mut bytes = vec![0; 16 * 1024];
        let length = (&self.0).read(&mut bytes).unwrap_or(0);
        bytes.truncate(length);
        bytes
    }
}

impl AsFd for Wakeup {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
