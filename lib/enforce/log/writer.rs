//! Writing one server's log.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::chain::Chain;
use crate::base::digest;
use crate::base::input_limits::STDERR_FILE_BYTES;
use crate::base::places::Places;
use crate::os::Locked;
use crate::policy::config::Name;
use crate::policy::events::Event;

/// The ending of a log until its last line is written. It tells a killed session's log from a
/// truncated one.
pub const OPEN: &str = ".open.jsonl";
pub const CLOSED: &str = ".jsonl";
/// The endings of the server's stderr, and of the part before it once that has filled a file.
pub const STDERR: &str = ".stderr";
pub const OLDER_STDERR: &str = ".older.stderr";

/// A field of `session.start` that the first release did not write, which tells its logs apart.
pub const LOCK_FORMAT_FIELD: &str = "lock_format";

pub struct Log {
    /// The file's path without its ending.
    stem: String,
    /// The fields that name the server and the session in every line.
    names: String,
    end: Mutex<End>,
    /// The length of the stderr file.
    stderr_bytes: Mutex<usize>,
}

struct End {
    file: Option<File>,
    length: u64,
    lines: u64,
    chain: Chain,
}

pub fn new_session_id() -> Result<Name> {
    digest::random_hex::<6>()?.parse()
}

impl Log {
    /// Creates the file, with its `session.start`. `start` says at least what the `purpose` is.
    pub fn begin(
        places: &Places,
        server: &Name,
        session: &Name,
        start: &impl Serialize,
    ) -> Result<Self> {
        let now =
            humantime::format_rfc3339_micros(SystemTime::now()).to_string().replace(['-', ':'], "");
        let stem = places.data_folder("log")?.join(format!("{now}+{session}+{server}"));
        let stem = stem.to_str().context("the data folder's path is not UTF-8")?.to_owned();
        let file = File::options()
            .append(true)
            .create_new(true)
            .mode(0o600)
            .open(format!("{stem}{OPEN}"))
            .with_context(|| format!("cannot create the log {stem}{OPEN}"))?;
        let end =
            Mutex::new(End { file: Some(file), length: 0, lines: 0, chain: Chain::default() });
        let log = Self {
            stem,
            names: format!("\"server\":\"{server}\",\"session\":\"{session}\""),
            end,
            stderr_bytes: Mutex::new(0),
        };
        let mut start = serde_json::to_value(start)?;
        start["format"] = 1.into();
        start[LOCK_FORMAT_FIELD] = crate::policy::lock::FORMAT.into();
        log.record("session.start", &start)?;
        Ok(log)
    }

    /// Appends an event. `fields` must serialise to an object.
    pub fn record(&self, event: &str, fields: &impl Serialize) -> Result<()> {
        self.append(&mut self.end.locked(), event, fields)
    }

    /// Appends an event that a step reported, under the event's own name.
    pub fn record_event(&self, event: &Event) -> Result<()> {
        let mut fields: serde_json::Map<_, _> =
            serde_json::from_value(serde_json::to_value(event)?)?;
        fields.remove("server");
        let name = fields.remove("event").unwrap_or_default();
        self.record(name.as_str().unwrap_or_default(), &fields)
    }

    /// Writes `session.end`. Nothing can be recorded after it.
    pub fn end(&self, fields: &impl Serialize) -> Result<()> {
        let mut end = self.end.locked();
        self.append(&mut end, "session.end", fields)?;
        end.file = None;
        Ok(fs::rename(format!("{}{OPEN}", self.stem), format!("{}{CLOSED}", self.stem))?)
    }

    /// Appends lines of the server's stderr, which are already redacted.
    pub fn append_stderr(&self, lines: &str) -> Result<()> {
        let (mut length, path) = (self.stderr_bytes.locked(), format!("{}{STDERR}", self.stem));
        let mut append = || {
            if *length > 0 && *length + lines.len() > STDERR_FILE_BYTES {
                *length = 0;
                fs::rename(&path, format!("{}{OLDER_STDERR}", self.stem))?;
            }
            *length += lines.len();
            File::options()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(&path)?
                .write_all(lines.as_bytes())
        };
        append().with_context(|| format!("cannot write {path}"))
    }

    fn append(&self, end: &mut End, event: &str, fields: &impl Serialize) -> Result<()> {
        let Self { names, stem, .. } = self;
        let (time, number) = (humantime::format_rfc3339_micros(SystemTime::now()), end.lines + 1);
        let mut line = Vec::with_capacity(512);
        write!(line, "{{\"time\":\"{time}\",\"event\":\"{event}\",{names},\"line\":{number}")?;
        // The fields lose their own braces.
        let start = line.len();
        serde_json::to_writer(&mut line, fields)?;
        match &mut line[start..] {
            [b'{', b'}'] => line.truncate(start),
            [first @ b'{', .., b'}'] => {
                *first = b',';
                line.pop();
            }
            _ => bail!("a log's fields are an object"),
        }
        let chain = end.chain.seal(&mut line);
        let mut file = end.file.as_ref().context("the session has ended")?;
        if let Err(error) = file.write_all(&line) {
            // Remove the partial line, which would break the chain even after disk space is freed.
            if file.set_len(end.length).is_err() {
                end.file = None;
            }
            return Err(error).with_context(|| format!("cannot write the log {stem}{OPEN}"));
        }
        end.length += line.len() as u64;
        end.lines = number;
        end.chain = chain;
        Ok(())
    }
}
