//! `mcp-hash`.

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::base::cli::{Exit, Format, output};
use crate::base::{files, input_limits};
use crate::enforce::{consent, guard};
use crate::mcp::manifest::{Diff, Manifest};
use crate::policy::config::Entry;
use crate::policy::flags::{FormatArgs, PlaceArgs, SpecArgs};
use crate::policy::managed::Policies;
use crate::policy::spec::Catalog;
use crate::tools::ci::{self, Against, Finding, Report, Verdict};

/// The gate starts this many servers at a time.
const AT_ONCE: usize = 4;

#[derive(Clone, Copy, ValueEnum)]
pub enum GateFormat {
    Text,
    Json,
    Markdown,
    Sarif,
}

pub struct Check<'a> {
    pub names: &'a [String],
    pub manifest: Option<&'a Path>,
    pub offline: bool,
    pub yes: bool,
    pub format: Option<GateFormat>,
    pub places: &'a PlaceArgs,
}

pub fn hash(file: &Path) -> Result<Exit> {
    output::print_json(&load(file)?.hashes())?;
    Ok(Exit::Yes)
}

pub fn read(server: &SpecArgs) -> Result<Exit> {
    let spec = server.load()?;
    consent::require_to_start(&spec).with_context(|| spec.name().clone())?;
    output::print_json_text(guard::read_live(&spec, "read", None)?.manifest.to_string())?;
    Ok(Exit::Yes)
}

pub fn diff(old: &Path, new: &Path, format: &FormatArgs) -> Result<Exit> {
    let (old, new) = (load(old)?, load(new)?);
    let diff = Diff::of_manifests(&old, &new);
    match format.choose() {
        Format::Json => {
            let (same, old, new) = (diff.is_empty(), old.hash(), new.hash());
            output::print_json(&Compared { same, old, new, changes: &diff })?;
        }
        Format::Text if diff.is_empty() => output::print_text("the manifests are the same")?,
        Format::Text => output::print_text(&diff)?,
    }
    Ok(Exit::yes_if(diff.is_empty()))
}

#[derive(serde::Serialize)]
struct Compared<'a> {
    same: bool,
    old: String,
    new: String,
    changes: &'a Diff,
}

pub fn check(options: &Check) -> Result<Exit> {
    check_under(&[], options)
}

/// Runs the gate with these policy files beside those that always apply.
pub fn check_under(policies: &[PathBuf], options: &Check) -> Result<Exit> {
    let policies = Policies::read()?.and(policies)?;
    let catalog = Catalog::open(options.places.find()?)?;
    let config = catalog.places.config.display();
    let entries = match options.names {
        [] => catalog.config.servers.iter().filter(|entry| !entry.disabled).collect(),
        names => {
            names.iter().map(|name| catalog.config.server(name)).collect::<Result<Vec<_>>>()?
        }
    };
    // A gate that was pointed at the wrong file must not pass.
    ensure!(!entries.is_empty(), "{config} has no server to check; --config names another file");
    let manifest = options.manifest.map(load).transpose()?;
    ensure!(
        manifest.is_none() || entries.len() == 1,
        "--manifest is one server's; name that server"
    );
    let against = match &manifest {
        Some(manifest) => Against::Given(manifest),
        None if options.offline => Against::Nothing,
        None => Against::Live,
    };

    let check = |entry: &Entry| match catalog.spec_of(entry.clone()) {
        Ok(mut spec) => {
            spec.agreed = options.yes;
            ci::check(&spec, &policies, against)
        }
        Err(error) => Finding::plain(&entry.name, Verdict::CouldNotTell, format!("{error:#}")),
    };
    let mut findings = Vec::new();
    for batch in entries.chunks(AT_ONCE) {
        thread::scope(|scope| {
            let started: Vec<_> = batch.iter().map(|it| scope.spawn(|| check(it))).collect();
            findings.extend(started.into_iter().map(|it| it.join().expect("it does not panic")));
        });
    }

    let report = Report::of(findings, &policies);
    match options.format {
        None => output::report(Format::for_stdout(), &report)?,
        Some(GateFormat::Text) => output::print_text(&report)?,
        Some(GateFormat::Json) => output::print_json(&report)?,
        Some(GateFormat::Markdown) => output::print_text(ci::markdown(&report))?,
        Some(GateFormat::Sarif) => output::print_json(&ci::sarif(&report, &catalog))?,
    }
    Ok(report.exit())
}

fn load(file: &Path) -> Result<Manifest> {
    // Indenting can make a file several times the size of the manifest in it.
    let text = files::read_input(file, 4 * input_limits::MANIFEST_BYTES)?;
    let name = if file == Path::new("-") { Path::new("standard input") } else { file };
    let checked = |it: Manifest| Manifest::check_size(it.to_string().len()).map(|()| it);
    Manifest::parse(&text).and_then(checked).with_context(|| name.display().to_string())
}
