//! Reading files as people save them, and replacing them whole or not at all.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use crate::base::input_limits::describe_bytes;

/// The text of a file, or of stdin for `-`.
pub fn read_input(path: &Path, limit: usize) -> Result<String> {
    if path == Path::new("-") {
        return decode(read_limited(io::stdin().lock(), limit).context("standard input")?)
            .context("standard input");
    }
    read_text(path, limit)?.with_context(|| format!("{}: no such file", path.display()))
}

/// The text of a file without its byte-order mark, or `None` if there is no such file.
pub fn read_text(path: &Path, limit: usize) -> Result<Option<String>> {
    let bytes = read_bytes(path, limit)?;
    bytes.map(decode).transpose().with_context(|| path.display().to_string())
}

/// The bytes of a file, or `None` if there is no such file.
pub fn read_bytes(path: &Path, limit: usize) -> Result<Option<Vec<u8>>> {
    match File::open(path) {
        Ok(file) => read_limited(file, limit).map(Some),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
    .with_context(|| path.display().to_string())
}

pub fn read_limited(source: impl Read, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8192);
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        bail!("larger than the limit of {}", describe_bytes(limit));
    }
    Ok(bytes)
}

/// UTF-8, or the UTF-16 that PowerShell and Notepad write, with any byte-order mark removed.
pub fn decode(mut bytes: Vec<u8>) -> Result<String> {
    match bytes[..] {
        [0xff, 0xfe, ..] => return decode_utf16(&bytes[2..], u16::from_le_bytes),
        [0xfe, 0xff, ..] => return decode_utf16(&bytes[2..], u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, ..] => drop(bytes.drain(..3)),
        _ => {}
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + memchr::memchr_iter(b'\n', valid).count();
        anyhow!("line {line} is not UTF-8; save the file as UTF-8")
    })
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, rest) = bytes.as_chunks();
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<String, _>>()
        .ok()
        .filter(|_| rest.is_empty())
        .context("damaged UTF-16; save the file as UTF-8")
}

/// Replaces a file so that a crash or a full disk leaves the old or the new one, whole.
///
/// A link is written through, and an existing file keeps its mode; a new one gets `new_mode`.
pub fn replace(path: &Path, content: &[u8], new_mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let mode = fs::metadata(&target).map_or(new_mode, |old| old.mode() & 0o777);
        let folder = folder_of(&target);
        let mut draft = tempfile::Builder::new().prefix(".mcp-confine-").tempfile_in(folder)?;
        draft.write_all(content)?;
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        draft.as_file().sync_all()?;
        draft.persist(&target)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file that only this user can read, and that is not worth a wait for the disk.
pub fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    let mut options = File::options();
    options.write(true).create(true).truncate(true).mode(0o600);
    let written = options.open(path).and_then(|mut file| file.write_all(content));
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The path with the links of its existing part resolved.
pub fn resolved(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => resolved(parent).join(name),
        _ => path.to_owned(),
    }
}

/// The links that `path` passes through, also by way of other links, each where it really is.
pub fn links_on_the_way(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let (mut links, mut paths) = (Vec::new(), vec![path.to_owned()]);
    while let Some(path) = paths.pop() {
        for link in path.ancestors() {
            let (Ok(target), Some(name)) = (link.read_link(), link.file_name()) else { continue };
            let folder = resolved(folder_of(link));
            if !links.contains(&folder.join(name)) {
                links.push(folder.join(name));
                paths.push(folder.join(target));
            }
        }
    }
    links.into_iter()
}

/// Keeps other writers out of a folder until it is dropped. It is not re-entrant.
#[must_use]
pub struct FolderLock {
    _held: File,
}

/// Locks the folder itself, so that no lock file is left beside the person's files.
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

/// Also if a server has left folders in it that are closed to their owner.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    if fs::remove_dir_all(root).is_ok() || !root.exists() {
        return Ok(());
    }
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        let entries = fs::read_dir(folder)?.flatten();
        folders
            .extend(entries.filter(|e| e.file_type().is_ok_and(|t| t.is_dir())).map(|e| e.path()));
    }
    fs::remove_dir_all(root)
}

/// Enough of a file's status to tell that it has not changed, without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    /// `None` if the file cannot be reached.
    pub fn of(path: &Path) -> Option<Self> {
        let status = fs::metadata(path).ok()?;
        Some(Self {
            inode: status.ino(),
            size: status.size(),
            changed: (status.ctime(), status.ctime_nsec()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_utf16_decode_to_the_same_text() {
        assert_eq!(decode(b"\xef\xbb\xbfa".to_vec()).unwrap(), "a");
        assert_eq!(decode(b"\xff\xfea\0".to_vec()).unwrap(), "a");
        assert_eq!(decode(b"\xfe\xff\0a".to_vec()).unwrap(), "a");
        let error = decode(b"a\ncaf\xe9".to_vec()).unwrap_err();
        assert_eq!(error.to_string(), "line 2 is not UTF-8; save the file as UTF-8");
    }

    #[test]
    fn replacing_keeps_a_link_and_the_mode() {
        let folder = tempfile::tempdir().unwrap();
        let (real, link) = (folder.path().join("real"), folder.path().join("link"));
        replace(&real, b"old", 0o640).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        replace(&link, b"new", 0o600).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&real).unwrap(), b"new");
        assert_eq!(fs::metadata(&real).unwrap().mode() & 0o777, 0o640);
    }
}
