//! Reading the logs: queries, summaries and the check of their chains.

mod follow;
mod query;
mod reader;
mod summary;
mod verify;

pub use follow::follow;
pub use query::{Filter, STDERR_EVENT, parse_since, select};
pub use reader::{LogFile, LogLine, log_files};
pub use summary::{Summary, Totals};
pub use verify::{Verification, verify};
