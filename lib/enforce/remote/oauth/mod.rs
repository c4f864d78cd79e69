//! OAuth for MCP servers: the exchanges that make, refresh and end what `credentials::login` keeps.
//!
//! Only `login` ever involves the person. A session refreshes tokens, and otherwise says which
//! command to run.

mod browser;
mod challenge;
mod client;
mod discovery;
mod issued;
mod login;
mod logout;
mod refresh;
mod web;

pub use challenge::{Challenge, needs_login, note_wanted};
pub use login::{LoginOptions, login};
pub use logout::logout;
pub use refresh::{finish_refreshes, refresh, token_for_one_request};
