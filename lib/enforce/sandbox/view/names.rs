//! The names in a project from which the host later starts programs.

use std::fs::{self, DirEntry};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

/// Project settings from which clients, editors, shells and hook managers start programs.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    ".mcp.json", ".claude", ".codex", ".cursor", ".gemini", ".continue", ".kiro", ".roo", ".amazonq",
    ".windsurf", ".opencode", "opencode.json", "opencode.jsonc", ".vscode", ".idea", ".zed",
    ".devcontainer", ".envrc", ".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml",
];

/// Projects are looked for this far below a mount, in this many folders, to keep a start quick.
const SEARCH_DEPTH: usize = 2;
pub const SEARCH_FOLDERS: usize = 500;
const NEVER_PROJECTS: &[&str] = &["node_modules", "target", "__pycache__", ".venv", "venv"];
const NEVER_SUBMODULES: &[&str] =
    &["objects", "refs", "logs", "hooks", "lfs", "modules", "worktrees"];

/// Whether `above`, which holds `mount`, is a protected name.
pub fn is_protected(above: &Path, mount: &Path) -> bool {
    let is_settings = SETTINGS.iter().any(|name| above.ends_with(name));
    // Clients keep whole checkouts under their settings, such as `.claude/worktrees/NAME`.
    (is_settings && !mount.starts_with(above.join("worktrees"))) || above.ends_with(".git/hooks")
}

#[derive(Default)]
pub struct Names {
    /// Those of the mount's own folder, and of git folders, need not exist.
    pub protected: Vec<PathBuf>,
    /// Git makes a `commondir` only for a worktree. Anywhere else, one would make git take its
    /// hooks and config from a folder of the server's choice.
    pub tripwires: Vec<PathBuf>,
    pub is_cut_short: bool,
}

impl Names {
    pub fn below(mount: &Path) -> Self {
        let mut names = Self::default();
        names.protected.extend(SETTINGS.iter().map(|name| mount.join(name)));
        names.protected.extend(Some(mount.join(".git")).filter(|git| !git.exists()));
        let mut folders = vec![(mount.to_owned(), 0)];
        for next in 0..SEARCH_FOLDERS {
            let Some((folder, depth)) = folders.get(next).cloned() else { break };
            if folder.as_os_str().as_encoded_bytes().ends_with(b".git") && is_git_folder(&folder) {
                names.add_git_folder(&folder);
            }
            for entry in names.entries(&folder) {
                if entry.file_name() == ".git" && is_folder(&entry) {
                    names.add_git_folder(&entry.path());
                } else if entry.file_name() == ".git" || is_among(&entry, SETTINGS) {
                    names.protected.push(entry.path());
                } else if is_folder(&entry)
                    && depth < SEARCH_DEPTH
                    && !is_among(&entry, NEVER_PROJECTS)
                {
                    folders.push((entry.path(), depth + 1));
                }
            }
        }
        names.is_cut_short = folders.len() > SEARCH_FOLDERS;
        names
    }

    fn add_git_folder(&mut self, folder: &Path) {
        self.protected.extend(["hooks", "config", "config.worktree"].map(|name| folder.join(name)));
        self.tripwires.push(folder.join("commondir"));
        let mut holders = Vec::new();
        for part in self.entries(folder).into_iter().filter(is_folder) {
            if part.file_name() == "modules" {
                holders.push(part.path());
            } else if part.file_name() == "worktrees" {
                for worktree in self.entries(&part.path()).into_iter().map(|it| it.path()) {
                    self.entries(&worktree);
                    self.protected
                        .extend(["commondir", "config.worktree"].map(|it| worktree.join(it)));
                }
            }
        }
        // A submodule's name may have slashes in it.
        while let Some(holder) = holders.pop() {
            let is_submodule = is_git_folder(&holder);
            if is_submodule {
                self.add_git_folder(&holder);
            }
            let inside = self.entries(&holder).into_iter().filter(is_folder);
            let inside = inside.filter(|entry| !is_submodule || !is_among(entry, NEVER_SUBMODULES));
            holders.extend(inside.map(|entry| entry.path()));
        }
    }

    /// A folder that cannot be searched is protected whole: a server may have closed it last time.
    fn entries(&mut self, folder: &Path) -> Vec<DirEntry> {
        // Root passes the first test outside the sandbox, where it has capabilities.
        let is_open = access(folder, AccessFlags::R_OK | AccessFlags::X_OK).is_ok()
            && folder.metadata().is_ok_and(|status| status.mode() & 0o500 == 0o500);
        if !is_open {
            self.protected.push(folder.to_owned());
            return Vec::new();
        }
        fs::read_dir(folder).into_iter().flatten().flatten().collect()
    }
}

/// A server can move `HEAD` away, but not the config.
fn is_git_folder(folder: &Path) -> bool {
    folder.join("config").is_file() || folder.join("HEAD").exists()
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}

fn is_among(entry: &DirEntry, names: &[&str]) -> bool {
    let name = entry.file_name();
    names.iter().any(|known| name == *known)
}
