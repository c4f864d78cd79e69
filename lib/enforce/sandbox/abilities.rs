//! What a runtime can do. The plan and the supervisor ask these questions, and never which runtime
//! they have.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::control::{Isolation, NameRange};
use super::view::{Exposure, View};
use crate::policy::config::{Access, Entry};

#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    pub isolation: Isolation,
    /// It can hide a file, or keep one read-only, inside a mount.
    pub overlays_files: bool,
    /// It gives the server a network of its own, whose only way out is the proxy.
    pub owns_network: bool,
    /// The addresses that it can give to names.
    pub name_range: NameRange,
    /// A mounted file has the host's device and inode numbers, by which `mcp-init` verifies it.
    /// A runtime without this verifies its mounts itself, as it launches.
    pub shares_inodes: bool,
    /// `mcp-init` inherits descriptors, so it needs no socket file to reach `mcp-run`.
    pub passes_descriptors: bool,
    /// It runs an image in place of the host's programs, and makes its own control groups.
    pub runs_images: bool,
    /// It can cap the size of the server's temporary folder.
    pub caps_tmp: bool,
}

impl Abilities {
    /// Those of a plain child process.
    pub const CHILD_PROCESS: Self = Self {
        isolation: Isolation::None,
        overlays_files: false,
        owns_network: false,
        name_range: NameRange::Loopback,
        shares_inodes: true,
        passes_descriptors: true,
        runs_images: false,
        caps_tmp: false,
    };

    /// Those of an engine on this kernel.
    pub const CONTAINER: Self = Self {
        isolation: Isolation::Namespaces,
        overlays_files: true,
        owns_network: true,
        name_range: NameRange::Loopback,
        shares_inodes: true,
        passes_descriptors: false,
        runs_images: true,
        caps_tmp: true,
    };

    pub fn confines(self) -> bool {
        self.isolation != Isolation::None
    }

    /// Whether the server has its own paths and process ids, and cannot see the host's.
    pub fn has_namespaces(self) -> bool {
        self.isolation == Isolation::Namespaces
    }

    /// Whether it is the sandbox of macOS.
    pub fn is_seatbelt(self) -> bool {
        self.isolation == Isolation::Seatbelt
    }

    /// Whether a confined server can tell which paths of the host exist.
    pub fn reveals_paths(self) -> bool {
        self.confines() && !self.has_namespaces()
    }

    /// Whether a server is confined and yet runs on the host's programs and libraries.
    pub fn confines_host_programs(self) -> bool {
        self.confines() && !self.runs_images
    }

    /// Refuses an entry that needs an ability which is missing.
    pub fn check(self, entry: &Entry, view: &View) -> Result<()> {
        if !self.confines() {
            return Ok(());
        }
        ensure!(self.owns_network || entry.network.is_none(), "it cannot give a server `network`");
        if self.overlays_files {
            return Ok(());
        }
        ensure!(entry.hide.is_empty(), "it cannot enforce `hide`");
        ensure!(entry.ignore.is_empty(), "it cannot enforce `ignore`");
        let overlaid = |exposure| {
            let overlays = view.overlays.iter().filter(move |it| it.exposure == exposure);
            overlays.map(|overlay| &overlay.source.path)
        };
        if let Some(path) = overlaid(Exposure::Hidden).next() {
            bail!("it cannot hide {} inside a folder that the server sees", path.display());
        }
        let in_writable = |path: &Path| path.ancestors().any(|up| view.is_writable(up));
        let read_only = view.mounts.iter().filter(|mount| mount.access == Access::Read);
        let nested = read_only.map(|mount| &mount.source.path).filter(|path| in_writable(path));
        if let Some(path) = overlaid(Exposure::Read).chain(nested).next() {
            bail!("it cannot keep {} read-only inside a writable mount", path.display());
        }
        Ok(())
    }
}

/// The user that a runtime runs the server as.
#[derive(Clone, Copy, Debug)]
pub struct Account {
    /// The user and group, as the server sees them.
    pub ids: (u32, u32),
    /// On the host it is uid 65534, and not the person.
    pub is_nobody: bool,
    /// The kernel then counts the server's processes apart from the person's.
    pub has_own_user_namespace: bool,
}
