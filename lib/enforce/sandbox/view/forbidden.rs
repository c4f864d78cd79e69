//! Folders that are never mounted, whatever an entry says.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use nix::unistd::{User, geteuid};

use super::system;
use crate::base::files::resolved;
use crate::base::places::{self, Places};
use crate::policy::config::Access;
use crate::policy::spec::Spec;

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

/// A folder of the home: the path that it is known by, and where that leads.
type HomeFolder = (PathBuf, PathBuf);

pub struct Forbidden {
    homes: Vec<PathBuf>,
    own: [(PathBuf, &'static str); 2],
    secrets: Vec<HomeFolder>,
    clients: Vec<HomeFolder>,
    started: Vec<HomeFolder>,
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
        let [secrets, clients, started] = [SECRETS, CLIENTS, STARTED]
            .map(|names| homes.iter().flat_map(|home| look_up(home, names)).collect());
        Ok(Self { homes, own, secrets, clients, started })
    }

    /// Applies the rules for mounts to the server's `path` and to `code`, since it sees all of
    /// both. `code` must have no links in it.
    pub fn check_code(&self, spec: &Spec, code: impl Iterator<Item = PathBuf>) -> Result<()> {
        let own = spec.entry.path.as_ref().map(|it| spec.places.configured_path(it)).transpose()?;
        let installs = spec.places.data.join("packages");
        let installs = installs.is_dir().then(|| resolved(&installs));
        let is_exempt = |path: &Path| {
            system::shows(path)
                || path.starts_with("/snap")
                || installs.as_ref().is_some_and(|all| path.starts_with(all) && path != all)
        };
        let mut paths = code.chain(own.as_deref().map(resolved)).filter(|it| !is_exempt(it));
        paths.try_for_each(|path| self.check(&path, Access::Read).context("its code"))
    }

    pub fn check_own_are_unseen(&self) -> Result<()> {
        if let Some((seen, _)) = self.own.iter().find(|(path, _)| system::shows(path)) {
            let seen = seen.display();
            bail!("{seen} is among the system's programs, which every server sees; move it");
        }
        Ok(())
    }

    /// Refuses a folder that may not be mounted with this access. It must have no links in it.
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
        let is_touched =
            |(path, real): &&HomeFolder| overlaps(path) || (real != path && overlaps(real));
        let client = || self.clients.iter().find(|(_, real)| real.starts_with(folder));
        let known = self.secrets.iter().find(is_touched).or_else(client);
        let named = || folder.ancestors().find(|up| SECRET_NAMES.iter().any(|n| up.ends_with(n)));
        if let Some(secrets) = known.map(|(path, _)| path.as_path()).or_else(named) {
            bail!("{} holds secrets, and is never mounted", secrets.display());
        }
        if access == Access::Write
            && let Some((started, _)) = self.started.iter().find(is_touched)
        {
            bail!("this machine runs what is in {}; mount it with `:read`", started.display());
        }
        Ok(())
    }
}

/// Resolves folders of the home, which are often links into a repository of dotfiles. To keep a
/// start quick, a path is resolved only if one of its parts is a link.
fn look_up(home: &Path, names: &'static [&str]) -> impl Iterator<Item = HomeFolder> {
    let mut links = HashMap::new();
    names.iter().map(move |name| {
        let mut steps = name.match_indices('/').map(|(end, _)| &name[..end]).chain([*name]);
        let is_linked =
            steps.any(|step| *links.entry(step).or_insert_with(|| home.join(step).is_symlink()));
        let path = home.join(name);
        let real = if is_linked { resolved(&path) } else { path.clone() };
        (path, real)
    })
}
