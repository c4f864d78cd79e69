//! Colour for `mcp-trust` on a terminal.
//!
//! Whole lines are coloured, after `cli::output` has escaped them. So no report holds an escape
//! sequence, and a server's text cannot add one.

use std::io::{self, IsTerminal};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use crate::base::cli::output;

const WARNING: Style = AnsiColor::Yellow.on_default();
const DANGER: Style = AnsiColor::Red.on_default();
const DONE: Style = AnsiColor::Green.on_default();
const QUESTION: Style = Style::new().bold();

/// Reports put these in capitals because they must not be missed.
const DANGERS: [&str; 5] = ["UNCONFINED", "PROBLEM", "NOT imported", "ANY public", "HELD"];

/// Turns colour on for each stream that is a terminal, unless `NO_COLOR` or `TERM` says otherwise.
pub fn enable() {
    let wants = |is_terminal: bool, choice| is_terminal && choice != ColorChoice::Never;
    let (stdout, stderr) = (io::stdout(), io::stderr());
    output::paint_with(output::Painter {
        paint,
        stdout: wants(stdout.is_terminal(), AutoStream::choice(&stdout)),
        stderr: wants(stderr.is_terminal(), AutoStream::choice(&stderr)),
    });
}

fn paint(text: &str) -> String {
    let (mut lines, mut warning_indent) = (Vec::new(), None);
    for line in text.split('\n') {
        let words = line.trim_start();
        let indent = line.len() - words.len();
        // A warning goes on in the lines that are aligned with its text.
        warning_indent = match words.starts_with("! ") {
            true => Some(indent + 2),
            false => warning_indent.filter(|it| *it == indent),
        };
        let style = match indent {
            _ if words.starts_with("| ") => Style::new(),
            _ if DANGERS.iter().any(|word| line.contains(word)) => DANGER,
            _ if warning_indent.is_some() => WARNING,
            0 if line.contains("? [y/N") => QUESTION,
            0 if line.starts_with("Approved ") => DONE,
            _ => Style::new(),
        };
        lines.push(format!("{style}{line}{style:#}"));
    }
    lines.join("\n")
}
