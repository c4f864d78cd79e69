//! Notices changes to the code of a server in dev mode. The kernel reports them, so a look costs
//! the same for any size of folder. For other servers nothing is watched.

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};

use crate::base::files::{self, Stamp};
use crate::enforce::code;
use crate::os::Locked;
use crate::os::native::FolderEvents;
use crate::policy::config::Glob;
use crate::policy::spec::Spec;

/// Saves that are closer together than this are one change.
const QUIET: Duration = Duration::from_millis(300);
/// A folder that never rests holds calls no longer than this at a time.
const LONGEST_BURST: Duration = Duration::from_secs(5);
/// What changes when the code does not, such as an editor's swap and lock files.
const NOT_CODE: [&str; 7] = [".git", "__pycache__", ".*.sw?", "*~", ".#*", "#*#", "4913"];

#[derive(Default)]
pub struct CodeWatch(Mutex<Option<Watched>>);

struct Watched {
    folder: PathBuf,
    /// The folder's inode, which changes if the folder itself is replaced.
    inode: Option<u64>,
    ignored: Vec<Glob>,
    /// The config and the lock, whose changes need a restart only sometimes.
    settings: [PathBuf; 2],
    /// The code files that the entry names outside the folder.
    loads: Vec<(PathBuf, Option<Stamp>)>,
    events: FolderEvents,
    /// The time of the last change that no restart has followed yet.
    changed_at: Option<Instant>,
    /// A new folder could not be watched.
    failure: Option<io::Error>,
}

impl CodeWatch {
    /// Whether the code has changed since the last look.
    pub fn has_changed(&self) -> bool {
        self.0.locked().as_mut().is_some_and(Watched::look)
    }

    /// Watches the code of `spec` from now on, if it is in dev mode. Tells whether the code has
    /// changed since the last call, after waiting for the end of a burst of saves.
    pub fn follow(&self, spec: &Spec) -> Result<bool> {
        let Some(path) = spec.entry.path.as_ref().filter(|_| spec.entry.dev) else {
            *self.0.locked() = None;
            return Ok(false);
        };
        let folder = files::resolved(&spec.places.configured_path(path)?);
        let mut ignored = spec.entry.ignore.clone();
        ignored.extend(NOT_CODE.iter().filter_map(|glob| glob.parse().ok()));
        let has_changed = self.settle();
        let loads = code::loads(spec).into_iter().map(|file| (file.clone(), Stamp::of(&file)));
        let (loads, mut held) = (loads.collect(), self.0.locked());
        let watched = match &mut *held {
            Some(it) if it.folder == folder && it.ignored == ignored && it.failure.is_none() => it,
            other => other.insert(Watched::new(spec, folder, ignored)?),
        };
        watched.loads = loads;
        let failure = watched.failure.as_ref().map(|error| anyhow::anyhow!("{error}"));
        failure.map_or(Ok(has_changed), Err).context("its code cannot be watched for `dev`")
    }

    fn settle(&self) -> bool {
        let start = Instant::now();
        loop {
            let mut held = self.0.locked();
            let Some(watched) = held.as_mut() else { return false };
            watched.look();
            let Some(changed_at) = watched.changed_at else { return false };
            if changed_at.elapsed() >= QUIET || start.elapsed() >= LONGEST_BURST {
                watched.changed_at = None;
                return true;
            }
            drop(held);
            thread::sleep(QUIET / 6);
        }
    }
}

impl Watched {
    fn new(spec: &Spec, folder: PathBuf, ignored: Vec<Glob>) -> Result<Self> {
        let mut watched = Self {
            inode: inode_of(&folder),
            folder: folder.clone(),
            ignored,
            settings: [&spec.places.config, &spec.places.lock()].map(|it| files::resolved(it)),
            loads: Vec::new(),
            events: FolderEvents::new(true).context("its code cannot be watched for `dev`")?,
            changed_at: None,
            failure: None,
        };
        watched.add_tree(folder);
        Ok(watched)
    }

    fn look(&mut self) -> bool {
        let inode = inode_of(&self.folder);
        let is_same_folder = std::mem::replace(&mut self.inode, inode) == inode;
        let mut changed = match self.events.changes().filter(|_| is_same_folder) {
            Some(paths) => paths,
            None => vec![self.folder.clone()],
        };
        changed.retain(|path| self.is_code(path));
        let mut has_changed = !changed.is_empty();
        changed.into_iter().for_each(|path| self.add_tree(path));
        for (file, stamp) in &mut self.loads {
            has_changed |= std::mem::replace(stamp, Stamp::of(file)) != *stamp;
        }
        self.changed_at = has_changed.then(Instant::now).or(self.changed_at);
        has_changed
    }

    fn is_code(&self, path: &Path) -> bool {
        let inside = path.strip_prefix(&self.folder).unwrap_or(path);
        // What is gone may have been a folder.
        let is_folder = !path.is_file();
        !self.settings.iter().any(|file| file == path)
            && !self.ignored.iter().any(|glob| glob.matches(inside, is_folder))
    }

    /// Watches a folder and all below it. Links are not followed, since one could lead to where the
    /// server can write.
    fn add_tree(&mut self, top: PathBuf) {
        let mut folders = vec![top];
        while let Some(folder) = folders.pop() {
            match self.events.add(&folder) {
                Ok(()) => {}
                Err(error) if is_no_open_folder(&error) => continue,
                Err(error) => return self.failure = Some(error),
            }
            let children = fs::read_dir(&folder).into_iter().flatten().flatten();
            let children = children.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
            folders.extend(children.map(|it| it.path()).filter(|path| self.is_code(path)));
        }
    }
}

fn is_no_open_folder(error: &io::Error) -> bool {
    use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    matches!(error.kind(), NotFound | NotADirectory | PermissionDenied)
}

fn inode_of(folder: &Path) -> Option<u64> {
    folder.metadata().ok().map(|status| status.ino())
}
