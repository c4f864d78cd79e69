//! The proxy that is a contained server's only way out.
//!
//! In `mcp-egress`, `listener` accepts connections, `conversation` reads their requests and `tunnel`
//! serves a CONNECT. They all ask `proxy`, which alone decides and dials.
//! In `mcp-run`, `provision` gathers a server's keys and `handle` runs its `mcp-egress`.

mod conversation;
mod early_body;
mod handle;
pub(crate) mod hello;
pub(crate) mod http;
mod key_file;
mod listener;
mod policy;
mod provision;
mod proxy;
mod range;
mod reply;
mod report;
mod seen;
mod stand_in;
mod stream;
mod tunnel;

pub use listener::Listener;
pub use policy::{NOT_LISTED, Order, Policy, Rules};
pub use provision::{CA_VARIABLES, InlineKey, Provision};
pub use proxy::Proxy;
pub use seen::Seen;

/// A thread with a small stack. With the usual size, a full proxy would reserve 2 GiB.
fn connection_thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(256 * crate::base::input_limits::KIB)
}
