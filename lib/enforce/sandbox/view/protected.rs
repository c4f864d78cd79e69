//! Inside mounts: what the host later executes stays read-only, and keys are hidden.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::names::{self, Names, cut_short, is_protected};
use super::{Exposure, Overlay, ResolvedPath, View, system};
use crate::base::files::{links_on_the_way, resolved};
use crate::base::text::excerpt;
use crate::policy::config::{Access, CredentialSource};
use crate::policy::spec::Spec;

/// Each overlay is a mount in up to three places, and the kernel allows 100,000.
const MOST_OVERLAYS: usize = 10_000;

impl View {
    /// Makes a mount read-only for this run if the server could create the config, the lock or a
    /// key file in it. A file that does not exist cannot be overlaid.
    pub(super) fn keep_settings_from_being_made(&mut self, spec: &Spec) -> Result<()> {
        if !self.can_write_anything() {
            return Ok(());
        }
        for file in settings(spec).into_iter().chain(key_files(spec)?) {
            if let Some(link) = links_on_the_way(&file).find(|link| self.is_writable(link)) {
                bail!(
                    "it could replace the link {}, which leads to {}; name the real file",
                    link.display(),
                    file.display()
                );
            }
            let real = resolved(&file);
            for mount in self.mounts.iter_mut().filter(|_| !file.exists()) {
                if mount.access == Access::Write && real.starts_with(&mount.source.path) {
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

    /// Makes read-only whatever the host later runs from a writable mount.
    pub(super) fn protect(&mut self, spec: &Spec) -> Result<()> {
        if !self.can_write_anything() {
            return Ok(());
        }
        let toolkit = crate::base::places::this_program()?.with_file_name("");
        let code: Vec<_> = spec.host_code.iter().map(|path| resolved(path)).collect();
        let mut names = Names::default();
        for mount in self.mounts.iter().filter(|mount| mount.access == Access::Write) {
            let folder = &mount.source.path;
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
            if !names.add_below(folder) {
                self.notices.push(cut_short(folder, "git hooks and project settings"));
            }
        }
        let folders = self.mounts.iter().map(|mount| &mount.source.path);
        let folders: BTreeSet<_> = folders.chain([&spec.places.workspace]).collect();
        folders.into_iter().for_each(|folder| names.add_around(folder));
        names.tripwires.retain(|name| self.is_writable(name));
        self.tripwires = std::mem::take(&mut names.tripwires);
        if let Some(tripped) = self.tripwires.iter().find(|name| name.symlink_metadata().is_ok()) {
            bail!(
                "{} makes git take its hooks and config from another folder, and git did not write \
                 it; remove it before you run git there",
                tripped.display()
            );
        }

        names.add_what_git_runs()?;
        let mut own = spec.host_code.clone();
        own.extend(
            self.code.iter().map(|(_, path)| path.clone()).chain(settings(spec)).chain([toolkit]),
        );
        self.make_read_only(names.protected, own)?;
        self.projects = names.projects;

        // A mount inside a writable one could be moved aside with its parent.
        for mount in self.mounts.clone() {
            self.pin_parents(&mount.source.path)?;
        }
        Ok(())
    }

    /// Makes each name read-only. So is whatever a link in one of `names` leads to, such as a hook
    /// that is linked to a script. The links in `code` are left to its pin.
    fn make_read_only(&mut self, names: Vec<PathBuf>, code: Vec<PathBuf>) -> Result<()> {
        let mut waiting: Vec<_> = code.into_iter().map(|name| (name, false)).collect();
        waiting.extend(names.into_iter().map(|name| (name, true)));
        let (mut seen, mut unguarded, mut held) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        while let Some((name, follows_links)) = waiting.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            let source = ResolvedPath::at(&name);
            if source.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
                // The server could reopen the closed folder above, so that is made read-only.
                waiting.extend(destination(&name).parent().map(|up| (up.to_owned(), false)));
            }
            let source = source.ok();
            if source.as_ref().is_none_or(|source| source.path != name) {
                unguarded.extend(links_on_the_way(&name));
            }
            let Some(source) = source else {
                unguarded.insert(destination(&name));
                continue;
            };
            if follows_links && source.is_folder {
                let links = names::find_links(&source.path, &mut self.notices);
                waiting.extend(links.into_iter().map(|link| (link, true)));
            }
            held.push(source);
        }
        // Outer names first: what is inside them then needs no overlay of its own.
        held.sort_by(|one, other| one.path.cmp(&other.path));
        for source in held {
            if self.is_writable(&source.path) {
                self.overlay(source, Exposure::Read)?;
            }
        }
        self.unguarded = unguarded.into_iter().filter(|name| self.is_writable(name)).collect();
        Ok(())
    }

    pub(super) fn hide_pipes(&mut self) {
        let mut pipes = Vec::new();
        for mount in self.mounts.iter().filter(|mount| mount.access == Access::Read) {
            if mount.source.is_folder && self.is_below_writable(mount) {
                pipes.extend(names::find_pipes(&mount.source.path, &mut self.notices));
            }
        }
        pipes.retain(|pipe| !self.is_writable(pipe));
        self.pipes = pipes.iter().filter_map(|pipe| ResolvedPath::at(pipe).ok()).collect();
    }

    /// Hides the files of `file:` credentials, where the server would see them.
    pub(super) fn hide(&mut self, spec: &Spec) -> Result<()> {
        for source in key_files(spec)?.iter().filter_map(|file| ResolvedPath::at(file).ok()) {
            let is_seen = self.mount_of(&source.path).is_some()
                || self.code.iter().any(|(code, _)| source.path.starts_with(&code.path))
                || system::shows(&source.path);
            if is_seen && !source.is_folder {
                self.overlay(source, Exposure::Hidden)?;
            }
        }
        Ok(())
    }

    pub(super) fn overlay(&mut self, source: ResolvedPath, exposure: Exposure) -> Result<()> {
        self.pin_parents(&source.path)?;
        ensure!(
            self.overlays.len() < MOST_OVERLAYS,
            "its mounts hold more than the limit of {MOST_OVERLAYS} protected files and folders; \
             mount fewer repositories"
        );
        self.overlaid.insert(source.path.clone(), exposure);
        self.overlays.push(Overlay { source, exposure });
        Ok(())
    }

    /// Bind-mounts each parent of `path`, so the server cannot rename it and substitute its own.
    fn pin_parents(&mut self, path: &Path) -> Result<()> {
        for folder in path.ancestors().skip(1) {
            let is_mount_point = self.mounts.iter().any(|mount| mount.source.path == folder)
                || self.overlaid.contains_key(folder);
            if !is_mount_point && self.is_writable(folder) {
                let source = ResolvedPath::at(folder)?;
                ensure!(source.path == folder, "{} moved during the start", folder.display());
                self.overlaid.insert(source.path.clone(), Exposure::Write);
                self.overlays.push(Overlay { source, exposure: Exposure::Write });
            }
        }
        Ok(())
    }
}

/// Where a path that does not exist would be, after its links and `..`.
fn destination(path: &Path) -> PathBuf {
    fn follow(mut so_far: PathBuf, rest: &Path, links_left: &mut u32) -> PathBuf {
        for part in rest.iter().filter(|part| *part != ".") {
            if part == ".." {
                so_far.pop();
                continue;
            }
            so_far = match so_far.join(part).read_link() {
                Ok(target) if *links_left > 0 => {
                    *links_left -= 1;
                    follow(so_far, &target, links_left)
                }
                _ => so_far.join(part),
            };
        }
        so_far
    }
    follow(PathBuf::new(), path, &mut 40)
}

fn settings(spec: &Spec) -> [PathBuf; 2] {
    [spec.places.config.clone(), spec.places.lock()]
}

/// Every `file:` credential.
fn key_files(spec: &Spec) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for credential in &spec.credentials {
        if let Some(CredentialSource::File(path)) = &credential.source {
            files.push(spec.places.configured_path(path)?);
        }
    }
    Ok(files)
}
