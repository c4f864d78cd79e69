//! The system's programs, libraries and public settings, which every server outside an image sees.

use std::fs;
use std::path::PathBuf;

use super::paths::ResolvedPath;
use crate::base::files;
use crate::base::input_limits::KIB;
pub use crate::policy::system_paths::shows;
use crate::policy::system_paths::{PROGRAMS, SETTINGS};

/// Up to this size, a copy costs less than a mount.
const COPY_BYTES: usize = 128 * KIB;

/// Harmless files that are readable without namespaces. A program can then see that they exist,
/// and many programs cope with a missing file but not with a refused one.
#[rustfmt::skip]
pub const WITHOUT_NAMESPACES: &[&str] = &[
    "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/localtime", "/etc/timezone",
    "/etc/debian_version", "/etc/gitattributes", "/etc/mime.types", "/etc/python3",
    "/etc/apache2/mime.types", "/etc/httpd/conf/mime.types",
];

#[derive(Default)]
pub struct System {
    /// Each with the path at which it is seen.
    pub read_only: Vec<(ResolvedPath, PathBuf)>,
    /// Links into those, such as `/bin` on most systems: where each is, and what it says.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Files that are copied in, each with its content.
    pub copies: Vec<(PathBuf, Vec<u8>)>,
}

impl System {
    /// Finds the system's files. With `may_copy`, small ones are copied, since mounts are slow.
    pub fn survey(may_copy: bool) -> Self {
        let mut system = Self::default();
        let usual = PROGRAMS.iter().chain(SETTINGS).map(PathBuf::from);
        for path in usual.chain(java_settings()) {
            let Ok(source) = ResolvedPath::at(&path) else { continue };
            if source.path != path && source.path.starts_with("/usr") {
                system.links.push((path, source.path));
            } else if may_copy
                && !source.is_folder
                && let Ok(Some(content)) = files::read_bytes(&source.path, COPY_BYTES)
            {
                system.copies.push((path, content));
            } else {
                system.read_only.push((source, path));
            }
        }
        system
    }
}

/// Debian's Java keeps files that it cannot start without in a folder named for its version.
fn java_settings() -> impl Iterator<Item = PathBuf> {
    let versions = fs::read_dir("/usr/lib/jvm").into_iter().flatten().flatten();
    let names = versions.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter_map(|name| Some(format!("/etc/{}-openjdk", name.split_once("-openjdk")?.0).into()))
}
