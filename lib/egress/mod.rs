//! The proxy that is a contained server's only way out, and the start of it for one server.

mod policy;
mod supply;

pub use supply::{CA_VARIABLES, Supply, supply, supply_without_credentials};
