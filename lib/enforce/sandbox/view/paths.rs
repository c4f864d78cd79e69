//! Files of the host, and how much of each a server is shown.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::os::native;
use crate::policy::config::Access;

/// A file's device and inode numbers, which identify it under any name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    device: u64,
    pub inode: u64,
}

impl Identity {
    pub fn of(status: &Metadata) -> Self {
        Self { device: status.dev(), inode: status.ino() }
    }

    /// The identity of what is at `path`, without following a final link.
    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::of)
    }
}

/// What a virtual machine's shares pass on of a file: its kind, and when it was last written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    is_folder: bool,
    /// Seconds and nanoseconds.
    written: (i64, i64),
}

impl Stamp {
    pub fn of(status: &Metadata) -> Self {
        Self { is_folder: status.is_dir(), written: (status.mtime(), status.mtime_nsec()) }
    }

    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }

    /// Whether this, seen through a share, fits a file that the host saw before and after.
    pub fn is_between(self, before: Self, after: Self) -> bool {
        // Some shares give whole seconds.
        let earliest = if self.written.1 == 0 { (before.written.0, 0) } else { before.written };
        self.is_folder == after.is_folder && (earliest..=after.written).contains(&self.written)
    }
}

/// A file or folder of the host, after following links.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResolvedPath {
    pub path: PathBuf,
    pub identity: Identity,
    pub mode: u32,
    pub is_folder: bool,
}

impl ResolvedPath {
    pub fn at(path: &Path) -> io::Result<Self> {
        let (path, status) = native::resolve(path)?;
        Ok(Self {
            path,
            identity: Identity::of(&status),
            mode: status.mode(),
            is_folder: status.is_dir(),
        })
    }
}

/// What a server may do with a path, in rising order of strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    Write,
    Read,
    Hidden,
}

impl From<Access> for Exposure {
    fn from(access: Access) -> Self {
        if access == Access::Write { Self::Write } else { Self::Read }
    }
}
