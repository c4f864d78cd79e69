//! A server's reply, on its way to the client.

mod blocks;
mod clean;
mod delivery;
mod schema_fit;
mod shape;

pub use delivery::{NOT_GIVEN, Returned, Sent, clean};
