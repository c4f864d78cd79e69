//! Covers the matches of `hide` and `ignore` with overlays.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::search::{self, Search};
use super::{Exposure, ResolvedPath, View};
use crate::base::files::resolved;
use crate::policy::spec::Spec;

impl View {
    pub(super) fn hide_matches(&mut self, spec: &Spec) -> Result<()> {
        let Spec { entry, places, .. } = spec;
        if entry.hide.is_empty() && entry.ignore.is_empty() {
            return Ok(());
        }
        let code = entry.path.as_ref().map(|path| places.configured_path(path)).transpose()?;
        let code = code.map(|folder| resolved(&folder));
        let mounts = self.mounts.iter().map(|mount| mount.source.path.clone());
        let tops: Vec<_> = mounts.chain(code.clone()).collect();
        let bases = [places.workspace.clone(), "/".into()];
        for top in tops.iter().filter(|_| !entry.hide.is_empty()) {
            self.searches.push(Search::new(top, &bases, &entry.hide, true)?);
        }
        let matches: Vec<_> = self.searches.iter().flat_map(|it| &it.found).cloned().collect();
        let (links, mut paths): (Vec<_>, Vec<_>) =
            matches.into_iter().partition(|path| path.is_symlink());
        // A link cannot be covered, so what it leads to is.
        for link in links {
            let target = resolved(&link);
            let is_below = |folders: &[PathBuf]| folders.iter().any(|it| target.starts_with(it));
            if target.exists() && is_below(&tops) && !is_below(&paths) {
                ensure!(
                    !self.is_writable(&link),
                    "`hide` matches the link {}, which the server could remove; hide {} too",
                    link.display(),
                    target.display()
                );
                paths.push(target);
            }
        }
        for file in self.mounts.iter().map(|mount| &mount.source).filter(|it| !it.is_folder) {
            let mut from_bases = bases.iter().filter_map(|base| file.path.strip_prefix(base).ok());
            let is_match =
                from_bases.any(|rest| entry.hide.iter().any(|it| it.matches(rest, false)));
            paths.extend(is_match.then(|| file.path.clone()));
        }
        paths.extend(search::other_names(&paths, &tops));
        let mut paths = BTreeSet::from_iter(paths);

        if let Some(code) = code.filter(|_| !entry.ignore.is_empty()) {
            // In dev mode no code is pinned, so an ignored file is not worth a restart.
            let search = Search::new(&code, &[], &entry.ignore, !entry.dev)?;
            // An ignored link stays in the pin instead.
            for path in search.found.iter().filter(|path| !path.is_symlink()) {
                if paths.insert(path.clone()) && entry.dev && !self.overlaid.contains_key(path) {
                    self.unwatched.insert(path.clone());
                }
            }
            self.searches.push(search);
        }
        // In this order a folder comes before what is inside it.
        for path in paths {
            if !self.is_hidden(&path) {
                self.cover(&path)?;
            }
        }
        Ok(())
    }

    pub fn is_hidden(&self, path: &Path) -> bool {
        path.ancestors().any(|up| self.overlaid.get(up) == Some(&Exposure::Hidden))
    }

    fn cover(&mut self, path: &Path) -> Result<()> {
        let source =
            ResolvedPath::at(path).with_context(|| format!("cannot hide {}", path.display()))?;
        ensure!(source.path == path, "{} moved during the start", path.display());
        let mounts = self.mounts.iter().map(|mount| &mount.source.path);
        let code = self.code.iter().flat_map(|(it, at)| [&it.path, at]);
        if let Some(needed) = mounts.chain(code).find(|needed| needed.starts_with(path)) {
            bail!(
                "the server is given {}, but `hide` or `ignore` hides {}; narrow the glob",
                needed.display(),
                path.display()
            );
        }
        // Nothing can be mounted inside what is hidden, and nothing needs to be.
        self.overlays.retain(|overlay| !overlay.source.path.starts_with(path));
        self.pipes.retain(|pipe| !pipe.path.starts_with(path));
        self.overlay(source, Exposure::Hidden)
    }
}
