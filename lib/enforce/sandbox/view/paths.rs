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
