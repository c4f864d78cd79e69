//! OAuth for MCP servers: the exchanges that make, refresh and end what `credentials::login` keeps.
//!
//! Only `login` ever involves the person. A session refreshes tokens, and otherwise says which
//! command to run.

pub(super) mod challenge;
pub(super) mod client;
pub(super) mod discovery;
pub(super) mod issued;
mod logout;
mod refresh;
pub(super) mod web;

pub use challenge::{Challenge, note_wanted};
pub use logout::logout;
pub use refresh::{finish_refreshes, refresh, token_for_one_request};
