//! Connects the state machine to the client, the server and the files.
//!
//! A call takes two threads: the client's reader checks it and writes it to the server, and the
//! server's reader cleans the reply and writes it to the client. Each job and each confirm has a
//! thread of its own, so neither of those two waits for it.

mod actions;
mod serve;
mod server_events;

pub use serve::serve;
