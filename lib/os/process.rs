//! Child processes and signals.

use std::ffi::CStr;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::Pid;

use super::Locked;

/// The signals that ask a process to end.
pub const TERMINATION: [Signal; 3] = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP];

/// How long a child has after SIGTERM. An engine takes some seconds to remove a container.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(8);

/// A child that one thread waits for while others may stop it.
pub struct Watched {
    pid: Pid,
    /// The child, or its process group.
    signalled: Pid,
    /// The child is reaped only under this lock, so a signal never reaches a reused pid.
    state: Mutex<(Child, Option<ExitStatus>)>,
    ended: Condvar,
}

impl Watched {
    pub fn new(child: Child) -> Self {
        let pid = Pid::from_raw(child.id().cast_signed());
        Self { pid, signalled: pid, state: Mutex::new((child, None)), ended: Condvar::new() }
    }

    /// Watches a child that leads a process group. Stopping it signals the whole group.
    pub fn leading_group(child: Child) -> Self {
        let watched = Self::new(child);
        Self { signalled: Pid::from_raw(-watched.pid.as_raw()), ..watched }
    }

    /// Blocks until the child ends. Exactly one thread calls this.
    pub fn reap(&self) -> ExitStatus {
        // SAFETY: all zeroes is a valid `siginfo_t`.
        let mut info = unsafe { std::mem::zeroed() };
        let (pid, flags) = (self.pid.as_raw().cast_unsigned(), libc::WEXITED | libc::WNOWAIT);
        // SAFETY: `info` is valid for writes.
        while Errno::result(unsafe { libc::waitid(libc::P_PID, pid, &mut info, flags) })
            == Err(Errno::EINTR)
        {}
        let mut state = self.state.locked();
        let status = state.0.wait().unwrap_or_default();
        state.1 = Some(status);
        self.ended.notify_all();
        status
    }

    /// Gives the child `grace` to end by itself, then sends SIGTERM, and at last SIGKILL.
    pub fn stop(&self, grace: Duration) {
        let mut state = self.state.locked();
        for (timeout, signal) in [(grace, Signal::SIGTERM), (TIME_TO_CLEAN_UP, Signal::SIGKILL)] {
            (state, _) = self
                .ended
                .wait_timeout_while(state, timeout, |state| state.1.is_none())
                .unwrap_or_else(PoisonError::into_inner);
            if state.1.is_some() {
                return;
            }
            let _ = kill(self.signalled, signal);
        }
    }
}

/// Sends the child of `command` SIGTERM when this process ends, however it ends.
///
/// The kernel watches the spawning thread, so spawn from the main one. On macOS the child must call
/// [`end_with_parent`] instead.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn end_with_this_process(command: &mut Command) {
    #[cfg(target_os = "linux")]
    {
        let parent = nix::unistd::getpid();
        let watch = move || {
            nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?;
            if nix::unistd::getppid() == parent { Ok(()) } else { Err(Errno::ESRCH.into()) }
        };
        // SAFETY: the closure makes two async-signal-safe calls and allocates nothing.
        unsafe { std::os::unix::process::CommandExt::pre_exec(command, watch) };
    }
}

/// Sends this process SIGTERM when its parent ends, on a system where the parent cannot arrange it.
pub fn end_with_parent() -> io::Result<()> {
    if super::IS_MACOS {
        let parent = std::os::unix::process::parent_id();
        let exit = super::native::exit_of(parent)?;
        std::thread::Builder::new().spawn(move || {
            // An orphan's parent is process 1.
            if parent != 1 {
                super::fd::wait_readable(std::os::fd::AsFd::as_fd(&exit), None);
            }
            kill(Pid::this(), Signal::SIGTERM)
        })?;
    }
    Ok(())
}

/// Makes all threads allocate from one heap. glibc would set one up for each, which costs a mostly
/// idle thread more time and memory than its own work does.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: this only sets a parameter of the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

/// Sets the name that `ps` shows for this process, where the system allows it.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn set_name(name: &CStr) {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_name(name);
}

/// Keeps processes of the same user from tracing this one or opening its descriptors.
pub fn forbid_tracing() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    return Ok(nix::sys::prctl::set_dumpable(false)?);
    #[cfg(target_os = "macos")]
    super::macos::forbid_tracing()
}

/// Catches these signals, and gives a stream that receives a byte for each.
pub fn signal_pipe(signals: &[Signal]) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    for signal in signals {
        signal_hook::low_level::pipe::register(*signal as i32, writer.try_clone()?)?;
    }
    SigSet::from_iter(signals.iter().copied()).thread_unblock()?;
    Ok(reader)
}

/// Polls a condition that nothing signals, such as a control group emptying. False after 10 s.
pub fn wait_until(mut holds: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !holds() {
        if began.elapsed() > Duration::from_secs(10) {
            return false;
        }
        std::thread::sleep(began.elapsed().min(Duration::from_millis(100)));
    }
    true
}

/// Calls `then` on a thread of its own when this process is first asked to end by a signal.
pub fn on_termination(then: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let mut woken = signal_pipe(&TERMINATION)?;
    std::thread::spawn(move || {
        if woken.read_exact(&mut [0]).is_ok() {
            then();
        }
    });
    Ok(())
}

/// `exited with status 3`, or `was killed by SIGKILL`.
pub fn describe_exit(status: ExitStatus) -> String {
    match (status.code(), status.signal().map(Signal::try_from)) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(Ok(signal))) => format!("was killed by {signal}"),
        _ => "was killed".to_owned(),
    }
}
