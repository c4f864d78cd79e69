//! The state of a session with a legacy server, from one `initialize` to the next.

use std::sync::OnceLock;

use ureq::http::{HeaderMap, HeaderValue, StatusCode};
use url::Url;

use super::connection::Connection;
use super::header;
use super::latch::Latch;

pub struct Session {
    /// The session id. Stateless servers give none.
    pub id: OnceLock<HeaderValue>,
    pub version: OnceLock<HeaderValue>,
    /// The 2024 transport's URL for posting messages. All replies then come on `stream`.
    pub post_url: OnceLock<Url>,
    /// The connection of the GET stream.
    pub stream: Connection,
    /// Someone has started to read the GET stream.
    pub listening: Latch,
    /// Nothing more will come on the GET stream.
    pub stream_ended: Latch,
    /// No new request may be sent in this session.
    pub over: Latch,
    /// The server has said that it does not know the session, so there is nothing to delete.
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

    /// Whether the server keeps state for this session, which could expire.
    pub fn has_state(&self) -> bool {
        self.id.get().is_some() || self.post_url.get().is_some()
    }

    /// Stops new requests, but lets running calls finish. Returns false if the session was already
    /// over.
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
    /// Classifies a refusal. The standard says 404, and many servers say 400 with a text about the
    /// session. The request's own JSON-RPC error could also come from a tool, so it must be more
    /// explicit.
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
