//! Removing a tree that a server has made, however deep it is and whatever its modes.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io};

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag};
use nix::sys::stat::{FchmodatFlags, FileStat, Mode, fchmod, fchmodat, fstat};
use nix::unistd::{UnlinkatFlags, unlinkat};

const FOLDER: OFlag =
    OFlag::O_RDONLY.union(OFlag::O_DIRECTORY).union(OFlag::O_NOFOLLOW).union(OFlag::O_CLOEXEC);

/// A folder on the way from the root to the one that is being emptied.
struct Level {
    name: CString,
    status: FileStat,
    left: Vec<CString>,
}

/// Removes a file, or a folder with all that is in it. It follows no link, and goes on past
/// what it cannot remove. One that does not exist is no error.
///
/// It keeps only the current folder open and builds no paths, so depth is no obstacle.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    match root.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Ok(status) if !status.is_dir() => return fs::remove_file(root),
        status => status?,
    };
    let mut first_failure = Ok(());
    let mut note = |outcome: nix::Result<()>| {
        if first_failure.is_ok() && outcome != Err(Errno::ENOENT) {
            first_failure = outcome;
        }
    };
    let name = CString::new(root.as_os_str().as_bytes())?;
    let (mut here, top) = match enter(AT_FDCWD, &name) {
        Err(Errno::ENOENT) => return Ok(()),
        entered => entered?,
    };
    let mut levels = vec![top];
    while let Some(mut level) = levels.pop() {
        if let Some(child) = level.left.pop() {
            levels.push(level);
            let Err(failure) = unlinkat(&here, &*child, UnlinkatFlags::NoRemoveDir) else {
                continue;
            };
            match enter(&here, &child) {
                Ok((folder, level)) => {
                    here = folder;
                    levels.push(level);
                }
                // Another user's folder cannot be entered, but can still be removed if it is empty.
                Err(_) => note(unlinkat(&here, &*child, UnlinkatFlags::RemoveDir).or(Err(failure))),
            }
        } else if let Some(Level { status: expected, .. }) = levels.last() {
            here = Dir::openat(&here, "..", FOLDER, Mode::empty())?;
            let found = fstat(&here)?;
            if (found.st_dev, found.st_ino) != (expected.st_dev, expected.st_ino) {
                return Err(io::Error::other("a folder in it was moved meanwhile; try again"));
            }
            note(unlinkat(&here, &*level.name, UnlinkatFlags::RemoveDir));
        }
    }
    note(unlinkat(AT_FDCWD, &*name, UnlinkatFlags::RemoveDir));
    first_failure.map_err(|failure| match failure {
        Errno::EACCES | Errno::EPERM => io::Error::other(
            "it holds files of another user, such as a container's; \
             remove it with `podman unshare rm -rf`, or as root",
        ),
        other => other.into(),
    })
}

/// Opens and lists a folder, giving its owner full access to it first.
fn enter(parent: impl std::os::fd::AsFd + Copy, name: &CStr) -> nix::Result<(Dir, Level)> {
    let open = || Dir::openat(parent, name, FOLDER, Mode::empty());
    let mut folder = match open() {
        Err(Errno::EACCES) => {
            fchmodat(parent, name, Mode::S_IRWXU, FchmodatFlags::NoFollowSymlink)?;
            open()?
        }
        opened => opened?,
    };
    let status = fstat(&folder)?;
    if status.st_mode & 0o700 != 0o700 {
        let _ = fchmod(&folder, Mode::S_IRWXU);
    }
    // The walk later leaves through `..`, so check now that the folder is searchable.
    Dir::openat(&folder, ".", FOLDER, Mode::empty())?;
    let names = folder.iter().map(|entry| entry.map(|entry| entry.file_name().to_owned()));
    let mut left = names.collect::<nix::Result<Vec<_>>>()?;
    left.retain(|name| ![c".", c".."].contains(&name.as_c_str()));
    Ok((folder, Level { name: name.to_owned(), status, left }))
}
