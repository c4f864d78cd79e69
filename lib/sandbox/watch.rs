//! Notices when a protected name appears, and when a cover stops covering.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::view::{Exposure, Identity, View};
use crate::sys::confine::wakeups::Wakeup;

pub struct Watch<'a> {
    view: &'a View,
    unguarded: Vec<(&'a PathBuf, Option<Identity>)>,
    changes: Option<Wakeup>,
}

impl<'a> Watch<'a> {
    pub fn new(view: &'a View) -> Self {
        let folders: Vec<&Path> =
            view.covers.iter().filter_map(|c| c.found.path.parent()).collect();
        // Where the kernel has no watch to spare, the regular check has to do.
        let changes = (!folders.is_empty()).then(|| Wakeup::on_names_in(folders).ok()).flatten();
        let unguarded = view.unguarded.iter().map(|name| (name, Identity::at(name))).collect();
        Self { view, unguarded, changes }
    }

    pub fn wakeup(&self) -> Option<BorrowedFd<'_>> {
        self.changes.as_ref().map(AsFd::as_fd)
    }

    /// The kernel drops a mount when the host replaces the file under it, which would leave the new
    /// file open to the server.
    pub fn check_covers(&self) -> Result<()> {
        self.changes.as_ref().map(Wakeup::drain);
        for cover in &self.view.covers {
            if Identity::at(&cover.found.path) != Some(cover.found.identity) {
                let was =
                    if cover.exposure == Exposure::Hidden { "hidden from" } else { "safe from" };
                bail!(
                    "stopped, because {} was replaced on the host and is no longer {was} it; \
                     check that it is as you left it, and start the server again",
                    cover.found.path.display()
                );
            }
        }
        Ok(())
    }

    /// Each name is reported once.
    pub fn news(&mut self) -> Vec<String> {
        let changed = self.unguarded.extract_if(.., |(name, was)| Identity::at(name) != *was);
        let describe = |(name, was): (&PathBuf, Option<_>)| {
            let happened = if was.is_some() { "was replaced" } else { "appeared" };
            format!(
                "{} {happened} during the session, and programs on this machine run what it says; \
                 if that was not you, look at it before you open the project",
                name.display()
            )
        };
        changed.map(describe).collect()
    }
}
