//! What a legacy server and we agree on between one `initialize` and the next.

use std::sync::OnceLock;

use ureq::http::{HeaderMap, HeaderValue, StatusCode};
use url::Url;

use super::calls::Latch;
use super::header;
use super::line::Line;

pub struct Session {
    /// Many servers keep no state, and give none.
    pub id: OnceLock<HeaderValue>,
    pub version: OnceLock<HeaderValue>,
    /// Under the 2024 transport: where messages go. All replies then come on `stream`.
    pub postbox: OnceLock<Url>,
    /// The line of the GET stream.
    pub stream: Line,
    /// Someone has started to read the GET stream.
    pub listening: Latch,
    /// Nothing more will come on the GET stream.
    pub stream_ended: Latch,
    /// No new request is sent in it.
    pub over: Latch,
    /// The server has said that it does not know it, so there is nothing to delete.
    pub forgotten: Latch,
}

impl Session {
    pub fn new(stream: Line) -> Self {
        Self {
            id: OnceLock::new(),
            version: OnceLock::new(),
            postbox: OnceLock::new(),
            stream,
            listening: Latch::default(),
            stream_ended: Latch::default(),
            over: Latch::default(),
            forgotten: Latch::default(),
        }
    }

    pub fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in [(header::SESSION, &self.id), (header::VERSION, &self.version)] {
            if let Some(value) = value.get() {
                headers.insert(name, value.clone());
            }
        }
        headers
    }

    /// Whether the server knows us by anything that it could forget.
    pub fn has_state(&self) -> bool {
        self.id.get().is_some() || self.postbox.get().is_some()
    }

    /// Calls under way may still finish. False if it was already over.
    pub fn give_up(&self) -> bool {
        let was_open = self.over.raise();
        if self.postbox.get().is_none() {
            self.stream.cut();
        }
        was_open
    }

    pub fn end(&self) {
        self.over.raise();
        self.stream.cut();
    }
}

/// The standard says 404, and many servers say 400 with a text about the session.
pub fn says_session_is_gone(status: StatusCode, body: &str) -> bool {
    let body = body.to_lowercase();
    status == StatusCode::NOT_FOUND
        || (status == StatusCode::BAD_REQUEST
            // The second is how the TypeScript SDK's single-session servers say it.
            && (body.contains("session") || body.contains("server not initialized")))
}
