//! The state machine's events and actions. `C` is a request and `V` is the view that requests are
//! answered from; the machine only passes both along.

use std::time::{Duration, Instant};

/// What the machine must know of a request.
pub trait Waiting<V> {
    fn ticket(&self) -> u64;
    fn need(&self) -> Need;
    /// Whether `view` would let it reach the server. Only such a request starts a lazy server.
    fn is_offered(&self, view: &V) -> bool;
    /// Whether a start may bring other lists than those of `view`, as it does in dev mode.
    fn awaits_new_lists(&self, _view: &V) -> bool {
        false
    }
}

/// What must be ready before a request can be answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Only the policy, as for a greeting.
    Policy,
    /// A recent pin check, if the server runs.
    FreshPin,
    /// The server, unless it is lazy and has not been started yet.
    ServerIfStarted,
    Server,
}

#[derive(Debug)]
pub enum Event<C, V> {
    Request(C),
    Cancelled(u64),
    /// The config, the lock, an approval, code in dev mode or the grants of the session may have changed.
    PolicyChanged,
    /// The server announced a change to a list.
    ListChanged,
    /// A remote server has forgotten the session of this number.
    SessionExpired(u64),
    /// The server with this id has ended.
    ServerEnded(u64, End),
    /// The supervisor has finished its job.
    Done(Outcome<V>),
    Alarm,
    /// The client awaits nothing from the server, which is to be stopped once that has lasted this long.
    Unused(Duration),
    /// The server waits for the person's answer, which counts as a use.
    Asking,
    Shutdown,
}

/// How a server's end bears on its restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It died before it had been of any use. Several in a row are a crash loop.
    Early,
    /// It died after it had answered a call or run for a while.
    Late,
    /// Its sandbox was stopped because the host replaced a protected file. That is no crash.
    Stale,
}

/// Slow work for the supervisor, one job at a time. Of those that are due, the first here runs first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    /// Withhold the server, for the reason that its last attempt failed.
    GiveUp,
    Stop,
    /// Stop a server that is not in use, until its next call.
    Pause,
    /// Read the policy and check that it is approved.
    Load,
    /// Check the code and the credentials, start the server and greet it.
    Start,
    /// Open a new session with a remote server.
    Reopen,
    CheckPin,
}

#[derive(Debug)]
pub enum Outcome<V> {
    /// Nothing that requests see has changed.
    Unchanged,
    /// A new policy holds, and a server that is running may stay.
    KeepsServer(V),
    /// A new policy holds, and only a server that is started under it may be called.
    NeedsNewServer {
        view: V,
        is_eager: bool,
    },
    /// The server with this id has been greeted. Its pin is not yet checked.
    Connected(u64),
    Passed(V),
    Failed(Fault),
    /// Nothing is offered. `ends_session` is `on_drift = "stop"`.
    Withheld {
        view: V,
        ends_session: bool,
    },
}

/// Why a server could not be started or its manifest read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    SessionExpired,
    /// A remote server is down, and may come up.
    Unreachable,
    Other,
}

#[derive(Debug)]
pub enum Action<C, V> {
    /// Do the job without blocking other events, and report it with `Event::Done`.
    Run(Job),
    /// Send `Event::Alarm` at this time.
    SetAlarm(Instant),
    /// Tell the client which lists differ between the two views.
    Announce {
        from: V,
        to: V,
    },
    Answer {
        call: C,
        view: V,
        status: Status,
    },
    /// End the session, because of drift.
    Exit,
}

/// Whether the view's server may be sent a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    NotRunning,
    /// It runs, but its last pin check could not be finished.
    Unchecked,
    /// It has passed the pin, in the session of this number.
    Ready(u64),
}
