//! The shared files: a key, segments of fingerprints, their index, and the markers that were issued.
//!
//! A segment is named `SERVER@CONFIG@private|open@HOUR@NUMBER` and is only ever appended to.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};

use super::grams::{KEY_BYTES, Key};
use super::index::{Index, Owner};
use crate::base::input_limits::MIB;
use crate::base::{files, places};

/// Followed by a class, it names a file.
const MARKER: &str = "marker@";
const INDEX: &str = "index";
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
    pub fn owner(&self) -> Owner {
        Owner::of(&self.server, &self.config)
    }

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
    /// None, if it has just been pruned.
    pub fn fingerprints(&self) -> io::Result<impl Iterator<Item = u64> + use<>> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => {
                read.map_err(|it| io::Error::other(format!("{}: {it}", self.path.display())))?
            }
        };
        Ok((0..bytes.len() / 8).map(move |at| u64::from_le_bytes(bytes.as_chunks().0[at])))
    }
}

pub struct Store {
    folder: PathBuf,
    pub key: Key,
    /// When it is no longer current, the store must be opened again.
    pub index: Index,
    /// No segment of ours with a lower number has room.
    number: AtomicU64,
}

impl Store {
    pub fn open() -> Result<Self> {
        let folder = files::private_folder(places::run_folder()?.join("provenance"))?;
        let (_others_wait, file) = (files::lock_folder(&folder)?, folder.join("key"));
        // With a new key, nothing that was recorded would be recognised.
        let lost =
            |how| anyhow!("{} is {how}; end all sessions and remove its folder", file.display());
        let (key, index) = match files::read_bytes(&file, 1024)? {
            Some(bytes) => {
                (bytes.try_into().map_err(|_| lost("damaged"))?, Index::open(&folder.join(INDEX)))
            }
            None if !segments(&folder, |_| true)?.is_empty() => return Err(lost("missing")),
            None => {
                let mut key = [0; KEY_BYTES];
                getrandom::fill(&mut key).map_err(|error| anyhow!("no random source: {error}"))?;
                files::replace(&file, &key, 0o600)?;
                (key, None)
            }
        };
        let index = index.map_or_else(|| build_index(&folder, 0), Ok)?;
        Ok(Self { folder, key: Key(key), index, number: AtomicU64::new(0) })
    }

    /// False if nothing was stored, because the store must be opened again first.
    pub fn append(&self, source: &Source, fingerprints: &[u64]) -> Result<bool> {
        let _others_wait = files::lock_folder(&self.folder)?;
        if !self.index.is_current() {
            return Ok(false);
        }
        if !self.index.can_take(fingerprints.len(), hour()?) {
            return build_index(&self.folder, fingerprints.len()).map(|_| false);
        }
        // The index comes first, so that it misses nothing if this process is killed in between.
        self.index.add(source.owner(), fingerprints.iter().copied())?;
        self.write_segment(source, fingerprints).map(|()| true)
    }

    fn write_segment(&self, source: &Source, fingerprints: &[u64]) -> Result<()> {
        let bytes: Vec<u8> = fingerprints.iter().flat_map(|it| it.to_le_bytes()).collect();
        let hour = hour()?;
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

    pub fn segments(&self, is_wanted: impl Fn(&Source) -> bool) -> Result<Vec<Segment>> {
        segments(&self.folder, is_wanted)
    }

    fn prune(&self, source: &Source) -> Result<()> {
        let mut own = self.segments(|_| true)?;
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

/// The wanted segments that have not expired. Those that have are removed.
fn segments(folder: &Path, is_wanted: impl Fn(&Source) -> bool) -> Result<Vec<Segment>> {
    let mut segments = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let entry = entry?;
        let name = entry.file_name();
        let parts: Vec<_> = name.to_str().unwrap_or_default().split('@').collect();
        let &[server, config, secrecy, _, _] = &parts[..] else { continue };
        let source = Source {
            server: server.into(),
            config: config.into(),
            is_private: secrecy == "private",
        };
        if !is_wanted(&source) {
            continue;
        }
        let status = match entry.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            status => status.with_context(|| entry.path().display().to_string())?,
        };
        let written = status.modified()?;
        if has_expired(written) {
            let _ = fs::remove_file(entry.path());
        } else {
            segments.push(Segment { source, path: entry.path(), bytes: status.len(), written });
        }
    }
    Ok(segments)
}

/// Indexes all segments anew, with room for `more` fingerprints. The folder must be locked.
fn build_index(folder: &Path, more: usize) -> Result<Index> {
    let (segments, path) = (segments(folder, |_| true)?, folder.join(INDEX));
    let stored: u64 = segments.iter().map(|segment| segment.bytes / 8).sum();
    let fill = |index: &Index| {
        segments.iter().try_for_each(|it| index.add(it.source.owner(), it.fingerprints()?))
    };
    Index::build(&path, stored as usize + more, hour()?, fill)
        .with_context(|| format!("cannot write {}", path.display()))
}

fn hour() -> Result<u32> {
    Ok((SystemTime::UNIX_EPOCH.elapsed()?.as_secs() / 3600) as u32)
}

fn has_expired(written: SystemTime) -> bool {
    written.elapsed().is_ok_and(|age| age > LIFETIME)
}
