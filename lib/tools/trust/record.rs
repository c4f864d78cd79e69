//! Writing the config and the lock together. Nothing else in the toolkit adds to the lock.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::base::cli;
use crate::base::files::{self, FolderLock};
use crate::base::places::Places;
use crate::enforce::log;
use crate::policy::config::{self, Config, Entry, entries};
use crate::policy::lock::{Approval, Lock};

/// A lock that makes other `mcp-trust` commands wait, so that the two files change together.
pub struct EditLock {
    places: Places,
    _others_wait: FolderLock,
}

impl EditLock {
    pub fn acquire(places: &Places) -> Result<Self> {
        let _others_wait = files::lock_folder(&places.data_folder("reviews")?)?;
        Ok(Self { places: places.clone(), _others_wait })
    }

    /// Writes an entry to the config. `old` is the entry as it was read, or `None` for a new one.
    pub fn write_entry(&self, old: Option<&Entry>, new: &Entry) -> Result<()> {
        config::edit(&self.places.config, |document| {
            let Some(old) = old else { return entries::append(document, new) };
            let config = Config::parse(&document.to_string())?;
            let now = config.server(old.name.as_str())?;
            ensure!(
                now == old || now == new,
                "the entry of `{}` was edited meanwhile, so nothing was changed; try again",
                old.name
            );
            entries::change(document, now, new)
        })
    }

    /// Writes the config and then the lock. A crash in between leaves the server withheld, never
    /// trusted.
    pub fn approve(&self, old: Option<&Entry>, new: &Entry, approval: &Approval) -> Result<()> {
        let start = json!({"purpose": "approve", "workspace": self.places.workspace});
        let log = log::Log::begin(&self.places, &new.name, &log::new_session_id()?, &start)?;
        let written = self.write_entry(old, new).and_then(|()| {
            Lock::record(&self.places.lock(), &new.name, Some(approval))
                .inspect_err(|_| self.undo(old, new))
        });
        let outcome = match written {
            Ok(()) => format!("approved {}", approval.manifest.hash),
            Err(_) => "failed".to_owned(),
        };
        written.and(log.end(&json!({"outcome": outcome})))
    }

    fn undo(&self, old: Option<&Entry>, new: &Entry) {
        let undone = config::edit(&self.places.config, |document| match old {
            Some(old) => entries::change(document, new, old),
            None => entries::remove(document, &new.name),
        });
        if let Err(error) = undone {
            cli::output::say(format_args!("the entry is written but not approved: {error:#}"));
        }
    }
}
