//! Hosts, and the person's own network settings.

mod host;

pub use host::{Host, HostRule};
