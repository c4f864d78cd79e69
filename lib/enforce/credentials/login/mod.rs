//! OAuth logins as they are stored.
//!
//! Nothing here speaks HTTP, so that the guard and `mcp-run` carry no TLS code. `remote::oauth` does.

mod account;
mod choices;
mod hand_over;
mod record;
mod store;

pub use account::Account;
pub use choices::{Choices, Departure};
pub use hand_over::{hand_over_margin, token_to_hand_over};
pub use record::{Client, Given, Grant, Lifetime, Login, Proof, covers};
