//! The stdio channel, for an engine in a virtual machine. No socket or descriptor reaches a
//! container there, so every stream crosses on the engine's own standard input and output.
//!
//! ```text
//! mcp-run [host] ══ engine ══ [relay] mcp-init --stdio ─ mcp-init ─ server
//! ```
//!
//! The `relay` is the container's first process. To an ordinary `mcp-init` it plays the part of a
//! local `mcp-run`. The channel is the lifeline: when it ends, so does the container.
//!
//! `mux` is the protocol, with no I/O, and `pump` joins it to descriptors. Rust's yamux and HTTP/2
//! crates are asynchronous, and would bring an executor into the two commands that must stay small.

mod host;
mod inquiry;
// Only Linux has the relay's side.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub mod mux;
mod pump;
#[cfg(target_os = "linux")]
pub mod relay;

pub use host::Channel;
pub use inquiry::{Greeting, relayed_proxy_socket};
