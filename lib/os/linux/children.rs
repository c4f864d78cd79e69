//! Adopting, reaping and killing the processes below this one.

use std::{io, mem};

use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;

use crate::os::processes::children;

/// Makes this process the parent of orphans below it, so that none can slip away.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(prctl::set_child_subreaper(true)?)
}

/// Kills children, and the orphans that they leave, until there is none.
///
/// Only children are signalled: the pid of one cannot be reused before it is waited for.
pub fn end_all_children() {
    loop {
        let children = children(std::process::id());
        let doomed: Vec<_> = children
            .into_iter()
            .map(|pid| Pid::from_raw(pid as i32))
            .filter(|pid| kill(*pid, Signal::SIGKILL).is_ok())
            .collect();
        if doomed.is_empty() {
            return;
        }
        for pid in doomed {
            let _ = waitpid(pid, Some(nix::sys::wait::WaitPidFlag::__WALL));
        }
    }
}

pub struct Reaped {
    pub pid: u32,
    /// As `wait` gives it.
    pub status: i32,
    pub peak_bytes: u64,
}

/// Collects one child that has ended, without waiting.
pub fn reap() -> Option<Reaped> {
    let mut status = 0;
    // SAFETY: the structure is plain numbers.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: both pointers are to live values of the right type.
    let pid = unsafe { libc::wait4(-1, &mut status, libc::WNOHANG | libc::__WALL, &mut usage) };
    (pid > 0).then(|| Reaped { pid: pid as u32, status, peak_bytes: usage.ru_maxrss as u64 * 1024 })
}
