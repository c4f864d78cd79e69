//! The managed policy: files above the person's config, each of which can only forbid.
//!
//! Every step reads them for itself. They are never part of a spec, which anyone can write.

mod rules;
mod sources;

use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

pub use rules::Need;
pub use sources::Origin;

use crate::base::cli::Refusal;
use crate::base::files::{self, Stamp};
use crate::base::{input_limits, places, text};
use crate::policy::config::Age;
use rules::{Guarded, Rules};

pub const VARIABLE: &str = "MCP_CONFINE_POLICY";
const SYSTEM_FILE: &str = "/etc/mcp-confine/policy.toml";

/// Every policy that applies, with its file.
#[derive(Default)]
pub struct Policies(Vec<(PathBuf, Rules)>);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Violation {
    /// The key in the policy's file.
    pub rule: &'static str,
    pub file: PathBuf,
    pub reason: String,
}

/// The file that `MCP_CONFINE_POLICY` names. An empty variable names none.
pub fn named_file() -> Option<PathBuf> {
    let name = places::variable(VARIABLE)?;
    // If the current folder is gone, the name stays as it is, and reading it fails.
    Some(path::absolute(&name).unwrap_or(name))
}

/// The files that apply. The machine's is left out only if it is certainly absent, so a dangling
/// link or a closed folder is an error when it is read.
pub fn files() -> Vec<PathBuf> {
    let system = Path::new(SYSTEM_FILE);
    let is_absent =
        |path: &Path| path.symlink_metadata().is_err_and(|it| it.kind() == ErrorKind::NotFound);
    let folder = files::folder_of(system);
    let has_none = is_absent(folder) || folder.is_dir() && is_absent(system);
    (!has_none).then(|| system.to_owned()).into_iter().chain(named_file()).collect()
}

/// A value that differs once a policy has appeared, changed or gone.
pub fn stamps() -> Vec<Option<Stamp>> {
    files().iter().map(|file| Stamp::of(file)).collect()
}

impl Policies {
    pub fn read() -> Result<Self> {
        let mut policies = Self::default();
        for file in files() {
            policies.add(&file)?.own_file = Some(Guarded::at(&file));
        }
        Ok(policies)
    }

    /// Adds the files of a `--policy` flag. They are read once, before any server starts, so a
    /// server may have them in a writable mount.
    pub fn and(mut self, named: &[PathBuf]) -> Result<Self> {
        named.iter().try_for_each(|file| self.add(file).map(drop))?;
        Ok(self)
    }

    fn add(&mut self, file: &Path) -> Result<&mut Rules> {
        let read = || {
            // A pipe would be empty, and so allow everything, for each step after the first.
            ensure!(fs::metadata(file)?.is_file(), "it is not a regular file");
            Rules::parse(&files::read_existing(file, input_limits::CONFIG_BYTES)?)
        };
        let rules = read().with_context(|| {
            format!("no server runs until the policy {} can be read", file.display())
        })?;
        self.0.push((file.to_owned(), rules));
        Ok(&mut self.0.last_mut().expect("it was just added").1)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.0.iter().map(|(file, _)| file.clone()).collect()
    }

    /// Whether a verdict depends on where a server's local code is.
    pub fn judge_local_code(&self) -> bool {
        self.0.iter().any(|(_, rules)| rules.sources.is_some() || !rules.never_mount.is_empty())
    }

    /// Every path of a `never_mount`, without links.
    pub fn never_mounted(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().flat_map(|(_, rules)| &rules.never_mount).map(|it| it.real.as_path())
    }

    /// The longest `min_release_age`, with its file.
    pub fn min_release_age(&self) -> Option<(Age, PathBuf)> {
        self.0.iter().filter_map(|(file, rules)| Some((rules.min_release_age?, file.clone()))).max()
    }

    /// The verdict that every step uses: each rule that one of `needs` breaks. It does no I/O.
    #[must_use]
    pub fn violations(&self, needs: &[Need]) -> Vec<Violation> {
        let mut found = Vec::new();
        for (file, rules) in &self.0 {
            for (rule, reason) in needs.iter().filter_map(|need| rules.verdict(need)) {
                let reason = text::one_line(&reason).into_owned();
                found.push(Violation { rule, file: file.clone(), reason });
            }
        }
        found.dedup();
        found
    }

    pub fn require(&self, needs: &[Need]) -> Result<()> {
        refuse(&self.violations(needs))
    }
}

/// Fails, as a "no", if there is any violation.
pub fn refuse(violations: &[Violation]) -> Result<()> {
    if !violations.is_empty() {
        bail!(Refusal(in_words(violations)));
    }
    Ok(())
}

pub fn in_words(violations: &[Violation]) -> String {
    const SHOWN: usize = 10;
    let mut words: Vec<_> = violations.iter().take(SHOWN).map(Violation::to_string).collect();
    words.extend((violations.len() > SHOWN).then(|| format!("{} more", violations.len() - SHOWN)));
    words.join("; ")
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { rule, file, reason } = self;
        write!(f, "`{rule}` in the policy {} forbids {reason}", file.display())
    }
}
