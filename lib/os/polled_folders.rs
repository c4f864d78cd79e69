//! The paths that change in a set of folders, found by listing them again.
//!
//! macOS uses this. Its kqueue needs a descriptor for each file and reports no names, and FSEvents
//! needs a framework.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, io};

pub struct FolderEvents {
    all_changes: bool,
    folders: HashMap<PathBuf, Listing>,
    silent: (UnixStream, UnixStream),
}

/// A file's inode, and the time of its last change if that is watched.
type Stamp = (u64, Option<(i64, i64)>);

struct Listing {
    /// The folder's own stamp, if it is old enough that any later change must give another.
    settled: Option<Stamp>,
    names: HashMap<OsString, Stamp>,
}

impl FolderEvents {
    /// Reports names that appear. With `all_changes` it also reports writes, modes and removals.
    pub fn new(all_changes: bool) -> io::Result<Self> {
        Ok(Self { all_changes, folders: HashMap::new(), silent: UnixStream::pair()? })
    }

    pub fn add(&mut self, folder: &Path) -> io::Result<()> {
        let listing = Listing::of(folder, self.all_changes)?;
        // An earlier listing stays, so that what has changed since then is still reported.
        self.folders.entry(folder.to_owned()).or_insert(listing);
        Ok(())
    }

    /// What has changed since the last call. It is never `None`, which stands for lost events.
    pub fn changes(&mut self) -> Option<Vec<PathBuf>> {
        let (mut paths, all_changes) = (Vec::new(), self.all_changes);
        self.folders.retain(|folder, old| {
            let own = folder.symlink_metadata().ok().map(|status| stamp(&status, true));
            if !all_changes && own.is_some() && own == old.settled {
                return true;
            }
            let Ok(new) = Listing::of(folder, all_changes) else {
                // A folder that was closed, and not removed, may hide new names.
                paths.extend(own.map(|_| folder.clone()));
                return false;
            };
            let changed = new.names.iter().filter(|(name, now)| old.names.get(*name) != Some(now));
            let gone = old.names.keys().filter(|it| all_changes && !new.names.contains_key(*it));
            paths.extend(changed.map(|(name, _)| name).chain(gone).map(|name| folder.join(name)));
            *old = new;
            true
        });
        paths.sort();
        Some(paths)
    }

    /// Never becomes readable, so changes are found at the caller's next regular look.
    pub fn wakeup(&self) -> BorrowedFd<'_> {
        self.silent.0.as_fd()
    }
}

impl Listing {
    fn of(folder: &Path, all_changes: bool) -> io::Result<Self> {
        let status = folder.symlink_metadata()?;
        if !status.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        // Some file systems count time in steps of two seconds.
        let settled = (status.ctime() + 2 < now.cast_signed()).then(|| stamp(&status, true));
        let names = fs::read_dir(folder)?.flatten().filter_map(|entry| {
            let status = entry.metadata().ok()?;
            // A folder's time follows the names in it, which its own listing reports.
            Some((entry.file_name(), stamp(&status, all_changes && !status.is_dir())))
        });
        Ok(Self { settled, names: names.collect() })
    }
}

fn stamp(status: &fs::Metadata, with_time: bool) -> Stamp {
    (status.ino(), with_time.then(|| (status.ctime(), status.ctime_nsec())))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::os::{fd, process};

    #[test]
    fn new_names_are_reported_once_and_writes_only_on_request() {
        let top = tempfile::tempdir().unwrap();
        let at = |name: &str| top.path().join(name);
        for name in ["written", "removed", "replaced", "draft"] {
            fs::write(at(name), "").unwrap();
        }
        let [mut names, mut all] = [false, true].map(|it| FolderEvents::new(it).unwrap());
        names.add(top.path()).and(all.add(top.path())).unwrap();
        assert_eq!(all.add(&at("written")).unwrap_err().kind(), io::ErrorKind::NotADirectory);

        let changed_at = || stamp(&at("written").metadata().unwrap(), true);
        let before = changed_at();
        assert!(process::wait_until(|| {
            fs::write(at("written"), "x").is_ok() && changed_at() != before
        }));
        fs::create_dir(at("new")).unwrap();
        fs::remove_file(at("removed")).unwrap();
        fs::rename(at("draft"), at("replaced")).unwrap();
        names.add(top.path()).unwrap();
        assert_eq!(names.changes().unwrap(), ["new", "replaced"].map(at));
        assert_eq!(
            all.changes().unwrap(),
            ["draft", "new", "removed", "replaced", "written"].map(at)
        );
        assert_eq!([names.changes(), all.changes()], [Some(Vec::new()), Some(Vec::new())]);
        assert!(!fd::wait_readable(names.wakeup(), Some(Duration::ZERO)));
    }
}
