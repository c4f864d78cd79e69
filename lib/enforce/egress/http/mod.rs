//! HTTP/1.1 as the proxy reads and writes it.
//!
//! Every message is parsed and written anew, so the host never reads bytes in another way than the
//! proxy did.

mod body;
mod head;
mod target;

pub use body::{Body, Framing, copy_body};
pub use head::{Headers, Request, Response};
pub use target::{Destination, Target};

/// An answer that the proxy gives in the host's place.
#[derive(Clone, Debug, PartialEq)]
pub struct Rejection {
    pub status: u16,
    /// It holds no path and no header, since it is logged.
    pub reason: String,
}

impl Rejection {
    pub fn new(status: u16, reason: impl ToString) -> Self {
        Self { status, reason: reason.to_string() }
    }

    pub fn malformed(reason: &str) -> Self {
        Self::new(400, reason)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let phrase = match self.status {
            403 => "Forbidden",
            408 => "Request Timeout",
            431 => "Request Header Fields Too Large",
            502 => "Bad Gateway",
            503 => "Service Unavailable",
            _ => "Bad Request",
        };
        let body = format!("mcp-egress: {}\n", self.reason);
        let head = format!(
            "HTTP/1.1 {} {phrase}\r\nContent-Type: text/plain; charset=utf-8\r\n\
             Content-Length: {}\r\nConnection: close\r\n\r\n",
            self.status,
            body.len()
        );
        (head + &body).into_bytes()
    }
}
