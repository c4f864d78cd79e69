//! The broker: it answers the system calls that the seccomp filter cannot decide by itself.
//!
//! A server can change its memory and its descriptors after the broker has looked at them. So
//! wherever a promise depends on it, the broker acts on its own copy and the kernel never runs the
//! server's call. The one exception is the ban on [`Reserved`] names, which says so.

mod call;
mod logs;
mod modes;
mod names;
mod signals;
pub mod sockets;

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, process};

use nix::sys::utsname::uname;

use super::bpf;
use super::reserved::Reserved;
use super::seccomp::Needs;
pub use call::{Answer, Call};
pub use logs::Logs;

/// Why the broker cannot do all of its work on this machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// An outer filter has the one seccomp listener that a process can be under.
    ListenerTaken,
    /// A caller's pid leads to another process in `/proc`, or to none.
    ForeignProc,
    /// Yama forbids reading a caller's memory.
    NoTracing,
    /// The kernel cannot be told to run a call after all, so that call would wait for ever.
    OldKernel,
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
    } else if (needs.names || needs.sockets) && !is_linux_at_least([5, 5]) {
        Some(Obstacle::OldKernel)
    } else {
        None
    }
}

/// Whether the broker can answer a call with a file that it has opened.
pub fn can_give_descriptors() -> bool {
    is_linux_at_least([5, 14])
}

fn is_linux_at_least(least: [u32; 2]) -> bool {
    uname().is_ok_and(|it| {
        let release = it.release().to_string_lossy();
        release
            .split(|c: char| !c.is_ascii_digit())
            .map_while(|it| it.parse::<u32>().ok())
            .ge(least)
    })
}

/// Answers calls until no filtered process is left. Calls about sockets go to `pass_on`, which
/// must not wait, so that a slow proxy holds up no other call.
pub fn serve(
    listener: OwnedFd,
    writable: &[PathBuf],
    reserved: &Reserved,
    logs: Option<Logs>,
    pass_on: impl Fn(Call),
) {
    let listener = Arc::new(listener);
    while let Some(call) = Call::receive(&listener) {
        if sockets::request(&call).is_some() {
            pass_on(call);
            continue;
        }
        let answer = logs.as_ref().and_then(|logs| logs.divert(&call));
        let answer =
            answer.or_else(|| names::check(&call, reserved)).or_else(|| signals::send(&call));
        call.answer(answer.unwrap_or_else(|| modes::change(&call, writable)));
    }
}
