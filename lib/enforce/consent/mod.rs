//! The user's consent, on this machine, to what a server asks beyond the workspace.
//!
//! A lock travels with a repository, so it shows only that someone approved. Consent is one record
//! for each config and server in the data folder, which does not travel.

mod asks;
mod earlier;
mod project;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub use asks::{Ask, Kind, drop_private_hosts, is_private};
pub use project::is_shared;
use project::project_of;

use crate::base::cli::Refusal;
use crate::base::places::Places;
use crate::base::{files, input_limits, text};
use crate::enforce::code::{self, Depth, Integrity};
use crate::policy::config::{Name, Transport};
use crate::policy::spec::Spec;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    format: u32,
    asks: BTreeSet<Ask>,
}

/// All that the spec asks of this machine.
pub fn asked(spec: &Spec) -> Result<BTreeSet<Ask>> {
    let code = spec.approval.as_ref().map(|approval| &approval.code);
    asks::of(&spec.places, &spec.grants(), &spec.settings.confirm, code)
}

/// What the spec asks and the user has not agreed to. It starts nothing.
pub fn missing(spec: &Spec) -> Result<Vec<Ask>> {
    let (given, mut asked) = (given(spec)?, asked(spec)?);
    // Removing a read-only mount from inside a writable one makes that folder writable.
    let is_in_writable = |folder: &str| {
        asked.iter().any(|it| it.kind == Kind::Write && Path::new(folder).starts_with(&it.what))
    };
    let dropped = given.difference(&asked).filter(|old| old.kind == Kind::Read);
    let uncovered = dropped.filter(|old| is_in_writable(&old.what));
    let uncovered: Vec<_> = uncovered.map(|old| Ask::new(Kind::Write, &old.what)).collect();
    asked.extend(uncovered);
    Ok(asked.difference(&given).cloned().collect())
}

/// Names what is asked, and the command that gives consent. `None` if nothing is missing.
pub fn refusal(spec: &Spec, missing: &[Ask]) -> Option<String> {
    (!missing.is_empty()).then(|| {
        let fix = match missing.iter().any(|ask| ask.kind == Kind::Project) {
            true => "run `mcp-trust join` in the project".to_owned(),
            false => approve_again(spec),
        };
        format!("it needs your consent on this machine to {}; {fix}", in_words(missing))
    })
}

fn approve_again(spec: &Spec) -> String {
    format!("run `mcp-trust approve {}`", spec.in_a_command())
}

pub fn in_words(asks: &[Ask]) -> String {
    text::joined(asks, ", and to ")
}

/// Fails unless the user has agreed to all that the spec asks.
pub fn require(spec: &Spec) -> Result<()> {
    require_those(spec, |_| true)
}

/// Fails if the `confirm` program is a project's and the person has not agreed to it.
pub fn require_confirm(spec: &Spec) -> Result<()> {
    require_those(spec, |ask| ask.kind == Kind::Confirm && is_shared(&spec.places))
}

fn require_those(spec: &Spec, counts: impl Fn(&Ask) -> bool) -> Result<()> {
    let missing: Vec<_> = missing(spec)?.into_iter().filter(counts).collect();
    refusal(spec, &missing).map_or(Ok(()), |reason| Err(Refusal(reason).into()))
}

/// Checks consent for a command that starts a server without a guard, approved or not. The
/// `confirm` program is exempt, since it is not run.
///
/// An entry that is in no lock and no project was written by the user, so naming it counts as
/// consent.
pub fn require_to_start(spec: &Spec) -> Result<()> {
    // Write a record before the start makes a home, since a home with no record counts as consent
    // given under the first release.
    if !record_file(&spec.places, spec.name()).exists() && carry_over(spec)?.is_empty() {
        let _ = withdraw(&spec.places, spec.name());
    }
    if spec.agreed || spec.approval.is_none() && !is_shared(&spec.places) {
        return Ok(());
    }
    require_those(spec, |ask| ask.kind != Kind::Confirm)?;
    if let Some(file) = unpinned_outside_file(spec)? {
        let (file, fix) = (file.display(), approve_again(spec));
        bail!(Refusal(format!(
            "it could read and send {file}, which is outside the project and not as approved; {fix}"
        )));
    }
    if let Some(approval) = &spec.approval
        && spec.entry.transport() == Transport::HostProcess
        && let Integrity::Differs(_) = code::check(spec, &approval.code, Depth::Cached)?
    {
        let fix = approve_again(spec);
        bail!(Refusal(format!("it would run UNCONFINED, and its code has changed; {fix}")));
    }
    Ok(())
}

/// Finds a file outside the project that a project's config could leak, by naming it as the code of
/// a server with a network. Pinned code does not count, since the lock's author already has it.
pub fn unpinned_outside_file(spec: &Spec) -> Result<Option<PathBuf>> {
    if spec.entry.network.is_none() || !is_shared(&spec.places) {
        return Ok(None);
    }
    let project = project_of(&spec.places);
    let outside = code::files_shown(spec)?.into_iter().find(|file| !file.starts_with(&project));
    let (Some(_), Some(approval)) = (&outside, &spec.approval) else { return Ok(outside) };
    let is_pinned = code::check(spec, &approval.code, Depth::Cached)? == Integrity::Same;
    Ok(outside.filter(|_| !is_pinned))
}

/// A hash of the scripts that a credential's `command` names, to tell later that they are the same.
pub fn script_hashes(places: &Places, command: &[String]) -> Result<String> {
    Ok(asks::program(places, Kind::KeyProgram, command)?.content)
}

/// Records consent to exactly what the spec, with its approval, asks. Consent to run in a project
/// stays when the same config is named with `--config`, which does not ask for it.
pub fn give(spec: &Spec) -> Result<()> {
    let mut asks = asked(spec)?;
    if !spec.places.is_project && record_file(&spec.places, spec.name()).exists() {
        asks.extend(given(spec).into_iter().flatten().filter(|ask| ask.kind == Kind::Project));
    }
    save(&spec.places, spec.name(), asks)
}

/// Adds `more` to the recorded consent.
pub fn extend(spec: &Spec, more: Vec<Ask>) -> Result<()> {
    save(&spec.places, spec.name(), given(spec)?.into_iter().chain(more).collect())
}

/// Withdraws consent. An empty record stays, so that consent is not migrated from the first release
/// again.
pub fn withdraw(places: &Places, name: &Name) -> Result<()> {
    save(places, name, BTreeSet::new())
}

fn given(spec: &Spec) -> Result<BTreeSet<Ask>> {
    let file = record_file(&spec.places, spec.name());
    let Some(text) = files::read_text(&file, input_limits::CONFIG_BYTES)? else {
        return carry_over(spec);
    };
    let damaged = || format!("{} is damaged; {}", file.display(), approve_again(spec));
    let Record { format, asks } = serde_json::from_str(&text).with_context(damaged)?;
    ensure!(
        format == FORMAT,
        "{} has format {format}, and this release reads format {FORMAT}",
        file.display()
    );
    Ok(asks)
}

/// Migrates consent from the first release, which kept no record. If that release used the server
/// on this machine, its lock's grants are recorded once, and any later change needs consent.
fn carry_over(spec: &Spec) -> Result<BTreeSet<Ask>> {
    let Some(approval) = spec.approval.as_ref().filter(|it| it.grants.is_of_format_1()) else {
        return Ok(BTreeSet::new());
    };
    if !earlier::was_used(spec, approval)? {
        // The empty record only saves later starts this search, so a read-only data folder is no
        // failure.
        let _ = withdraw(&spec.places, spec.name());
        return Ok(BTreeSet::new());
    }
    let mut grants = approval.grants.clone();
    // The first release had no dev mode, so nobody agreed to it there.
    grants.entry.dev = false;
    // Format 1 left out the credentials that may only pass in arguments.
    let is_unused = |name: &Name| grants.entry.credentials.iter().all(|it| it.name != *name);
    grants.credentials.extend(spec.credentials.iter().filter(|it| is_unused(&it.name)).cloned());
    let asks = asks::of(&spec.places, &grants, &spec.settings.confirm, Some(&approval.code))?;
    save(&spec.places, spec.name(), asks.clone()).map(|()| asks)
}

fn save(places: &Places, name: &Name, asks: BTreeSet<Ask>) -> Result<()> {
    places.data_folder("consents")?;
    let text = serde_json::to_vec_pretty(&Record { format: FORMAT, asks })?;
    files::replace(&record_file(places, name), &text, 0o600)
}

fn record_file(places: &Places, name: &Name) -> PathBuf {
    places.data.join("consents").join(format!("{name}-{}.json", places.config_id()))
}
