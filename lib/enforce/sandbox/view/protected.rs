//! Inside mounts: what the host later executes stays read-only, and the settings are hidden.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::names::{Names, SEARCH_FOLDERS, is_protected};
use super::{Cover, Exposure, Found, View, links_on_the_way, resolved, system};
use crate::base::text::excerpt;
use crate::policy::config::{Access, CredentialSource};
use crate::policy::spec::Spec;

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
            let below = Names::below(folder);
            names.extend(below.protected);
            self.tripwires.extend(below.tripwires);
            if below.is_cut_short {
                self.notices.push(format!(
                    "only {SEARCH_FOLDERS} folders of the mount `{}` were searched for git hooks and \
                     project settings, so some may be writable; mount less",
                    excerpt(&mount.written)
                ));
            }
        }
        names.extend(self.git.iter().flat_map(|git| git.executed.clone()));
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

        if let Some(sprung) = self.tripwires.iter().find(|name| name.symlink_metadata().is_ok()) {
            bail!(
                "{} makes git take its hooks and config from another folder, and git did not write \
                 it; remove it before you run git there",
                sprung.display()
            );
        }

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
