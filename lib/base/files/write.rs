//! Replacing a file whole or not at all, and editing one that others may be editing too.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::drafts::{Keeper, new_draft, remove_drafts};
use super::encoding::{decode, encode_like, line_ending, with_line_feeds};
use super::paths::folder_of;
use super::read::{if_found, read_bytes};

const MOST_LINKS: usize = 40;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Replaces a file atomically: a crash or a full disk leaves either the old or the new content.
///
/// A link is written through. An existing file keeps its owner, group and mode. A new one gets
/// `new_mode`, and if root makes it, the owner of its folder.
pub fn replace(path: &Path, content: &[u8], new_mode: u32) -> Result<()> {
    replace_from(None, path, content, new_mode)
}

/// Like [`replace`], but writes the draft in `private` if that is on the same file system. A kill
/// then leaves no copy of `content` beside the file, where it might be committed.
pub fn replace_from(
    private: Option<&Path>,
    path: &Path,
    content: &[u8],
    new_mode: u32,
) -> Result<()> {
    let write = || -> io::Result<()> {
        let target = end_of_links(path)?;
        let folder = folder_of(&target);
        let (model, mode) = match if_found(fs::metadata(&target))? {
            Some(old) => (old.clone(), old.mode() & 0o777),
            None => (fs::metadata(folder)?, new_mode),
        };
        let write_from = |drafts: &Path| -> io::Result<()> {
            let mut draft = new_draft(drafts)?;
            draft.write_all(content)?;
            let file = draft.as_file();
            // Only root can change the owner. Other users can at least keep the group, if they are
            // in it.
            if fchown(file, Some(model.uid()), Some(model.gid())).is_err() {
                let _ = fchown(file, None, Some(model.gid()));
            }
            file.set_permissions(Permissions::from_mode(mode))?;
            file.sync_all()?;
            draft.persist(&target).map(drop).map_err(|failed| failed.error)
        };
        // A draft that cannot be removed does not stop this write; `mcp-sweep` reports it.
        let _ = remove_drafts(folder, Keeper::Person);
        match write_from(private.unwrap_or(folder)) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => write_from(folder),
            written => written,
        }?;
        File::options().read(true).custom_flags(libc::O_DIRECTORY).open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Follows links to the file that should be written. A dangling link is followed only if its target
/// has the same name, or a cloned repository could link `mcp.lock` to a missing `~/.profile`.
fn end_of_links(path: &Path) -> io::Result<PathBuf> {
    let follow = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
    let steps = std::iter::successors(Some(path.to_owned()), follow);
    let end = steps.take(MOST_LINKS).last().unwrap_or_default();
    if end.file_name() != path.file_name() && !end.try_exists()? {
        let end = end.display();
        return Err(io::Error::other(format!(
            "it is a link to {end}, which does not exist; create that, or remove the link"
        )));
    }
    Ok(end)
}

/// Edits a file under a lock. `change` returns the new text, or `None` to leave the file alone. The
/// encoding and line endings are kept, and a missing file counts as empty.
pub fn edit_text(
    path: &Path,
    limit: usize,
    new_mode: u32,
    change: impl FnOnce(&str) -> Result<Option<String>>,
) -> Result<()> {
    let _others_wait = wait_for_other_editors();
    let original = read_bytes(path, limit)?.unwrap_or_default();
    let old = decode(original.clone()).with_context(|| path.display().to_string())?;
    let ending = line_ending(&old);
    let Some(mut new) = change(&with_line_feeds(old))? else { return Ok(()) };
    if ending != "\n" {
        new = new.replace("\r\n", "\n").replace('\n', ending);
    }
    let (new, shown) = (encode_like(&original, &new), path.display());
    if new == original {
        return Ok(());
    }
    ensure!(new.len() <= limit, "{shown} is left as it was: it would pass its size limit");
    ensure!(
        read_bytes(path, limit)?.unwrap_or_default() == original,
        "{shown} changed meanwhile, and is left as it is; try again"
    );
    replace(path, &new, new_mode)
}

/// Takes the lock that serialises edits. It is on `/`, which every user can open and no sandbox
/// can: a server could lock a file beside the config, and users do not share a data folder.
///
/// The wait is bounded, since a real edit holds the lock for only milliseconds.
fn wait_for_other_editors() -> Option<File> {
    let (root, started) = (File::open("/").ok()?, Instant::now());
    while matches!(root.try_lock(), Err(TryLockError::WouldBlock))
        && started.elapsed() < LONGEST_WAIT
    {
        thread::sleep(Duration::from_millis(2));
    }
    Some(root)
}

/// Writes a file that only this user can read, without syncing it to disk.
pub fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    let mut options = File::options();
    options.write(true).create(true).truncate(true).mode(0o600);
    let written = options.open(path).and_then(|mut file| file.write_all(content));
    written.with_context(|| format!("cannot write {}", path.display()))
}
