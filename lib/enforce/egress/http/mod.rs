//! HTTP/1.1 as the proxy reads and writes it.
//!
//! Every message is parsed and written anew, so the host never reads bytes in another way than the
//! proxy did.

mod body;
mod head;
mod rejection;
mod target;

pub use body::{Body, Framing, copy_body};
pub use head::{Headers, Request, Response};
pub use rejection::Rejection;
pub use target::{Destination, Target};
