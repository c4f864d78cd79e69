//! The log: one JSON-lines file per session and server, each line chained to the last by hash.
//!
//! It holds names, sizes and verdicts, never the value of an argument or a result.

mod chain;
mod reader;
mod writer;

pub use reader::{LogFile, log_files};
pub use writer::{Log, new_session_id};
