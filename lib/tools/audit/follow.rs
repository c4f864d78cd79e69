//! Following the logs and the servers' stderr as they grow.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde_json::json;

use super::query::{Filter, STDERR_EVENT};
use super::reader::{LogFile, LogLine, log_files};
use crate::base::files::{self, Stamp};
use crate::base::input_limits::MIB;
use crate::base::places::Places;
use crate::os::fd;

const INTERVAL: Duration = Duration::from_millis(200);
/// A file's times are coarser than the clock.
const SLACK: Duration = Duration::from_secs(2);

/// One session of one server.
struct Followed {
    log: LogFile,
    events: Position,
    stderr: Position,
}

/// How far a file has been read.
#[derive(Default)]
struct Position {
    inode: Option<u64>,
    offset: u64,
}

/// Calls `each` with the selected lines as they are written, until stdout has no reader.
pub fn follow(
    places: &Places,
    filter: &Filter,
    mut each: impl FnMut(&LogLine) -> Result<()>,
) -> Result<()> {
    // Both are keyed by the stderr file, whose name stays when the log is closed.
    let (mut followed, mut known) = (BTreeMap::new(), HashSet::new());
    let mut listed = None;
    while !fd::is_hung_up(io::stdout().as_fd()) {
        let stamp = Stamp::of(&places.data.join("log"));
        if stamp != listed {
            listed = stamp.filter(|it| it.changed_at() + SLACK < SystemTime::now());
            for log in log_files(places)?.into_iter().filter(|log| filter.wants(&log.server)) {
                let key = log.stderr_file();
                if let Some(Followed { log: earlier, .. }) = followed.get_mut(&key) {
                    *earlier = log;
                } else if known.insert(key.clone()) && (log.is_open || is_recent(&log, filter)) {
                    let (events, stderr) = Default::default();
                    followed.insert(key, Followed { log, events, stderr });
                }
            }
        }
        let (mut lines, mut finished) = (Vec::new(), Vec::<PathBuf>::new());
        for (key, session) in &mut followed {
            let before = lines.len();
            session.read(&mut lines)?;
            finished.extend((!session.log.is_open && lines.len() == before).then(|| key.clone()));
        }
        finished.iter().for_each(|key| drop(followed.remove(key)));
        lines.sort_by(|a, b| a.text("time").cmp(b.text("time")));
        lines.iter().filter(|line| filter.selects(line)).try_for_each(&mut each)?;
        if lines.len() < 1000 {
            thread::sleep(INTERVAL);
        }
    }
    Ok(())
}

fn is_recent(log: &LogFile, filter: &Filter) -> bool {
    let changed = Stamp::of(&log.path).map(|it| time_text(it.changed_at() + SLACK));
    changed >= filter.since
}

fn time_text(time: SystemTime) -> String {
    humantime::format_rfc3339_micros(time).to_string()
}

impl Followed {
    fn read(&mut self, lines: &mut Vec<LogLine>) -> Result<()> {
        let events = self.events.read(&self.log.path)?;
        lines.extend(events.lines().filter_map(|json| LogLine::parse(json.to_owned())));
        let (file, older) = (self.log.stderr_file(), self.log.older_stderr_file());
        // A full file is moved aside, and its end is read there.
        let was_moved = older.metadata().is_ok_and(|it| Some(it.ino()) == self.stderr.inode);
        let mut text = if was_moved { self.stderr.read(&older)? } else { String::new() };
        text += &self.stderr.read(&file)?;
        let time = time_text(Stamp::of(&file).map_or_else(SystemTime::now, |it| it.changed_at()));
        for line in text.lines() {
            let (server, session) = (&self.log.server, self.log.session());
            let fields = json!({"time": time, "event": STDERR_EVENT, "server": server, "session": session, "text": line});
            lines.push(LogLine { json: fields.to_string(), fields });
        }
        Ok(())
    }
}

impl Position {
    /// The whole lines that were added to a file. One that is missing has none.
    fn read(&mut self, path: &Path) -> Result<String> {
        let mut read = || -> io::Result<String> {
            let Some(mut file) = files::if_found(files::open_file(path))? else {
                return Ok(String::new());
            };
            let status = file.metadata()?;
            if self.inode.replace(status.ino()) != Some(status.ino()) || status.len() < self.offset
            {
                self.offset = 0;
            }
            let (mut bytes, most) = (Vec::new(), 2 * MIB);
            file.seek(SeekFrom::Start(self.offset))?;
            file.take(most as u64).read_to_end(&mut bytes)?;
            let overlong = if bytes.len() == most { most } else { 0 };
            bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(overlong, |at| at + 1));
            self.offset += bytes.len() as u64;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        read().with_context(|| path.display().to_string())
    }
}
