//! The log: one JSON-lines file per session and server, each line chained to the last by hash.
//!
//! It holds names, sizes and verdicts, never the value of an argument or a result.

mod chain;
mod writer;

pub use chain::Chain;
pub use writer::{CLOSED, LOCK_FORMAT_FIELD, Log, OLDER_STDERR, OPEN, STDERR, new_session_id};
