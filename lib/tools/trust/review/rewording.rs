//! A manifest's diff, shortened when an upgrade has touched every tool.
//!
//! What steers a model is prose, so every new phrase is still shown. Structure is only counted.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::items::collect_strings;
use crate::base::json::Json;
use crate::base::layout;
use crate::base::text::{self, one_line};
use crate::mcp::manifest::Diff;

/// A diff of at most this many lines on the screen is shown as it is.
const MOST_LINES: usize = 24;
/// A string without spaces is a phrase too when it is this long.
const LONG_WORD: usize = 24;

pub fn shorten(diff: &Diff) -> String {
    let whole = diff.to_string();
    let lines = whole.lines().map(|line| line.len().div_ceil(layout::WIDTH));
    if lines.sum::<usize>() <= MOST_LINES {
        return whole;
    }

    let (reworded, others): (Vec<_>, Vec<_>) = diff.0.iter().partition(|change| {
        matches!((&change.old, &change.new), (Some(Json::String(_)), Some(Json::String(_))))
    });
    let mut text = String::new();
    for change in reworded {
        let _ = writeln!(text, "  {}", change.heading());
        text += &layout::hanging("      ", &change.detail().unwrap_or_default());
    }

    let mut groups = BTreeMap::<_, BTreeSet<&str>>::new();
    let mut phrases = Vec::new();
    for change in others {
        let field = change.path.split(['.', '[']).next().unwrap_or_default();
        let how = if field == change.path { change.change } else { "changed" };
        groups.entry((field, how)).or_default().extend(change.items.iter().map(String::as_str));
        change.new.iter().for_each(|new| collect_strings(new, &mut phrases));
        phrases.extend(change.path.split('.').filter(|_| change.old.is_none()));
    }
    for ((field, how), items) in groups {
        let line = match field {
            "" => format!("{how} {}", Vec::from_iter(items).join(", ")),
            _ => format!("{how} {field} in {}", text::count(items.len(), "item")),
        };
        text += &layout::hanging("  ", &one_line(&line));
    }

    let mut seen = BTreeSet::new();
    phrases.retain(|it| {
        (it.contains(char::is_whitespace) || it.len() >= LONG_WORD) && seen.insert(*it)
    });
    if !phrases.is_empty() {
        text += "  the phrases in those changes\n";
        let quoted: Vec<_> = phrases.iter().map(|phrase| format!("\"{phrase}\"")).collect();
        text += &layout::hanging("      ", &one_line(&quoted.join(" ")));
    }
    text
}
