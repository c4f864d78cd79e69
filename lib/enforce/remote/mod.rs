//! Remote servers: JSON-RPC lines on one side, MCP's three HTTP transports on the other.
//!
//! From the top: `relay` reads the client's lines, on a pool of threads. `exchange`
//! carries one request to its reply, `session` and `streams` keep what the legacy transports need
//! between requests, `endpoint` adds credentials and checks redirects, and `connection` speaks
//! HTTP.

mod authorize;
mod calls;
mod connection;
mod cookies;
mod endpoint;
mod exchange;
mod failure;
mod header;
mod keys;
mod latch;
mod link;
mod memory_budget;
mod mirror;
pub mod oauth;
mod relay;
mod reply;
mod session;
mod socket;
pub(crate) mod sse;
mod streams;
mod timeout;

pub use authorize::{LoginOptions, login, needs_login};
pub use relay::{serve, serve_without_credentials};
