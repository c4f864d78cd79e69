//! One system call that waits for the broker, and the thread that made it.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, mem};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags};

use crate::os::fd;

pub enum Answer {
    /// The call returns 0, and the kernel does not run it.
    Done,
    /// The kernel runs the call, with whatever its pointers and descriptors lead to by then.
    Continue,
}

pub struct Call {
    listener: Arc<OwnedFd>,
    notice: libc::seccomp_notif,
}

impl Call {
    /// Waits for the next call. `None` once no filtered process is left.
    pub(super) fn receive(listener: &Arc<OwnedFd>) -> Option<Self> {
        loop {
            let mut waiting = [PollFd::new(listener.as_fd(), PollFlags::POLLIN)];
            fd::poll(&mut waiting, None).ok()?;
            match waiting[0].revents()? {
                ready if ready.contains(PollFlags::POLLIN) => {}
                // The kernel was interrupted while it looked, as when this process is stopped.
                PollFlags::POLLERR => continue,
                _ => return None,
            }
            // SAFETY: the structure is plain numbers, and the kernel wants it zeroed.
            let mut notice: libc::seccomp_notif = unsafe { mem::zeroed() };
            let request = libc::SECCOMP_IOCTL_NOTIF_RECV;
            // SAFETY: this request fills exactly that structure.
            if unsafe { libc::ioctl(listener.as_raw_fd(), request, &mut notice) } == 0 {
                return Some(Self { listener: Arc::clone(listener), notice });
            }
        }
    }

    /// Lets the caller go on. Nothing happens if it has died or has been answered.
    pub fn answer(&self, answer: io::Result<Answer>) {
        let (error, flags) = match answer {
            Ok(Answer::Done) => (0, 0),
            Ok(Answer::Continue) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Err(error) => (-error.raw_os_error().unwrap_or(libc::EIO), 0),
        };
        let reply = libc::seccomp_notif_resp { id: self.notice.id, val: 0, error, flags };
        // SAFETY: this request reads exactly that structure.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &reply) };
    }

    /// Answers with a new descriptor of the caller's, which is a copy of `given`.
    pub(super) fn answer_with(&self, given: BorrowedFd, closes_on_exec: bool) -> io::Result<()> {
        let addition = libc::seccomp_notif_addfd {
            id: self.notice.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: given.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        let request = libc::SECCOMP_IOCTL_NOTIF_ADDFD;
        // SAFETY: this request reads exactly that structure.
        Errno::result(unsafe { libc::ioctl(self.listener.as_raw_fd(), request, &addition) })?;
        Ok(())
    }

    /// Fails if the caller has died. What was read through its pid may then be another process's.
    pub(super) fn check_waiting(&self) -> io::Result<()> {
        let request = libc::SECCOMP_IOCTL_NOTIF_ID_VALID;
        // SAFETY: this request reads one 64-bit id.
        Errno::result(unsafe { libc::ioctl(self.listener.as_raw_fd(), request, &self.notice.id) })?;
        Ok(())
    }

    pub(super) fn number(&self) -> libc::c_long {
        self.notice.data.nr.into()
    }

    pub(super) fn arguments(&self) -> [u64; 6] {
        self.notice.data.args
    }

    pub(super) fn thread(&self) -> i32 {
        self.notice.pid as i32
    }

    /// The calling thread's folder in `/proc`.
    pub(super) fn folder(&self) -> PathBuf {
        format!("/proc/{}", self.notice.pid).into()
    }

    /// A path that leads to one of the caller's descriptors.
    pub(super) fn descriptor(&self, argument: u64) -> PathBuf {
        match argument as i32 {
            libc::AT_FDCWD => self.folder().join("cwd"),
            number => self.folder().join(format!("fd/{number}")),
        }
    }

    /// Rewrites a path that names the calling process, and so would name the broker here.
    pub(super) fn as_seen_by_caller(&self, path: PathBuf) -> PathBuf {
        let names = [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")];
        let rewrite =
            |(name, part)| Some(self.folder().join(part).join(path.strip_prefix(name).ok()?));
        names.into_iter().find_map(rewrite).unwrap_or(path)
    }

    pub(super) fn read_path(&self, address: u64) -> io::Result<PathBuf> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let length = self.memory()?.read_at(&mut bytes, address).map_err(|_| Errno::EFAULT)?;
        let end = memchr::memchr(0, &bytes[..length]).ok_or(Errno::ENAMETOOLONG)?;
        Ok(Path::new(OsStr::from_bytes(&bytes[..end])).to_owned())
    }

    pub(super) fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        Ok(self.memory()?.read_exact_at(bytes, address).map_err(|_| Errno::EFAULT)?)
    }

    pub(super) fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        // The open file stays with that memory, whoever gets the pid later.
        let memory = File::options().write(true).open(self.folder().join("mem"))?;
        self.check_waiting()?;
        Ok(memory.write_all_at(bytes, address).map_err(|_| Errno::EFAULT)?)
    }

    fn memory(&self) -> io::Result<File> {
        File::open(self.folder().join("mem"))
    }
}
