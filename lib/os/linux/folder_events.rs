//! The paths that change in a set of folders.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify, WatchDescriptor};

pub struct FolderEvents {
    inotify: Inotify,
    flags: Flags,
    folders: HashMap<WatchDescriptor, PathBuf>,
}

impl FolderEvents {
    /// Reports names that appear. With `all_changes` it also reports writes, modes and removals.
    pub fn new(all_changes: bool) -> io::Result<Self> {
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK);
        let mut flags = Flags::IN_CREATE | Flags::IN_MOVED_TO;
        if all_changes {
            flags |= Flags::IN_MODIFY | Flags::IN_ATTRIB | Flags::IN_DELETE | Flags::IN_MOVED_FROM;
        }
        Ok(Self { inotify: inotify.map_err(explain)?, flags, folders: HashMap::new() })
    }

    pub fn add(&mut self, folder: &Path) -> io::Result<()> {
        let flags = self.flags | Flags::IN_ONLYDIR | Flags::IN_DONT_FOLLOW;
        let watch = self.inotify.add_watch(folder, flags).map_err(explain)?;
        self.folders.insert(watch, folder.to_owned());
        Ok(())
    }

    /// What has changed since the last call, or `None` if the kernel lost track. It never blocks.
    pub fn changes(&mut self) -> Option<Vec<PathBuf>> {
        let (mut paths, mut is_whole) = (Vec::new(), true);
        // A bound on the reads, so that a busy folder cannot hold the caller.
        for event in (0..256).map_while(|_| self.inotify.read_events().ok()).flatten() {
            is_whole &= !event.mask.contains(Flags::IN_Q_OVERFLOW);
            if event.mask.contains(Flags::IN_IGNORED) {
                self.folders.remove(&event.wd);
            }
            paths.extend(self.folders.get(&event.wd).zip(event.name).map(|(at, it)| at.join(it)));
        }
        paths.sort();
        paths.dedup();
        is_whole.then_some(paths)
    }

    /// Becomes readable when there are changes.
    pub fn wakeup(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}

fn explain(errno: Errno) -> io::Error {
    let limit = match errno {
        Errno::ENOSPC => "max_user_watches",
        Errno::EMFILE => "max_user_instances",
        other => return other.into(),
    };
    io::Error::other(format!("the kernel can watch no more; raise the sysctl fs.inotify.{limit}"))
}
