//! The names in a project from which the host later starts programs.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, DirEntry};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::unistd::{AccessFlags, access, geteuid};

use super::git_config::{self, GitConfig};
use crate::base::files::resolved;

/// Project settings from which clients, editors, shells and hook managers start programs.
#[rustfmt::skip]
pub const SETTINGS: &[&str] = &[
    ".mcp.json", ".claude", ".codex", ".cursor", ".gemini", ".continue", ".kiro", ".roo", ".amazonq",
    ".windsurf", ".opencode", "opencode.json", "opencode.jsonc", ".vscode", ".idea", ".zed",
    ".devcontainer", ".envrc", ".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml",
    ".devin", "mcp.toml", "mcp.lock",
];

/// A search goes outwards through this many folders, and this far down, to keep a start quick.
const SEARCH_FOLDERS: usize = 10_000;
const SEARCH_DEPTH: usize = 64;
/// Outside writable mounts, this many entries of a folder are checked for repositories.
const NEIGHBOURS: usize = 200;
const NEVER_PROJECTS: &[&str] = &["node_modules", "target", "__pycache__", ".venv", "venv"];
const NEVER_SUBMODULES: &[&str] =
    &["objects", "refs", "logs", "hooks", "lfs", "modules", "worktrees"];

/// Whether `above`, which holds `mount`, is a protected name.
pub fn is_protected(above: &Path, mount: &Path) -> bool {
    let lowered = PathBuf::from(above.as_os_str().to_ascii_lowercase());
    let ends_with = |name: &str| lowered.ends_with(name);
    let is_settings = SETTINGS.iter().any(|name| ends_with(name));
    // Clients keep whole checkouts under their settings, such as `.claude/worktrees/NAME`.
    (is_settings && !mount.starts_with(above.join("worktrees"))) || ends_with(".git/hooks")
}

#[derive(Default)]
pub struct Names {
    /// The names to keep read-only. Those at the top of a mount or a git folder may be missing.
    pub protected: Vec<PathBuf>,
    /// Git makes a `commondir` only for a worktree. Anywhere else, one would make git take its
    /// hooks and config from a folder of the server's choice.
    pub tripwires: Vec<PathBuf>,
    /// The top folders of checkouts.
    pub projects: Vec<PathBuf>,
    /// Each git folder, with a folder that its hooks run in.
    repositories: Vec<(PathBuf, PathBuf)>,
    git_folders: HashSet<PathBuf>,
    /// The first pointer to a git folder that could not be read. It stops the start.
    failure: Option<anyhow::Error>,
}

/// Visits folders from `top` outwards; `visit` gives those to go on to. False if a limit was met.
fn search(top: &Path, mut visit: impl FnMut(&Path) -> Vec<PathBuf>) -> bool {
    let mut folders = VecDeque::from([(top.to_owned(), 0)]);
    for _ in 0..SEARCH_FOLDERS {
        let Some((folder, depth)) = folders.pop_front() else { break };
        if depth > SEARCH_DEPTH {
            return false;
        }
        let inside = visit(&folder).into_iter().map(|folder| (folder, depth + 1));
        folders.extend(inside.take((SEARCH_FOLDERS + 1).saturating_sub(folders.len())));
    }
    folders.is_empty()
}

/// Finds the entries below `top` that are of a `wanted` type. If it could not look everywhere, it
/// adds a notice about what was `sought`.
fn find(
    top: &Path,
    (sought, wanted): (&str, fn(fs::FileType) -> bool),
    skipped: &[&str],
    notices: &mut Vec<String>,
) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let is_complete = search(top, |folder| {
        let entries = list(folder).unwrap_or_else(|error| {
            // Nothing can be reached through a folder that another user keeps closed.
            let is_own = folder.metadata().is_ok_and(|it| it.uid() == geteuid().as_raw());
            if is_own || access(folder, AccessFlags::X_OK).is_ok() {
                notices.push(format!(
                    "{} could not be searched for {sought} ({error}), so some may be writable; \
                     make it readable",
                    folder.display()
                ));
            }
            Vec::new()
        });
        found.extend(
            entries.iter().filter(|it| it.file_type().is_ok_and(wanted)).map(DirEntry::path),
        );
        let inside = entries.iter().filter(|it| is_folder(it) && !is_among(it, skipped));
        inside.map(DirEntry::path).collect()
    });
    notices.extend((!is_complete).then(|| cut_short(top, sought)));
    found
}

pub fn find_links(top: &Path, notices: &mut Vec<String>) -> Vec<PathBuf> {
    find(top, ("links", |kind| kind.is_symlink()), &["worktrees", "node_modules"], notices)
}

pub fn find_pipes(top: &Path, notices: &mut Vec<String>) -> Vec<PathBuf> {
    let is_pipe = |it: fs::FileType| it.is_fifo() || it.is_char_device() || it.is_block_device();
    find(top, ("FIFOs", is_pipe), &[], notices)
}

/// The notice for a search that met a limit.
pub fn cut_short(folder: &Path, sought: &str) -> String {
    format!(
        "only {SEARCH_FOLDERS} folders and {SEARCH_DEPTH} levels of {} were searched for {sought}, \
         so some may be writable; mount less",
        folder.display()
    )
}

impl Names {
    /// Searches a writable mount. False if a limit was met.
    pub fn add_below(&mut self, mount: &Path) -> bool {
        self.protected.extend(SETTINGS.iter().map(|name| mount.join(name)));
        self.protected.extend(Some(mount.join(".git")).filter(|git| !git.exists()));
        search(mount, |folder| {
            let entries = self.entries(folder);
            let has = |name: &str| entries.iter().any(|entry| is_among(entry, &[name]));
            let is_named =
                folder.extension().is_some_and(|it| it == "git") || folder.ends_with(".git");
            let is_bare = has("objects") && has("refs");
            if (is_named || is_bare) && is_git_folder(folder) {
                self.add_git_folder(folder);
            }
            let mut inside = Vec::new();
            for entry in &entries {
                if is_among(entry, &[".git"]) {
                    self.add_checkout(folder);
                    self.projects.push(folder.to_owned());
                } else if is_among(entry, SETTINGS) {
                    self.protected.push(entry.path());
                    if is_among(entry, &["mcp.toml"]) {
                        self.protected.push(folder.join("mcp.lock"));
                    }
                } else if is_folder(entry)
                    && !(is_bare && is_among(entry, &["objects", "refs"]))
                    && (!is_among(entry, NEVER_PROJECTS) || entry.path().join(".git").exists())
                {
                    // The rest of `.github` is ordinary source, which a server may have to change.
                    let copilots =
                        is_among(entry, &[".github"]).then(|| entry.path().join("mcp.json"));
                    self.protected.extend(copilots.filter(|file| file.symlink_metadata().is_ok()));
                    inside.push(entry.path());
                }
            }
            inside
        })
    }

    /// Adds the repositories at, above and directly in `folder`, whose hooks may lie in a mount.
    pub fn add_around(&mut self, folder: &Path) {
        let children = fs::read_dir(folder).into_iter().flatten().flatten().take(NEIGHBOURS);
        let children = children.filter(is_folder).map(|child| child.path());
        for folder in folder.ancestors().map(Path::to_owned).chain(children) {
            if folder.join(".git").exists() {
                self.add_checkout(&folder);
            } else if folder.join("HEAD").is_file() && folder.join("objects").is_dir() {
                self.add_git_folder(&folder);
            }
        }
    }

    /// Adds what the configs of the repositories, and the person's own, include or run.
    pub fn add_what_git_runs(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        let global = GitConfig::global()?;
        self.protected.extend(global.files.iter().cloned().chain(global.run_in(Path::new("/"))));
        self.repositories.sort();
        self.repositories.dedup();
        for (own, folder) in &self.repositories {
            let common =
                git_config::pointer(&own.join("commondir"), "")?.unwrap_or_else(|| own.clone());
            let config = GitConfig::read(vec![common.join("config"), own.join("config.worktree")])?;
            let worktree = config.worktree.as_ref().map(|worktree| own.join(worktree));
            for folder in worktree.iter().chain([folder]) {
                self.protected
                    .extend([&global, &config].into_iter().flat_map(|it| it.run_in(folder)));
            }
            self.protected.extend(config.files);
        }
        Ok(())
    }

    fn pointer(&mut self, file: &Path, prefix: &str) -> Option<PathBuf> {
        git_config::pointer(file, prefix).map_err(|e| self.failure.get_or_insert(e)).ok()?
    }

    fn add_checkout(&mut self, folder: &Path) {
        let git = folder.join(".git");
        if !git.symlink_metadata().is_ok_and(|status| status.is_dir()) {
            self.protected.push(git.clone());
        }
        let own = self.pointer(&git, "gitdir:").unwrap_or_else(|| resolved(&git));
        let is_worktree = own.parent().is_some_and(|up| up.ends_with("worktrees"));
        let common = self.pointer(&own.join("commondir"), "").filter(|_| is_worktree);
        match common.as_ref().unwrap_or(&own) {
            missing if !missing.is_dir() => self.protected.push(missing.clone()),
            git_folder => self.add_git_folder(git_folder),
        }
        self.repositories.push((own, folder.to_owned()));
    }

    fn add_git_folder(&mut self, folder: &Path) {
        if !self.git_folders.insert(folder.to_owned()) {
            return;
        }
        // The hooks of a push, and all those of a bare repository, run in the git folder.
        self.repositories.push((folder.to_owned(), folder.to_owned()));
        self.protected.extend(["hooks", "config", "config.worktree"].map(|name| folder.join(name)));
        self.tripwires.push(folder.join("commondir"));
        let mut holders = Vec::new();
        for part in self.entries(folder).into_iter().filter(is_folder) {
            if part.file_name() == "modules" {
                holders.push(part.path());
            } else if part.file_name() == "worktrees" {
                for worktree in self.entries(&part.path()).into_iter().map(|it| it.path()) {
                    self.entries(&worktree);
                    let checkout = self.pointer(&worktree.join("gitdir"), "");
                    let checkout = checkout.as_deref().and_then(Path::parent);
                    self.repositories.extend(checkout.map(|it| (worktree.clone(), it.to_owned())));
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

    /// Lists a folder. One that cannot be listed is protected whole: a server may have closed it.
    fn entries(&mut self, folder: &Path) -> Vec<DirEntry> {
        // Root passes the first test outside the sandbox, where it has capabilities.
        let is_open = access(folder, AccessFlags::R_OK | AccessFlags::X_OK).is_ok()
            && folder.metadata().is_ok_and(|status| status.mode() & 0o500 == 0o500);
        let entries = list(folder).ok().filter(|_| is_open);
        self.protected.extend(entries.is_none().then(|| folder.to_owned()));
        entries.unwrap_or_default()
    }
}

fn list(folder: &Path) -> io::Result<Vec<DirEntry>> {
    fs::read_dir(folder)?.collect()
}

/// Either file marks a git folder, because a server can move `HEAD` away but not the config.
fn is_git_folder(folder: &Path) -> bool {
    folder.join("config").is_file() || folder.join("HEAD").exists()
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}

/// Case is ignored, as it is by a Mac, by Windows drives and by many shared folders.
fn is_among(entry: &DirEntry, names: &[&str]) -> bool {
    let name = entry.file_name();
    names.iter().any(|known| name.eq_ignore_ascii_case(known))
}
