//! The OAuth exchanges that create, refresh and revoke what `credentials::login` stores.
//!
//! Nothing here prompts the user; `authorize` does that. A session refreshes tokens, and otherwise
//! says which command to run.

pub(super) mod challenge;
pub(super) mod client;
pub(super) mod discovery;
pub(super) mod document;
pub(super) mod issued;
mod logout;
mod refresh;
pub(super) mod refusal;
pub(super) mod web;

pub use challenge::{Challenge, note_wanted};
pub use logout::logout;
pub use refresh::{finish_refreshes, refresh, token_for_one_request};
