//! Answering a request for a range of bytes from a whole reply.
//!
//! A host that gets keys is never asked for a range, since a key could then be fetched in pieces. But
//! some clients take whatever comes for the range that they asked for, and would save a corrupt file.

use std::ops::Range;

use super::http::{Request, Response};

/// The first and last byte of `Range: bytes=FIRST-LAST`, either of which may be left out.
#[derive(Clone, Copy)]
pub struct WantedRange(Option<u64>, Option<u64>);

impl WantedRange {
    /// `None` for several ranges or a conditional one, which a whole reply answers as well.
    pub fn of(request: &Request) -> Option<Self> {
        let [range] = <[String; 1]>::try_from(request.headers.words("range")).ok()?;
        let (first, last) = range.strip_prefix("bytes=")?.split_once('-')?;
        let number =
            |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) };
        let is_plain =
            request.method == "GET" && request.headers.values("if-range").next().is_none();
        Some(Self(number(first)?, number(last)?)).filter(|_| is_plain)
    }

    /// Makes the head of a whole reply of `length` bytes that of the range, and gives the range.
    pub fn cut(self, response: &mut Response, length: u64) -> Option<Range<u64>> {
        let range = match self {
            _ if response.status != 200 => return None,
            Self(Some(first), None) => first..length,
            Self(Some(first), Some(last)) if first <= last => {
                first..last.saturating_add(1).min(length)
            }
            Self(None, Some(count)) => length.saturating_sub(count)..length,
            _ => return None,
        };
        let (status, reason, bytes) = match range.is_empty() {
            true => (416, "Range Not Satisfiable", "*".to_owned()),
            false => (206, "Partial Content", format!("{}-{}", range.start, range.end - 1)),
        };
        (response.status, response.phrase) = (status, reason.to_owned());
        let headers = &mut response.headers;
        headers.set("Content-Range", format!("bytes {bytes}/{length}"));
        // These are of the whole body.
        headers.0.retain(|(name, _)| {
            let name = name.to_ascii_lowercase();
            !["content-md5", "content-digest"].contains(&&*name)
                && !name.starts_with("x-amz-checksum-")
        });
        Some(if range.is_empty() { 0..0 } else { range })
    }
}
