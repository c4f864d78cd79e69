//! MCP on the wire: framing, messages, revisions, and each of the two ends of a connection.

mod answer;
mod downstream;
mod frame;
mod message;
mod notices;
mod outbox;
mod peer;
mod request;
mod revision;

pub use answer::Answer;
pub use downstream::{Downstream, Incoming};
pub use frame::{Frame, FrameReader, LineWriter, repair};
pub use message::{
    Message, Outcome, code, error_object, next_id, notification, own_id, request, response,
};
pub use notices::{Level, Topic};
pub use peer::{Failure, Peer, Reply, Unasked};
pub use request::Request;
pub use revision::{Features, IDENTITY, Revision, meta};
