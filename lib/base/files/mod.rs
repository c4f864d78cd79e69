//! Reading files as people save them, replacing them whole or not at all, and removing them.

mod drafts;
mod encoding;
mod paths;
mod read;
mod remove;
mod write;

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};

pub use drafts::{Keeper, abandoned_drafts, remove_drafts};
pub use encoding::{decode, encode_like, line_ending, normalize_line_endings};
pub use paths::{folder_of, links_on_the_way, resolved};
pub use read::{
    if_found, list, open_file, read_bytes, read_existing, read_file_or_pipe, read_input,
    read_limited, read_text,
};
pub use remove::remove_tree;
pub use write::{edit_text, replace, replace_from, write_private};

/// An exclusive lock on a folder, released on drop. It is not re-entrant.
#[must_use]
pub struct FolderLock {
    _held: File,
}

/// Locks a folder against other writers. Use it only where no server can open the folder, since any
/// reader could hold the lock for ever. For the user's own files, use [`edit_text`].
pub fn lock_folder(folder: &Path) -> Result<FolderLock> {
    let lock = || -> io::Result<FolderLock> {
        let held = File::open(folder)?;
        held.lock()?;
        Ok(FolderLock { _held: held })
    };
    lock().with_context(|| format!("cannot lock {}", folder.display()))
}

/// Creates a folder, and any missing parent, for this user alone.
pub fn private_folder(folder: impl Into<PathBuf>) -> Result<PathBuf> {
    let folder = folder.into();
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder)
}

/// Enough of a file's status to tell that it has not changed, without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    /// Reads a file's stamp, or `None` if the file cannot be reached.
    pub fn of(path: &Path) -> Option<Self> {
        let status = fs::metadata(path).ok()?;
        Some(Self {
            inode: status.ino(),
            size: status.size(),
            changed: (status.ctime(), status.ctime_nsec()),
        })
    }

    pub fn changed_at(&self) -> SystemTime {
        UNIX_EPOCH + Duration::new(self.changed.0.cast_unsigned(), self.changed.1 as u32)
    }
}
