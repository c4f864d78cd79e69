//! One run's sockets and generated files, and the record from which a sweep cleans up after it.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::owner::Owner;
use crate::base::{digest, files};
use crate::os::socket::bind_unix;
use crate::os::{cgroup, process, processes};

/// The variable, holding a run's label, by which a sweep knows a bubblewrap that was left waiting.
pub const MARK: &str = "MCP_CONFINE_OWNER";

const FORMAT: u32 = 1;
const RECORD: &str = "run.json";
const LABEL_START: &str = "mcp-confine-";

/// The names of one run. Nothing exists under them until a [`RunFolder`] is made.
#[derive(Clone, Debug)]
pub struct RunName {
    pub owner: Owner,
    pub session: String,
    pub folder: PathBuf,
}

impl RunName {
    /// Names a run whose folder will be in `parent`.
    pub fn new(parent: &Path) -> Result<Self> {
        let (owner, session) = (Owner::this_process()?, digest::random_hex::<4>()?);
        // The owner is in the name, so a kill at any moment leaves no folder without one.
        let folder = parent.join(format!("run-{owner}.{session}"));
        Ok(Self { owner, session, folder })
    }

    pub fn of_folder(folder: &Path) -> Option<Self> {
        let (owner, session) =
            folder.file_name()?.to_str()?.strip_prefix("run-")?.split_once('.')?;
        Some(Self { owner: owner.parse().ok()?, session: session.into(), folder: folder.into() })
    }

    /// The name of its control groups, and the value of its [`MARK`].
    pub fn label(&self) -> String {
        format!("{LABEL_START}{}.{}", self.owner, self.session)
    }

    pub fn proxy_socket(&self) -> PathBuf {
        self.folder.join("proxy")
    }

    pub fn control_socket(&self) -> PathBuf {
        self.folder.join("control")
    }

    /// The copy of `mcp-init` that a virtual machine mounts.
    pub fn init(&self) -> PathBuf {
        self.folder.join("init")
    }

    /// Its control groups that still exist.
    pub fn groups(&self) -> BTreeSet<PathBuf> {
        let groups = self.record().into_iter().flat_map(|record| record.groups);
        groups.filter(|group| group.ends_with(self.label()) && group.exists()).collect()
    }

    pub fn record(&self) -> Option<Record> {
        let record: Record =
            serde_json::from_slice(&fs::read(self.folder.join(RECORD)).ok()?).ok()?;
        (record.format == FORMAT).then_some(record)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub server: String,
    pub runtime: String,
    groups: Vec<PathBuf>,
}

/// A run's private folder. It is removed when dropped, with the run's control groups.
pub struct RunFolder(pub RunName);

impl RunFolder {
    pub fn create(name: RunName) -> Result<Self> {
        let made = DirBuilder::new().mode(0o700).create(&name.folder);
        made.with_context(|| format!("cannot create {}", name.folder.display()))?;
        Ok(Self(name))
    }

    /// Records the run for a sweep. Call it before making anything that the record names.
    pub fn note(&self, server: &str, runtime: &str, groups: Vec<PathBuf>) -> Result<()> {
        let record =
            Record { format: FORMAT, server: server.into(), runtime: runtime.into(), groups };
        write(&self.0.folder.join(RECORD), &serde_json::to_vec(&record)?, 0o600)
    }
}

pub fn write(file: &Path, content: &[u8], mode: u32) -> Result<()> {
    let _ = fs::remove_file(file);
    fs::write(file, content)
        .and_then(|()| fs::set_permissions(file, Permissions::from_mode(mode)))
        .with_context(|| format!("cannot write {}", file.display()))
}

/// Listens on a socket that any user may open, since a container may run as another user. The
/// socket's folder must be private.
pub fn listen(socket: &Path) -> Result<UnixListener> {
    let bind = || -> io::Result<UnixListener> {
        let _ = fs::remove_file(socket);
        let listener = bind_unix(socket)?;
        fs::set_permissions(socket, Permissions::from_mode(0o666))?;
        Ok(listener)
    };
    bind().with_context(|| format!("cannot listen on {}", socket.display()))
}

/// Whose group this is, if it is named by a run's label.
pub fn owner_of_group(group: &Path) -> Option<Owner> {
    group.file_name()?.to_str()?.strip_prefix(LABEL_START)?.split_once('.')?.0.parse().ok()
}

/// Kills the processes in a run's control group, and removes it.
pub fn remove_group(group: &Path) -> Result<()> {
    let is_gone = process::wait_until(|| {
        for pid in cgroup::members(group) {
            let _ = processes::end(pid);
        }
        fs::remove_dir(group).is_ok() || !group.exists()
    });
    ensure!(is_gone, "its processes have not ended");
    Ok(())
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        // A group that is still busy stays on record for a sweep.
        if self.0.groups().iter().all(|group| remove_group(group).is_ok()) {
            let _ = files::remove_tree(&self.0.folder);
        }
    }
}
