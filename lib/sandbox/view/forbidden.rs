//! Folders that are never mounted, whatever an entry says.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use nix::unistd::{User, geteuid};

use super::{resolved, system};
use crate::config::Access;
use crate::places::{self, Places};
use crate::spec::Spec;

#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/bin", "/boot", "/dev", "/etc", "/gnu", "/lib", "/lib32", "/lib64", "/libx32", "/nix", "/proc",
    "/run", "/sbin", "/snap", "/sys", "/usr", "/var/lib/containerd", "/var/lib/containers",
    "/var/lib/docker", "/var/run", "/var/spool", "/tmp/.X11-unix", "/tmp/.ICE-unix", "/.mcp-confine",
];

/// People keep their own files in these, though they are inside system folders.
const NOT_SYSTEM: &[&str] = &["/run/media", "/usr/src", "/usr/local/src"];

#[rustfmt::skip]
const SECRETS: &[&str] = &[
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".pki", ".mozilla",
    ".thunderbird", ".terraform.d", ".config/gcloud", ".config/gh",
    ".config/op", ".config/rclone", ".config/sops", ".config/containers", ".config/Claude",
    ".config/google-chrome", ".config/chromium", ".config/BraveSoftware", ".local/share/keyrings",
    ".local/share/kwalletd", ".local/share/containers",
];

/// These hold logins at their top, and checkouts and servers further down.
const CLIENTS: &[&str] = &[".claude", ".codex", ".gemini"];

/// These hold keys wherever they are, such as in another user's home or a backup.
const SECRET_NAMES: &[&str] = &[".ssh", ".gnupg", ".aws", ".password-store"];

/// The host runs what it finds in these.
#[rustfmt::skip]
const STARTED: &[&str] = &[
    "bin", ".local/bin", ".cargo", ".config/autostart", ".config/systemd", ".config/environment.d",
    ".config/git", ".config/fish", ".local/share/applications", ".local/share/systemd",
];

/// A server sees all of its `path`, and of whatever its code links to, so these are held to the
/// rules of a mount. `code` has no links in it.
pub fn check_code(spec: &Spec, code: impl Iterator<Item = PathBuf>) -> Result<()> {
    let own = spec.entry.path.as_ref().map(|path| spec.places.configured_path(path)).transpose()?;
    let installs = resolved(&spec.places.data.join("packages"));
    let is_exempt = |path: &Path| {
        system::shows(path)
            || path.starts_with("/snap")
            || (path.starts_with(&installs) && path != installs)
    };
    let paths: Vec<_> =
        code.chain(own.as_deref().map(resolved)).filter(|it| !is_exempt(it)).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let forbidden = Forbidden::here(&spec.places)?;
    paths.iter().try_for_each(|path| forbidden.check(path, Access::Read).context("its code"))
}

pub struct Forbidden {
    homes: Vec<PathBuf>,
    own: [(PathBuf, &'static str); 2],
}

impl Forbidden {
    pub fn here(places: &Places) -> Result<Self> {
        let account = User::from_uid(geteuid()).ok().flatten().map(|user| user.dir);
        let mut homes: Vec<_> =
            account.iter().chain([&places::home()?]).map(|h| resolved(h)).collect();
        homes.dedup();
        let own = [
            (resolved(&places.data), "mcp-confine's data folder"),
            (resolved(&places::run_folder()?), "mcp-confine's run folder"),
        ];
        Ok(Self { homes, own })
    }

    fn in_homes(&self, names: &'static [&str]) -> impl Iterator<Item = PathBuf> {
        self.homes.iter().flat_map(move |home| names.iter().map(|name| home.join(name)))
    }

    /// `folder` has no links in it.
    pub fn check(&self, folder: &Path, access: Access) -> Result<()> {
        let shown = folder.display();
        let overlaps = |other: &Path| folder.starts_with(other) || other.starts_with(folder);
        if self.homes.iter().any(|home| home.starts_with(folder)) {
            bail!("{shown} is or holds the home, which is never mounted; name a folder inside it");
        }
        if let Some((path, name)) = self.own.iter().find(|(path, _)| overlaps(path)) {
            bail!("{shown} overlaps {name}, {}, which is never mounted", path.display());
        }
        if SYSTEM.iter().any(|system| overlaps(Path::new(system)))
            && !NOT_SYSTEM.iter().any(|other| folder.starts_with(other))
        {
            bail!("{shown} overlaps the system's own folders, which are never mounted");
        }
        let overlapping = |names| {
            let mut paths = self.in_homes(names);
            // Such a folder is often a link into a repository of settings.
            paths.find(|path| overlaps(path) || (path.is_symlink() && overlaps(&resolved(path))))
        };
        let named = || folder.ancestors().find(|up| SECRET_NAMES.iter().any(|n| up.ends_with(n)));
        let client = || self.in_homes(CLIENTS).find(|path| resolved(path).starts_with(folder));
        if let Some(secrets) =
            overlapping(SECRETS).or_else(client).or_else(|| named().map(Path::to_owned))
        {
            bail!("{} holds secrets, and is never mounted", secrets.display());
        }
        if access == Access::Write
            && let Some(started) = overlapping(STARTED)
        {
            bail!("this machine runs what is in {}; mount it with `:read`", started.display());
        }
        Ok(())
    }
}
