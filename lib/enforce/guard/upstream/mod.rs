//! The guard as a server's client: one with a fixed identity and no capabilities.
//!
//! Sessions, reviews and the gate all come through here, so they all see the same manifest.

mod launch;
mod listing;
mod opening;
mod server;
mod tail;

pub use launch::ServerCommand;
pub use listing::{SessionExpired, read_manifest};
pub use opening::{Greeting, connect, open};
pub use server::{Ending, Observer, Server};
