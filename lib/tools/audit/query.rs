//! Selecting events from all logs, in the order in which they happened.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::{LogFile, LogLine};
use crate::base::text::one_line;

/// A line of a server's stderr. It is in no log, and is shown only while following.
pub const STDERR_EVENT: &str = "server.stderr";

pub const EVENTS: [&str; 13] = [
    "session.start",
    "server.start",
    "server.withheld",
    "server.stop",
    STDERR_EVENT,
    "egress.check",
    "mcp.egress",
    "mcp.call",
    "mcp.result",
    "confirm",
    "elicitation",
    "notice",
    "session.end",
];

/// Which events to select. An empty list selects all.
#[derive(Default)]
pub struct Filter {
    pub servers: Vec<String>,
    pub events: Vec<String>,
    pub session: Option<String>,
    /// A timestamp in the log's format, which sorts correctly as text.
    pub since: Option<String>,
    pub denied: bool,
}

impl Filter {
    /// Parses `90m`, `7d`, a date, or a date and time in UTC.
    pub fn parse_since(written: &str) -> Result<String> {
        let time = humantime::parse_duration(written)
            .ok()
            .map(|age| SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH).max(SystemTime::UNIX_EPOCH))
            .or_else(|| ["", ":00", " 00:00:00"].iter().find_map(|rest| humantime::parse_rfc3339_weak(&format!("{written}{rest}")).ok()))
            .with_context(|| format!("--since `{}` is not an age such as 2h or 7d, nor a UTC date such as 2026-12-01", one_line(written)))?;
        Ok(humantime::format_rfc3339_micros(time).to_string())
    }

    pub(super) fn wants(&self, file: &LogFile) -> bool {
        self.servers.is_empty() || self.servers.contains(&file.server)
    }

    pub(super) fn selects(&self, line: &LogLine) -> bool {
        (self.events.is_empty() || self.events.iter().any(|event| event == line.text("event")))
            && self.session.as_ref().is_none_or(|session| session == line.text("session"))
            && self.since.as_ref().is_none_or(|since| line.text("time") >= since.as_str())
            && (!self.denied || line.is_denial())
    }
}

/// Calls `each` with the selected lines. Only the files of sessions that overlap are open at once.
pub fn select(
    files: &[LogFile],
    filter: &Filter,
    mut each: impl FnMut(&LogLine) -> Result<()>,
) -> Result<()> {
    let wanted = files.iter().filter(|file| filter.wants(file));
    // A read error sorts first, so it ends the query at once.
    let time_of =
        |line: &Result<LogLine>| line.as_ref().map_or("", |it| it.text("time")).to_owned();
    let mut readers = Vec::new();
    let mut next_lines = BinaryHeap::<Reverse<(String, usize)>>::new();
    for file in wanted.map(Some).chain([None]) {
        let mut opened =
            file.map(|file| Ok::<_, anyhow::Error>(file.parsed_lines()?.peekable())).transpose()?;
        let starts = opened.as_mut().map(|lines| lines.peek().map(time_of).unwrap_or_default());
        while let Some(Reverse((time, index))) = next_lines.peek().cloned()
            && starts.as_ref().is_none_or(|starts| time <= *starts)
        {
            next_lines.pop();
            let reader: &mut Option<std::iter::Peekable<_>> = &mut readers[index];
            if let Some(line) = reader
                .as_mut()
                .and_then(Iterator::next)
                .transpose()?
                .filter(|line| filter.selects(line))
            {
                each(&line)?;
            }
            match reader.as_mut().and_then(|lines| lines.peek()) {
                Some(line) => next_lines.push(Reverse((time_of(line), index))),
                None => *reader = None,
            }
        }
        next_lines.extend(starts.map(|starts| Reverse((starts, readers.len()))));
        readers.push(opened);
    }
    Ok(())
}
