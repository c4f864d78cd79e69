//! Finding and reading log files, a line at a time.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::base::files;
use crate::base::input_limits::MIB;
use crate::base::places::Places;
use crate::base::text::one_line;
use crate::enforce::log::{CLOSED, OLDER_STDERR, OPEN, STDERR};

pub struct LogFile {
    pub path: PathBuf,
    pub server: String,
    /// Its session is still running, or was killed.
    pub is_open: bool,
}

/// Lists the log files, oldest first.
pub fn log_files(places: &Places) -> Result<Vec<LogFile>> {
    let paths = files::list(&places.data.join("log"))?;
    let mut files: Vec<_> = paths.into_iter().filter_map(LogFile::at).collect();
    files.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    Ok(files)
}

impl LogFile {
    /// Describes the log at `path`, or returns `None` if the name is not a log's.
    pub fn at(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let stem = name.strip_suffix(OPEN).or(name.strip_suffix(CLOSED))?;
        let server = stem.rsplit('+').next()?.to_owned();
        Some(Self { server, is_open: name.ends_with(OPEN), path })
    }

    /// The file that holds the end of the server's stderr. It may not exist.
    pub fn stderr_file(&self) -> PathBuf {
        self.with_ending(STDERR)
    }

    pub fn older_stderr_file(&self) -> PathBuf {
        self.with_ending(OLDER_STDERR)
    }

    pub fn session(&self) -> Option<&str> {
        self.path.file_name()?.to_str()?.rsplit('+').nth(1)
    }

    fn with_ending(&self, ending: &str) -> PathBuf {
        let path = self.path.to_string_lossy();
        let old_ending = if self.is_open { OPEN } else { CLOSED };
        format!("{}{ending}", &path[..path.len() - old_ending.len()]).into()
    }

    /// Each line with its line feed, which only a line that was cut short lacks.
    pub fn lines(&self) -> Result<impl Iterator<Item = io::Result<String>> + use<>> {
        // The session may have ended since the folder was listed.
        let file = files::open_file(&self.path)
            .or_else(|error| files::open_file(&self.with_ending(CLOSED)).or(Err(error)))
            .with_context(|| self.path.display().to_string())?;
        let mut reader = BufReader::new(file);
        Ok(std::iter::from_fn(move || {
            let mut line = Vec::new();
            match reader.by_ref().take(MIB as u64).read_until(b'\n', &mut line) {
                Ok(0) => None,
                read => Some(read.map(|_| String::from_utf8_lossy(&line).into_owned())),
            }
        }))
    }

    /// The lines that can be read as events. `mcp-audit verify` reports the others.
    pub(super) fn parsed_lines(&self) -> Result<impl Iterator<Item = Result<LogLine>> + use<>> {
        let path = self.path.clone();
        let lines = self.lines()?.filter_map(|json| json.map(LogLine::parse).transpose());
        Ok(lines.map(move |line| line.with_context(|| path.display().to_string())))
    }

    /// The events up to the first that cannot be read, for hints that may be incomplete.
    pub fn events(&self) -> Result<impl Iterator<Item = Value> + use<>> {
        Ok(self.parsed_lines()?.map_while(Result::ok).map(|line| line.fields))
    }
}

pub struct LogLine {
    /// The line as it is in the file.
    pub json: String,
    pub fields: Value,
}

impl LogLine {
    pub(super) fn parse(json: String) -> Option<Self> {
        Some(Self { fields: serde_json::from_str(&json).ok().filter(Value::is_object)?, json })
    }

    pub fn text(&self, key: &str) -> &str {
        self.fields[key].as_str().unwrap_or_default()
    }

    pub fn is_denial(&self) -> bool {
        self.fields["allowed"] == false || self.text("event") == "server.withheld"
    }
}

impl fmt::Display for LogLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let time = self.text("time").split('.').next().unwrap_or_default();
        let verdict = if self.is_denial() { " DENIED" } else { "" };
        let mut line = format!("{time}Z {} {}{verdict}", self.text("server"), self.text("event"));
        let left_out = ["time", "server", "event", "session", "line", "hash", "format", "allowed"];
        let fields = self.fields.as_object().into_iter().flatten();
        for (key, value) in
            fields.filter(|it| !left_out.contains(&it.0.as_str()) && !it.1.is_null())
        {
            match value.as_str().filter(|text| !text.is_empty() && !text.contains([' ', '"'])) {
                Some(word) => line += &format!(" {key}={word}"),
                None => line += &format!(" {key}={value}"),
            }
        }
        f.write_str(&one_line(&line))
    }
}
