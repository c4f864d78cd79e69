//! The guard as a server's client: one with a fixed identity and no capabilities.
//!
//! Sessions, reviews and the gate all come through here, so they all see the same manifest.

mod capabilities;
mod connection;
mod ending;
mod launch;
mod listing;
mod opening;
mod proxy_control;
mod server;
mod slot;
mod tail;
mod transcript;

pub use connection::{Connection, connect, open};
pub use ending::Ending;
pub use launch::ServerCommand;
pub use server::{Observer, Server, TransportError};
pub use slot::Slot;
