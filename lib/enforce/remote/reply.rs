//! An HTTP response, whose body is only ever read up to a limit.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ureq::http::header::{AsHeaderName, CONTENT_TYPE};
use ureq::http::{HeaderMap, Response, StatusCode};
use ureq::{Body, BodyReader};

use super::memory_budget::{MemoryBudget, too_large};
use super::sse::{EventReader, ResumePoint};
use super::timeout::Timeout;
use crate::base::input_limits::KIB;
use crate::os::Locked;

/// How much of an unwanted body is read, so that its connection can be reused.
const LEFTOVER_BYTES: u64 = 64 * KIB as u64;
const LEFTOVER_TIME: Duration = Duration::from_secs(1);

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    length: Option<u64>,
    body: BufReader<BodyReader<'static>>,
    budget: MemoryBudget,
    timeout: Arc<Mutex<Timeout>>,
}

impl Reply {
    pub fn new(response: Response<Body>, timeout: Arc<Mutex<Timeout>>) -> Self {
        let (head, body) = response.into_parts();
        Self {
            status: head.status,
            headers: head.headers,
            length: body.content_length(),
            body: BufReader::with_capacity(16 * KIB, body.into_reader()),
            budget: MemoryBudget::default(),
            timeout,
        }
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn has_type(&self, wanted: &str) -> bool {
        let declared = self.header(CONTENT_TYPE).and_then(|value| value.split(';').next());
        declared.is_some_and(|declared| declared.trim().eq_ignore_ascii_case(wanted))
    }

    pub fn is_event_stream(&self) -> bool {
        self.status.is_success() && self.has_type("text/event-stream")
    }

    pub fn is_web_page(&self) -> bool {
        self.has_type("text/html")
    }

    /// Describes the status, as in `it answered 404 Not Found`, without any of the server's text.
    pub fn describe(&self) -> String {
        let page = if self.is_web_page() { ", with a web page" } else { "" };
        format!("it answered {}{page}", self.status)
    }

    pub fn events<'a>(
        &'a mut self,
        limit: usize,
        resume: &'a mut ResumePoint,
    ) -> EventReader<'a, impl BufRead> {
        EventReader::new(&mut self.body, limit, resume)
    }

    pub fn bytes(&mut self, limit: usize) -> io::Result<Vec<u8>> {
        if self.length.is_some_and(|length| length > limit as u64) {
            return Err(too_large(limit));
        }
        let mut bytes = Vec::new();
        while let piece @ [_, ..] = self.body.fill_buf()? {
            let length = piece.len();
            self.budget.hold(bytes.len() + length, limit)?;
            bytes.extend_from_slice(piece);
            self.body.consume(length);
        }
        Ok(bytes)
    }

    /// Reads the start of the body, within a short time and size. If that is all of it, the
    /// connection can be reused.
    pub fn leftover(&mut self) -> Vec<u8> {
        let before = std::mem::replace(&mut *self.timeout.locked(), Timeout::of(LEFTOVER_TIME));
        let mut bytes = Vec::new();
        // On an error the connection is closed, and what was read still counts.
        let _ = (&mut self.body).take(LEFTOVER_BYTES).read_to_end(&mut bytes);
        *self.timeout.locked() = before;
        bytes
    }
}
