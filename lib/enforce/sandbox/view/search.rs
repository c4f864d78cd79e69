//! Finds what an entry's `hide` and `ignore` match, at the start and while the server runs.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::paths::Identity;
use crate::os::native::FolderEvents;
use crate::policy::config::Glob;

/// Each match is a mount in up to three places, and runtimes slow down with each.
pub const MOST_MATCHES: usize = 500;

/// One list of globs, and the folder that it is searched in.
#[derive(Clone, Debug)]
pub struct Search {
    pub top: PathBuf,
    /// The folders, beside `top`, that a glob with a slash may start from.
    pub bases: Vec<PathBuf>,
    pub globs: Vec<Glob>,
    /// Whether a match that appears or is replaced later ends the sandbox.
    pub is_watched: bool,
    /// What it matched at the start.
    pub found: BTreeSet<PathBuf>,
}

impl Search {
    pub fn new(top: &Path, bases: &[PathBuf], globs: &[Glob], is_watched: bool) -> Result<Self> {
        let (top, bases, globs) = (top.to_owned(), bases.to_vec(), globs.to_vec());
        let search = Self { top, bases, globs, is_watched, found: BTreeSet::new() };
        Ok(Self { found: search.matches_at(&search.top, None)?, ..search })
    }

    fn any_glob(&self, path: &Path, holds: impl Fn(&Glob, &Path) -> bool) -> bool {
        let bases = self.bases.iter().chain([&self.top]);
        let mut from_bases = bases.filter_map(|base| path.strip_prefix(base).ok());
        from_bases.any(|rest| self.globs.iter().any(|glob| holds(glob, rest)))
    }

    /// The outermost matches at or below `start`. Each folder is added to `events` before it is
    /// read, so no name slips in between.
    pub fn matches_at(
        &self,
        start: &Path,
        mut events: Option<&mut FolderEvents>,
    ) -> Result<BTreeSet<PathBuf>> {
        let is_folder = start.symlink_metadata().map(|status| status.is_dir());
        let mut waiting = Vec::from_iter(is_folder.map(|it| (start.to_owned(), it)));
        let mut found = BTreeSet::new();
        while let Some((path, is_folder)) = waiting.pop() {
            if path != self.top && self.any_glob(&path, |glob, it| glob.matches(it, is_folder)) {
                found.insert(path);
            } else if is_folder && self.leads_to_matches(&path) {
                let mut read = || -> io::Result<()> {
                    events.as_mut().map(|events| events.add(&path)).transpose()?;
                    for child in fs::read_dir(&path)? {
                        let child = child?;
                        waiting.push((child.path(), child.file_type()?.is_dir()));
                    }
                    Ok(())
                };
                match read().map_err(|error| (error.kind(), error)) {
                    Ok(()) | Err((ErrorKind::NotFound | ErrorKind::NotADirectory, _)) => {}
                    // A server could close a folder for the search, and open it again afterwards.
                    Err((ErrorKind::PermissionDenied, _)) => _ = found.insert(path),
                    Err((_, error)) => Err(error).with_context(|| {
                        format!("cannot search {} for files to hide", path.display())
                    })?,
                }
            }
            ensure!(
                found.len() <= MOST_MATCHES,
                "`hide` or `ignore` matches more than the limit of {MOST_MATCHES} names in {}; \
                 name their folders instead",
                self.top.display()
            );
        }
        Ok(found)
    }

    fn leads_to_matches(&self, folder: &Path) -> bool {
        self.any_glob(folder, Glob::reaches_into)
            || self.bases.iter().any(|base| base.starts_with(folder))
    }
}

/// Every name below `tops` of those `files` that have hard links.
pub fn other_names(files: &[PathBuf], tops: &[PathBuf]) -> Vec<PathBuf> {
    let statuses = files.iter().filter_map(|file| file.metadata().ok());
    let linked: Vec<_> = statuses.filter(|it| it.is_file() && it.nlink() > 1).collect();
    let inodes: HashSet<_> = linked.iter().map(MetadataExt::ino).collect();
    let is_linked =
        |path: &Path| linked.iter().any(|it| Some(Identity::of(it)) == Identity::at(path));
    let (mut names, mut folders) = (Vec::new(), tops.to_vec());
    while let Some(folder) = folders.pop().filter(|_| !linked.is_empty()) {
        for child in fs::read_dir(folder).into_iter().flatten().flatten() {
            if child.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(child.path());
            } else if inodes.contains(&child.ino()) && is_linked(&child.path()) {
                names.push(child.path());
            }
        }
    }
    names
}
