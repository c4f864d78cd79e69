//! Folders that are never mounted, whatever an entry says.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{User, geteuid};

use super::system;
use crate::base::files::{folder_of, resolved};
use crate::base::places;
use crate::os::IS_MACOS;
use crate::policy::config::{Access, Runtime};
use crate::policy::spec::Spec;

#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/bin", "/boot", "/dev", "/etc", "/gnu", "/lib", "/lib32", "/lib64", "/libx32", "/nix", "/proc",
    "/run", "/sbin", "/snap", "/sys", "/usr", "/var/lib/containerd", "/var/lib/containers",
    "/var/lib/docker", "/var/run", "/var/spool", "/tmp/.X11-unix", "/tmp/.ICE-unix", "/.mcp-confine",
];

#[rustfmt::skip]
const MACOS_SYSTEM: &[&str] = &[
    "/Applications", "/Library", "/System", "/cores", "/opt/homebrew", "/opt/local", "/private/etc",
    "/private/var/at", "/private/var/db", "/private/var/root", "/private/var/run",
    "/private/var/spool",
];

/// Code may lie below these, though they are never mounted: the system's, and those of the home.
#[rustfmt::skip]
const MACOS_PROGRAMS: &[&str] = &[
    "/Applications", "/Library/Developer", "/Library/Frameworks", "/Library/Java", "/opt/homebrew",
    "/opt/local",
];
#[rustfmt::skip]
const MACOS_USER_PROGRAMS: &[&str] = &[
    "Library/Application Support/fnm", "Library/Application Support/uv/python",
    "Library/Application Support/uv/tools", "Library/Application Support/pipx/venvs",
    "Library/Application Support/Claude/Claude Extensions", "Library/Java", "Library/Python",
    "Library/pnpm",
];

/// `~/Library` holds keychains, launch agents and every application's logins and settings. Only
/// these folders of it, which hold synced documents, may be mounted.
const LIBRARY_DOCUMENTS: &[&str] = &["Library/CloudStorage", "Library/Mobile Documents"];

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
    /// The rules of a Mac apply too, and paths are compared without regard to case.
    is_mac: bool,
    homes: Vec<PathBuf>,
    own: [(PathBuf, &'static str); 2],
    secrets: Vec<HomeFolder>,
    clients: Vec<HomeFolder>,
    started: Vec<HomeFolder>,
}

impl Forbidden {
    pub fn here(spec: &Spec) -> Result<Self> {
        let (places, is_mac) = (&spec.places, IS_MACOS || spec.runtime() == Runtime::Seatbelt);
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
        Ok(Self { is_mac, homes, own, secrets, clients, started })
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
                || (self.is_mac && self.holds_macos_programs(path))
                || installs.as_ref().is_some_and(|all| path.starts_with(all) && path != all)
        };
        let mut paths = code.chain(own.as_deref().map(resolved)).filter(|it| !is_exempt(it));
        paths.try_for_each(|path| self.check(&path, Access::Read).context("its code"))
    }

    /// Whether a path is where a Mac keeps installed interpreters.
    fn holds_macos_programs(&self, path: &Path) -> bool {
        let of_homes =
            self.homes.iter().flat_map(|home| MACOS_USER_PROGRAMS.iter().map(|it| home.join(it)));
        let mut folders = MACOS_PROGRAMS.iter().map(PathBuf::from).chain(of_homes);
        folders.any(|folder| path.starts_with(&folder) && path != folder)
    }

    pub fn check_own_are_unseen(&self) -> Result<()> {
        if let Some((seen, _)) = self.own.iter().find(|(path, _)| system::shows(path)) {
            let seen = seen.display();
            bail!("{seen} is among the system's programs, which every server sees; move it");
        }
        Ok(())
    }

    /// Refuses a single file, unless its folder could be mounted or it is a visible file of the
    /// home. Hidden ones there hold logins.
    pub fn check_file(&self, file: &Path, access: Access) -> Result<()> {
        let (shown, folder) = (file.display(), folder_of(file));
        ensure!(access == Access::Read, "{shown} is not a folder, so it can only be read");
        if !self.homes.iter().any(|home| home == folder) {
            return self.check(folder, access);
        }
        let is_hidden = file.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
        ensure!(!is_hidden, "{shown} is a hidden file of the home, which is never mounted");
        self.check(file, access)
    }

    /// Refuses a folder that may not be mounted with this access. It must have no links in it.
    pub fn check(&self, folder: &Path, access: Access) -> Result<()> {
        let shown = folder.display();
        let fold = |path: &Path| match self.is_mac {
            true => PathBuf::from(path.to_string_lossy().to_lowercase()),
            false => path.to_owned(),
        };
        let folded = fold(folder);
        let is_in = |other: &Path| folded.starts_with(fold(other));
        let holds = |other: &Path| fold(other).starts_with(&folded);
        let overlaps = |other: &Path| is_in(other) || holds(other);
        if self.homes.iter().any(|home| holds(home)) {
            bail!(
                "{shown} is or holds the home, which is never mounted; name a folder inside it, and move the files that the server needs there"
            );
        }
        if let Some((path, name)) = self.own.iter().find(|(path, _)| overlaps(path)) {
            bail!("{shown} overlaps {name}, {}, which is never mounted", path.display());
        }
        let of_mac = MACOS_SYSTEM.iter().filter(|_| self.is_mac);
        if SYSTEM.iter().chain(of_mac).any(|system| overlaps(Path::new(system)))
            && !NOT_SYSTEM.iter().any(|other| folder.starts_with(other))
        {
            bail!("{shown} overlaps the system's own folders, which are never mounted");
        }
        for home in self.homes.iter().filter(|home| self.is_mac && is_in(&home.join("Library"))) {
            if !LIBRARY_DOCUMENTS.iter().any(|documents| is_in(&home.join(documents))) {
                bail!(
                    "{shown} is in ~/Library, which holds logins and settings, and is never mounted"
                );
            }
        }
        let is_touched =
            |(path, real): &&HomeFolder| overlaps(path) || (real != path && overlaps(real));
        let client = || self.clients.iter().find(|(_, real)| holds(real));
        let known = self.secrets.iter().find(is_touched).or_else(client);
        let named =
            || folder.ancestors().find(|up| SECRET_NAMES.iter().any(|n| fold(up).ends_with(n)));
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

/// Whether a folder is in one of the home's folders of secrets, or holds one, as the home does.
pub fn overlaps_secrets(folder: &Path, home: &Path) -> bool {
    let mut secrets = SECRETS.iter().map(|it| home.join(it));
    secrets.any(|it| folder.starts_with(&it) || it.starts_with(folder))
        || CLIENTS.iter().any(|it| folder == home.join(it))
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
