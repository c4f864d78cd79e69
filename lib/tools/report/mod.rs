//! `mcp-audit report`: one document on every server of a config, for a security review.

mod markdown;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use crate::base::cli::{Exit, Progress};
use crate::enforce::consent;
use crate::policy::config::{Ask, Effect, Source};
use crate::policy::lock::Approval;
use crate::policy::managed::Policies;
use crate::policy::spec::{Catalog, Spec};
use crate::tools::audit::{self, Filter, LogFile, Summary, Totals, Verification};
use crate::tools::prove::{self, Evidence};
use crate::tools::trust::list::{Row, State};
use crate::tools::trust::review::Granted;

#[derive(Serialize)]
pub struct Report {
    toolkit: &'static str,
    time: String,
    /// When the period starts. `None` stands for the whole log.
    since: Option<String>,
    config: PathBuf,
    workspace: PathBuf,
    policies: Vec<PathBuf>,
    log: Verification,
    servers: Vec<Server>,
    /// What servers did that are in the log and not in this config.
    others: BTreeMap<String, Totals>,
}

#[derive(Serialize)]
struct Server {
    #[serde(flatten)]
    row: Row,
    /// A package's version, or an image's digest.
    version: Option<String>,
    pinned: Option<Pinned>,
    #[serde(flatten)]
    granted: Granted,
    enabled_tools: Vec<Tool>,
    /// What `mcp-prove` finds, with the limits that are in force.
    proof: Option<Evidence>,
    /// Why there is no proof.
    no_proof: Option<String>,
    activity: Totals,
}

/// What the lock holds.
#[derive(Serialize)]
struct Pinned {
    manifest: String,
    /// Each as `NAME@VERSION`.
    packages: Vec<String>,
    install_scripts: Vec<String>,
}

#[derive(Serialize)]
struct Tool {
    name: String,
    effect: Effect,
    /// How often a call is confirmed.
    confirmed: Ask,
}

impl Report {
    /// Runs probes in each sandbox, and starts no server.
    pub fn gather(catalog: &Catalog, filter: &Filter) -> Result<Self> {
        let Catalog { places, config, .. } = catalog;
        let policies = Policies::read()?.files();
        let mut logs = audit::log_files(places)?;
        logs.retain(|log| filter.wants(&log.server));
        // A name that is in neither the log nor the config is a typo.
        for name in filter.server.iter().filter(|name| logs.iter().all(|log| log.server != **name))
        {
            config.server(name)?;
        }
        let mut summary = Summary::of(&logs, filter)?;

        let entries: Vec<_> =
            config.servers.iter().filter(|it| filter.wants(it.name.as_str())).collect();
        let mut servers = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let _progress = Progress::of(index, entries.len(), entry.name.as_str());
            let activity = summary.servers.remove(entry.name.as_str()).unwrap_or_default();
            servers.push(Server::of(&catalog.spec_of((*entry).clone())?, &logs, activity));
        }
        Ok(Self {
            toolkit: env!("CARGO_PKG_VERSION"),
            time: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            since: filter.since.clone(),
            config: places.config.clone(),
            workspace: places.workspace.clone(),
            policies,
            log: audit::verify(&logs)?,
            servers,
            others: summary.servers,
        })
    }

    pub fn exit(&self) -> Exit {
        let mut proofs = self.servers.iter().flat_map(|server| &server.proof);
        Exit::yes_if(self.log.intact && proofs.all(|proof| proof.holds))
    }
}

impl Server {
    fn of(spec: &Spec, logs: &[LogFile], activity: Totals) -> Self {
        let (entry, row) = (&spec.entry, Row::of(spec, logs));
        let (proof, no_proof) = match prove(spec, &row) {
            Ok(evidence) => (Some(evidence), None),
            Err(error) => (None, Some(format!("{error:#}"))),
        };
        let version = match entry.source() {
            Source::Package(package) => Some(package.version.clone()),
            Source::Image(image) => Some(image.digest.clone()),
            _ => None,
        };
        let pinned = spec.approval.as_ref().map(|Approval { code, manifest, .. }| {
            let releases = code.releases().into_iter();
            let packages = releases
                .flat_map(|(name, all)| all.into_keys().map(move |it| format!("{name}@{it}")));
            Pinned {
                manifest: manifest.hash.to_string(),
                packages: packages.collect(),
                install_scripts: code.install_scripts().into_iter().map(String::from).collect(),
            }
        });
        let tools = entry.tools.iter().filter(|(_, tool)| tool.on).map(|(name, tool)| Tool {
            name: name.clone(),
            effect: tool.effect,
            confirmed: entry.confirms(name),
        });
        let (granted, enabled_tools) = (Granted::of(spec), tools.collect());
        Self { row, version, pinned, granted, enabled_tools, proof, no_proof, activity }
    }
}

fn prove(spec: &Spec, row: &Row) -> Result<Evidence> {
    ensure!(spec.entry.url.is_none(), "someone else runs it, so it has no sandbox here");
    ensure!(!row.is_unconfined, "it runs UNCONFINED, so it has no sandbox");
    if !matches!(row.state, State::Approved | State::Withheld) {
        bail!("its state is {}, so its sandbox was not made", row.state);
    }
    consent::require_to_start(spec)?;
    prove::gather(spec, &[])
}
