//! All printing by the commands. Nothing here panics on a closed pipe, and all of it escapes text
//! that could control a terminal or a CI runner.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

use super::progress;
use crate::base::{json, text};
use crate::os;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    pub(crate) fn for_stdout() -> Self {
        if io::stdout().is_terminal() { Self::Text } else { Self::Json }
    }
}

/// Adds colour to text that is already escaped, on the streams that are to have it.
pub struct Painter {
    pub paint: fn(&str) -> String,
    pub stdout: bool,
    pub stderr: bool,
}

static PAINTER: OnceLock<Painter> = OnceLock::new();

pub fn paint_with(painter: Painter) {
    let _ = PAINTER.set(painter);
}

fn escaped(text: &str, is_coloured: fn(&Painter) -> bool) -> String {
    let text = text::printable(text);
    match PAINTER.get().filter(|painter| is_coloured(painter)) {
        Some(painter) => (painter.paint)(&text),
        None => text,
    }
}

/// Reports a routine step: in the status line if there is one, and else as `say` does.
pub fn say_routine(message: impl Display) {
    if !progress::show(&message.to_string()) {
        say(message);
    }
}

/// Prints a diagnostic on stderr, prefixed with the command's name.
pub fn say(message: impl Display) {
    tell(format_args!("{}: {message}", program()));
}

/// Like `say`, but drops the text if stderr stays full, so that a session keeps running when its
/// client never reads stderr.
pub fn say_or_drop(message: impl Display) {
    static STALLED: AtomicBool = AtomicBool::new(false);
    let line = format!("{}: {message}\n", program());
    progress::erase();
    let mut stderr = io::stderr().lock();
    // A pipe that is ready takes this much without blocking.
    for piece in text::printable(&line).as_bytes().chunks(512) {
        let timeout = Duration::from_millis(if STALLED.load(Relaxed) { 0 } else { 500 });
        let is_ready = os::fd::wait_writable(stderr.as_fd(), Some(timeout));
        STALLED.store(!is_ready, Relaxed);
        if !is_ready || stderr.write_all(piece).is_err() {
            return;
        }
    }
}

pub(super) fn program() -> String {
    let path = env::args_os().next().unwrap_or_default();
    Path::new(&path).file_name().unwrap_or_default().display().to_string()
}

/// Prints text on stderr with no prefix.
pub fn tell(message: impl Display) {
    let line = escaped(&format!("{message}\n"), |it| it.stderr);
    progress::erase();
    // If stderr is closed, there is nowhere to report that.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Prints text on stdout, ending with a line feed.
pub fn print_text(report: impl Display) -> Result<()> {
    let report = report.to_string();
    write_line(escaped(report.trim_end_matches('\n'), |it| it.stdout))
}

/// Prints one JSON line on stdout.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    print_json_text(serde_json::to_string(value)?)
}

/// Prints JSON that is already serialised. On a terminal, invisible characters become `\u` escapes.
pub fn print_json_text(json: String) -> Result<()> {
    // A CI marker can only occur inside a string, where these escapes do not change the value.
    let json = text::escape_ci_markers(json, "\\u005b", "\\u003a");
    write_line(if io::stdout().is_terminal() { json::escape_invisible(&json) } else { json })
}

/// Prints a report in the chosen format.
pub fn report(format: Format, report: &(impl Serialize + Display)) -> Result<()> {
    match format {
        Format::Text => print_text(report),
        Format::Json => print_json(report),
    }
}

fn write_line(mut line: String) -> Result<()> {
    line.push('\n');
    progress::erase();
    match io::stdout().write_all(line.as_bytes()) {
        // A closed pipe must not change the exit status of a check.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
