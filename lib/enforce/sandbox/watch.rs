//! Notices when a protected name appears, when the host replaces a protected file, and when
//! there is a new file to hide.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Result, bail};

use super::view::{Identity, Search, View};
use crate::base::digest::random_hex;
use crate::os::native::{self, FolderEvents};

/// The error of a sandbox that no longer protects this path.
#[derive(Debug)]
pub struct Replaced(PathBuf);

impl fmt::Display for Replaced {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "stopped, because {} was replaced on the host, or is new; a new start protects the new file",
            self.0.display()
        )
    }
}

pub struct Watch<'a> {
    view: &'a View,
    unguarded: Vec<(&'a PathBuf, Option<Identity>)>,
    changes: Option<File>,
    /// The names that appear where `hide` and `ignore` could match.
    new_names: Option<FolderEvents>,
}

impl<'a> Watch<'a> {
    pub fn new(view: &'a View) -> Self {
        let names = view.overlays.iter().map(|overlay| &overlay.source.path).chain(&view.tripwires);
        let folders: Vec<&Path> = names.filter_map(|name| name.parent()).collect();
        // If the kernel has no watch to spare, the periodic check still finds changes.
        let changes = (!folders.is_empty()).then(|| native::watch_folders(&folders).ok()).flatten();
        let unguarded = view.unguarded.iter().map(|name| (name, Identity::at(name))).collect();
        Self { view, unguarded, changes, new_names: None }
    }

    pub fn wakeup_for_new_names(&self) -> Option<BorrowedFd<'_>> {
        self.new_names.as_ref().map(FolderEvents::wakeup)
    }

    /// Fails if `hide` or `ignore` matches a name that was not there at the start. The first call
    /// searches everything, and later ones only what is new.
    pub fn check_new_names(&mut self) -> Result<()> {
        let searches: Vec<&Search> = self.view.searches.iter().filter(|it| it.is_watched).collect();
        let (new, events) = match &mut self.new_names {
            _ if searches.is_empty() => return Ok(()),
            Some(events) => (events.changes(), events),
            none => (None, none.insert(FolderEvents::new(false)?)),
        };
        for search in searches {
            let starts = new.as_deref().unwrap_or(std::slice::from_ref(&search.top));
            for start in starts.iter().filter(|start| start.starts_with(&search.top)) {
                let found = search.matches_at(start, Some(events))?;
                // A name that is reported was made anew, even if the start had one like it.
                let is_new = |path: &&PathBuf| new.is_some() || !search.found.contains(*path);
                if let Some(path) = found.iter().find(is_new) {
                    bail!(Replaced(path.clone()));
                }
            }
        }
        Ok(())
    }

    pub fn wakeup(&self) -> Option<BorrowedFd<'_>> {
        self.changes.as_ref().map(AsFd::as_fd)
    }

    /// Fails if a tripwire has appeared or an overlaid file was replaced. The kernel drops a mount
    /// when the host replaces the file under it, which leaves the new file open to the server.
    pub fn check_overlays(&self) -> Result<()> {
        let _ = self.changes.as_ref().map(|mut changes| changes.read(&mut [0; 16 * 1024]));
        if let Some(name) = self.tripped().next() {
            bail!("stopped, because {} appeared", name.display());
        }
        let overlays = self.view.overlays.iter();
        for overlay in overlays.filter(|it| !self.view.unwatched.contains(&it.source.path)) {
            if Identity::at(&overlay.source.path) != Some(overlay.source.identity) {
                bail!(Replaced(overlay.source.path.clone()));
            }
        }
        Ok(())
    }

    fn tripped(&self) -> impl Iterator<Item = &PathBuf> {
        self.view.tripwires.iter().filter(|name| Identity::at(name).is_some())
    }

    /// Moves aside the tripwires that appeared, and says so. Call it once the sandbox has ended.
    pub fn disarm(&self) -> Vec<String> {
        let disarm = |name: &PathBuf| {
            let aside =
                name.with_extension(format!("disabled-{}", random_hex::<4>().unwrap_or_default()));
            let outcome = match fs::rename(name, &aside) {
                Ok(()) => format!("it is now {}", aside.display()),
                Err(error) => {
                    format!("it could not be moved ({error}): REMOVE IT before you run git")
                }
            };
            format!(
                "{} would make git run the server's hooks; {outcome}. Do not trust this server",
                name.display()
            )
        };
        self.tripped().map(disarm).collect()
    }

    /// Describes the unguarded names that have changed. Each is reported once.
    pub fn new_notices(&mut self) -> Vec<String> {
        let changed = self.unguarded.extract_if(.., |(name, was)| Identity::at(name) != *was);
        let describe = |(name, was): (&PathBuf, Option<_>)| {
            let happened = if was.is_some() { "was replaced" } else { "appeared" };
            format!(
                "{} {happened} during the session, and programs on this machine run what it says; \
                 if that was not you, look at it before you open the project",
                name.display()
            )
        };
        changed.map(describe).collect()
    }
}

/// The protected files nearest to the top of the mounts, each with its inode. A guard looks at them
/// before each call, and so need not wait for this process to notice that one was replaced.
pub fn nearest_files(view: &View) -> Vec<(String, u64)> {
    const MOST: usize = 16;
    let sources = view.overlays.iter().map(|overlay| &overlay.source);
    let mut files: Vec<_> = sources.filter(|source| !source.is_folder).collect();
    files.sort_by_cached_key(|file| file.path.components().count());
    let named =
        files.iter().filter_map(|it| Some((it.path.to_str()?.to_owned(), it.identity.inode)));
    named.take(MOST).collect()
}
