//! The proxy that is a contained server's only way out, and the start of it for one server.
//!
//! `listener` accepts connections and `conversation` reads their requests. Each is put to `gate`,
//! which alone decides and dials. A CONNECT goes on in `tunnel`, and any other reply in `reply`.

mod conversation;
mod gate;
pub(crate) mod hello;
pub(crate) mod http;
mod listener;
mod policy;
mod reply;
mod report;
mod seen;
mod stand_in;
mod stream;
mod supply;
mod tunnel;

pub use gate::Gate;
pub use listener::Listener;
pub use policy::{NOT_LISTED, Policy};
pub use seen::Seen;
pub use supply::{CA_VARIABLES, Supply, supply, supply_without_credentials};

/// A connection has up to two threads. With the usual stacks, a full proxy would claim 2 GiB.
fn connection_thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(256 * crate::base::input_limits::KIB)
}
