//! Whom a container, a run folder or a control group belongs to, and whether that process is gone.

use std::fmt;
use std::io::ErrorKind;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{Pid, geteuid};

use crate::os::processes;

/// Enough of the boot id to tell boots apart, and little enough for a socket's path.
const BOOT_DIGITS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    user: u32,
    boot: String,
    pid_namespace: u64,
    pid: u32,
    started: u64,
}

impl Owner {
    pub fn this_process() -> Result<Self> {
        let pid = std::process::id();
        let read = || -> std::io::Result<Self> {
            Ok(Self {
                user: geteuid().as_raw(),
                boot: processes::boot_id()?.chars().take(BOOT_DIGITS).collect(),
                pid_namespace: processes::pid_namespace()?,
                pid,
                started: processes::status(pid)?.started,
            })
        };
        read().context("cannot read the status of this process")
    }

    /// Whether the owner has certainly exited. False if it is another user's, or out of sight.
    pub fn is_provably_gone(&self, observer: &Self) -> bool {
        if self.user != observer.user {
            return false;
        }
        if self.boot != observer.boot {
            return true;
        }
        self.pid_namespace == observer.pid_namespace
            && match processes::status(self.pid) {
                Ok(status) => status.is_zombie || status.started != self.started,
                // `/proc` may be mounted so that it hides processes.
                Err(error) => {
                    error.kind() == ErrorKind::NotFound
                        && kill(Pid::from_raw(self.pid as i32), None) == Err(Errno::ESRCH)
                }
            }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { user, boot, pid_namespace, pid, started } = self;
        write!(f, "{user}-{boot}-{pid_namespace}-{pid}-{started}")
    }
}

impl FromStr for Owner {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let parts: Vec<_> = written.split('-').collect();
        let [user, boot, pid_namespace, pid, started] = parts[..].try_into()?;
        let (user, boot, pid_namespace) =
            (str::parse(user)?, str::to_owned(boot), str::parse(pid_namespace)?);
        Ok(Self { user, boot, pid_namespace, pid: str::parse(pid)?, started: str::parse(started)? })
    }
}
