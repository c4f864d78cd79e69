//! JSON-RPC envelopes. Ids, params and results stay the JSON text that they came as.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, bail};

use crate::base::json::{Object, ObjectWriter};

pub mod code {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL_ERROR: i64 = -32603;
    pub const LEGACY_RESOURCE_NOT_FOUND: i64 = -32002;
    pub const UNSUPPORTED_VERSION: i64 = -32022;

    // Our own codes lie outside the range that JSON-RPC and MCP reserve.

    /// The guard refused the request.
    pub const REFUSED: i64 = -31000;
    /// `mcp-http` found the session gone, so the request did not run and may be sent again.
    pub const SESSION_EXPIRED: i64 = -31001;
    /// The request or its reply did not get through. It may have run.
    pub const UNDELIVERED: i64 = -31002;
}

/// A response's `result`, or its `error`.
pub type Outcome<'a> = Result<&'a str, &'a str>;

pub enum Message<'a> {
    Request {
        id: &'a str,
        method: Cow<'a, str>,
        params: Option<&'a str>,
    },
    Notification {
        method: Cow<'a, str>,
        params: Option<&'a str>,
    },
    /// A response. Its id is `null` when the peer could not parse the request.
    Response {
        id: &'a str,
        outcome: Outcome<'a>,
    },
}

impl<'a> Message<'a> {
    /// Parses a message. With an id, `jsonrpc` may be missing, as in a line typed by hand or a
    /// truncated outline.
    pub fn parse(line: &'a str) -> Result<Self> {
        Self::read(line, false)
    }

    /// Parses a message from a stream that may also carry JSON log lines, which can have an `id`
    /// and an `error`. Only a result may lack `jsonrpc` there.
    pub(super) fn parse_among_logs(line: &'a str) -> Result<Self> {
        Self::read(line, true)
    }

    fn read(line: &'a str, among_logs: bool) -> Result<Self> {
        let fields = Object::parse(line)?;
        let id = fields.get("id");
        let has_result = || fields.get("result").is_some_and(|result| result.starts_with('{'));
        let needs_version = id.is_none() || (among_logs && !has_result());
        if fields.string("jsonrpc").map_or(needs_version, |version| version != "2.0") {
            bail!("not a JSON-RPC 2.0 message");
        }
        if id
            .is_some_and(|id| !id.starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit()))
        {
            bail!("the id is neither a string nor a number");
        }
        let params = fields.get("params");
        Ok(match (fields.string("method"), id) {
            (Some(method), Some(id)) => Self::Request { id, method, params },
            (Some(method), None) => Self::Notification { method, params },
            (None, id) => {
                let outcome = match (fields.get("error"), fields.get_even_null("result")) {
                    (Some(error), _) => Err(error),
                    // An empty result, as Go and PHP write it.
                    (None, Some("null" | "[]")) => Ok("{}"),
                    (None, Some(result)) => Ok(result),
                    (None, None) => bail!("the message has no method, result or error"),
                };
                Self::Response { id: id.unwrap_or("null"), outcome }
            }
        })
    }
}

/// Allocates an id. One counter serves every connection, so a request can use one number as its
/// ticket, its id at the server and its progress token.
pub fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Parses one of our ids from a reply, where 7 may come back as `7.0` or `"7"`.
pub fn own_id(echoed: &str) -> Option<u64> {
    if let Ok(number) = echoed.parse() {
        return Some(number);
    }
    let number: f64 = echoed.trim_matches('"').parse().ok()?;
    (number.fract() == 0.0 && number >= 0.0).then_some(number as u64)
}

fn envelope() -> ObjectWriter {
    let mut message = ObjectWriter::new();
    message.json("jsonrpc", "\"2.0\"");
    message
}

pub fn request(id: &str, method: &str, params: Option<&str>) -> String {
    envelope().json("id", id).string("method", method).optional("params", params).finish()
}

pub fn notification(method: &str, params: Option<&str>) -> String {
    envelope().string("method", method).optional("params", params).finish()
}

pub fn response(id: &str, outcome: Outcome) -> String {
    match outcome {
        Ok(result) => envelope().json("id", id).json("result", result).finish(),
        Err(error) => envelope().json("id", id).json("error", error).finish(),
    }
}

/// The value of a response's `error`.
pub fn error_object(code: i64, message: &str) -> String {
    ObjectWriter::new().json("code", &code.to_string()).string("message", message).finish()
}
