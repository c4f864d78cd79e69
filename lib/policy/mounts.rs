//! An entry's mounts as absolute folders, and adding one to it.

use std::path::{Path, PathBuf};

use crate::base::files;
use crate::base::places::Places;
use crate::policy::config::{Access, Mount};
use crate::policy::spec::Spec;

/// Where mounts of the workspace are also seen, under a runtime that can rename them.
pub const SHORT_ROOT: &str = "/workspace";

/// Each mount's folder without links, first those of `mounts` and then those of `host_mounts`.
pub fn resolved(spec: &Spec) -> Vec<(PathBuf, Access)> {
    spec.entry.all_mounts().map(|mount| (folder_of(&spec.places, mount), mount.access)).collect()
}

fn folder_of(places: &Places, mount: &Mount) -> PathBuf {
    files::resolved(&absolute(places, mount))
}

/// A mount's path, starting at the home for `~` and otherwise at the workspace.
pub fn absolute(places: &Places, mount: &Mount) -> PathBuf {
    let of_home = mount.path == "~" || mount.path.starts_with("~/");
    let configured = places.configured_path(&mount.path).ok().filter(|_| of_home);
    configured.unwrap_or_else(|| places.workspace.join(&mount.path))
}

/// Grants a folder that has no links in its path. A mount of that folder is widened, not repeated.
pub fn add(spec: &mut Spec, folder: &Path, access: Access) {
    let Spec { entry, places, .. } = spec;
    let mut all = entry.mounts.iter_mut().chain(&mut entry.host_mounts);
    if let Some(mount) = all.find(|mount| folder_of(places, mount) == folder) {
        mount.access = mount.access.max(access);
        return;
    }
    let (list, path) = match folder.strip_prefix(&places.workspace) {
        Ok(inside) if inside.as_os_str().is_empty() => (&mut entry.mounts, Path::new(".")),
        Ok(inside) => (&mut entry.mounts, inside),
        Err(_) => (&mut entry.host_mounts, folder),
    };
    list.push(Mount { path: path.display().to_string(), access });
}
