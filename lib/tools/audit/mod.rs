//! Reading the logs: queries, summaries and the check of their chains.

mod query;
mod reader;
mod summary;
mod verify;

pub use query::{EVENTS, Filter, Line, select};
pub use reader::{LogFile, log_files};
pub use summary::Summary;
pub use verify::verify;
