//! Reading files up to a limit, without waiting on a named pipe that a server left in their place.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::encoding::{decode, with_line_feeds};
use crate::base::input_limits::describe_bytes;

/// Opens a file for reading. A named pipe is refused, since reading it could block for ever.
pub fn open_file(path: &Path) -> io::Result<File> {
    // A shell passes `<(command)` as such a path.
    if ["/dev/fd", "/dev/stdin", "/proc/self/fd"].iter().any(|own| path.starts_with(own)) {
        let mut file = File::open(path)?;
        // macOS copies the descriptor, so an earlier reader has moved this one's position too.
        if crate::os::IS_MACOS && file.metadata()?.is_file() {
            io::Seek::rewind(&mut file)?;
        }
        return Ok(file);
    }
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    match file.metadata()?.file_type() {
        kind if kind.is_fifo() => {
            Err(io::Error::other("it is a named pipe, not a file; remove it"))
        }
        kind if kind.is_dir() => Err(io::Error::from_raw_os_error(libc::EISDIR)),
        _ => Ok(file),
    }
}

/// The text of a file or pipe that the user named, or of stdin for `-`.
pub fn read_input(path: &Path, limit: usize) -> Result<String> {
    if path == Path::new("-") {
        return read_limited(io::stdin().lock(), limit).and_then(decode).context("standard input");
    }
    decode(read_file_or_pipe(path, limit)?).with_context(|| path.display().to_string())
}

/// The bytes of a file or pipe that the user named. It waits for a pipe's writer.
pub fn read_file_or_pipe(path: &Path, limit: usize) -> Result<Vec<u8>> {
    read_opened(path, File::open(path), limit)?.with_context(|| no_such_file(path))
}

/// The text of a file that must exist.
pub fn read_existing(path: &Path, limit: usize) -> Result<String> {
    read_text(path, limit)?.with_context(|| no_such_file(path))
}

/// The text of a file without its byte-order mark, or `None` if there is no such file.
pub fn read_text(path: &Path, limit: usize) -> Result<Option<String>> {
    let text = read_bytes(path, limit)?.map(decode).transpose();
    Ok(text.with_context(|| path.display().to_string())?.map(with_line_feeds))
}

/// The bytes of a file, or `None` if there is no such file.
pub fn read_bytes(path: &Path, limit: usize) -> Result<Option<Vec<u8>>> {
    read_opened(path, open_file(path), limit)
}

pub fn read_limited(source: impl Read, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8192);
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        bail!("larger than the limit of {}", describe_bytes(limit));
    }
    Ok(bytes)
}

/// The paths of all that is in a folder, in no order. A missing folder is empty.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || -> io::Result<_> {
        let entries = if_found(fs::read_dir(folder))?.into_iter().flatten();
        entries.map(|entry| Ok(entry?.path())).collect()
    };
    list().with_context(|| folder.display().to_string())
}

/// Turns the error that there is no such file into `None`.
pub fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn read_opened(path: &Path, opened: io::Result<File>, limit: usize) -> Result<Option<Vec<u8>>> {
    let read = || if_found(opened)?.map(|file| read_limited(file, limit)).transpose();
    read().with_context(|| path.display().to_string())
}

fn no_such_file(path: &Path) -> String {
    format!("{}: no such file", path.display())
}
