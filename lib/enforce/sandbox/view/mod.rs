//! What of the host a server may see, looked up once and the same for every runtime.

mod binds;
mod forbidden;
mod git;
mod git_config;
mod hiding;
mod mounts;
mod names;
mod paths;
mod protected;
mod search;
pub mod system;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::host_programs::HostPrograms;
use crate::policy::config::Access;
use crate::policy::spec::Spec;
pub use binds::{Bind, seal_above_unnamable, take_late_binds};
use forbidden::Forbidden;
pub use forbidden::overlaps_secrets;
pub use git::Git;
pub use mounts::Mounted;
pub use names::SETTINGS;
pub use paths::{Exposure, Identity, ResolvedPath, Stamp};
pub use search::Search;

/// Something inside a mount that is shown differently from the rest of it.
#[derive(Clone, Debug)]
pub struct Overlay {
    pub source: ResolvedPath,
    /// `Write` marks a parent of a protected name, which is mounted only so it cannot be renamed.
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
    /// The searches for `hide` and `ignore`.
    pub searches: Vec<Search>,
    /// Overlays that the host may replace without ending the sandbox.
    pub unwatched: HashSet<PathBuf>,
    /// FIFOs and devices to hide, where neither a read-only mount nor Landlock would stop a write.
    pipes: Vec<ResolvedPath>,
    /// The top folders of the repositories in writable mounts.
    pub projects: Vec<PathBuf>,
    /// Protected names that cannot be overlaid, because they are missing or are links.
    pub unguarded: Vec<PathBuf>,
    /// Names that only an attack would make. The server is stopped if one appears.
    pub tripwires: Vec<PathBuf>,
    pub host_programs: HostPrograms,
    pub git: Option<Git>,
    /// What to tell the person at the start.
    pub notices: Vec<String>,
}

impl View {
    pub fn survey(spec: &Spec, code: &[PathBuf]) -> Result<Self> {
        let forbidden = Forbidden::here(spec)?;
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
        view.git = Git::of(&view.mounts, &view.host_programs, &mut view.notices)?;
        view.protect(spec)?;
        view.hide(spec)?;
        view.hide_pipes();
        view.hide_matches(spec)?;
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

    /// Whether Landlock allows writes in `mount` because a folder above it, or `/tmp`, is writable.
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
