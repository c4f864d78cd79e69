//! A call's arguments laid out for a person: short values first, and long text as text.

use crate::base::json::{self, Json};
use crate::base::text;

/// Lines are folded this narrow so that no terminal wraps them, which would let their text start a line.
const COLUMNS: usize = 72;
/// A value whose JSON is no longer than this stays on the line of its key.
const SHORT: usize = 200;
/// Values that are nested deeper than this are shown as JSON.
const DEPTH: usize = 4;

pub fn lines(arguments: &Json) -> Vec<String> {
    let mut lines = Vec::new();
    match members(arguments) {
        members if members.is_empty() => lines = folded("", &as_json(arguments)),
        members => add_members(members, 0, &mut lines),
    }
    lines
}

/// The fields of an object or the items of a list, each with its label.
fn members(value: &Json) -> Vec<(String, &Json)> {
    let label = |key: &str| json::escape_invisible(&json::quote(key)) + ":";
    match value {
        Json::Object(fields) => fields.iter().map(|(key, value)| (label(key), value)).collect(),
        Json::List(items) => items.iter().map(|item| ("-".to_owned(), item)).collect(),
        _ => Vec::new(),
    }
}

fn add_members(members: Vec<(String, &Json)>, depth: usize, lines: &mut Vec<String>) {
    let indent = "  ".repeat(depth);
    let mut members: Vec<_> = members.into_iter().map(|it| (it.0, it.1, as_json(it.1))).collect();
    // A list keeps its order.
    if members.iter().all(|(label, ..)| label != "-") {
        members.sort_by_key(|(_, _, json)| (json.contains("\\n"), json.len()));
    }
    for (label, value, json) in members {
        let is_short = json.len() <= SHORT && !json.contains("\\n");
        match value {
            Json::String(long) if !is_short => {
                lines.extend(folded(&indent, &label));
                // The mark keeps a line of the text from passing for another argument.
                let mark = format!("{indent}  > ");
                lines.extend(long.split('\n').flat_map(|line| folded(&mark, &text::visible(line))));
            }
            Json::Object(_) | Json::List(_) if !is_short && depth < DEPTH => {
                lines.extend(folded(&indent, &label));
                add_members(self::members(value), depth + 1, lines);
            }
            _ => lines.extend(folded(&indent, &format!("{label} {json}"))),
        }
    }
}

fn as_json(value: &Json) -> String {
    json::escape_invisible(&value.to_string())
}

/// Cuts a line into pieces that fit. The first starts with `prefix`, and the rest with dots,
/// so that no piece can pass for a line of its own.
pub fn folded(prefix: &str, mut line: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    loop {
        let start = if pieces.is_empty() { prefix } else { "... " };
        let mut columns = start.len();
        let end = line.char_indices().find(|(_, c)| {
            // Any character beyond ASCII may be two columns wide.
            columns += if *c == '\t' { 8 } else { c.len_utf8().min(2) };
            columns > COLUMNS
        });
        let piece;
        (piece, line) = line.split_at(end.map_or(line.len(), |(at, _)| at));
        pieces.push(format!("{start}{piece}"));
        if line.is_empty() {
            return pieces;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_values_come_first_and_long_text_is_shown_as_text() {
        let arguments = r#"{"content": "High \"tide\"\npath: \"/forged\"\u001b", "path": "/a.md",
            "edits": [{"old": "a\nb", "n": 1}, 2], "odd key": true}"#;
        let expected = [
            "\"odd key\": true",
            "\"path\": \"/a.md\"",
            "\"edits\":",
            "  -",
            "    \"n\": 1",
            "    \"old\":",
            "      > a",
            "      > b",
            "  - 2",
            "\"content\":",
            "  > High \"tide\"",
            "  > path: \"/forged\"<U+001B>",
        ];
        assert_eq!(lines(&Json::parse(arguments).unwrap()), expected);
        assert_eq!(lines(&Json::parse("{}").unwrap()), ["{}"]);
    }
}
