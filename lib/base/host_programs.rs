//! Finds programs to run on the host, never in a folder that a server has been able to write.
//!
//! `PATH` often holds a project's `.venv/bin` or `node_modules/.bin`. A `bwrap` that one server
//! left there would run unconfined at the start of any other.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::base::files::{links_on_the_way, resolved};
use crate::base::places::Places;

const FORMAT: u32 = 1;
const RECORD: &str = "writable.jsonl";

#[derive(Serialize, Deserialize)]
struct Line {
    format: u32,
    folder: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct HostPrograms {
    /// The data folder, which holds the servers' homes, and every writable mount there has been.
    tainted: Vec<PathBuf>,
    unrecorded: Vec<PathBuf>,
}

impl HostPrograms {
    pub fn of(places: &Places) -> Self {
        let record = fs::read_to_string(places.data.join(RECORD)).unwrap_or_default();
        let lines = record.lines().filter_map(|line| serde_json::from_str::<Line>(line).ok());
        let tainted = lines.map(|line| line.folder).chain([resolved(&places.data)]).collect();
        Self { tainted, unrecorded: Vec::new() }
    }

    pub fn distrust(&mut self, folder: &Path) {
        if !self.holds(folder) {
            self.tainted.push(folder.to_owned());
            self.unrecorded.push(folder.to_owned());
        }
    }

    /// To be called before a server can write in the folders that were newly distrusted.
    pub fn record(&self, places: &Places) -> Result<()> {
        for folder in self.unrecorded.iter().cloned() {
            // It begins a line too, in case a full disk cut the last one short.
            let line = format!("\n{}\n", serde_json::to_string(&Line { format: FORMAT, folder })?);
            let file = places.data_folder("")?.join(RECORD);
            let record = File::options().create(true).append(true).open(&file);
            let written = record.and_then(|mut record| record.write_all(line.as_bytes()));
            written.with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(())
    }

    /// The folders of `PATH` that no server has had a hand in.
    pub fn path(&self) -> impl Iterator<Item = PathBuf> {
        folders_of_path().filter(|folder| self.is_safe(folder))
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        // Telling whether a folder is safe takes a walk, so only one that has the name is asked.
        let mut found = folders_of_path().map(|folder| (folder.join(name), folder));
        let is_it = |(program, folder): &(PathBuf, PathBuf)| {
            program.exists()
                && which::which(program).is_ok()
                && self.is_safe(folder)
                && self.is_safe(program)
        };
        found.find(is_it).map(|(program, _)| program)
    }

    /// A program as the config names it: a path, or a bare name. Its own `PATH` is the safe one.
    pub fn configured_command(places: &Places, program: &str) -> Result<Command> {
        let programs = Self::of(places);
        let mut command = Command::new(match program.contains('/') {
            true => places.configured_path(program)?,
            false => programs.find(program).context("cannot be started: it is not on PATH")?,
        });
        command.env("PATH", env::join_paths(programs.path())?);
        Ok(command)
    }

    fn is_safe(&self, path: &Path) -> bool {
        !self.holds(&resolved(path)) && !links_on_the_way(path).any(|link| self.holds(&link))
    }

    fn holds(&self, real: &Path) -> bool {
        self.tainted.iter().any(|folder| real.starts_with(folder))
    }
}

fn folders_of_path() -> impl Iterator<Item = PathBuf> {
    let path = env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    let folders: Vec<_> = env::split_paths(&path).collect();
    folders.into_iter().filter(|folder| folder.is_absolute())
}
