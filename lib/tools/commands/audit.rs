//! `mcp-audit`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub use crate::tools::audit::Filter as FilterArgs;

use crate::base::cli::{Exit, Format, output};
use crate::policy::flags::{FormatArgs, PlaceArgs};
use crate::policy::spec::Catalog;
use crate::tools::audit::{self, LogFile, LogLine, STDERR_EVENT, Summary};
use crate::tools::report::Report;

pub fn query(
    filter: &FilterArgs,
    follows: bool,
    format: &FormatArgs,
    places: &PlaceArgs,
) -> Result<Exit> {
    let (format, places, mut filter) = (format.choose(), places.find()?, filter.clone());
    let print = |line: &LogLine| match format {
        Format::Text => output::print_text(line),
        Format::Json => output::print_json_text(line.json.trim_end().to_owned()),
    };
    if follows {
        filter.since.get_or_insert(audit::parse_since("1m")?);
        audit::follow(&places, &filter, print)?;
    } else {
        let wants_stderr = filter.event.iter().any(|event| event == STDERR_EVENT);
        ensure!(!wants_stderr, "{STDERR_EVENT} is not in the log; add --follow to see it");
        audit::select(&audit::log_files(&places)?, &filter, print)?;
    }
    Ok(Exit::Yes)
}

pub fn summary(filter: &FilterArgs, format: &FormatArgs, places: &PlaceArgs) -> Result<Exit> {
    let summary = Summary::of(&audit::log_files(&places.find()?)?, filter)?;
    output::report(format.choose(), &summary).map(|()| Exit::Yes)
}

/// Prints the report for a security review. Its text is Markdown.
pub fn report(filter: &FilterArgs, format: &FormatArgs, places: &PlaceArgs) -> Result<Exit> {
    ensure!(
        filter.event.is_empty() && filter.session.is_none() && !filter.denied,
        "a report counts every event, so only --server and --since apply"
    );
    let report = Report::gather(&Catalog::open(places.find()?)?, filter)?;
    output::report(format.choose(), &report).map(|()| report.exit())
}

pub fn verify(
    files: &[PathBuf],
    filter: &FilterArgs,
    format: &FormatArgs,
    places: &PlaceArgs,
) -> Result<Exit> {
    ensure!(
        filter.since.is_none(),
        "a chain is verified from its start, so --since does not apply"
    );
    let named = |path: &PathBuf| {
        LogFile::at(path.clone())
            .with_context(|| format!("{} is not a .jsonl file", path.display()))
    };
    let mut logs = match files {
        [] => audit::log_files(&places.find()?)?,
        files => files.iter().map(named).collect::<Result<_>>()?,
    };
    logs.retain(|log| filter.wants(&log.server));
    let report = audit::verify(&logs)?;
    output::report(format.choose(), &report)?;
    Ok(Exit::yes_if(report.intact))
}
