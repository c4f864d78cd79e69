//! What a legacy server and we agree on between one `initialize` and the next.

use std::sync::OnceLock;

use ureq::http::{HeaderMap, HeaderValue, StatusCode};
use url::Url;

use super::connection::Connection;
use super::header;
use super::latch::Latch;

pub struct Session {
    /// Many servers keep no state, and give none.
    pub id: OnceLock<HeaderValue>,
    pub version: OnceLock<HeaderValue>,
    /// Under the 2024 transport: where messages go. All replies then come on `stream`.
    pub post_url: OnceLock<Url>,
    /// The connection of the GET stream.
    pub stream: Connection,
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
    pub fn new(stream: Connection) -> Self {
        Self {
            id: OnceLock::new(),
            version: OnceLock::new(),
            post_url: OnceLock::new(),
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
        self.id.get().is_some() || self.post_url.get().is_some()
    }

    /// Calls under way may still finish. False if it was already over.
    pub fn give_up(&self) -> bool {
        let was_open = self.over.raise();
        if self.post_url.get().is_none() {
            self.stream.abort();
        }
        was_open
    }

    pub fn end(&self) {
        self.over.raise();
        self.stream.abort();
    }
}

/// What a refusal says about the session that the request carried.
#[derive(Debug, PartialEq, Eq)]
pub enum Expiry {
    Unrelated,
    /// The server may have lost the session, or may have run the request and failed.
    Suspected,
    /// The request was turned away for its session, and so did not run.
    Certain,
}

impl Expiry {
    /// The standard says 404, and many servers say 400 with a text about the session. A body that
    /// is the request's own JSON-RPC error could also come from a tool, and must be more explicit.
    pub fn of(status: StatusCode, body: &str, is_own_error: bool) -> Self {
        const EXPLICIT: [&str; 6] = [
            "mcp-session-id",
            "no valid session id",
            "\"invalid session id",
            "\"session not found",
            "\"unknown session",
            // How the TypeScript SDK's single-session servers say it.
            "server not initialized",
        ];
        let body = body.to_lowercase();
        let is_explicit = EXPLICIT.iter().any(|words| body.contains(words));
        let is_likely = status == StatusCode::NOT_FOUND
            || (status == StatusCode::BAD_REQUEST && (is_explicit || body.contains("session")));
        match is_likely {
            false => Self::Unrelated,
            true if is_own_error && !is_explicit => Self::Suspected,
            true => Self::Certain,
        }
    }
}
