//! Credentials: where their values come from, and where each may go.

mod edit;
mod keychain;
mod live;
pub mod login;
mod macos_keychain;
mod naming;
mod program;
mod sources;
mod store;
mod suitability;
mod verdict;

pub use edit::{declare, forget, grant, revoke};
pub use live::LiveBindings;
pub use naming::{free_name, is_taken};
pub use program::VALUE_BYTES;
pub use sources::{ask_and_save, delete_value, fetch, readable_values};
pub use store::{stamp as stored_stamp, write as save};
pub use suitability::{LEAST_RANDOM, parts_obstacle, stand_in_obstacle, value_obstacle};
pub use verdict::{
    Question, Verdict, default_bindings, first_refusal, stand_in_positions, verdicts,
};
