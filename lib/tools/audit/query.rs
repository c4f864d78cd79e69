//! Selecting events from all logs, in the order in which they happened.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::PossibleValuesParser;

use super::{LogFile, LogLine};

/// A line of a server's stderr. It is in no log, and is shown only while following.
pub const STDERR_EVENT: &str = "server.stderr";

const EVENTS: [&str; 13] = [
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

// Which events to select. An empty list selects all.
#[derive(Args, Clone)]
pub struct Filter {
    /// Only this server; can be repeated
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) server: Vec<String>,

    /// Only this kind of event; can be repeated
    #[arg(long, value_parser = PossibleValuesParser::new(EVENTS))]
    pub(crate) event: Vec<String>,

    /// Only this session
    #[arg(long, value_name = "ID")]
    pub(crate) session: Option<String>,

    /// Only what is newer than an age (90m, 7d) or a UTC time (2026-12-01, 2026-12-01T08:00)
    #[arg(long, global = true, value_name = "WHEN", value_parser = parse_since)]
    pub(crate) since: Option<String>,

    /// Only refused calls, connections, bindings and confirms, and withheld servers
    #[arg(long)]
    pub(crate) denied: bool,
}

/// Turns `90m`, `7d`, a date, or a date and time in UTC into a timestamp in the log's format, which
/// sorts correctly as text.
pub fn parse_since(written: &str) -> Result<String> {
    let (now, epoch) = (SystemTime::now(), SystemTime::UNIX_EPOCH);
    let date = |rest| humantime::parse_rfc3339_weak(&format!("{written}{rest}")).ok();
    let time = match humantime::parse_duration(written) {
        Ok(age) => Some(now.checked_sub(age).unwrap_or(epoch).max(epoch)),
        Err(_) => ["", ":00", " 00:00:00"].into_iter().find_map(date),
    };
    let time =
        time.context("it is not an age such as 2h or 7d, nor a UTC date such as 2026-12-01")?;
    Ok(humantime::format_rfc3339_micros(time).to_string())
}

impl Filter {
    pub(crate) fn wants(&self, server: &str) -> bool {
        self.server.is_empty() || self.server.iter().any(|it| it == server)
    }

    pub(super) fn selects(&self, line: &LogLine) -> bool {
        (self.event.is_empty() || self.event.iter().any(|event| event == line.text("event")))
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
    // The next line and the rest of each open file, by that line's time and the file's number.
    let mut open = BTreeMap::new();
    let mut unopened = files.iter().filter(|file| filter.wants(&file.server)).enumerate();
    let mut newest = None;
    loop {
        // Files are in the order of their starts. So the next one is needed only once the first
        // line of the newest has had its turn.
        let (number, mut lines) = if newest.is_none()
            && let Some((number, file)) = unopened.next()
        {
            newest = Some(number);
            (number, file.parsed_lines()?)
        } else if let Some(((_, number), (line, rest))) = open.pop_first() {
            newest.take_if(|newest| *newest == number);
            if filter.selects(&line) {
                each(&line)?;
            }
            (number, rest)
        } else {
            return Ok(());
        };
        match lines.next().transpose()? {
            Some(line) => drop(open.insert((line.text("time").to_owned(), number), (line, lines))),
            None => drop(newest.take_if(|newest| *newest == number)),
        }
    }
}
