//! A modern client's request that waits while the client fills in a form.

use std::sync::Arc;

use crate::mcp::protocol::Outcome;

/// The callback that receives a client's answer.
pub(super) type Asker = Box<dyn FnOnce(Outcome) + Send>;

/// A modern request that the client has been told to repeat.
pub(super) struct Parked {
    /// The random `requestState` that the client must bring back. It can be used only once.
    pub state: String,
    pub ticket: u64,
    pub params: Arc<str>,
    /// The question's id, its key among the `inputRequests`, and who waits for the answer.
    pub question: Option<(u64, &'static str, Asker)>,
    /// The member and JSON of the request's answer, if that came first.
    pub answer: Option<(&'static str, String)>,
}
