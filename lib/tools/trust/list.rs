//! `mcp-trust list`: how each server stands. No server is started.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::base::cli::Refusal;
use crate::base::{layout, text};
use crate::enforce::approval::{self, Standing};
use crate::enforce::code::{self, Depth};
use crate::enforce::{consent, credentials, managed};
use crate::mcp::manifest::{Kind, Manifest};
use crate::policy::config::{Entry, Mount, Name, Network, Transport};
use crate::policy::spec::{Catalog, Spec};
use crate::policy::{lock, workspaces};
use crate::tools::audit::{self, LogFile};
use crate::tools::{diagnose, images};

#[derive(Serialize)]
#[serde(transparent)]
pub struct Listing(pub Vec<Row>);

#[derive(Serialize)]
pub struct Row {
    pub name: Name,
    pub state: State,
    /// Why it is not ready, with the fix.
    pub reason: Option<String>,
    /// What an approval of format 1 does not pin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dev: bool,
    pub source: String,
    pub runtime: Option<String>,
    /// Whether its code is on this machine. A remote server has none.
    present: Option<bool>,
    network: Network,
    mounts: Vec<Mount>,
    pub tools_on: usize,
    /// How many tools the approved manifest has.
    pub tools: Option<usize>,
    #[serde(skip)]
    pub is_unconfined: bool,
    #[serde(skip)]
    reach: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Approved,
    Disabled,
    /// A managed policy forbids it.
    Forbidden,
    Unapproved,
    /// The lock approves it, but it asks for more of this machine than the user has agreed to.
    NeedsConsent,
    /// Its code or grants differ from the lock.
    Changed,
    /// The last session found its manifest changed, or ended a crash loop.
    Withheld,
    /// Its package, image or program is not on this machine.
    Missing,
    /// It has no runtime, or a binding or a mount stops it.
    Unavailable,
    /// It is approved, but not for this workspace.
    Elsewhere,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl Listing {
    pub fn of(catalog: &Catalog) -> Result<Self> {
        let logs = audit::log_files(&catalog.places)?;
        let row = |entry: &Entry| Ok(Row::of(&catalog.spec_of(entry.clone())?, &logs));
        catalog.config.servers.iter().map(row).collect::<Result<_>>().map(Self)
    }
}

impl Row {
    pub fn of(spec: &Spec, logs: &[LogFile]) -> Self {
        let entry = &spec.entry;
        let runtime = match entry.transport() {
            Transport::Http => Ok("remote".to_owned()),
            _ => diagnose::assess(spec).runtime,
        };
        let present = entry.url.is_none().then(|| is_present(spec));
        let found = state_of(spec, present, &runtime, logs);
        let unavailable = |error| Some((State::Unavailable, format!("{error:#}")));
        let (state, reason) = found.unwrap_or_else(unavailable).unzip();
        let pinned = spec.approval.as_ref().and_then(|it| Manifest::from_pin(&it.manifest).ok());
        let is_listed = |name| pinned.as_ref().is_none_or(|it| it.item(Kind::Tool, name).is_some());
        let is_unconfined = entry.transport() == Transport::HostProcess;
        Self {
            name: entry.name.clone(),
            state: state.unwrap_or(State::Approved),
            reason,
            note: spec.has_approval_of_format_1().then_some(lock::NOT_YET_PINNED),
            dev: entry.dev,
            source: entry.source().to_string(),
            runtime: if is_unconfined { Some("UNCONFINED".to_owned()) } else { runtime.ok() },
            present,
            is_unconfined,
            network: entry.network.clone(),
            mounts: entry.all_mounts().cloned().collect(),
            tools_on: entry.tools.iter().filter(|(name, tool)| tool.on && is_listed(name)).count(),
            tools: pinned.as_ref().map(|manifest| manifest.items(Kind::Tool).count()),
            reach: match entry.transport() {
                Transport::Http => entry.destination(),
                Transport::HostProcess => "any".to_owned(),
                _ => entry.network.to_string(),
            },
        }
    }
}

fn is_present(spec: &Spec) -> bool {
    let mut images = spec.entry.image.iter().chain(&spec.entry.base_image);
    images.all(|image| images::has_image(images::engine_for(spec), image).unwrap_or(false))
        && code::launch(spec).is_ok()
}

/// Why a server is not ready, or `None` if it is.
fn state_of(
    spec: &Spec,
    present: Option<bool>,
    runtime: &Result<String>,
    logs: &[LogFile],
) -> Result<Option<(State, String)>> {
    let (name, advice) = (spec.in_a_command(), approval::advice(spec));
    if spec.entry.disabled {
        return Ok(Some((State::Disabled, "its entry says disabled = true".to_owned())));
    }
    match managed::require(spec) {
        Err(error) if error.is::<Refusal>() => {
            return Ok(Some((State::Forbidden, error.to_string())));
        }
        checked => checked?,
    }
    let verdicts = credentials::verdicts(spec, &spec.bindings);
    let standing = approval::standing(spec, Some(Depth::Cached))?;
    if matches!(standing, Standing::Approved)
        && let Some(reason) = consent::refusal(spec, &consent::missing(spec)?)
    {
        return Ok(Some((State::NeedsConsent, reason)));
    }
    Ok(Some(match standing {
        Standing::Unapproved => (State::Unapproved, advice),
        Standing::Changed(drift) => {
            let first = drift.code.first().cloned().unwrap_or_else(|| drift.summary());
            (State::Changed, format!("{first}; {advice}"))
        }
        Standing::Missing(advice) => (State::Missing, advice),
        Standing::Approved if !workspaces::is_offered(&spec.entry, &spec.places) => {
            (State::Elsewhere, "its `workspaces` do not hold this folder".to_owned())
        }
        Standing::Approved if !workspaces::is_approved(spec)? => (
            State::Elsewhere,
            format!("its mounts are not approved in this folder; run `mcp-trust approve {name}`"),
        ),
        Standing::Approved => match (runtime, credentials::first_refusal(&verdicts)) {
            (Err(error), _) if present == Some(false) => (State::Missing, format!("{error:#}")),
            (Err(error), _) => (State::Unavailable, format!("{error:#}")),
            (_, Some(refusal)) => (State::Unavailable, refusal.to_owned()),
            _ => {
                if spec.entry.url.is_none() {
                    diagnose::check_mounts(spec)?;
                }
                let Some(why) = withheld_last_time(spec, logs)? else { return Ok(None) };
                (State::Withheld, format!("in its last session {why}"))
            }
        },
    }))
}

/// Why the server's last session withheld it, if it did. Manifest drift and crashes show only in
/// the log. A later approval or start clears them.
fn withheld_last_time(spec: &Spec, logs: &[LogFile]) -> Result<Option<String>> {
    let mut approved_at = None;
    for log in logs.iter().rev().filter(|log| log.server == spec.name().as_str()) {
        let mut events = log.events()?;
        let start = events.next().unwrap_or_default();
        let time = |event: &serde_json::Value| event["time"].as_str().map(str::to_owned);
        match start["purpose"].as_str() {
            Some("approve") => approved_at = approved_at.or(time(&start)),
            Some("session") => {
                let (mut drift, mut crash) = (None, None);
                for event in events.filter(|event| time(event) > approved_at) {
                    if event["event"] == "server.start" || event["crash_loop"] == true {
                        crash = event["reason"].as_str().map(str::to_owned);
                    } else if event["changed"].to_string().contains("manifest") {
                        let advice = approval::advice(spec);
                        drift = Some(format!("its manifest was not the approved one; {advice}"));
                    }
                }
                return Ok(drift.or(crash));
            }
            _ => {}
        }
    }
    Ok(None)
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("No servers yet: `mcp-trust add` adds one, and `mcp-trust import` takes a client's.");
        }
        let heading = ["NAME", "STATE", "RUNTIME", "TOOLS", "NETWORK", "MOUNTS", "SOURCE"];
        let cells = |row: &Row| {
            let absent = if row.present == Some(false) { " (not installed)" } else { "" };
            [
                row.name.to_string(),
                format!("{}{}", row.state, if row.dev { " (DEV)" } else { "" }),
                row.runtime.clone().unwrap_or("-".to_owned()),
                row.tools.map_or("-".to_owned(), |all| format!("{}/{all}", row.tools_on)),
                row.reach.clone(),
                if row.mounts.is_empty() {
                    "-".to_owned()
                } else {
                    text::joined(&row.mounts, ", ")
                },
                format!("{}{absent}", text::clip(&row.source, 64)),
            ]
        };
        writeln!(f, "{}", layout::table("", heading, self.0.iter().map(cells)))?;
        for Row { name, reason, note, dev, .. } in &self.0 {
            for reason in
                reason.as_deref().into_iter().chain(*note).chain(dev.then_some(Entry::DEV_MODE))
            {
                f.write_str(&layout::hanging(&format!("{name}: "), &text::one_line(reason)))?;
            }
        }
        Ok(())
    }
}
