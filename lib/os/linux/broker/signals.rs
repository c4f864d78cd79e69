//! Keeps signals inside a sandbox that has neither a pid namespace nor Landlock's scopes.
//!
//! A pid can pass to a process outside between a check and the call. So the kernel runs only calls
//! that name the caller, whose pid cannot be reused while it waits. The broker sends the others
//! itself, through the open folder in `/proc` that it checked.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::{io, process, ptr};

use nix::errno::Errno;

use super::call::{Answer, Call};
use crate::os::linux::descriptors::alias_of;
use crate::os::linux::syscalls::SIGNALS;
use crate::os::processes::descendants;

/// How many generations are followed up from a process before it counts as outside.
const MOST_STEPS: usize = 1024;

/// `None` if the call sends no signal.
pub fn send(call: &Call) -> Option<io::Result<Answer>> {
    SIGNALS.contains(&call.number()).then(|| decide(call))
}

fn decide(call: &Call) -> io::Result<Answer> {
    let [target, signal, ..] = call.arguments().map(|argument| argument as i32);
    let caller = Ids::read(&call.folder())?;
    call.check_waiting()?;
    let own = if call.number() == libc::SYS_tkill { call.thread() } else { caller.process };
    match target {
        _ if target == own => Ok(Answer::Continue),
        _ if call.number() != libc::SYS_kill => Err(Errno::EPERM.into()),
        1.. => Process::inside(target)?.signal(signal),
        0 => signal_all(signal, |ids| ids.group == caller.group),
        -1 => signal_all(signal, |ids| ids.process != caller.process),
        _ => signal_all(signal, |ids| -ids.group == target),
    }
}

/// Like `kill`, it succeeds if any process was signalled.
fn signal_all(signal: i32, is_meant: impl Fn(&Ids) -> bool) -> io::Result<Answer> {
    let inside = descendants(process::id()).into_iter().flat_map(|pid| Process::inside(pid as i32));
    let meant = inside.filter(|process| process.ids().is_ok_and(|ids| is_meant(&ids)));
    let outcomes = meant.map(|process| process.signal(signal));
    outcomes.reduce(Result::or).unwrap_or_else(|| Err(Errno::ESRCH.into()))
}

/// An open folder in `/proc`. It stays with one process, even after that pid is reused.
struct Process(File);

impl Process {
    fn open(pid: i32) -> io::Result<Self> {
        Ok(Self(File::open(format!("/proc/{pid}")).map_err(|_| Errno::ESRCH)?))
    }

    /// Opens a process that descends from this one. Orphans do too, since this one adopts them.
    fn inside(pid: i32) -> io::Result<Self> {
        let target = Self::open(pid)?;
        let mut ancestor = Self(target.0.try_clone()?);
        for _ in 0..MOST_STEPS {
            let Ok(Ids { parent, .. }) = ancestor.ids() else {
                // It has died, and its children have a new parent.
                ancestor = target.ids().and(target.0.try_clone()).map(Self)?;
                continue;
            };
            if parent == process::id() as i32 {
                return Ok(target);
            }
            let opened = Self::open(parent);
            // If it is still the parent, the pid was not reused before it was opened.
            if ancestor.ids().is_ok_and(|ids| ids.parent == parent) {
                ancestor = opened.map_err(|_| Errno::EPERM)?;
            }
        }
        Err(Errno::EPERM.into())
    }

    fn ids(&self) -> io::Result<Ids> {
        Ids::read(&alias_of(&self.0))
    }

    fn signal(&self, signal: i32) -> io::Result<Answer> {
        let (folder, no_details) = (self.0.as_raw_fd(), ptr::null::<libc::siginfo_t>());
        // SAFETY: the call takes plain numbers, and a pointer that may be null.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_pidfd_send_signal, folder, signal, no_details, 0)
        })?;
        Ok(Answer::Done)
    }
}

struct Ids {
    process: i32,
    parent: i32,
    group: i32,
}

impl Ids {
    fn read(folder: &Path) -> io::Result<Self> {
        let status = fs::read(folder.join("status")).map_err(|_| Errno::ESRCH)?;
        // The kernel escapes line breaks in the process's name, so the name cannot forge a field.
        let status = String::from_utf8_lossy(&status);
        let field = |name| {
            let value = status.lines().find_map(|line| line.strip_prefix(name));
            value.and_then(|it| it.split_whitespace().next()?.parse().ok()).ok_or(Errno::ESRCH)
        };
        Ok(Self { process: field("Tgid:")?, parent: field("PPid:")?, group: field("NSpgid:")? })
    }
}
