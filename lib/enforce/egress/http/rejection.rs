//! The proxy's own answers.

/// An answer that the proxy gives in the host's place.
#[derive(Clone, Debug, PartialEq)]
pub struct Rejection {
    pub status: u16,
    /// This is logged, so it must hold no path and no header.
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
