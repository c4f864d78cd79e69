//! Single passes over JSON text that build no tree.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use memchr::{memchr, memchr2, memchr2_iter, memmem};
use serde::de::{Deserializer as _, Visitor};
use serde_json::Deserializer;

use super::{quote, string};
use crate::base::input_limits::JSON_DEPTH;
use crate::base::text;

/// The position after the string that opens at `open`, and whether it holds an escape.
fn string_end(bytes: &[u8], open: usize) -> (usize, bool) {
    let (mut at, mut escaped) = (open + 1, false);
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if bytes[at + found] == b'"' {
            return (at + found + 1, escaped);
        }
        escaped = true;
        at += found + 2;
    }
    (bytes.len(), true)
}

/// Splits valid JSON into brackets, strings and literals, each with whether it is a key.
pub fn tokens(json: &str) -> impl Iterator<Item = (&str, bool)> {
    let (bytes, mut at) = (json.as_bytes(), 0);
    std::iter::from_fn(move || {
        while matches!(bytes.get(at)?, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':') {
            at += 1;
        }
        let start = at;
        at += 1;
        match bytes[start] {
            b'"' => at = string_end(bytes, start).0,
            b'[' | b']' | b'{' | b'}' => {}
            _ => {
                while at < bytes.len() && !matches!(bytes[at], 0..=b' ' | b',' | b']' | b'}') {
                    at += 1;
                }
            }
        }
        let is_key = bytes[start] == b'"' && bytes[at..].trim_ascii_start().starts_with(b":");
        Some((&json[start..at], is_key))
    })
}

pub fn check_depth(json: &str) -> Result<()> {
    if memchr2_iter(b'{', b'[', json.as_bytes()).nth(JSON_DEPTH).is_none() {
        return Ok(());
    }
    let (bytes, mut at, mut depth) = (json.as_bytes(), 0, 0_usize);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at = string_end(bytes, at).0 - 1,
            b'{' | b'[' if depth == JSON_DEPTH => {
                bail!("nested deeper than the limit of {JSON_DEPTH} levels")
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    Ok(())
}

/// Turns each escape of half a surrogate pair into U+FFFD, so that every string can be decoded.
pub fn repair_surrogates(json: &mut [u8]) {
    fn unit_at(json: &[u8], at: usize) -> Option<u16> {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    }
    static ESCAPE: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(b"\\u"));
    if ESCAPE.find(json).is_none() {
        return;
    }
    let mut at = 0;
    while let Some(found) = json.get(at..).and_then(|rest| memchr(b'\\', rest)) {
        at += found;
        at += match unit_at(json, at) {
            Some(0xd800..=0xdbff) if matches!(unit_at(json, at + 6), Some(0xdc00..=0xdfff)) => 12,
            Some(0xd800..=0xdfff) => {
                json[at..at + 6].copy_from_slice(b"\\ufffd");
                6
            }
            _ => 2,
        };
    }
}

/// The place of every string of valid JSON, keys included, and whether it holds an escape.
fn literals(json: &str) -> impl Iterator<Item = (Range<usize>, bool)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let open = at + memchr(b'"', &json.as_bytes()[at..])?;
        let (end, escaped) = string_end(json.as_bytes(), open);
        at = end;
        Some((open..end, escaped))
    })
}

/// Every string of valid JSON, keys included, decoded.
pub fn each_string(json: &str) -> impl Iterator<Item = Cow<'_, str>> {
    literals(json).map(|(place, escaped)| match (&json[place], escaped) {
        (literal, true) => string(literal).unwrap_or(literal.into()),
        (literal, false) => literal[1..literal.len() - 1].into(),
    })
}

/// Replaces the strings, keys included, for which `change` gives new text. All else stays as it is.
pub fn rewrite_strings(json: &str, mut change: impl FnMut(&str) -> Option<String>) -> Cow<'_, str> {
    let (mut rewritten, mut copied) = (String::new(), 0);
    for (place, escaped) in literals(json) {
        let literal = &json[place.clone()];
        let changed = match escaped {
            true => Deserializer::from_str(literal)
                .deserialize_str(Lend(&mut change))
                .unwrap_or_else(|_| change(literal)),
            false => change(&literal[1..literal.len() - 1]),
        };
        if let Some(changed) = changed {
            rewritten.extend([&json[copied..place.start], &quote(&changed)]);
            copied = place.end;
        }
    }
    if copied == 0 {
        return Cow::Borrowed(json);
    }
    rewritten.push_str(&json[copied..]);
    Cow::Owned(rewritten)
}

/// Replaces the numbers for which `change` gives a string. `None` if it gave none.
pub fn numbers_to_strings(
    json: &str,
    mut change: impl FnMut(&str) -> Option<String>,
) -> Option<String> {
    let (mut rewritten, mut copied) = (String::new(), 0);
    for (token, _) in tokens(json) {
        if matches!(token.as_bytes()[0], b'-' | b'0'..=b'9')
            && let Some(changed) = change(token)
        {
            let start = token.as_ptr().addr() - json.as_ptr().addr();
            rewritten.extend([&json[copied..start], &quote(&changed)]);
            copied = start + token.len();
        }
    }
    (copied > 0).then(|| rewritten + &json[copied..])
}

/// A visitor that borrows a decoded string from the parser's buffer, to avoid copying a large
/// result.
struct Lend<F>(F);

impl<F: FnOnce(&str) -> Option<String>> Visitor<'_> for Lend<F> {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(self.0(text))
    }
}

/// The same JSON with each invisible character of its strings written as a `\u` escape.
pub fn escape_invisible(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for c in json.chars() {
        if c.is_ascii_whitespace() || !text::is_invisible(c) {
            shown.push(c);
        } else {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_repaired() {
        let mut json = br#""\ud83c\udf0a \ud83c x \udf0a \\ud83c""#.to_vec();
        repair_surrogates(&mut json);
        assert_eq!(json, br#""\ud83c\udf0a \ufffd x \ufffd \\ud83c""#);
    }

    #[test]
    fn depth_counts_brackets_outside_strings() {
        let nested = |depth| format!("{}\"[[\\\"[\"{}", "[".repeat(depth), "]".repeat(depth));
        assert!(check_depth(&nested(JSON_DEPTH)).is_ok());
        assert!(check_depth(&nested(JSON_DEPTH + 1)).is_err());
    }

    #[test]
    fn rewriting_touches_only_the_changed_strings() {
        let json = r#"{"\u0078": [1.50, "x", "\u0079"]}"#;
        let rewritten = rewrite_strings(json, |text| (text == "x").then(|| "\"".to_owned()));
        assert_eq!(rewritten, r#"{"\"": [1.50, "\"", "\u0079"]}"#);
    }
}
