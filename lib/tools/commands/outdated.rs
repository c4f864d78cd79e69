//! `mcp-trust outdated` and `mcp-trust update --all`.

use anyhow::{Result, ensure};

use super::trust::Trust;
use crate::base::cli::{Exit, Refusal, output};
use crate::tools::trust::decision::ApprovalArgs;
use crate::tools::trust::outdated::{State, Versions};

impl Trust {
    pub fn outdated(&self, names: &[String]) -> Result<Exit> {
        let versions = self.versions(names)?;
        output::report(self.format, &versions).map(|()| versions.exit())
    }

    /// Reviews each newer version. One failure does not stop the others, and the worst sets the
    /// exit status.
    pub fn update_all(&self, args: &ApprovalArgs) -> Result<Exit> {
        let (mut has_failure, mut is_whole, mut was_current) = (false, true, true);
        for row in self.versions(&[])?.0 {
            row.reason.iter().for_each(|why| output::say(format_args!("{}: {why}", row.name)));
            has_failure |= row.state == State::CouldNotTell;
            let Some(version) = row.newer else { continue };
            was_current = false;
            match self.update(row.name.as_str(), Some(&version), args) {
                Ok(exit) => is_whole &= exit == Exit::Yes,
                Err(error) => {
                    (is_whole, has_failure) = (false, has_failure || !error.is::<Refusal>());
                    output::say(format_args!("{}: {error:#}", row.name));
                }
            }
        }
        if was_current && !has_failure {
            output::say("no package has a newer version to take");
        }
        Ok(if has_failure { Exit::CouldNotTell } else { Exit::yes_if(is_whole) })
    }

    fn versions(&self, names: &[String]) -> Result<Versions> {
        let specs = self.catalog()?.named_or_enabled(names)?;
        // A scheduled job that was pointed at the wrong file must not pass.
        let config = self.places.config.display();
        ensure!(!specs.is_empty(), "{config} has no server; --config names another file");
        Ok(Versions::of(&specs))
    }
}
