//! The shared files: a key, segments of fingerprints, and the markers that were issued.
//!
//! A segment is named `SERVER@CONFIG@private|open@HOUR@NUMBER` and is only ever appended to.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};

use super::grams::{KEY_BYTES, Key};
use crate::base::input_limits::MIB;
use crate::base::{files, places};

/// Followed by a class, it names a file.
const MARKER: &str = "marker@";
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
const SEGMENT_BYTES: u64 = MIB as u64;
/// Of fingerprints, which stand for one and a half times as much text.
const PRIVATE_SERVER_BYTES: u64 = 16 * MIB as u64;
const SERVER_BYTES: u64 = 2 * MIB as u64;

#[derive(Clone, PartialEq, Eq)]
pub struct Source {
    pub server: String,
    pub config: String,
    pub is_private: bool,
}

impl Source {
    pub fn is_same_server(&self, other: &Self) -> bool {
        (&self.server, &self.config) == (&other.server, &other.config)
    }
}

pub struct Segment {
    pub source: Source,
    path: PathBuf,
    bytes: u64,
    written: SystemTime,
}

impl Segment {
    pub fn any(&self, mut matches: impl FnMut(u64) -> bool) -> Result<bool> {
        match fs::read(&self.path) {
            Ok(bytes) => {
                Ok(bytes.as_chunks().0.iter().any(|stored| matches(u64::from_le_bytes(*stored))))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error).with_context(|| self.path.display().to_string()),
        }
    }
}

pub struct Store {
    folder: PathBuf,
    pub key: Key,
    /// No segment of ours with a lower number has room.
    number: AtomicU64,
}

impl Store {
    pub fn open() -> Result<Self> {
        let folder = files::private_folder(places::run_folder()?.join("provenance"))?;
        let (_others_wait, file) = (files::lock_folder(&folder)?, folder.join("key"));
        let key = match files::read_bytes(&file, 1024)? {
            // With a new key, nothing that was recorded would be recognised.
            Some(bytes) => bytes.try_into().map_err(|_| {
                anyhow!("{} is damaged; end all sessions and remove its folder", file.display())
            })?,
            None => {
                let mut key = [0; KEY_BYTES];
                getrandom::fill(&mut key).map_err(|error| anyhow!("no random source: {error}"))?;
                files::replace(&file, &key, 0o600)?;
                key
            }
        };
        Ok(Self { folder, key: Key(key), number: AtomicU64::new(0) })
    }

    pub fn append(&self, source: &Source, fingerprints: impl Iterator<Item = u64>) -> Result<()> {
        let bytes: Vec<u8> = fingerprints.flat_map(u64::to_le_bytes).collect();
        let hour = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() / 3600;
        let secrecy = if source.is_private { "private" } else { "open" };
        loop {
            let number = self.number.load(Ordering::Relaxed);
            let path = self
                .folder
                .join(format!("{}@{}@{secrecy}@{hour}@{number}", source.server, source.config));
            let write = || -> io::Result<u64> {
                let mut file = File::options().append(true).create(true).mode(0o600).open(&path)?;
                let before = file.metadata()?.len();
                // After a write that a full disk cut short, what followed could not be read.
                if before >= SEGMENT_BYTES || before % 8 != 0 {
                    return Ok(SEGMENT_BYTES);
                }
                file.write_all(&bytes).map(|()| before)
            };
            match write().with_context(|| format!("cannot write {}", path.display()))? {
                0 => return self.prune(source),
                SEGMENT_BYTES => self.number.store(number + 1, Ordering::Relaxed),
                _ => return Ok(()),
            }
        }
    }

    /// Those that have not expired. The others are removed.
    pub fn segments(&self) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for entry in
            fs::read_dir(&self.folder).with_context(|| self.folder.display().to_string())?
        {
            let entry = entry?;
            let name = entry.file_name();
            let parts: Vec<_> = name.to_str().unwrap_or_default().split('@').collect();
            let (&[server, config, secrecy, _, _], Ok(status)) = (&parts[..], entry.metadata())
            else {
                continue;
            };
            let written = status.modified()?;
            if has_expired(written) {
                let _ = fs::remove_file(entry.path());
                continue;
            }
            let source = Source {
                server: server.into(),
                config: config.into(),
                is_private: secrecy == "private",
            };
            segments.push(Segment { source, path: entry.path(), bytes: status.len(), written });
        }
        Ok(segments)
    }

    fn prune(&self, source: &Source) -> Result<()> {
        let mut own = self.segments()?;
        own.retain(|segment| segment.source == *source);
        own.sort_by_key(|segment| std::cmp::Reverse(segment.written));
        let (mut kept, most) =
            (0, if source.is_private { PRIVATE_SERVER_BYTES } else { SERVER_BYTES });
        for segment in own {
            if kept >= most {
                let _ = fs::remove_file(&segment.path);
            }
            kept += segment.bytes;
        }
        Ok(())
    }

    pub fn issue_marker(&self, class: &str) -> Result<()> {
        files::write_private(&self.folder.join(format!("{MARKER}{class}")), b"\n")
    }

    pub fn issued_markers(&self) -> Result<Vec<String>> {
        let read = || -> io::Result<_> {
            let mut classes = Vec::new();
            for entry in fs::read_dir(&self.folder)? {
                let entry = entry?;
                // A server may be called `marker` too, and then has segments of that name.
                if let Some(class) = entry.file_name().to_string_lossy().strip_prefix(MARKER)
                    && !class.contains('@')
                    && !has_expired(entry.metadata()?.modified()?)
                {
                    classes.push(class.to_owned());
                }
            }
            Ok(classes)
        };
        read().with_context(|| self.folder.display().to_string())
    }
}

fn has_expired(written: SystemTime) -> bool {
    written.elapsed().is_ok_and(|age| age > LIFETIME)
}
