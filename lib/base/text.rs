//! Escaping untrusted text for a terminal, a message or a shell.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;

/// Whether a character is invisible or controls the display: controls, format characters, fillers,
/// variation selectors and tags.
pub fn is_invisible(c: char) -> bool {
    // Unicode leaves its line separators and annotation marks out of the ignorable characters.
    c.is_control()
        || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fff9}'..='\u{fffb}')
        || (!c.is_ascii() && CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c))
}

/// Spells out every invisible character but line feeds and tabs.
pub fn visible(text: &str) -> Cow<'_, str> {
    spell_out(text, |c| is_invisible(c) && c != '\n' && c != '\t')
}

/// Spells out every invisible character, so that the text cannot start a line of its own.
pub fn one_line(text: &str) -> Cow<'_, str> {
    spell_out(text, is_invisible)
}

/// As `visible`, and with a backslash in whatever a CI runner would take for a command: `::error::`
/// at the start of a line, and `##[error]`, `##vso[…]`, `##teamcity[…]` or a GitLab section anywhere.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for line in visible(text).split_inclusive('\n') {
        let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
        // An address such as `::1` is no command.
        let is_command =
            rest.strip_prefix("::").is_some_and(|it| !it.starts_with(char::is_numeric));
        shown.extend([indent, if is_command { "\\" } else { "" }, rest]);
    }
    escape_ci_markers(shown, "\\[", "\\:")
}

/// Replaces the `[` or `:` that completes a marker which CI runners obey anywhere in a line.
pub fn escape_ci_markers(text: String, bracket: &str, colon: &str) -> String {
    if !text.contains("##") && !text.contains("section_") {
        return text;
    }
    let mut escaped = String::with_capacity(text.len());
    for part in text.split_inclusive(['[', ':']) {
        let is_word = |c: char| c.is_ascii_alphabetic();
        match (part.strip_suffix('['), part.strip_suffix(':')) {
            (Some(before), _) if before.trim_end_matches(is_word).ends_with("##") => {
                escaped.extend([before, bracket]);
            }
            (_, Some(before))
                if before.ends_with("section_start") || before.ends_with("section_end") =>
            {
                escaped.extend([before, colon]);
            }
            _ => escaped.push_str(part),
        }
    }
    escaped
}

fn spell_out(text: &str, hidden: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.chars().any(&hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        match c {
            c if !hidden(c) => shown.push(c),
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push_str("\\t"),
            c => drop(write!(shown, "<U+{:04X}>", u32::from(c))),
        }
    }
    Cow::Owned(shown)
}

/// The first `most` characters, with an ellipsis if there were more.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => Cow::Owned(format!("{}…", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

/// Someone else's text, short and on one line, for use inside a message.
pub fn excerpt(text: &str) -> String {
    one_line(&clip(text, 200)).into_owned()
}

/// The known word that `word` is most likely a typo of.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = clip(word, 64).to_lowercase();
    known
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// The items as one text, with `separator` between them.
pub fn joined(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// A command line that a POSIX shell splits back into `words`.
pub fn shell_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let quoted = |word: S| quoter.quote(word.as_ref()).unwrap_or_default().into_owned();
    joined(words.into_iter().map(quoted), " ")
}

/// A Markdown code block that nothing in `text` can close.
pub fn code_block(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n", visible(text.trim_end()))
}

/// A Markdown code span that no backtick in the text can end.
pub fn code_span(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, gap) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{gap}{}{gap}{fence}", one_line(text))
}

/// A code span for a cell of a table.
pub fn code_cell(text: &str) -> String {
    // A backslash before the escape would undo it.
    code_span(text).replace("\\|", "\\ |").replace('|', "\\|")
}

/// `1 tool`, `2 tools`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Writes a type as the string that its `Display` defines.
macro_rules! serialize_as_text {
    ($($name:ty),+) => {$(
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }
    )+};
}

/// As `serialize_as_text`, and reads the type with its `FromStr`.
macro_rules! serde_as_text {
    ($($name:ty),+) => {$(
        $crate::base::text::serialize_as_text!($name);
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}
pub(crate) use {serde_as_text, serialize_as_text};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_tags_are_spelled_out() {
        assert_eq!(visible("a\u{1b}[2J\n\u{e0041}é"), "a<U+001B>[2J\n<U+E0041>é");
        assert_eq!(one_line("a\r\nb\u{202e}"), "a\\r\\nb<U+202E>");
    }

    #[test]
    fn nearest_finds_a_slip_and_nothing_for_a_stranger() {
        assert_eq!(nearest("Mount", ["network", "mounts"]), Some("mounts"));
        assert_eq!(nearest("zebra", ["network", "mounts"]), None);
    }

    #[test]
    fn a_shell_splits_the_line_back() {
        let words = ["a b", "$HOME", "it's", ""];
        assert_eq!(shlex::split(&shell_line(words)).unwrap(), words);
    }
}
