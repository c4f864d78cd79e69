//! `${credential:NAME}`: where a key goes in an argument, a variable or a URL.

use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// How a reference starts and ends. The second spelling is the one that a parsed URL's path has.
const SPELLINGS: [(&str, &str); 2] = [("${credential:", "}"), ("$%7Bcredential:", "%7D")];
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const IN_PATH: &AsciiSet = &RESERVED.remove(b':').remove(b'@').remove(b'=').remove(b'+');

/// The reference to a credential.
pub fn to(name: impl std::fmt::Display) -> String {
    format!("${{credential:{name}}}")
}

/// The place of each reference in the text, and the name in it.
pub fn find(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices('$').filter_map(|(at, _)| {
        SPELLINGS.iter().find_map(|(start, end)| {
            let rest = text[at..].strip_prefix(start)?;
            let length = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c))?;
            let place = at..at + start.len() + length + end.len();
            rest[length..].starts_with(end).then(|| (place, &rest[..length]))
        })
    })
}

/// What has come since the `://` of a URL, if `before` ends inside one.
pub fn open_url(before: &str) -> Option<&str> {
    let (_, rest) = before.rsplit_once("://")?;
    (!rest.contains([' ', ';', '"', '\''])).then_some(rest)
}

/// Replaces each reference for which there is a value. Inside a URL the value is percent-encoded.
pub fn fill<'a>(text: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> String {
    replace(text, |before, name| {
        let value = value_of(name)?;
        let Some(url) = open_url(before) else { return Some(value.to_owned()) };
        let set = if url.contains('/') && !url.contains(['?', '#']) { IN_PATH } else { RESERVED };
        Some(utf8_percent_encode(value, set).to_string())
    })
}

/// The text with its references taken out.
pub fn without(text: &str) -> String {
    replace(text, |_, _| Some(String::new()))
}

/// The text with each reference as a person writes it.
pub fn as_written(text: &str) -> String {
    replace(text, |_, name| Some(to(name)))
}

fn replace(text: &str, with: impl Fn(&str, &str) -> Option<String>) -> String {
    let (mut filled, mut done) = (String::new(), 0);
    for (place, name) in find(text) {
        if let Some(value) = with(&text[..place.start], name) {
            filled.extend([&text[done..place.start], &value]);
            done = place.end;
        }
    }
    filled + &text[done..]
}
