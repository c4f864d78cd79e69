//! What the guard's threads share.

use std::sync::Arc;
use std::time::Instant;

use super::calls::Refused;
use super::offer::Offer;
use super::upstream::Server;
use crate::mcp::protocol::Request;

#[derive(Clone, PartialEq, Eq)]
pub enum Phase {
    /// Lists come from the lock, and the first call starts the server.
    Idle,
    Starting,
    Running,
    /// For the rest of the session, with the answer to every call.
    Closed(Refused),
}

/// Work for the supervisor. Each kind includes the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    CheckPin,
    Reopen,
    Start,
}

pub struct State {
    pub phase: Phase,
    pub offer: Arc<Offer>,
    pub server: Option<Arc<Server>>,
    pub task: Option<Task>,
    /// The supervisor has taken a task and not finished it.
    pub is_busy: bool,
    /// Requests that wait for the supervisor.
    pub held: Vec<Call>,
    /// When the pin was last found good; `None` if the last check could not be finished.
    pub checked_at: Option<Instant>,
    pub called_since_check: bool,
    /// Counts a remote server's sessions, so that one expiry leads to one new session.
    pub generation: u64,
    pub is_reopening: bool,
    /// The client has seen some offer, and so must hear when it changes.
    pub has_shown_offer: bool,
}

impl State {
    pub fn new() -> Self {
        Self {
            phase: Phase::Starting,
            offer: Arc::default(),
            server: None,
            task: None,
            is_busy: false,
            held: Vec::new(),
            checked_at: None,
            called_since_check: false,
            generation: 0,
            is_reopening: false,
            has_shown_offer: false,
        }
    }
}

/// A request, and how far it has come. It may pass through dispatch several times, and every check
/// but the confirm runs again each time.
pub struct Call {
    pub request: Request,
    /// The supervisor has just released it, so a further change notice does not hold it again.
    pub is_released: bool,
    pub is_confirmed: bool,
    pub is_resent: bool,
}

impl Call {
    pub fn new(request: Request) -> Self {
        Self { request, is_released: false, is_confirmed: false, is_resent: false }
    }
}
