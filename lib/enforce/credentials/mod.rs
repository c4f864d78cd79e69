//! Credentials: where their values come from, and where each may go.

mod edit;
mod keychain;
mod live;
pub mod login;
mod program;
mod sources;
mod store;
mod verdict;

pub use edit::{declare, forget, grant, revoke};
pub use live::LiveBindings;
pub use sources::{ask_and_save, delete_value, fetch, readable_values};
pub use store::{stamp as stored_stamp, write as save};
pub use verdict::{Question, Verdict, first_refusal, stand_in_positions, verdicts};
