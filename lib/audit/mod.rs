//! The log: one JSON-lines file per session and server, each line chained to the last by hash.
//!
//! It holds names, sizes and verdicts, never the value of an argument or a result.

mod chain;
mod query;
mod reader;
mod summary;
mod verify;
mod writer;

pub use query::{EVENTS, Filter, Line, select};
pub use reader::{LogFile, log_files};
pub use summary::Summary;
pub use verify::verify;
pub use writer::{Log, new_session_id};
