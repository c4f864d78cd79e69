//! `mcp-audit`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::PossibleValuesParser;

use crate::base::cli::{Exit, Format, output};
use crate::policy::flags::{FormatArgs, PlaceArgs};
use crate::policy::spec::Catalog;
use crate::tools::audit::{self, EVENTS, Filter, LogFile, LogLine, STDERR_EVENT, Summary};
use crate::tools::report::Report;

#[derive(Args)]
pub struct FilterArgs {
    /// Only this server; can be repeated
    #[arg(long, global = true, value_name = "NAME")]
    server: Vec<String>,

    /// Only this kind of event; can be repeated
    #[arg(long, value_parser = PossibleValuesParser::new(EVENTS))]
    event: Vec<String>,

    /// Only this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,

    /// Only what is newer than an age (90m, 7d) or a UTC time (2026-12-01, 2026-12-01T08:00)
    #[arg(long, global = true, value_name = "WHEN")]
    since: Option<String>,

    /// Only refused calls, connections, bindings and confirms, and withheld servers
    #[arg(long)]
    denied: bool,
}

impl FilterArgs {
    fn filter(&self) -> Result<Filter> {
        Ok(Filter {
            servers: self.server.clone(),
            events: self.event.clone(),
            session: self.session.clone(),
            since: self.since.as_deref().map(Filter::parse_since).transpose()?,
            denied: self.denied,
        })
    }
}

pub fn query(
    filter: &FilterArgs,
    follows: bool,
    format: &FormatArgs,
    places: &PlaceArgs,
) -> Result<Exit> {
    let (format, places, mut filter) = (format.choose(), places.find()?, filter.filter()?);
    let print = |line: &LogLine| match format {
        Format::Text => output::print_text(line),
        Format::Json => output::print_json_text(line.json.trim_end().to_owned()),
    };
    if follows {
        filter.since.get_or_insert(Filter::parse_since("1m")?);
        audit::follow(&places, &filter, print)?;
    } else {
        let wants_stderr = filter.events.iter().any(|event| event == STDERR_EVENT);
        anyhow::ensure!(!wants_stderr, "{STDERR_EVENT} is not in the log; add --follow to see it");
        audit::select(&audit::log_files(&places)?, &filter, print)?;
    }
    Ok(Exit::Yes)
}

pub fn summary(filter: &FilterArgs, format: &FormatArgs, places: &PlaceArgs) -> Result<Exit> {
    let mut summary = Summary::default();
    audit::select(&audit::log_files(&places.find()?)?, &filter.filter()?, |line| {
        summary.add(line);
        Ok(())
    })?;
    output::report(format.choose(), &summary)?;
    Ok(Exit::Yes)
}

/// Prints the report for a security review. Its text is Markdown.
pub fn report(filter: &FilterArgs, format: &FormatArgs, places: &PlaceArgs) -> Result<Exit> {
    let filter = filter.filter()?;
    anyhow::ensure!(
        filter.events.is_empty() && filter.session.is_none() && !filter.denied,
        "a report counts every event, so only --server and --since apply"
    );
    let report = Report::gather(&Catalog::open(places.find()?)?, &filter)?;
    output::report(format.choose(), &report).map(|()| report.exit())
}

pub fn verify(
    files: &[PathBuf],
    filter: &FilterArgs,
    format: &FormatArgs,
    places: &PlaceArgs,
) -> Result<Exit> {
    anyhow::ensure!(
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
    logs.retain(|log| filter.server.is_empty() || filter.server.contains(&log.server));
    let report = audit::verify(&logs)?;
    output::report(format.choose(), &report)?;
    Ok(Exit::yes_if(report.intact))
}
