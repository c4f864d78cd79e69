//! Which processes belong to a sandbox, on a system with no pid namespaces and no subreapers.

use std::collections::HashMap;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getsid};

use crate::os::processes;

/// The rest of this process's session, those that were found before, and the descendants of both.
/// So one is missed only if it has left the session and lost its parent between two searches.
#[derive(Default)]
pub struct Members {
    /// Each pid with the time of its start, since a pid alone may be reused.
    found: HashMap<u32, u64>,
}

impl Members {
    /// Signals each member by its pid, and counts them.
    pub fn signal(&mut self, signal: Signal) -> usize {
        self.search();
        self.found.keys().filter(|pid| kill(as_pid(**pid), signal).is_ok()).count()
    }

    fn search(&mut self) {
        let own = std::process::id();
        let (mut waiting, mut by_parent) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for pid in processes::all().filter(|pid| *pid != own) {
            let Some(status) = processes::status(pid).ok().filter(|it| !it.is_zombie) else {
                continue;
            };
            let is_member = status.parent == own
                || self.found.get(&pid) == Some(&status.started)
                || getsid(Some(as_pid(pid))) == Ok(as_pid(own));
            let list =
                if is_member { &mut waiting } else { by_parent.entry(status.parent).or_default() };
            list.push((pid, status.started));
        }
        self.found.clear();
        while let Some((pid, started)) = waiting.pop() {
            self.found.insert(pid, started);
            waiting.extend(by_parent.remove(&pid).unwrap_or_default());
        }
    }
}

fn as_pid(pid: u32) -> Pid {
    Pid::from_raw(pid.cast_signed())
}
