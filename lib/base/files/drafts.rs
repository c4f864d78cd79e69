//! Drafts: the temporary files that are renamed over a file to replace it.
//!
//! A draft may hold a key, and a killed command leaves it behind. Its writer keeps it locked, so
//! one that can be locked is abandoned.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::read::{if_found, open_file};

const PREFIX: &str = ".mcp-confine-";
/// The ending of a draft's name. Drafts of release 0.1.0 have none.
const SUFFIX: &str = ".draft";
const RANDOM_LETTERS: usize = 6;

/// Whose files a folder holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keeper {
    Toolkit,
    /// The user's own folder, where a name such as `.mcp-confine-backup` must not be taken for a
    /// draft.
    Person,
}

pub(super) fn new_draft(folder: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).rand_bytes(RANDOM_LETTERS).suffix(SUFFIX);
    // Retry, since another command may remove the new draft just before it is locked.
    for _ in 0..100 {
        let draft = builder.tempfile_in(folder)?;
        let is_taken = matches!(draft.as_file().try_lock(), Err(TryLockError::WouldBlock));
        if !is_taken && draft.as_file().metadata()?.nlink() > 0 {
            return Ok(draft);
        }
    }
    Err(io::Error::other("another program keeps taking its draft"))
}

/// The abandoned drafts in a folder, each with a lock to hold while it is removed.
pub fn abandoned_drafts(
    folder: &Path,
    keeper: Keeper,
) -> impl Iterator<Item = (PathBuf, File)> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(move |entry| {
        if !is_draft(entry.file_name().to_str()?, keeper) || !entry.file_type().ok()?.is_file() {
            return None;
        }
        let held = open_file(&entry.path()).ok()?;
        held.try_lock().ok().map(|()| (entry.path(), held))
    })
}

pub fn remove_drafts(folder: &Path, keeper: Keeper) -> io::Result<()> {
    let mut drafts = abandoned_drafts(folder, keeper);
    drafts.try_for_each(|(draft, _held)| if_found(fs::remove_file(draft)).map(drop))
}

fn is_draft(name: &str, keeper: Keeper) -> bool {
    let Some(rest) = name.strip_prefix(PREFIX) else { return false };
    let random = rest.strip_suffix(SUFFIX).unwrap_or(rest);
    random.len() == RANDOM_LETTERS
        && random.bytes().all(|letter| letter.is_ascii_alphanumeric())
        && (keeper == Keeper::Toolkit || !rest.bytes().all(|letter| letter.is_ascii_lowercase()))
}
