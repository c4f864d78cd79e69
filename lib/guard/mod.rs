//! The guard: one server's pin and call checks, between a client and that server.

mod admission;
mod known;
mod live;
mod upstream;
mod witness;

pub use live::{Live, read_live};
