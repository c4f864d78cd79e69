//! Plain-text layout for reports.

use std::collections::BTreeMap;
use std::fmt::Write;

use textwrap::{Options, WordSplitter};
use unicode_width::UnicodeWidthStr;

use crate::base::text::one_line;

/// Reports are laid out for this many columns.
pub const WIDTH: usize = 100;

/// Wraps text at spaces into lines of at most `width` columns. A longer word gets its own line.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let options = Options::new(width).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}

/// Wraps `text` after `lead`, with a hanging indent.
pub fn hanging(lead: &str, text: &str) -> String {
    let indent = lead.width();
    let lines = wrap(text, WIDTH.saturating_sub(indent).max(40));
    format!("{lead}{}\n", lines.join(&format!("\n{:indent$}", "")))
}

/// Formats a table, each column as wide as its widest cell.
pub fn columns(indent: &str, rows: &[Vec<String>]) -> String {
    let mut widths = Vec::new();
    for row in rows {
        widths.resize(widths.len().max(row.len()), 0);
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().max(*width);
        }
    }
    let mut text = String::new();
    for row in rows {
        // `format!` panics on a width above 65,535.
        let padded =
            |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width - cell.width());
        let cells: Vec<_> = row.iter().zip(&widths).map(padded).collect();
        let _ = writeln!(text, "{indent}{}", cells.join("  ").trim_end());
    }
    text
}

/// As `columns`, with a heading, and with each cell kept on one line.
pub fn table<const N: usize>(
    indent: &str,
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = [heading.map(String::from)].into_iter().chain(rows);
    let rows = rows.map(|row| row.iter().map(|cell| one_line(cell).into_owned()).collect());
    columns(indent, &rows.collect::<Vec<_>>())
}

/// Gives each distinct text once, after the subjects that it is about: `a, b: text`.
pub fn by_subject(lead: &str, texts: impl IntoIterator<Item = (String, String)>) -> String {
    let groups = group(texts.into_iter().map(|(subject, text)| (text, subject)));
    let line = |(text, subjects): (String, Vec<String>)| {
        hanging(lead, &one_line(&format!("{}: {text}", subjects.join(", "))))
    };
    groups.into_iter().map(line).collect()
}

/// Makes one sentence of those that differ only in their first `quoted` part.
pub fn merge_similar(sentences: &[String]) -> Vec<String> {
    let parts = sentences.iter().map(|it| match it.splitn(3, '`').collect::<Vec<_>>()[..] {
        [before, quoted, after] => ((before, after), format!("`{quoted}`")),
        _ => ((it.as_str(), ""), String::new()),
    });
    let merge = |((before, after), mut quoted): ((&str, &str), Vec<String>)| {
        quoted.dedup();
        format!("{before}{}{after}", quoted.join(", "))
    };
    group(parts).into_iter().map(merge).collect()
}

/// Collects the values of each key, with keys in the order of their first appearance.
pub fn group<K: Clone + Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let (mut groups, mut places) = (Vec::new(), BTreeMap::new());
    for (key, value) in pairs {
        let place = *places.entry(key.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[place].1.push(value);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_take_two_columns() {
        let rows = [vec!["日本".into(), "b".into()], vec!["a".into(), "c".into()]];
        assert_eq!(columns("", &rows), "日本  b\na     c\n");
        assert_eq!(wrap("日本 語 well-known", 6), ["日本", "語", "well-known"]);
    }

    #[test]
    fn a_cell_of_any_width_is_laid_out() {
        let rows = [vec!["é".repeat(70_000), "b".into()], vec!["a".into(), "c".into()]];
        let widths: Vec<_> = columns("", &rows).lines().map(|line| line.chars().count()).collect();
        assert_eq!(widths, [70_003; 2]);
    }
}
