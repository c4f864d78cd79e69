//! `mcp-trust join`.

use anyhow::{Result, ensure};

use super::trust::Trust;
use crate::base::cli::{Exit, Refusal, output};
use crate::policy::spec::Catalog;
use crate::tools::trust::join::join;
use crate::tools::trust::list::Listing;

impl Trust {
    /// Sets up each server of the project. One failure does not stop the others, and the worst sets
    /// the exit status.
    pub fn join(&self, names: &[String], yes: bool) -> Result<Exit> {
        let catalog = Catalog::open(self.places.of_nearest_project()?)?;
        let (specs, config) = (catalog.named_or_enabled(names)?, catalog.places.config.display());
        ensure!(!specs.is_empty(), "{config} has no server");
        let (mut has_failure, mut is_whole) = (false, true);
        for spec in &specs {
            if let Err(error) = join(spec, yes) {
                (is_whole, has_failure) = (false, has_failure || !error.is::<Refusal>());
                let (name, reason) = (spec.name(), format!("{error:#}"));
                let reason = reason.strip_prefix(&format!("{name}: ")).unwrap_or(&reason);
                output::say(format_args!("{name}: {reason}"));
            }
        }
        catalog.places.mark_changed()?;
        output::report(self.format, &Listing::of(&catalog)?)?;
        Ok(if has_failure { Exit::CouldNotTell } else { Exit::yes_if(is_whole) })
    }
}
