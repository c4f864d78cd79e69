//! `mcp-trust import` and `mcp-trust unwrap`.

use std::io::{self, IsTerminal};

use anyhow::Result;

pub use crate::tools::import::{FileArgs, ImportArgs};

use super::trust::Trust;
use crate::base::cli::{Exit, Format, output};
use crate::tools::import::{self, Brief, Progress, Row};

impl Trust {
    /// Runs `import`. It exits with 1 if an enabled entry was not imported or wrapped as requested.
    pub fn import(&self, args: &ImportArgs) -> Result<Exit> {
        let falls_short = |row: &Row| match row.state {
            Progress::Off => false,
            Progress::Wrapped => row.reason.is_some(),
            Progress::Ready | Progress::Imported => args.wrap,
            Progress::Unconfined => true,
        };
        let mut is_whole = true;
        let places = import::places_for(&self.places, args)?;
        import::import(&places, args, |report| {
            is_whole &= !report.servers.iter().any(falls_short);
            let is_for_a_person = self.format == Format::Text && io::stdout().is_terminal();
            match Brief::of(&report, &places).filter(|_| is_for_a_person) {
                Some(brief) => output::print_text(brief),
                None => output::report(self.format, &report),
            }
        })?;
        Ok(Exit::yes_if(is_whole))
    }

    /// Runs `unwrap`. It exits with 1 if an entry stays wrapped.
    pub fn unwrap(&self, args: &FileArgs) -> Result<Exit> {
        let mut is_whole = true;
        for location in args.locations(&self.places)? {
            let report = import::unwrap(&self.places, &location)?;
            is_whole &= report.servers.iter().all(|server| server.restored);
            output::report(self.format, &report)?;
        }
        Ok(Exit::yes_if(is_whole))
    }
}
