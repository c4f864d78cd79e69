//! Starts a program under Landlock, seccomp and rlimits, while its parent stays unrestricted.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use nix::unistd::{Pid, setpgid, setsid};

use super::descriptors;
use super::landlock::Rules;
use super::seccomp::Filter;
use crate::os::rights::Right;

#[derive(Default)]
pub struct Restrictions {
    pub rules: Option<Rules>,
    /// Adds the new process's own folder in `/proc` to the rules.
    pub show_own_proc: bool,
    /// Without Landlock's scopes, a process could join its parent's group in a shared session, and
    /// have the kernel's job control signal that group.
    pub has_own_session: bool,
    pub filter: Option<Filter>,
    pub data_bytes: Option<u64>,
    pub processes: Option<u64>,
}

pub struct Restricted {
    pub pid: u32,
    /// The seccomp listener, on which the broker receives calls.
    pub questions: Option<OwnedFd>,
    /// Keep this open: the rule on `/proc/self` lasts only while the kernel keeps that inode.
    pub own_proc: Option<OwnedFd>,
}

impl Restrictions {
    /// Starts the program. This process must have one thread: the child allocates before `exec`.
    pub fn spawn(mut self, mut command: Command) -> io::Result<Restricted> {
        let (ours, theirs) = UnixStream::pair()?;
        let show_own_proc = self.show_own_proc;
        // SAFETY: with one thread, no lock can be held at the moment of the fork.
        unsafe { command.pre_exec(move || self.apply(&theirs)) };
        let pid = command.spawn()?.id();
        // It holds the child's end, which must close if the child is killed before it has sent.
        drop(command);
        let mut received = descriptors::receive(&ours)?.into_iter();
        let own_proc = if show_own_proc { received.next() } else { None };
        Ok(Restricted { pid, own_proc, questions: received.next() })
    }

    fn apply(&mut self, starter: &UnixStream) -> io::Result<()> {
        // Either way it leads a process group, which is what gets the TERM.
        let own = Pid::from_raw(0);
        if self.has_own_session { setsid().map(drop) } else { setpgid(own, own) }?;
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        descriptors::close_the_rest_on_exec();
        let mut handed: Vec<OwnedFd> = Vec::new();
        if let Some(mut rules) = self.rules.take() {
            if self.show_own_proc {
                let own = descriptors::open_path(Path::new("/proc/self"))?;
                rules.allow(&own, Right::Read)?;
                handed.push(own.into());
            }
            rules.enforce()?;
        }
        if let Some(filter) = &self.filter {
            // A core dump would hand the server's memory, with its keys, to a program of the host.
            // The kernel ignores a limit of 0 for a dump to a pipe, and takes 1 to mean none.
            lower(Resource::RLIMIT_CORE, Some(1))?;
            handed.extend(filter.install()?);
        }
        descriptors::send(starter, &handed.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
        // Never RLIMIT_AS: Node reserves gigabytes that it does not use.
        lower(Resource::RLIMIT_DATA, self.data_bytes)?;
        lower(Resource::RLIMIT_NPROC, self.processes)
    }
}

fn lower(resource: Resource, limit: Option<u64>) -> io::Result<()> {
    let Some(limit) = limit else { return Ok(()) };
    let limit = limit.min(getrlimit(resource)?.1);
    Ok(setrlimit(resource, limit, limit)?)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;
    use std::time::Duration;

    use nix::sys::signal::raise;
    use nix::sys::wait::{WaitStatus, waitpid};

    use super::*;

    #[test]
    fn a_child_that_is_killed_before_it_is_restricted_is_not_waited_for() {
        let mut command = Command::new("true");
        // SAFETY: `raise` is async-signal-safe, and the child gets no further.
        unsafe { command.pre_exec(|| Ok(raise(Signal::SIGKILL)?)) };
        let (sender, spawned) = mpsc::channel();
        thread::spawn(move || sender.send(Restrictions::default().spawn(command)));
        let restricted = spawned.recv_timeout(Duration::from_secs(30)).expect("it hangs").unwrap();
        let pid = Pid::from_raw(restricted.pid.cast_signed());
        assert_eq!(waitpid(pid, None), Ok(WaitStatus::Signaled(pid, Signal::SIGKILL, false)));
    }
}
