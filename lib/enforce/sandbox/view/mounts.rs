//! An entry's mounts, resolved through links and held to the rules.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::forbidden::Forbidden;
use super::paths::ResolvedPath;
use crate::base::files::links_on_the_way;
use crate::base::text::excerpt;
use crate::policy::config::{Access, Mount};
use crate::policy::mounts::SHORT_ROOT;
use crate::policy::spec::Spec;

#[derive(Clone, Debug)]
pub struct Mounted {
    pub source: ResolvedPath,
    /// As the entry spells it.
    pub written: String,
    pub access: Access,
    /// The paths, beside its real one, at which it is seen in namespaces.
    pub aliases: Vec<PathBuf>,
}

pub fn resolve(spec: &Spec, forbidden: &Forbidden) -> Result<Vec<Mounted>> {
    let (entry, workspace) = (&spec.entry, &spec.places.workspace);
    let in_workspace = entry.mounts.iter().map(|mount| (mount, of_workspace(mount, workspace)));
    let of_host = entry.host_mounts.iter().map(|mount| {
        (mount, spec.places.configured_path(&mount.path).and_then(|path| find(mount, &path)))
    });

    let mut mounts: Vec<Mounted> = Vec::new();
    for (mount, outcome) in in_workspace.chain(of_host) {
        let check = |mounted: Mounted| {
            let path = &mounted.source.path;
            match mounted.source.is_folder {
                true => forbidden.check(path, mounted.access)?,
                false => forbidden.check_file(path, mounted.access)?,
            }
            if let Some(twin) = mounts.iter().find(|other| other.source.path == *path) {
                bail!("it is the same folder as `{}`; keep one", excerpt(&twin.written));
            }
            Ok(mounted)
        };
        let mounted = outcome.and_then(check);
        mounts.push(mounted.with_context(|| format!("the mount `{}`", excerpt(&mount.path)))?);
    }
    check_links_are_not_writable(&mounts)?;
    check_files_stay_read_only(&mounts)?;

    // Where the host has a /workspace of its own, host paths win.
    if mounts.iter().any(|mount| mount.source.path.starts_with(SHORT_ROOT)) {
        for mount in &mut mounts {
            mount.aliases.truncate(1);
        }
    }
    Ok(mounts)
}

/// Refuses a single file inside a writable mount, where it would be writable once it is replaced.
fn check_files_stay_read_only(mounts: &[Mounted]) -> Result<()> {
    for file in mounts.iter().filter(|mount| !mount.source.is_folder) {
        let mut writable = mounts.iter().filter(|mount| mount.access == Access::Write);
        ensure!(
            !writable.any(|holder| file.source.path.starts_with(&holder.source.path)),
            "the file `{}` cannot be kept read-only inside a writable mount; remove one of the two",
            excerpt(&file.written)
        );
    }
    Ok(())
}

/// Refuses a mount behind a link that the server could change, to choose what it gets next time.
fn check_links_are_not_writable(mounts: &[Mounted]) -> Result<()> {
    let writable = || mounts.iter().filter(|mount| mount.access == Access::Write);
    for mount in mounts.iter().filter(|_| writable().next().is_some()) {
        let stays_inside = |holder: &Mounted| mount.source.path.starts_with(&holder.source.path);
        for link in mount.aliases.iter().take(1).flat_map(|path| links_on_the_way(path)) {
            ensure!(
                !writable()
                    .any(|other| link.starts_with(&other.source.path) && !stays_inside(other)),
                "the mount `{}` goes through the link {}, which the server could change; \
                 name the folder that it leads to",
                excerpt(&mount.written),
                link.display()
            );
        }
    }
    Ok(())
}

fn of_workspace(mount: &Mount, workspace: &Path) -> Result<Mounted> {
    let mut mounted = find(mount, &workspace.join(&mount.path))?;
    ensure!(
        mounted.source.is_folder,
        "{} is not a folder; mount the folder that holds it, or list the file in `host_mounts`",
        mounted.aliases[0].display()
    );
    let Ok(inside) = mounted.source.path.strip_prefix(workspace) else {
        bail!(
            "it leads out of the workspace, to {}; to grant that, list it in `host_mounts`",
            mounted.source.path.display()
        );
    };
    let short =
        [Path::new(&mount.path), inside].map(|path| tidy(&Path::new(SHORT_ROOT).join(path)));
    mounted.aliases.extend(short);
    Ok(mounted)
}

fn find(mount: &Mount, path: &Path) -> Result<Mounted> {
    let path = tidy(path);
    ensure!(path.iter().all(|part| part != ".."), "write it without `..`");
    let source = match (ResolvedPath::at(&path), path.read_link()) {
        (Err(error), Ok(target)) if error.kind() == ErrorKind::NotFound => {
            bail!("it is a link to {}, which does not exist", target.display())
        }
        (Err(error), _) if error.kind() == ErrorKind::NotFound => {
            bail!("{} does not exist; make the folder, or remove the mount", path.display())
        }
        (source, _) => source.with_context(|| path.display().to_string())?,
    };
    ensure!(
        source.is_folder || source.path.is_file(),
        "{} is not a folder or a file",
        path.display()
    );
    ensure!(source.path.to_str().is_some(), "its path is not UTF-8");
    Ok(Mounted { source, written: mount.path.clone(), access: mount.access, aliases: vec![path] })
}

fn tidy(path: &Path) -> PathBuf {
    path.components().collect()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    /// Whatever links there are, a mount is the folder that the kernel finds, inside the workspace.
    #[test]
    fn no_tangle_of_links_mounts_a_folder_outside_the_workspace() {
        let mut random = fastrand::Rng::with_seed(29);
        let (mut accepted, mut escapes) = (0, 0);
        for _ in 0..60 {
            let scratch = tempfile::tempdir().unwrap();
            let root = scratch.path().canonicalize().unwrap();
            let workspace = root.join("ws");
            for folder in ["ws/a/b", "ws/b", "ws-other/a"] {
                fs::create_dir_all(root.join(folder)).unwrap();
            }
            let mut path = |parts: &[&str]| {
                let words = (0..random.usize(1..4)).map(|_| *random.choice(parts).unwrap());
                words.collect::<Vec<_>>().join("/")
            };
            for link in ["x", "y", "a/x"] {
                let target = path(&["..", "..", "a", "b", "x", "y", "ws", "ws-other"]);
                symlink(target, workspace.join(link)).unwrap();
            }
            for _ in 0..20 {
                let mount: Mount = path(&["a", "b", "x", "y"]).parse().unwrap();
                let real = workspace.join(&mount.path).canonicalize().ok();
                escapes += usize::from(real.as_ref().is_some_and(|r| !r.starts_with(&workspace)));
                let source = of_workspace(&mount, &workspace).ok().map(|mount| mount.source.path);
                accepted += usize::from(source.is_some());
                assert_eq!(source, real.filter(|real| real.starts_with(&workspace)), "{mount}");
            }
        }
        assert!(accepted > 50 && escapes > 10, "{accepted} accepted, {escapes} escapes");
    }
}
