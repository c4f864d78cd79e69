//! Names that a server may not create. No mount can protect them, since they are missing or links.
//!
//! The broker checks a call's path and then lets the kernel run the call. That stops a server that
//! was talked into writing such a name. It does not stop code that is written to get past it, for
//! example by changing the path after the check.

use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use crate::os::spellings::folded;

/// Everything is kept and compared with its case folded, since some file systems ignore case.
pub struct Reserved {
    paths: BTreeSet<PathBuf>,
    projects: HashSet<PathBuf>,
    names: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Making {
    /// A file that is opened for writing, through any link.
    File,
    /// An empty folder or a special file, which fails if the name exists.
    Empty,
    /// A link or a renamed folder, which can bring names below it.
    Tree,
}

impl Reserved {
    /// Nothing may be made or written at or below `paths`, and none of `names` may be made directly
    /// in one of `projects`.
    pub fn new(
        paths: impl Iterator<Item = PathBuf>,
        projects: impl Iterator<Item = PathBuf>,
        names: &[&str],
    ) -> Self {
        Self {
            paths: paths.map(folded).collect(),
            projects: projects.map(folded).collect(),
            names: names.iter().map(folded).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.projects.is_empty()
    }

    /// Whether creating `path` is forbidden. It must have no link above its last part.
    pub(super) fn forbids(&self, written: &Path, making: Making) -> bool {
        let path = &*folded(written);
        let is_setting = self.names.iter().any(|name| path.ends_with(name))
            && path.parent().is_some_and(|folder| self.projects.contains(folder));
        let mut later = self.paths.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        let holds_one =
            making == Making::Tree && later.next().is_some_and(|it| it.starts_with(path));
        (is_setting || holds_one || path.ancestors().any(|up| self.paths.contains(up)))
            && (making != Making::Empty || written.symlink_metadata().is_err())
    }
}
