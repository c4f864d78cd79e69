//! Resolving symbolic links in paths.

use std::path::{Path, PathBuf};

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The path with the links of its existing part resolved.
pub fn resolved(path: &Path) -> PathBuf {
    match (crate::os::native::real_path(path), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => resolved(parent).join(name),
        _ => path.to_owned(),
    }
}

/// The real location of every link that resolving `path` follows, directly or through other links.
pub fn links_on_the_way(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let (mut links, mut paths) = (Vec::new(), vec![path.to_owned()]);
    while let Some(path) = paths.pop() {
        for link in path.ancestors() {
            let (Ok(target), Some(name)) = (link.read_link(), link.file_name()) else { continue };
            let folder = resolved(folder_of(link));
            if !links.contains(&folder.join(name)) {
                links.push(folder.join(name));
                paths.push(folder.join(target));
            }
        }
    }
    links.into_iter()
}
