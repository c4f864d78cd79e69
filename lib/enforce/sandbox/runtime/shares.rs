//! Mounts that reach a container through a virtual machine's shared folders.
//!
//! A share gives files other inode numbers, so a mount is proved in two steps, and neither writes
//! to it. On the host, its path led to the checked file for the whole of the start. And the machine
//! shows the host's file at that path, and not one of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Result, bail, ensure};

use crate::enforce::sandbox::channel::Channel;
use crate::enforce::sandbox::plan::Plan;
use crate::enforce::sandbox::view::{Bind, Exposure, Identity, Stamp};

/// How long a share may go on showing a file's old times.
const CACHE_TIME: Duration = Duration::from_secs(2);

/// The error of a start during which a mount's path may have led elsewhere.
#[derive(Debug)]
pub struct Moved(PathBuf);

impl fmt::Display for Moved {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} may have been moved while it was being mounted; start again",
            self.0.display()
        )
    }
}

/// A file, and when it last changed. A rename counts as a change, and no user can set that time.
type State = Option<(Identity, (i64, i64))>;

fn state(path: &Path) -> State {
    let status = path.symlink_metadata().ok().filter(|status| !status.is_symlink())?;
    Some((Identity::of(&status), (status.ctime(), status.ctime_nsec())))
}

/// Every file on the way to what is mounted, as it was before the engine started.
pub struct Trail(BTreeMap<PathBuf, State>);

impl Trail {
    pub fn record(binds: &[Bind]) -> Result<Self> {
        let paths = shown(binds).flat_map(|bind| bind.source.path.ancestors());
        let mut trail = Self(paths.map(|path| (path.to_owned(), None)).collect());
        // In this order a folder comes before what is in it, so a later rename shows in both.
        trail.0.iter_mut().for_each(|(path, was)| *was = state(path));
        for source in shown(binds).map(|bind| &bind.source) {
            ensure!(
                trail.0[&source.path].is_some_and(|(found, _)| found == source.identity),
                "{} is not what was checked a moment ago; start again",
                source.path.display()
            );
        }
        Ok(trail)
    }

    /// Fails if anything could have been renamed since, even if it is back in its place. A rename
    /// changes both a file and its folder, and ordinary work seldom does.
    pub fn check(&self) -> Result<()> {
        let has_changed = |path: &Path| self.0[path] != state(path);
        for (path, was) in &self.0 {
            let is_same = was.zip(state(path)).is_some_and(|(was, now)| was.0 == now.0);
            if !is_same || has_changed(path) && path.parent().is_some_and(has_changed) {
                bail!(Moved(path.clone()));
            }
        }
        Ok(())
    }
}

fn shown(binds: &[Bind]) -> impl Iterator<Item = &Bind> {
    binds.iter().filter(|bind| bind.exposure != Exposure::Hidden)
}

/// Checks that each mount shows the host's file. Some engines silently mount the machine's own.
pub fn check_are_shared(plan: &Plan, channel: &Channel) -> Result<()> {
    let mounts = shown(&plan.binds).map(|bind| (&*bind.source.path, &*bind.target));
    let mut unproved: Vec<_> = mounts.chain([(&*plan.home_on_host, &*plan.home)]).collect();
    let began = Instant::now();
    loop {
        let before: Vec<_> = unproved.iter().map(|(source, _)| Stamp::at(source)).collect();
        let inside = channel.stamps(unproved.iter().map(|(_, target)| *target))?;
        let mut stamps = before.into_iter().zip(inside);
        unproved.retain(|(source, _)| match (stamps.next(), Stamp::at(source)) {
            (Some((Some(before), Some(inside))), Some(after)) => !inside.is_between(before, after),
            _ => true,
        });
        match unproved.first() {
            None => return Ok(()),
            Some((source, _)) if began.elapsed() > CACHE_TIME => bail!(not_shared(plan, source)),
            Some(_) => thread::sleep(CACHE_TIME / 20),
        }
    }
}

/// Puts an engine's complaint about a missing source in our words, if that is what it is.
pub fn explain(plan: &Plan, failure: &str) -> Option<String> {
    let signs = ["is not shared", "does not exist", "no such file or directory"];
    let sources = shown(&plan.binds).map(|bind| &bind.source.path);
    let named = sources
        .chain([&plan.home_on_host, &plan.inputs.run.folder])
        .filter(|source| failure.contains(&*source.to_string_lossy()) && source.exists())
        .max_by_key(|source| source.as_os_str().len())?;
    signs.iter().any(|sign| failure.contains(sign)).then(|| not_shared(plan, named))
}

fn not_shared(plan: &Plan, source: &Path) -> String {
    let data = &plan.inputs.spec.places.data;
    let is_own = source.starts_with(data) || source == plan.inputs.run.folder;
    let (folder, or) = match is_own {
        true => (&**data, "name a shared one in MCP_CONFINE_DATA"),
        false => (source, "move it into your home"),
    };
    format!(
        "its virtual machine does not share {}; add that to the folders that it shares, or {or}",
        folder.display()
    )
}

/// Refuses a cover that could be got round by spelling its name another way. The machine's kernel
/// takes each spelling for another file, and a mount covers only one of them.
pub fn check_covers_hold(binds: &[Bind]) -> Result<()> {
    let by_target: BTreeMap<&Path, &Bind> = binds.iter().map(|it| (&*it.target, it)).collect();
    for bind in binds {
        let is_looser = |up: &Path| by_target.get(up).is_some_and(|it| it.exposure < bind.exposure);
        let depth = bind.target.ancestors().enumerate().filter(|(_, up)| is_looser(up)).last();
        let mut below = bind.source.path.ancestors().take(depth.map_or(0, |(depth, _)| depth));
        if below.any(has_another_spelling) {
            let (kept, fix) = match bind.exposure {
                Exposure::Hidden => ("hidden", "mount only folders that do not hold it"),
                _ => ("read-only", "make the mount `:read` and add folders in it as `:write`"),
            };
            bail!(
                "it cannot keep {} {kept} in a virtual machine, since the disk takes another \
                 spelling for the same name; {fix}, or use a volume that tells case apart",
                bind.source.path.display()
            );
        }
    }
    Ok(())
}

/// On a Mac, even a volume that tells case apart takes all of Unicode's forms of a character for one.
fn has_another_spelling(path: &Path) -> bool {
    /// The characters of ASCII that have a second form.
    const FORMS: [(char, &str); 3] = [('K', "\u{212a}"), (';', "\u{37e}"), ('`', "\u{1fef}")];
    let name = path.file_name().unwrap_or_default();
    let forms = FORMS.map(|(ascii, other)| name.to_string_lossy().replace(ascii, other).into());
    let mut others =
        [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().chain(forms);
    let is_twin = |other: OsString| {
        other != name && Identity::at(&path.with_file_name(other)) == Identity::at(path)
    };
    others.any(is_twin) || crate::os::IS_MACOS && !name.is_ascii()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::enforce::sandbox::view::{ResolvedPath, View};
    use crate::os::process::wait_until;

    #[test]
    fn a_folder_that_was_swapped_and_put_back_is_noticed_and_work_in_it_is_not() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("project");
        let (outer, mount, aside) = (root.join("a"), root.join("a/docs"), root.join("aside"));
        fs::create_dir_all(&mount).unwrap();
        let mut view = View::default();
        view.code.push((ResolvedPath::at(&mount).unwrap(), mount.clone()));
        let binds = view.binds(&[]);
        let trail = Trail::record(&binds).unwrap();

        // This also waits for the file system's clock to move on.
        let was = state(&mount);
        assert!(wait_until(
            || tempfile::NamedTempFile::new_in(&mount).is_ok() && state(&mount) != was
        ));
        trail.check().unwrap();

        fs::rename(&outer, &aside).unwrap();
        fs::create_dir_all(&mount).unwrap();
        assert!(Trail::record(&binds).is_err());
        fs::remove_dir_all(&outer).unwrap();
        fs::rename(&aside, &outer).unwrap();
        assert!(trail.check().unwrap_err().is::<Moved>());
    }
}
