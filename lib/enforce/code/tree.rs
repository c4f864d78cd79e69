//! Hashing a folder or a file, with a cache of file metadata so that unchanged files are not read
//! again.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Depth;
use crate::base::places::Places;
use crate::base::{digest, files, text};
use crate::policy::config::Glob;

const CACHE_FORMAT: u32 = 1;

/// What each file is, by its path from the root: `file HASH`, `program HASH` or `link TARGET`.
pub type Listing = BTreeMap<String, String>;

/// A folder or a single file of code.
pub struct Tree {
    root: PathBuf,
    cache: PathBuf,
    left_out: Vec<PathBuf>,
    skips_bytecode: bool,
    ignored: Vec<Glob>,
}

struct Walked {
    name: Vec<u8>,
    status: Metadata,
}

/// The cache's first line. While it matches, the full listing on the second line is not parsed.
#[derive(Serialize, Deserialize)]
struct Summary {
    format: u32,
    statuses: String,
    hash: String,
}

type CachedFiles = BTreeMap<String, (String, String)>;

impl Tree {
    /// Everything under `root`.
    pub fn whole(root: PathBuf, cache: PathBuf) -> Self {
        Self { root, cache, left_out: Vec::new(), skips_bytecode: false, ignored: Vec::new() }
    }

    /// A project folder, without the files that change when its code does not.
    pub fn of_project(root: PathBuf, places: &Places) -> Self {
        let real = |path: &Path| {
            let folder = files::folder_of(path);
            let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
            folder.join(path.file_name().unwrap_or_default())
        };
        let left_out = vec![root.join(".git"), real(&places.config), real(&places.lock())];
        let cache = places.data.join("code/statuses").join(digest::file_name_for(bytes_of(&root)));
        Self { root, cache, left_out, skips_bytecode: true, ignored: Vec::new() }
    }

    /// Leaves out what these globs match. Links stay in, since a sandbox cannot hide one.
    pub fn ignoring(mut self, globs: &[Glob]) -> Self {
        if !globs.is_empty() {
            let globs: Vec<_> = globs.iter().map(Glob::to_string).collect();
            self.cache.set_extension(digest::file_name_for(globs.join("\n")));
        }
        Self { ignored: globs.to_vec(), ..self }
    }

    fn is_ignored(&self, path: &Path, kind: fs::FileType) -> bool {
        let matches = |glob: &Glob| {
            path.strip_prefix(&self.root).is_ok_and(|inside| glob.matches(inside, kind.is_dir()))
        };
        !kind.is_symlink() && self.ignored.iter().any(matches)
    }

    /// For a file, the hash of its bytes. For a folder, the hash of its listing.
    pub fn hash(&self, depth: Depth) -> Result<String> {
        let started = SystemTime::now();
        let found = self.walk()?;
        let mut known = CachedFiles::new();
        if depth == Depth::Cached
            && let Some((summary, rest)) = open_cache(&self.cache)
        {
            if summary.statuses == digest_of_statuses(&found) {
                return Ok(summary.hash);
            }
            known = serde_json::from_reader(rest).unwrap_or_default();
        }

        let known = self.describe_all(&found, &known, started)?;
        let all_settled = known.values().all(|(stamp, _)| !stamp.is_empty());
        let summary = Summary {
            format: CACHE_FORMAT,
            statuses: if all_settled { digest_of_statuses(&found) } else { String::new() },
            hash: hash_of(&known),
        };
        // Failing to save the cache only makes the next check slower.
        let _ = save_cache(&self.cache, &summary, &known);
        Ok(summary.hash)
    }

    /// The files as [`Self::hash`] last saw them.
    pub fn last_listing(&self) -> Option<Listing> {
        let (_, rest) = open_cache(&self.cache)?;
        let known: CachedFiles = serde_json::from_reader(rest).ok()?;
        Some(known.into_iter().map(|(name, (_, what))| (name, what)).collect())
    }

    fn walk(&self) -> Result<Vec<Walked>> {
        let status = fs::metadata(&self.root).with_context(|| self.root.display().to_string())?;
        if !status.is_dir() {
            return Ok(vec![Walked { name: Vec::new(), status }]);
        }
        let mut found = Vec::new();
        let mut folders = vec![self.root.clone()];
        let skip = bytes_of(&self.root).len() + 1;
        while let Some(folder) = folders.pop() {
            let mut read = || -> io::Result<()> {
                for child in fs::read_dir(&folder)? {
                    let child = child?;
                    let path = child.path();
                    if self.left_out.contains(&path) || self.is_ignored(&path, child.file_type()?) {
                        continue;
                    }
                    if !child.file_type()?.is_dir() {
                        let name = bytes_of(&path)[skip..].to_vec();
                        found.push(Walked { name, status: child.metadata()? });
                    } else if !(self.skips_bytecode && path.ends_with("__pycache__")) {
                        folders.push(path);
                    }
                }
                Ok(())
            };
            read().with_context(|| format!("cannot read {}", folder.display()))?;
        }
        found.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(found)
    }

    fn describe_all(
        &self,
        found: &[Walked],
        known: &CachedFiles,
        started: SystemTime,
    ) -> Result<CachedFiles> {
        let describe = |Walked { name, status }: &Walked| {
            let path = match name.as_slice() {
                [] => self.root.clone(),
                name => self.root.join(std::ffi::OsStr::from_bytes(name)),
            };
            let name = name.escape_ascii().to_string();
            let stamp = digest::hex(stamp_of(status));
            let what = match known.get(&name) {
                Some((known_stamp, what)) if *known_stamp == stamp => what.clone(),
                _ => describe(&path, status)
                    .with_context(|| format!("cannot read {}", path.display()))?,
            };
            Ok((name, (if is_settled(status, started) { stamp } else { String::new() }, what)))
        };
        found.iter().map(describe).collect()
    }
}

/// A short hash of each name at the top of a listing. A folder's name ends in `/`.
pub fn top_level(listing: &Listing) -> Listing {
    let mut hashers = BTreeMap::<&str, Sha256>::new();
    for (name, what) in listing {
        let top = name.split_inclusive('/').next().unwrap_or_default();
        hashers.entry(top).or_default().update(format!("{name}\t{what}\n"));
    }
    hashers
        .into_iter()
        .map(|(top, it)| (top.to_owned(), digest::hex(&it.finalize()[..6])))
        .collect()
}

/// One line per file that differs, at most `most` and then a count.
pub fn differences(old: &Listing, new: &Listing, most: usize) -> Vec<String> {
    let changed = new.iter().filter_map(|(name, what)| match old.get(name) {
        None => Some(format!("{name} was added")),
        Some(before) => (before != what).then(|| format!("{name} was changed")),
    });
    let removed = old.keys().filter(|name| !new.contains_key(*name));
    let mut lines: Vec<_> =
        changed.chain(removed.map(|name| format!("{name} was removed"))).collect();
    if lines.len() > most {
        let more = lines.split_off(most).len();
        lines.push(format!("and {}", text::count(more, "more file")));
    }
    lines
}

/// The path that a name in a listing stands for.
pub fn path_of(name: &str) -> PathBuf {
    let (mut bytes, mut rest) = (Vec::new(), name.as_bytes());
    while !rest.is_empty() {
        let spelled = |byte: u8| byte.escape_ascii().collect::<Vec<_>>();
        let mut guesses = [rest[0]].into_iter().chain(0..=u8::MAX);
        let Some(byte) = guesses.find(|byte| rest.starts_with(&spelled(*byte))) else { break };
        bytes.push(byte);
        rest = &rest[spelled(byte).len()..];
    }
    std::ffi::OsStr::from_bytes(&bytes).into()
}

fn describe(path: &Path, status: &Metadata) -> Result<String> {
    if status.is_symlink() {
        return Ok(format!("link {}", bytes_of(&fs::read_link(path)?).escape_ascii()));
    }
    if !status.is_file() {
        bail!("it is a socket, pipe or device, which cannot be pinned; move it out of the code");
    }
    let (mut file, mut hasher, mut buffer) =
        (files::open_file(path)?, Sha256::new(), [0; 32 * 1024]);
    loop {
        match file.read(&mut buffer)? {
            0 => break,
            length => hasher.update(&buffer[..length]),
        }
    }
    let kind = if status.mode() & 0o100 == 0 { "file" } else { "program" };
    Ok(format!("{kind} sha256:{}", digest::hex(hasher.finalize())))
}

fn hash_of(known: &CachedFiles) -> String {
    if let Some((_, hash)) = known.get("").and_then(|(_, what)| what.split_once(' ')) {
        return hash.to_owned();
    }
    let lines = known.iter().map(|(name, (_, what))| format!("{name}\t{what}\n"));
    digest::sha256(lines.collect::<String>())
}

/// Fingerprints a file's metadata. It includes the change time, which no program can set back.
fn stamp_of(status: &Metadata) -> [u8; 32] {
    let (seconds, nanoseconds) = (status.ctime() as u64, status.ctime_nsec() as u64);
    let mut stamp = [0; 32];
    let numbers = [status.ino(), status.size(), seconds, nanoseconds];
    for (place, number) in stamp.chunks_mut(8).zip(numbers) {
        place.copy_from_slice(&number.to_le_bytes());
    }
    stamp
}

/// Whether a file is old enough to cache. A second write within one clock tick would leave the same
/// stamp.
fn is_settled(status: &Metadata, now: SystemTime) -> bool {
    let tick = Duration::from_millis(if status.ctime_nsec() == 0 { 2000 } else { 20 });
    let changed = Duration::new(status.ctime().max(0) as u64, status.ctime_nsec() as u32);
    UNIX_EPOCH + changed + tick < now
}

fn digest_of_statuses(found: &[Walked]) -> String {
    let mut hasher = Sha256::new();
    for Walked { name, status } in found {
        hasher.update(name);
        hasher.update([0]);
        hasher.update(stamp_of(status));
    }
    digest::hex(hasher.finalize())
}

fn open_cache(cache: &Path) -> Option<(Summary, BufReader<File>)> {
    let (mut reader, mut line) = (BufReader::new(File::open(cache).ok()?), String::new());
    reader.read_line(&mut line).ok()?;
    let summary: Summary = serde_json::from_str(&line).ok()?;
    (summary.format == CACHE_FORMAT).then_some((summary, reader))
}

/// Writes the cache without syncing: a session is waiting, and a truncated cache is only a miss.
fn save_cache(cache: &Path, summary: &Summary, known: &CachedFiles) -> Result<()> {
    let mut draft =
        tempfile::NamedTempFile::new_in(files::private_folder(files::folder_of(cache))?)?;
    let (summary, known) = (serde_json::to_string(summary)?, serde_json::to_string(known)?);
    draft.write_all(format!("{summary}\n{known}\n").as_bytes())?;
    draft.persist(cache)?;
    Ok(())
}

fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}
