//! Turns a view into the list of what is seen where.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Found, View};
use crate::policy::config::Access;

/// In rising order of strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    Write,
    Read,
    Hidden,
}

impl From<Access> for Exposure {
    fn from(access: Access) -> Self {
        if access == Access::Write { Self::Write } else { Self::Read }
    }
}

#[derive(Clone, Debug)]
pub struct Bind {
    pub found: Found,
    pub target: PathBuf,
    pub exposure: Exposure,
}

impl View {
    /// Outer targets come before those inside them. `system` are more read-only folders.
    pub fn binds(&self, system: &[(Found, PathBuf)]) -> Vec<Bind> {
        let mut regions: Vec<(&Found, &Path, Exposure)> = Vec::new();
        for mount in &self.mounts {
            let targets = mount.aliases.iter().chain([&mount.found.path]);
            regions.extend(targets.map(|at| (&mount.found, at.as_path(), mount.access.into())));
        }
        let read_only = self.code.iter().chain(system);
        regions.extend(read_only.map(|(found, at)| (found, at.as_path(), Exposure::Read)));

        // A path through a link inside another region is seen there already, and cannot be a
        // mount point.
        let is_seen_already = |found: &Found, target: &Path| {
            found.path != target
                && regions.iter().any(|(_, other, _)| *other != target && target.starts_with(other))
        };
        let mounts = self.mounts.iter().map(|mount| (&mount.found, mount.access.into()));
        let covers = self.covers.iter().map(|cover| (&cover.found, cover.exposure));
        let inner: Vec<(&Found, Exposure)> = mounts.chain(covers).collect();

        let mut binds: BTreeMap<PathBuf, Bind> = BTreeMap::new();
        let mut add = |found: &Found, target: PathBuf, exposure: Exposure| {
            if binds.get(&target).is_none_or(|other| exposure > other.exposure) {
                binds.insert(target.clone(), Bind { found: found.clone(), target, exposure });
            }
        };
        for &(region, target, exposure) in &regions {
            if is_seen_already(region, target) {
                continue;
            }
            add(region, target.to_owned(), exposure);
            for &(found, exposure) in &inner {
                if let Ok(rest) = found.path.strip_prefix(&region.path) {
                    add(found, target.iter().chain(rest).collect(), exposure);
                }
            }
        }
        binds.into_values().collect()
    }
}
