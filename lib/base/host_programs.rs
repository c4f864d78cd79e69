//! Finds programs to run on the host, never in a folder that a server has been able to write.
//!
//! `PATH` often holds a project's `.venv/bin` or `node_modules/.bin`. A `bwrap` that one server
//! left there would run unconfined at the start of any other.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::base::files::{self, links_on_the_way, resolved};
use crate::base::input_limits::LOCK_BYTES;
use crate::base::places::{self, Places};

const FORMAT: u32 = 1;
const RECORD: &str = "writable.jsonl";

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    folder: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct HostPrograms {
    /// The data folder, which holds the servers' homes, and every folder ever mounted writable.
    tainted: Vec<PathBuf>,
    unrecorded: Vec<PathBuf>,
}

impl HostPrograms {
    pub fn of(places: &Places) -> Result<Self> {
        let mut tainted = recorded(&places.data.join(RECORD))?;
        tainted.push(resolved(&places.data));
        Ok(Self { tainted, unrecorded: Vec::new() })
    }

    pub fn distrust(&mut self, folder: &Path) {
        if !self.holds(folder) {
            self.tainted.push(folder.to_owned());
            self.unrecorded.push(folder.to_owned());
        }
    }

    /// Saves the newly distrusted folders. Call it before a server can write in them.
    pub fn record(&self, places: &Places) -> Result<()> {
        if self.unrecorded.is_empty() {
            return Ok(());
        }
        let _others_wait = files::lock_folder(&places.data_folder("")?)?;
        let (file, mut text) = (places.data.join(RECORD), String::new());
        for folder in recorded(&file)?.into_iter().chain(self.unrecorded.iter().cloned()) {
            text += &(serde_json::to_string(&Record { format: FORMAT, folder })? + "\n\n");
        }
        files::replace(&file, text.as_bytes(), 0o600)
    }

    /// The folders of `PATH` that no server has ever been able to write.
    pub fn path(&self) -> impl Iterator<Item = PathBuf> {
        folders_of_path().filter(|folder| self.is_safe(folder))
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        // Checking a folder is slow, so only those that contain the name are checked.
        let mut found = folders_of_path().map(|folder| (folder.join(name), folder));
        let is_it = |(program, folder): &(PathBuf, PathBuf)| {
            program.exists()
                && which::which(program).is_ok()
                && self.is_safe(folder)
                && self.is_safe(program)
        };
        found.find(is_it).map(|(program, _)| program)
    }

    /// Builds a command for a program that the config names by path or bare name. Its `PATH` holds
    /// only safe folders, and it finds the desktop's services as it would from a terminal.
    pub fn configured_command(places: &Places, program: &str) -> Result<Command> {
        let programs = Self::of(places)?;
        let mut command = Command::new(match program.contains('/') {
            true => places.configured_path(program)?,
            false => programs.find(program).context("cannot be started: it is not on PATH")?,
        });
        command.env("PATH", env::join_paths(programs.path())?);
        add_login_variables(&mut command);
        Ok(command)
    }

    pub fn is_safe(&self, path: &Path) -> bool {
        !self.holds(&resolved(path)) && !links_on_the_way(path).any(|link| self.holds(&link))
    }

    fn holds(&self, real: &Path) -> bool {
        self.tainted.iter().any(|folder| real.starts_with(folder))
    }
}

/// Gives a program the login's folder and session bus, which a client such as Codex does not pass
/// on. Without them it cannot reach the keychain.
fn add_login_variables(command: &mut Command) {
    let is_unset = |name| env::var_os(name).is_none_or(|value| value.is_empty());
    let Some(folder) = places::login_folder() else { return };
    if is_unset("XDG_RUNTIME_DIR") {
        command.env("XDG_RUNTIME_DIR", &folder);
    }
    let bus = folder.join("bus");
    if is_unset("DBUS_SESSION_BUS_ADDRESS") && bus.exists() {
        command.env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}", bus.display()));
    }
}

/// Reads the distrusted folders. A damaged line is an error: skipping it would trust its folder
/// again.
fn recorded(file: &Path) -> Result<Vec<PathBuf>> {
    let text = files::read_text(file, LOCK_BYTES)
        .context("cannot tell which folders a server could write; make this file readable")?;
    let mut lines = text.as_deref().unwrap_or_default().lines().zip(1..).peekable();
    let mut folders = Vec::new();
    while let Some((line, number)) = lines.next() {
        match serde_json::from_str(line) {
            Ok(Record { format: FORMAT, folder }) if folder.is_absolute() => folders.push(folder),
            _ if line.is_empty() => {}
            // Release 0.1.0 appended to this file, so a full disk could cut a line short. That is
            // harmless, because the server then did not start. The next record follows such a line
            // directly.
            Err(error) if error.is_eof() && lines.peek().is_some_and(|it| !it.0.is_empty()) => {}
            _ => bail!(
                "line {number} of {} is damaged, so the folders that a server could write are not \
                 known; restore the file, or check your PATH for planted programs and delete the line",
                file.display()
            ),
        }
    }
    Ok(folders)
}

fn folders_of_path() -> impl Iterator<Item = PathBuf> {
    let path = env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    let folders: Vec<_> = env::split_paths(&path).collect();
    folders.into_iter().filter(|folder| folder.is_absolute())
}
