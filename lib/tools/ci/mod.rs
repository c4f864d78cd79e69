//! The CI gate: is each server still what the lock approved, and what the policies allow?

mod markdown;
mod policy;
mod sarif;
mod unconsented;

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

pub use markdown::markdown;
pub use sarif::sarif;

use crate::base::cli::{Exit, output};
use crate::base::text::{joined, one_line};
use crate::enforce::approval::{self, Drift, Standing};
use crate::enforce::code::Depth;
use crate::enforce::log::{self, Log};
use crate::enforce::{consent, guard};
use crate::mcp::manifest::{Diff, Manifest};
use crate::policy::config::{Entry, Name, Transport};
use crate::policy::lock;
use crate::policy::managed::{self, Policies, Violation};
use crate::policy::spec::Spec;
use crate::policy::suffixes;

/// Where the manifest to compare comes from.
#[derive(Clone, Copy)]
pub enum Against<'a> {
    Live,
    Given(&'a Manifest),
    /// Nothing is started and no credential is read.
    Nothing,
}

/// In order from best to worst. A definite "no" is worse than "could not tell".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Approved,
    CouldNotTell,
    Unapproved,
    Drift,
    Forbidden,
}

#[derive(Serialize)]
pub struct Finding {
    pub server: Name,
    pub verdict: Verdict,
    pub reason: String,
    #[serde(flatten)]
    pub drift: Drift,
    /// It is a host process, whatever its verdict.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unconfined: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub violations: Vec<Violation>,
}

#[derive(Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub servers: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<PathBuf>,
}

const UNCONFINED: &str = "it runs UNCONFINED, as a host process";

pub fn check(spec: &Spec, policies: &Policies, against: Against) -> Finding {
    let mut finding = judge(spec, policies, against).unwrap_or_else(|error| {
        Finding::plain(spec.name(), Verdict::CouldNotTell, format!("{error:#}"))
    });
    if finding.verdict == Verdict::Approved && spec.has_approval_of_format_1() {
        finding.reason += &format!("; {}", lock::NOT_YET_PINNED);
    }
    finding.unconfined = spec.entry.transport() == Transport::HostProcess;
    if finding.unconfined && finding.verdict != Verdict::Forbidden {
        finding.reason += &format!("; {UNCONFINED}");
    }
    let start = json!({"purpose": "gate", "workspace": spec.places.workspace});
    let logged = log::new_session_id()
        .and_then(|session| Log::begin(&spec.places, spec.name(), &session, &start))
        .and_then(|log| {
            log.end(&json!({"outcome": finding.verdict, "changed": finding.drift.parts()}))
        });
    // The verdict stands where the log cannot be written, as on a read-only runner.
    if let Err(error) = logged {
        output::say(format_args!("{error:#}"));
    }
    finding
}

/// Applies the policies first, so that a server that they forbid is never started.
fn judge(spec: &Spec, policies: &Policies, against: Against) -> Result<Finding> {
    let (violations, caveat) = policy::check(spec, policies, matches!(against, Against::Live))?;
    if !violations.is_empty() {
        let reason = managed::in_words(&violations);
        let finding = Finding::plain(spec.name(), Verdict::Forbidden, reason);
        return Ok(Finding { violations, ..finding });
    }
    compare(spec, against).map(|finding| Finding { reason: finding.reason + caveat, ..finding })
}

fn compare(spec: &Spec, against: Against) -> Result<Finding> {
    let plain = |verdict, reason: &str| Ok(Finding::plain(spec.name(), verdict, reason.to_owned()));
    if spec.entry.dev {
        let fix = format!("remove `dev = true`, and {}", approval::advice(spec));
        return plain(Verdict::Unapproved, &format!("{}; {fix}", Entry::DEV_MODE));
    }
    let Some(approval) = &spec.approval else {
        return plain(
            Verdict::Unapproved,
            &format!("it is not approved; {}", approval::advice(spec)),
        );
    };
    // No review approves such a wildcard, but a lock can be edited by hand.
    if let Err(error) = suffixes::check(spec) {
        return plain(Verdict::Unapproved, &error.to_string());
    }
    let mut compared = "code and grants are as approved";
    match approval::standing(spec, Some(Depth::Full))? {
        Standing::Changed(drift) => return Ok(Finding::drifted(spec, drift)),
        // Without an install, the lock's package list is all the code there is to compare.
        Standing::Missing(_)
            if spec.entry.package.is_some() && !matches!(against, Against::Live) =>
        {
            compared = "grants are as approved, and the package is not installed here";
        }
        Standing::Missing(advice) => return plain(Verdict::CouldNotTell, &advice),
        Standing::Approved | Standing::Unapproved => {}
    }
    let approved = Manifest::from_pin(&approval.manifest)?;
    let mut caveat = String::new();
    let manifest = match against {
        Against::Nothing => {
            return plain(Verdict::Approved, &format!("{compared}; the manifest was not read"));
        }
        Against::Given(manifest) => Diff::of_manifests(&approved, manifest),
        Against::Live => {
            let withheld = if spec.agreed { Vec::new() } else { unconsented::withheld(spec)? };
            let read = |mut spec: Spec| {
                spec.agreed = true;
                guard::read_live(&spec, "gate", None)
            };
            let live = if withheld.is_empty() {
                read(spec.clone())?
            } else {
                let lack = format!(
                    "consent to {}, which `mcp-trust approve {}` gives, or --yes for one run",
                    consent::in_words(&withheld),
                    spec.in_a_command()
                );
                let unread = || format!("{compared}, but its manifest was NOT read without {lack}");
                let contained = unconsented::contained(spec, &withheld).with_context(unread)?;
                let live = read(contained).with_context(unread)?;
                caveat = format!("; it ran without {lack}");
                live
            };
            Diff::of_manifests(&approved, &live.manifest)
        }
    };
    if manifest.is_empty() {
        return plain(Verdict::Approved, &format!("manifest, {compared}{caveat}"));
    }
    let finding = Finding::drifted(spec, Drift { manifest, ..Drift::default() });
    Ok(Finding { reason: finding.reason + &caveat, ..finding })
}

impl Finding {
    pub fn plain(server: &Name, verdict: Verdict, reason: String) -> Self {
        let reason =
            reason.strip_prefix(&format!("{server}: ")).map_or(reason.clone(), str::to_owned);
        let (drift, unconfined, violations) = Default::default();
        Self { server: server.clone(), verdict, reason, drift, unconfined, violations }
    }

    fn drifted(spec: &Spec, drift: Drift) -> Self {
        let reason = format!("{}; {}", drift.summary(), approval::advice(spec));
        Self { drift, ..Self::plain(spec.name(), Verdict::Drift, reason) }
    }
}

impl Report {
    pub fn of(servers: Vec<Finding>, policies: &Policies) -> Self {
        let worst = servers.iter().map(|finding| finding.verdict).max();
        Self { verdict: worst.unwrap_or(Verdict::Approved), servers, policies: policies.files() }
    }

    pub fn exit(&self) -> Exit {
        match self.verdict {
            Verdict::Approved => Exit::Yes,
            Verdict::Forbidden | Verdict::Drift | Verdict::Unapproved => Exit::No,
            Verdict::CouldNotTell => Exit::CouldNotTell,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Approved => "ok",
            Self::Forbidden => "FORBIDDEN",
            Self::Drift => "DRIFT",
            Self::Unapproved => "UNAPPROVED",
            Self::CouldNotTell => "COULD NOT TELL",
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Finding { server, verdict, reason, drift, .. } in &self.servers {
            let reason = joined(reason.lines().map(one_line), "\n  ");
            write!(f, "{server}: {verdict}: {reason}\n{drift}")?;
        }
        let mut files = self.policies.iter().map(|file| file.to_string_lossy());
        files.try_for_each(|file| writeln!(f, "policy applied: {}", one_line(&file)))
    }
}
