//! Removing leftovers, or only listing them in a dry run, and recording each outcome.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::base::files;
use crate::base::text::{excerpt, one_line};

#[derive(Serialize)]
pub struct Removal {
    kind: &'static str,
    name: String,
    /// The server or package that it belonged to.
    #[serde(skip_serializing_if = "Option::is_none")]
    of: Option<String>,
    /// False in a dry run.
    removed: bool,
}

impl fmt::Display for Removal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verb = if self.removed { "removed" } else { "would remove" };
        write!(f, "{verb} {} {}", self.kind, one_line(&self.name))?;
        self.of.iter().try_for_each(|of| write!(f, ", of {}", excerpt(of)))
    }
}

/// A series of removals. One failure does not stop the rest.
pub struct Sweep {
    is_dry: bool,
    pub outcomes: Vec<Result<Removal>>,
}

impl Sweep {
    pub fn new(is_dry: bool) -> Self {
        Self { is_dry, outcomes: Vec::new() }
    }

    pub fn path(&mut self, kind: &'static str, path: &Path, of: Option<&str>) {
        self.remove(kind, path.display(), of, || Ok(files::remove_tree(path)?));
    }

    /// Removes the drafts that killed commands left in a folder, since they may hold keys.
    pub fn drafts(&mut self, folder: &Path, keeper: files::Keeper) {
        for (draft, _held) in files::abandoned_drafts(folder, keeper) {
            self.path("draft", &draft, None);
        }
    }

    /// Runs one removal, unless this is a dry run, and returns whether it succeeded.
    pub fn remove(
        &mut self,
        kind: &'static str,
        name: impl fmt::Display,
        of: Option<&str>,
        remove: impl FnOnce() -> Result<()>,
    ) -> bool {
        let (name, of, removed) = (name.to_string(), of.map(str::to_owned), !self.is_dry);
        let outcome = if removed { remove() } else { Ok(()) };
        let outcome = outcome.with_context(|| format!("cannot remove {kind} {name}"));
        let has_worked = outcome.is_ok();
        self.outcomes.push(outcome.map(|()| Removal { kind, name, of, removed }));
        has_worked
    }
}
