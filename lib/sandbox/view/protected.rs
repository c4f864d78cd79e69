//! Inside mounts: what the host later executes stays read-only, and the settings are hidden.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{Cover, Exposure, Found, View, is_checkout_in, links_on_the_way, resolved, system};
use crate::config::{Access, CredentialSource};
use crate::places;
use crate::spec::Spec;
use crate::text::excerpt;

/// Project settings from which clients, editors, shells and hook managers start programs.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    ".mcp.json", ".claude", ".codex", ".cursor", ".gemini", ".continue", ".kiro", ".roo", ".amazonq",
    ".windsurf", ".opencode", "opencode.json", "opencode.jsonc", ".vscode", ".idea", ".zed",
    ".devcontainer", ".envrc", ".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml",
];

/// `commondir` would make git take its hooks and config from somewhere else.
const IN_GIT_FOLDER: &[&str] = &["hooks", "config", "config.worktree", "commondir"];

/// Projects are looked for this far below a mount, in this many folders, to keep a start quick.
const SEARCH_DEPTH: usize = 2;
const SEARCH_FOLDERS: usize = 500;
const NEVER_PROJECTS: &[&str] = &["node_modules", "target", "__pycache__", ".venv", "venv"];

impl View {
    /// A file that does not exist cannot be covered, and nothing is created in a project. So a
    /// mount in which the server could make one of the settings is read-only for this run.
    pub(super) fn keep_settings_from_being_made(&mut self, spec: &Spec) -> Result<()> {
        if !self.can_write_anything() {
            return Ok(());
        }
        for file in private_files(spec)? {
            if let Some(link) = links_on_the_way(&file).find(|link| self.is_writable(link)) {
                bail!(
                    "it could replace the link {}, which leads to {}; name the real file",
                    link.display(),
                    file.display()
                );
            }
            let real = resolved(&file);
            for mount in self.mounts.iter_mut().filter(|_| !file.exists()) {
                if mount.access == Access::Write && real.starts_with(&mount.found.path) {
                    mount.access = Access::Read;
                    self.notices.push(format!(
                        "the mount `{}` is read-only until {} exists",
                        excerpt(&mount.written),
                        file.display()
                    ));
                }
            }
        }
        Ok(())
    }

    pub(super) fn protect(&mut self, spec: &Spec) -> Result<()> {
        if !self.can_write_anything() {
            return Ok(());
        }
        let toolkit = std::env::current_exe()?.with_file_name("");
        let code: Vec<_> = spec.host_code.iter().map(|path| resolved(path)).collect();
        let mut names = spec.host_code.clone();
        for mount in self.mounts.iter().filter(|mount| mount.access == Access::Write) {
            let folder = &mount.found.path;
            let sealed = folder
                .ancestors()
                .find(|up| is_protected(up, folder) || code.iter().any(|c| c == up));
            if let Some(sealed) = sealed.or((*folder == toolkit).then_some(folder.as_path())) {
                bail!(
                    "the mount `{}` cannot be writable: this machine runs what is in {}; \
                     use `:read`, or another folder",
                    excerpt(&mount.written),
                    sealed.display()
                );
            }
            names.extend(names_below(folder));
        }
        names.extend(self.git.iter().flat_map(|git| git.hook_folders.clone()));
        names.extend(self.code.iter().map(|(_, path)| path.clone()));
        names.push(toolkit);

        // Outer names first: what is inside them then needs no cover of its own.
        names.sort();
        names.dedup();
        let mut unguarded = Vec::new();
        for name in names {
            let Ok(found) = Found::at(&name) else {
                unguarded.push(name);
                continue;
            };
            if found.path != name {
                unguarded.extend(links_on_the_way(&name));
            }
            if self.is_writable(&found.path) {
                self.cover(found, Exposure::Read)?;
            }
        }
        self.unguarded = unguarded.into_iter().filter(|name| self.is_writable(name)).collect();

        // A mount inside a writable one could be moved aside with its parent.
        for mount in self.mounts.clone() {
            self.pin_the_way_to(&mount.found.path)?;
        }
        Ok(())
    }

    pub(super) fn hide(&mut self, spec: &Spec) -> Result<()> {
        for found in private_files(spec)?.iter().filter_map(|file| Found::at(file).ok()) {
            let is_seen = self.mount_of(&found.path).is_some()
                || self.code.iter().any(|(code, _)| found.path.starts_with(&code.path))
                || system::shows(&found.path);
            if is_seen && !found.is_folder {
                self.cover(found, Exposure::Hidden)?;
            }
        }
        for private in [resolved(&spec.places.data), places::run_folder()?] {
            ensure!(
                !system::shows(&private),
                "{} is among the system's programs, which every server sees; move it",
                private.display()
            );
        }
        Ok(())
    }

    fn cover(&mut self, found: Found, exposure: Exposure) -> Result<()> {
        self.pin_the_way_to(&found.path)?;
        self.covers.push(Cover { found, exposure });
        Ok(())
    }

    /// Otherwise the server renames `.git`, and makes a new one with hooks of its own.
    fn pin_the_way_to(&mut self, path: &Path) -> Result<()> {
        for folder in path.ancestors().skip(1) {
            let is_mount_point = self.mounts.iter().any(|mount| mount.found.path == folder)
                || self.covers.iter().any(|cover| cover.found.path == folder);
            if !is_mount_point && self.is_writable(folder) {
                let found = Found::at(folder)?;
                ensure!(found.path == folder, "{} moved during the start", folder.display());
                self.covers.push(Cover { found, exposure: Exposure::Write });
            }
        }
        Ok(())
    }
}

/// The config, the lock, and every `file:` credential.
fn private_files(spec: &Spec) -> Result<Vec<PathBuf>> {
    let mut files = vec![spec.places.config.clone(), spec.places.lock()];
    for credential in &spec.credentials {
        if let Some(CredentialSource::File(path)) = &credential.source {
            files.push(spec.places.configured_path(path)?);
        }
    }
    Ok(files)
}

/// Whether `above`, which holds `mount`, is a protected name.
fn is_protected(above: &Path, mount: &Path) -> bool {
    let is_settings = SETTINGS.iter().any(|name| above.ends_with(name));
    (is_settings && !is_checkout_in(above, mount)) || above.ends_with(".git/hooks")
}

/// The protected names in and below a mount. Those of the mount's own folder need not exist.
fn names_below(mount: &Path) -> Vec<PathBuf> {
    let mut names: Vec<_> = SETTINGS.iter().map(|name| mount.join(name)).collect();
    if !mount.join(".git").exists() {
        names.push(mount.join(".git"));
    }
    let mut folders = vec![(mount.to_owned(), 0)];
    let mut next = 0;
    while let Some((folder, depth)) = folders.get(next).filter(|_| next < SEARCH_FOLDERS).cloned() {
        next += 1;
        if folder.as_os_str().as_encoded_bytes().ends_with(b".git") && is_git_folder(&folder) {
            names_in_git_folder(&folder, &mut names);
            continue;
        }
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let (name, is_folder) =
                (entry.file_name(), entry.file_type().is_ok_and(|t| t.is_dir()));
            if name == ".git" && is_folder {
                names_in_git_folder(&entry.path(), &mut names);
            } else if name == ".git" || SETTINGS.iter().any(|known| name == *known) {
                names.push(entry.path());
            } else if is_folder && depth < SEARCH_DEPTH && NEVER_PROJECTS.iter().all(|n| name != *n)
            {
                folders.push((entry.path(), depth + 1));
            }
        }
    }
    names
}

fn is_git_folder(folder: &Path) -> bool {
    folder.join("HEAD").exists()
}

fn names_in_git_folder(folder: &Path, names: &mut Vec<PathBuf>) {
    names.extend(IN_GIT_FOLDER.iter().map(|name| folder.join(name)));
    // A submodule's name may have slashes in it.
    let mut holders = vec![folder.join("modules"), folder.join("worktrees")];
    while let Some(holder) = holders.pop() {
        let entries = fs::read_dir(&holder).ok().filter(|_| !holder.is_symlink());
        for entry in entries.into_iter().flatten().flatten() {
            match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                true if is_git_folder(&entry.path()) => names_in_git_folder(&entry.path(), names),
                true => holders.push(entry.path()),
                false => {}
            }
        }
    }
}
