//! The broker: it answers the system calls that the seccomp filter cannot decide by itself.
//!
//! A server can change its memory and its descriptors after the broker has looked at them. So
//! wherever a promise depends on it, the broker acts on its own copy and the kernel never runs the
//! server's call. The one exception is the ban on [`Reserved`] names, which says so.

mod call;
mod modes;
mod names;
mod signals;
pub mod sockets;

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, process};

use super::bpf;
use super::reserved::Reserved;
use super::seccomp::Needs;
pub use call::{Answer, Call};

/// Why the broker cannot do all of its work on this machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// An outer filter has the one seccomp listener that a process can be under.
    ListenerTaken,
    /// A caller's pid leads to another process in `/proc`, or to none.
    ForeignProc,
    /// Yama forbids reading a caller's memory.
    NoTracing,
}

/// What stands in the way of these needs. `no_new_privs` must be set already.
pub fn obstacle(needs: Needs) -> Option<Obstacle> {
    let is_own_proc = || {
        fs::read_link("/proc/self").is_ok_and(|link| link == Path::new(&process::id().to_string()))
    };
    let tracing = || fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if !bpf::can_have_listener() {
        Some(Obstacle::ListenerTaken)
    } else if !needs.in_namespaces && !is_own_proc() {
        Some(Obstacle::ForeignProc)
    } else if (needs.modes || needs.names || needs.sockets) && matches!(tracing().trim(), "2" | "3")
    {
        Some(Obstacle::NoTracing)
    } else {
        None
    }
}

/// Answers calls until no filtered process is left. Calls about sockets go to `pass_on`, which
/// must not wait, so that a slow proxy holds up no other call.
pub fn serve(listener: OwnedFd, writable: &[PathBuf], reserved: &Reserved, pass_on: impl Fn(Call)) {
    let listener = Arc::new(listener);
    while let Some(call) = Call::receive(&listener) {
        if sockets::request(&call).is_some() {
            pass_on(call);
            continue;
        }
        let answer = names::check(&call, reserved).or_else(|| signals::send(&call));
        call.answer(answer.unwrap_or_else(|| modes::change(&call, writable)));
    }
}
