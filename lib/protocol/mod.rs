//! MCP on the wire: framing, JSON-RPC messages and the revisions of the protocol.

mod frame;
mod message;
mod revision;

pub use frame::{Frame, FrameReader, LineWriter, repair};
pub use message::{Message, Outcome, code, error_object, notification, request, response};
pub use revision::{Features, Revision, meta};
