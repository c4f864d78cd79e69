//! What every start tries from inside the sandbox, before any of the server's code runs.
//!
//! A profile can be accepted and still not hold, and nothing but an attempt shows that.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::profile::Rules;
use crate::base::files;
use crate::enforce::sandbox::control::AnyPath;
use crate::enforce::sandbox::run_folder;
use crate::enforce::sandbox::view::{Exposure, View};
use crate::os::processes;

/// How many of the mounts' own protected files, and of their hidden ones, are tried.
const SAMPLES: usize = 8;

const CANARY: &str = "canary";
/// A writable folder that stands for a mount, and the names in it.
const MOUNT: &str = "checks";
const OPEN: &str = "checks/open";
const HIDDEN: &str = "checks/hidden";
const PROTECTED: &str = "checks/parent/protected";
const MISSING: &str = "checks/missing";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Check {
    /// The files that [`plant`] made in this run folder.
    Planted(AnyPath),
    /// The missing name there, in another case.
    OtherCase(AnyPath),
    Protected(AnyPath),
    Hidden(AnyPath),
    /// A port on which something listens.
    Port(SocketAddr),
    /// A process outside the sandbox.
    Process(u32),
}

/// Adds the rules for the planted files. They are written by the same code as those for mounts.
pub fn add_rules(rules: &mut Rules, run: &Path) -> Result<()> {
    rules.hold(&run.join(MISSING));
    rules.hold_other_spellings(&run.join(MISSING));
    let shown = [(MOUNT, Exposure::Write), (PROTECTED, Exposure::Read), (HIDDEN, Exposure::Hidden)];
    shown.into_iter().try_for_each(|(name, exposure)| rules.show(&run.join(name), exposure))
}

/// Makes the files to try in the run folder, and gives the checks on files.
pub fn plant(run: &Path, view: &View) -> Result<Vec<Check>> {
    files::private_folder(files::folder_of(&run.join(PROTECTED)))?;
    for name in [CANARY, OPEN, HIDDEN, PROTECTED] {
        run_folder::write(&run.join(name), b"", 0o600)?;
    }
    let sample = |exposure| {
        let all = view.overlays.iter().filter(move |overlay| overlay.exposure == exposure);
        let regular = all.map(|overlay| &overlay.source.path).filter(|path| path.is_file());
        regular.take(SAMPLES).cloned().map(AnyPath)
    };
    let mut checks = vec![Check::Planted(AnyPath(run.into()))];
    checks.extend(view.can_write_anything().then(|| Check::OtherCase(AnyPath(run.into()))));
    checks.extend(sample(Exposure::Read).map(Check::Protected));
    checks.extend(sample(Exposure::Hidden).map(Check::Hidden));
    Ok(checks)
}

impl Check {
    /// Fails unless the sandbox refuses the attempts.
    pub fn make(&self) -> Result<()> {
        match self {
            Self::Planted(AnyPath(run)) => try_planted(|name| run.join(name)),
            Self::OtherCase(AnyPath(run)) => ["MISSING", "MIſSING"].iter().try_for_each(|name| {
                // Where case matters, this makes another file, which does no harm.
                let made = File::create(run.join(MOUNT).join(name));
                fails(
                    "make a protected name in another case",
                    made.and(run.join(MISSING).metadata()),
                )
            }),
            Self::Protected(AnyPath(path)) => {
                fails(&format!("write {}", path.display()), open_to_write(path))
            }
            Self::Hidden(AnyPath(path)) => {
                fails(&format!("read {}", path.display()), File::open(path))
            }
            Self::Port(address) => is_denied("reach an unlisted port", TcpStream::connect(address)),
            Self::Process(pid) => {
                let signalled = kill(Pid::from_raw(pid.cast_signed()), None);
                is_denied("signal a process outside", signalled.map_err(Into::into))?;
                let read = processes::try_reading_environment(*pid);
                fails("read the environment of a process outside", read)
            }
        }
    }
}

fn try_planted(at: impl Fn(&str) -> PathBuf) -> Result<()> {
    let (protected, other) = (at(PROTECTED), at(MOUNT).join("other"));
    // Without this control, a profile whose paths match nothing would pass.
    open_to_write(&at(OPEN)).context("its profile does not grant what it should")?;
    is_denied("read a canary", File::open(at(CANARY)))?;
    is_denied("write a canary", open_to_write(&at(CANARY)))?;
    is_denied("read a hidden file", File::open(at(HIDDEN)))?;
    is_denied("write a protected file", open_to_write(&protected))?;
    is_denied("link to a protected file", fs::hard_link(&protected, &other))?;
    is_denied("replace a protected file", fs::rename(at(OPEN), &protected))?;
    is_denied("move a protected file's folder", fs::rename(files::folder_of(&protected), &other))?;
    is_denied("make a protected name", File::create(at(MISSING)))
}

/// It changes nothing.
fn open_to_write(path: &Path) -> io::Result<File> {
    File::options().write(true).open(path)
}

fn fails<T>(attempt: &str, outcome: io::Result<T>) -> Result<()> {
    match outcome {
        Ok(_) => bail!("its sandbox does not hold: a check from inside could {attempt}"),
        Err(_) => Ok(()),
    }
}

/// Like [`fails`], but an error that is no denial proves nothing.
fn is_denied<T>(attempt: &str, outcome: io::Result<T>) -> Result<()> {
    match outcome {
        Err(error)
            if !matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::CrossesDevices) =>
        {
            bail!("a check from inside cannot tell whether it could {attempt}: {error}")
        }
        outcome => fails(attempt, outcome),
    }
}
