//! Plain-text layout for reports.

use std::fmt::Write;

/// Reports are laid out for this many columns.
pub const WIDTH: usize = 100;

/// Lines of at most `width` characters, broken at spaces. A longer word keeps a line to itself.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    let mut used = 0;
    for (index, word) in text.split(' ').enumerate() {
        let length = word.chars().count();
        match lines.last_mut() {
            Some(line) if index == 0 || used + 1 + length <= width => {
                used += usize::from(index > 0) + length;
                *line += if index == 0 { "" } else { " " };
                *line += word;
            }
            _ => {
                used = length;
                lines.push(word.to_owned());
            }
        }
    }
    lines
}

/// `text` after `lead`, with its further lines indented as far.
pub fn hanging(lead: &str, text: &str) -> String {
    let indent = lead.chars().count();
    let lines = wrap(text, WIDTH.saturating_sub(indent).max(40));
    format!("{lead}{}\n", lines.join(&format!("\n{:indent$}", "")))
}

/// Rows of cells, each column as wide as its widest cell.
pub fn columns(indent: &str, rows: &[Vec<String>]) -> String {
    let mut widths = Vec::new();
    for row in rows {
        widths.resize(widths.len().max(row.len()), 0);
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut text = String::new();
    for row in rows {
        // `format!` panics on a width above 65,535.
        let padded = |(cell, width): (&String, &usize)| {
            cell.clone() + &" ".repeat(width - cell.chars().count())
        };
        let cells: Vec<_> = row.iter().zip(&widths).map(padded).collect();
        let _ = writeln!(text, "{indent}{}", cells.join("  ").trim_end());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_of_any_width_is_laid_out() {
        let rows = [vec!["é".repeat(70_000), "b".into()], vec!["a".into(), "c".into()]];
        let widths: Vec<_> = columns("", &rows).lines().map(|line| line.chars().count()).collect();
        assert_eq!(widths, [70_003; 2]);
    }
}
