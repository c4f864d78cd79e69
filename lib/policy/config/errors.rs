//! The TOML parser's errors, reworded for the user who edits the file.
//!
//! The line itself is never shown, since it may hold a key that was pasted there.

use std::ops::Range;

use anyhow::{Error, anyhow};

use crate::base::secrets::hide_shapes;
use crate::base::text;

pub fn line_at(text: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count()
}

pub fn explain(text: &str, span: Option<Range<usize>>, message: &str) -> Error {
    let message = unknown_word(message).unwrap_or_else(|| message.trim_end().to_owned());
    let mut message = text::one_line(&text::clip(&hide_shapes(&message), 600)).into_owned();
    let Some(span) = span else { return anyhow!(message) };
    let line = line_at(text, span.start);
    if let Some(cause) = likely_cause(text.lines().nth(line - 1).unwrap_or_default(), &message) {
        message = format!("{message}; {cause}");
    }
    anyhow!("line {line}: {message}")
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`".
fn unknown_word(message: &str) -> Option<String> {
    let (kind, rest) = match message.strip_prefix("unknown field `") {
        Some(rest) => ("key", rest),
        None => ("value", message.strip_prefix("unknown variant `")?),
    };
    let (word, expected) = rest.rsplit_once("`, expected ")?;
    let known: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
    Some(match text::nearest(word, known.iter().copied()) {
        Some(nearest) => format!("unknown {kind} `{word}`; did you mean `{nearest}`?"),
        None => format!("unknown {kind} `{word}`; the known ones are {}", known.join(", ")),
    })
}

fn likely_cause(line: &str, message: &str) -> Option<&'static str> {
    let line = line.trim_start_matches([' ', '\t']);
    if line.contains(['“', '”', '‘', '’']) {
        Some("the line has curly quotes, where TOML needs straight ones")
    } else if line.contains('\u{a0}') {
        Some("the line has a no-break space, where TOML needs a plain one")
    } else if line.trim_end().contains('\r') {
        Some("the lines end in a bare carriage return; save the file with LF or CRLF")
    } else if line.starts_with("//") || line.starts_with(';') {
        Some("a TOML comment starts with #")
    } else if line.starts_with('{') {
        Some("this looks like JSON; `mcp-trust import` reads a client's config")
    } else if line.starts_with('[') && message.contains("expected a sequence") {
        Some("each server, credential and binding starts with double brackets, as in [[server]]")
    } else if message.ends_with("expected f64") {
        Some("write a number, with no quotes and no unit")
    } else {
        None
    }
}
