//! Turns a view into the list of what is seen where.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Exposure, ResolvedPath, View};

#[derive(Clone, Debug)]
pub struct Bind {
    pub source: ResolvedPath,
    pub target: PathBuf,
    pub exposure: Exposure,
    /// It mounts a file over itself, inside an outer bind.
    pub is_overlay: bool,
}

/// Bubblewrap reads the whole mount table for each bind. So past this many, `mcp-init` mounts them.
const FEW_OVERLAYS: usize = 48;

/// If there are many overlays, takes out those with no other bind below them.
pub fn take_late_binds(binds: &mut Vec<Bind>) -> Vec<Bind> {
    if binds.iter().filter(|bind| bind.is_overlay).count() <= FEW_OVERLAYS {
        return Vec::new();
    }
    let others = binds.iter().filter(|bind| !bind.is_overlay);
    let early: BTreeSet<_> =
        others.flat_map(|it| it.target.ancestors()).map(Path::to_owned).collect();
    binds.extract_if(.., |bind| !early.contains(&bind.target)).collect()
}

/// Replaces each overlay that a runtime cannot name with the nearest folder that it can,
/// read-only. Gives those folders.
pub fn seal_above_unnamable(
    binds: &mut Vec<Bind>,
    can_name: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let mut sealed = BTreeSet::new();
    for bind in binds.iter().filter(|bind| bind.is_overlay && !can_name(&bind.source.path)) {
        // Every writable folder above an overlay is a bind too.
        sealed.extend(bind.source.path.ancestors().find(|up| can_name(up)).map(Path::to_owned));
    }
    binds.retain(|bind| !bind.is_overlay || can_name(&bind.source.path));
    for bind in binds {
        if bind.source.path.ancestors().any(|up| sealed.contains(up)) {
            bind.exposure = bind.exposure.max(Exposure::Read);
        }
    }
    sealed.into_iter().collect()
}

impl View {
    /// Lists every bind mount, outer targets first. `system` adds read-only folders.
    pub fn binds(&self, system: &[(ResolvedPath, PathBuf)]) -> Vec<Bind> {
        let mut regions: Vec<(&ResolvedPath, &Path, Exposure)> = Vec::new();
        for mount in &self.mounts {
            let targets = mount.aliases.iter().chain([&mount.source.path]);
            regions.extend(targets.map(|at| (&mount.source, at.as_path(), mount.access.into())));
        }
        let read_only = self.code.iter().chain(system);
        regions.extend(read_only.map(|(source, at)| (source, at.as_path(), Exposure::Read)));

        // A path through a link inside another region is seen there already, and cannot be a
        // mount point.
        let is_seen_already = |source: &ResolvedPath, target: &Path| {
            source.path != target
                && regions.iter().any(|(_, other, _)| *other != target && target.starts_with(other))
        };
        let mounts = self.mounts.iter().map(|mount| (&mount.source, mount.access.into()));
        let overlays = self.overlays.iter().map(|overlay| (&overlay.source, overlay.exposure));
        let pipes = self.pipes.iter().map(|pipe| (pipe, Exposure::Hidden));
        let inner: Vec<(&ResolvedPath, Exposure)> = mounts.chain(overlays).chain(pipes).collect();
        let own_binds: BTreeSet<&Path> = regions.iter().map(|(source, ..)| &*source.path).collect();

        let mut binds: BTreeMap<PathBuf, Bind> = BTreeMap::new();
        let mut add = |source: &ResolvedPath, target: PathBuf, exposure: Exposure| {
            if binds.get(&target).is_none_or(|other| exposure > other.exposure) {
                let is_overlay = exposure != Exposure::Hidden && !own_binds.contains(&*source.path);
                binds.insert(
                    target.clone(),
                    Bind { source: source.clone(), target, exposure, is_overlay },
                );
            }
        };
        for &(region, target, exposure) in &regions {
            if is_seen_already(region, target) {
                continue;
            }
            add(region, target.to_owned(), exposure);
            for &(source, exposure) in &inner {
                if let Ok(rest) = source.path.strip_prefix(&region.path) {
                    add(source, target.iter().chain(rest).collect(), exposure);
                }
            }
        }
        binds.into_values().collect()
    }
}
