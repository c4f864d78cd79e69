//! The server side of a connection to an MCP client of any revision, on this process's stdio.
//!
//! It tracks the client's ids, progress tokens and subscriptions, and lets each request be answered
//! only once. Both the guard and the driver use it.

mod asking;
mod parked;
mod reading;
mod writing;

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::notices::Interest;
use super::request::ClientTerms;
use super::{LineWriter, Request};
use crate::os::{self, Locked};
use parked::{Asker, Parked};

pub enum Incoming {
    Request(Request),
    /// The request with this ticket is no longer wanted.
    Cancelled(u64),
}

pub struct Downstream {
    output: LineWriter,
    state: Mutex<ClientState>,
    all_answered: Condvar,
}

#[derive(Default)]
struct ClientState {
    /// What a legacy client declared in `initialize`.
    legacy: Option<ClientTerms>,
    legacy_interest: Interest,
    /// Each `subscriptions/listen`, by its id.
    listens: HashMap<String, Interest>,
    open: HashMap<u64, Open>,
    /// The ticket of each open request, by the client's id.
    tickets: HashMap<String, u64>,
    /// Our own requests to a legacy client.
    asked: HashMap<u64, Asker>,
    /// Whether `drain` is waiting. Until then no wake-up is sent, which saves each call a system
    /// call.
    is_draining: bool,
    /// Oldest first.
    parked: Vec<Parked>,
}

impl ClientState {
    fn owes_an_answer(&self) -> bool {
        self.open.len() > self.parked.iter().filter(|parked| parked.answer.is_none()).count()
    }
}

/// The member of a response, `result` or `error`, and the pieces of its JSON.
type Response<'a> = (&'static str, Vec<Cow<'a, str>>);

struct Open {
    /// The client's id. A parked request has none, nor has one that we made up on the client's behalf.
    id: Option<String>,
    /// The params of a modern request that the client can be asked to repeat.
    params: Option<Arc<str>>,
    client: ClientTerms,
    progress_token: Option<String>,
    cacheable: bool,
}

impl Downstream {
    pub fn on_stdio() -> io::Result<Self> {
        Ok(Self {
            output: LineWriter::stdout()?,
            state: Mutex::default(),
            all_answered: Condvar::new(),
        })
    }

    pub fn is_open(&self, ticket: u64) -> bool {
        self.state.locked().open.contains_key(&ticket)
    }

    pub fn has_open_request(&self) -> bool {
        !self.state.locked().open.is_empty()
    }

    /// Waits until every request is answered, so that a pipeline gets its replies after its input
    /// has ended. The grace period is paused while `is_starting`.
    pub fn drain(&self, is_starting: impl Fn() -> bool) {
        const GRACE: Duration = Duration::from_secs(5);
        let mut deadline = Instant::now() + GRACE;
        self.state.locked().is_draining = true;
        while Instant::now() < deadline && !os::fd::is_hung_up(io::stdout().as_fd()) {
            let (state, _) = self
                .all_answered
                .wait_timeout_while(self.state.locked(), Duration::from_millis(100), |state| {
                    state.owes_an_answer()
                })
                .unwrap_or_else(PoisonError::into_inner);
            if !state.owes_an_answer() {
                return;
            }
            drop(state);
            if is_starting() {
                deadline = Instant::now() + GRACE;
            }
        }
    }

    /// Ends a request: its id is free again, and nothing else can answer it.
    fn close<'a>(&self, ticket: u64, response: impl FnOnce(&Open) -> Option<Response<'a>>) {
        let mut state = self.state.locked();
        let Some(open) = state.open.get_mut(&ticket) else { return };
        let taken = Open { id: open.id.take(), params: None, progress_token: None, ..*open };
        let response = response(&taken);
        if let Some(id) = &taken.id {
            state.tickets.remove(id);
            // It counts as open until its reply is written, or `drain` could end too soon.
            drop(state);
            response.inspect(|(member, parts)| self.send_response(id, member, parts));
            state = self.state.locked();
        } else if let Some(parked) = state.parked.iter_mut().find(|it| it.ticket == ticket) {
            parked.answer = response.map(|(member, parts)| (member, parts.concat()));
        }
        state.open.remove(&ticket);
        if state.is_draining {
            self.all_answered.notify_all();
        }
    }

    /// Writes a line to the client. Errors are ignored, since a client that has left also ends our
    /// input.
    fn send(&self, line: &str) {
        let _ = self.output.send(line);
    }

    fn send_response(&self, id: &str, member: &str, value: &[Cow<str>]) {
        let head = ["{\"jsonrpc\":\"2.0\",\"id\":", id, ",\"", member, "\":"];
        let parts: Vec<&str> =
            head.into_iter().chain(value.iter().map(AsRef::as_ref)).chain(["}"]).collect();
        let _ = self.output.send_parts(&parts);
    }
}
