//! Remote servers: JSON-RPC lines on one side, MCP's three HTTP transports on the other.
//!
//! From the top: `relay` reads the client's lines, on the threads of `turns`. `exchange` carries
//! one request to its reply, `session` and `streams` keep what the legacy transports need between
//! requests, `endpoint` adds credentials and judges redirects, and `line` is one HTTP connection.

mod calls;
mod endpoint;
mod exchange;
mod failure;
mod keys;
mod line;
mod link;
mod mirror;
pub mod oauth;
mod relay;
mod reply;
mod room;
mod session;
mod socket;
pub(crate) mod sse;
mod streams;
mod turns;

pub use relay::{serve, serve_without_credentials};

mod header {
    pub const SESSION: &str = "mcp-session-id";
    pub const VERSION: &str = "mcp-protocol-version";
    pub const LAST_EVENT: &str = "last-event-id";
}
