//! What of the host a server may see, looked up once and the same for every runtime.

mod binds;
mod forbidden;
mod git;
mod git_config;
mod mounts;
mod names;
mod protected;
pub mod system;

use std::collections::HashMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::base::files::{links_on_the_way, resolved};
use crate::base::host_programs::HostPrograms;
use crate::os::linux::descriptors;
use crate::policy::config::Access;
use crate::policy::spec::Spec;
pub use binds::{Bind, Exposure, seal_above_unnamable, take_late_binds};
use forbidden::Forbidden;
pub use git::Git;
pub use mounts::Mounted;
pub use names::SETTINGS;

/// Which file something is, whatever it is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    device: u64,
    inode: u64,
}

impl Identity {
    pub fn of(status: &Metadata) -> Self {
        Self { device: status.dev(), inode: status.ino() }
    }

    /// Of the name itself, if it is a link.
    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::of)
    }
}

/// A file or folder of the host. Its path and identity come from one descriptor, so they agree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResolvedPath {
    /// Has no links in it.
    pub path: PathBuf,
    pub identity: Identity,
    pub mode: u32,
    pub is_folder: bool,
}

impl ResolvedPath {
    pub fn at(path: &Path) -> io::Result<Self> {
        let held = descriptors::open_path(path)?;
        let status = held.metadata()?;
        Ok(Self {
            path: descriptors::real_path(&held)?,
            identity: Identity::of(&status),
            mode: status.mode(),
            is_folder: status.is_dir(),
        })
    }
}

/// Something inside a mount that is shown differently from the rest of it.
#[derive(Clone, Debug)]
pub struct Overlay {
    pub source: ResolvedPath,
    /// `Write` is a folder on the way to a protected name. As a mount point it cannot be renamed.
    pub exposure: Exposure,
}

#[derive(Clone, Debug, Default)]
pub struct View {
    pub mounts: Vec<Mounted>,
    /// The code and its interpreter, each with the path at which it is seen.
    pub code: Vec<(ResolvedPath, PathBuf)>,
    pub overlays: Vec<Overlay>,
    /// `overlays` by path.
    overlaid: HashMap<PathBuf, Exposure>,
    /// FIFOs and devices to hide, where neither a read-only mount nor Landlock would stop a write.
    pipes: Vec<ResolvedPath>,
    /// The top folders of the repositories in writable mounts.
    pub projects: Vec<PathBuf>,
    /// Protected names that no mount can hold, because they are missing or are links.
    pub unguarded: Vec<PathBuf>,
    /// Names that only an attack would make. They cannot be held either, so they are watched.
    pub tripwires: Vec<PathBuf>,
    pub host_programs: HostPrograms,
    pub git: Option<Git>,
    /// For the person, at the start.
    pub notices: Vec<String>,
}

impl View {
    pub fn survey(spec: &Spec, code: &[PathBuf]) -> Result<Self> {
        let forbidden = Forbidden::here(&spec.places)?;
        let mut view = Self { mounts: mounts::resolve(spec, &forbidden)?, ..Self::default() };
        for path in code {
            let source =
                ResolvedPath::at(path).with_context(|| format!("its code, {}", path.display()))?;
            view.code.push((source, path.clone()));
        }
        forbidden.check_code(spec, view.code.iter().map(|(source, _)| source.path.clone()))?;
        view.keep_settings_from_being_made(spec)?;
        view.host_programs = HostPrograms::of(&spec.places)?;
        for mount in view.mounts.iter().filter(|mount| mount.access == Access::Write) {
            view.host_programs.distrust(&mount.source.path);
        }
        view.git = Git::of(&view)?;
        view.protect(spec)?;
        view.hide(spec)?;
        view.hide_pipes();
        forbidden.check_own_are_unseen()?;
        Ok(view)
    }

    /// Adds a folder that a one-off task works in. The rules for mounts do not apply to it.
    pub fn add_work_folder(&mut self, folder: &Path) -> Result<()> {
        let source = ResolvedPath::at(folder).with_context(|| folder.display().to_string())?;
        self.code.retain(|(code, _)| !code.path.starts_with(&source.path));
        let (written, aliases) = (folder.display().to_string(), vec![folder.to_owned()]);
        self.mounts.push(Mounted { source, written, access: Access::Write, aliases });
        Ok(())
    }

    /// The innermost mount that holds `path`.
    pub fn mount_of(&self, path: &Path) -> Option<&Mounted> {
        let holders = self.mounts.iter().filter(|mount| path.starts_with(&mount.source.path));
        holders.max_by_key(|mount| mount.source.path.as_os_str().len())
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        let Some(mount) = self.mount_of(path) else { return false };
        let mut inside = path.ancestors().take_while(|up| up.starts_with(&mount.source.path));
        let is_sealed = |up: &Path| self.overlaid.get(up).is_some_and(|it| *it != Exposure::Write);
        mount.access == Access::Write && !inside.any(is_sealed)
    }

    /// Landlock's rights reach all the way down from a folder, and `/tmp` is writable in namespaces.
    pub fn is_below_writable(&self, mount: &Mounted) -> bool {
        let mut paths = mount.aliases.iter().chain([&mount.source.path]);
        paths
            .any(|path| path.starts_with("/tmp") || path.ancestors().any(|up| self.is_writable(up)))
    }

    pub fn hides_a_system_file(&self) -> bool {
        self.overlays.iter().any(|overlay| system::shows(&overlay.source.path))
    }

    pub fn can_write_anything(&self) -> bool {
        self.mounts.iter().any(|mount| mount.access == Access::Write)
    }
}
