//! The report of `import` for a terminal: a row for each server, and each note once.

use std::fmt;

use super::report::{Importing, Progress, Row};
use crate::base::layout::{by_subject, hanging};
use crate::base::places::Places;
use crate::base::text::{count, shell_line};
use crate::tools::trust::batch::overview;

/// Up to this many servers, the full report is short enough.
const FEW: usize = 2;

pub struct Brief<'a> {
    report: &'a Importing,
    places: &'a Places,
}

impl<'a> Brief<'a> {
    /// `None` if the full report serves better, as it does for a dry run.
    pub fn of(report: &'a Importing, places: &'a Places) -> Option<Self> {
        let is_long = report.was_reviewed || report.servers.len() > FEW;
        (is_long && !report.dry_run).then_some(Self { report, places })
    }

    /// The row's server, if `mcp-trust approve` in this workspace is all that it waits for.
    fn to_approve<'r>(&self, row: &'r Row) -> Option<&'r str> {
        let spec = row.spec.as_ref().filter(|_| row.needs_approval)?;
        (spec.places.workspace == self.places.workspace).then(|| spec.name().as_str())
    }
}

impl fmt::Display for Brief<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (report, rows) = (self.report, &self.report.servers);
        writeln!(f, "\n{}: {}", report.file.display(), count(rows.len(), "server"))?;
        if !report.was_reviewed && rows.iter().any(|row| row.spec.is_some()) {
            writeln!(f, "{}", overview::of_grants(rows.iter().flat_map(|row| &row.spec)))?;
        }
        for (label, state) in [
            ("wrapped", Progress::Wrapped),
            ("ready to wrap", Progress::Ready),
            ("imported", Progress::Imported),
            ("off", Progress::Off),
            ("NOT imported", Progress::Unconfined),
        ] {
            let names = report.named(&[state]);
            if !names.is_empty() {
                f.write_str(&hanging(&format!("  {label:15}"), &names))?;
            }
        }
        let (mut notes, mut reasons) = (Vec::new(), Vec::new());
        for row in rows {
            let renamed = row.spec.as_ref().filter(|spec| spec.name().as_str() != row.name);
            let renamed = renamed.map(|spec| format!("its server is named {}", spec.name()));
            let own = renamed.into_iter().chain(row.notes.iter().cloned());
            notes.extend(own.map(|note| (row.name.clone(), note)));
            let reason = row.reason.clone().filter(|_| self.to_approve(row).is_none());
            reasons.extend(reason.map(|reason| (row.name.clone(), reason)));
        }
        for lines in [by_subject("  - ", notes), by_subject("  ! ", reasons)] {
            if !lines.is_empty() {
                write!(f, "\n{lines}")?;
            }
        }
        let waiting: Vec<_> = rows.iter().filter_map(|row| self.to_approve(row)).collect();
        if !waiting.is_empty() {
            let servers = self.places.in_a_command(shell_line(waiting));
            writeln!(f, "\nTo review and approve: mcp-trust approve {servers}")?;
        }
        report.write_ending(f)
    }
}
