//! Small changes to an approved server, which need no new look at its code or manifest.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use super::dialog;
use super::record::EditLock;
use super::tools::{self, ToolArgs};
use crate::base::cli::{Refusal, output};
use crate::base::net::HostRule;
use crate::base::places::Places;
use crate::base::{places, text};
use crate::enforce::approval::{self, Standing};
use crate::enforce::{consent, credentials, egress, managed};
use crate::mcp::manifest::{Kind, Manifest};
use crate::policy::config::{Ask, Effect, Mount, Network, Position, Transport};
use crate::policy::hosts::KeyGrant;
use crate::policy::lock::Approval;
use crate::policy::spec::{Catalog, Spec};
use crate::policy::{config, mounts, suffixes, workspaces};
use crate::tools::{audit, diagnose};

/// How many of a server's latest logs are searched for refused hosts.
const RECENT_LOGS: usize = 20;
const MOST_HOSTS: usize = 20;

pub fn approved_manifest(spec: &Spec) -> Result<Manifest> {
    let name = spec.name();
    let approval = spec.approval.as_ref();
    let approval = approval
        .with_context(|| Refusal(format!("{name} is not approved; {}", approval::advice(spec))))?;
    Manifest::from_pin(&approval.manifest)
}

/// Turns tools on or off. Only what widens the grants is asked about, and written to the lock.
pub fn set_tools(places: &Places, name: &str, args: &ToolArgs, yes: bool) -> Result<Spec> {
    let edit_lock = EditLock::acquire(places)?;
    let old = Catalog::open(places.clone())?.spec(name)?;
    let (mut new, manifest) = (old.clone(), approved_manifest(&old)?);
    args.apply(&mut new.entry.tools, &manifest)?;

    let widened = |tool: &str| {
        let (was, is) =
            (tools::effect_of(&old.entry.tools, tool), tools::effect_of(&new.entry.tools, tool)?);
        let ask = new.entry.ask_for(tool);
        let is_relaxed = is == Effect::Write && ask != Ask::Always;
        let how = if is_relaxed { format!(" with ask = \"{ask}\"") } else { String::new() };
        (was.is_none_or(|was| is < was) || ask < old.entry.ask_for(tool))
            .then(|| format!("{} as {is}{how}", text::excerpt(tool)))
    };
    let wider: Vec<_> = manifest.items(Kind::Tool).filter_map(|(tool, _)| widened(tool)).collect();
    if wider.is_empty() {
        edit_lock.write_entry(Some(&old.entry), &new.entry)?;
    } else {
        approve_change(&edit_lock, &old, &new, &format!("Turn on {}?", wider.join(", ")), yes)?;
    }
    Ok(new)
}

/// Adds hosts to a server's list and binds `keys` to them. It gives the hosts that gained either.
pub fn allow(
    places: &Places,
    name: &str,
    hosts: Vec<HostRule>,
    keys: &[String],
    yes: bool,
) -> Result<Vec<HostRule>> {
    let edit_lock = EditLock::acquire(places)?;
    let old = Catalog::open(places.clone())?.spec(name)?;
    let mut new = old.clone();
    // A public host is covered already, so beside "public" only a private one can be new.
    let has_private = hosts.iter().any(|it| consent::is_private(&old.entry, &it.host));
    if old.entry.network.is_public() && !has_private {
        bail!("{name} may already reach any public host");
    }
    if Network::of(hosts.clone()).is_public() {
        bail!("for any public host, add \"public\" to its `network`, and approve it again");
    }
    let listed = new.entry.network.listed_mut();
    if matches!(old.entry.transport(), Transport::Http | Transport::HostProcess) {
        bail!("{name} is not in a sandbox, so it has no list of hosts");
    }
    let keys = keys.iter().map(|key| key_of(&old, key)).collect::<Result<Vec<_>>>()?;
    let mut added = Vec::new();
    for rule in hosts {
        let bindings = keys.iter().filter_map(|key| key.binding(&old, &rule.host));
        let bindings: Vec<_> = bindings.filter(|it| !new.bindings.contains(it)).collect();
        if !rule.is_within(listed) {
            listed.push(rule.clone());
            added.push(rule);
        } else if !bindings.is_empty() {
            added.push(rule);
        }
        new.bindings.extend(bindings);
    }
    if added.is_empty() {
        return Ok(added);
    }
    config::check_entry(&new.entry, &new.credentials)?;
    suffixes::check(&new)?;
    if let Some(reason) = credentials::first_refusal(&credentials::verdicts(&new, &new.bindings)) {
        bail!(Refusal(format!("{name} holds a key, and could send it there: {reason}")));
    }
    let hosts = text::joined(&added, ", ");
    let keys: String =
        keys.iter().map(|key| format!(", and the key {},", key.credential)).collect();
    let question = format!("Let {name} send anything that it can read{keys} to {hosts}?");
    approve_change(&edit_lock, &old, &new, &question, yes)?;
    Ok(added)
}

/// Gives a server these keys themselves in place of stand-ins, and binds them to all of its hosts.
pub fn give_real_keys(places: &Places, name: &str, keys: &[String], yes: bool) -> Result<()> {
    let edit_lock = EditLock::acquire(places)?;
    let old = Catalog::open(places.clone())?.spec(name)?;
    let mut new = old.clone();
    for used in keys.iter().map(|key| key_of(&old, key)) {
        let (key, entry) = (used?.credential, &mut new.entry);
        entry.stand_in &= entry.credential.as_ref() != Some(&key);
        entry.credentials.iter_mut().for_each(|used| used.stand_in &= used.name != key);
        let grant = KeyGrant { credential: key, position: Position::Inline };
        new.bindings.extend(old.entry.hosts().iter().filter_map(|host| grant.binding(&old, host)));
    }
    if let Some(reason) = credentials::first_refusal(&credentials::verdicts(&new, &new.bindings)) {
        bail!(Refusal(format!("{name} could then send a key to any of its hosts: {reason}")));
    }
    let mut question = format!(
        "Let {name} hold {} itself, and send it to any of its hosts ({})?",
        keys.join(", "),
        new.entry.network
    );
    if new.entry.keys_in_arguments() != old.entry.keys_in_arguments() {
        question += " It is in an argument, which ps shows unless the program is node or python.";
    }
    approve_change(&edit_lock, &old, &new, &question, yes)
}

/// Reads `NAME` or `NAME=POSITION`, which must name a key of the server.
fn key_of(spec: &Spec, written: &str) -> Result<KeyGrant> {
    let (name, position) = written.split_once('=').unwrap_or((written, ""));
    let used = spec.entry.credential_uses().into_iter().find(|it| it.name.as_str() == name);
    let used =
        used.with_context(|| format!("--key takes the name of a key that {} uses", spec.name()))?;
    let usual = if used.stand_in { Position::Auth } else { used.position };
    let position = if position.is_empty() { usual } else { position.parse()? };
    Ok(KeyGrant { credential: used.name, position })
}

/// Writes the bindings that `new` has and `old` lacks.
fn write_bindings(old: &Spec, new: &Spec) -> Result<()> {
    let mut added = new.bindings.iter().filter(|it| !old.bindings.contains(it)).peekable();
    if added.peek().is_none() {
        return Ok(());
    }
    config::edit(&new.places.config, |document| {
        added.try_for_each(|binding| credentials::grant(document, binding).map(drop))
    })
}

/// Lets a server see more folders, each of which is relative to the workspace, absolute or in `~`.
pub fn allow_mounts(
    places: &Places,
    name: &str,
    wanted: &[Mount],
    yes: bool,
) -> Result<Vec<Mount>> {
    let edit_lock = EditLock::acquire(places)?;
    let old = Catalog::open(places.clone())?.spec(name)?;
    let (mut new, mut added) = (old.clone(), Vec::new());
    for asked @ Mount { access, .. } in wanted {
        let typed = mounts::absolute(places, asked);
        let folder = typed.canonicalize().with_context(|| typed.display().to_string())?;
        let before = new.entry.clone();
        mounts::add(&mut new, &folder, *access);
        let mount =
            Mount { path: places::from_home(&folder.display().to_string())?, access: *access };
        // A relative mount would keep a personal entry from starting in every other workspace.
        let stays_personal = old.entry.mounts.is_empty() && !consent::is_shared(places);
        if (stays_personal || folder.is_file()) && new.entry.mounts.len() > before.mounts.len() {
            new.entry.mounts.pop();
            new.entry.host_mounts.push(mount.clone());
        }
        added.extend((new.entry != before).then_some(mount));
    }
    if added.is_empty() {
        return Ok(added);
    }
    config::check_entry(&new.entry, &new.credentials)?;
    diagnose::check_mounts(&new)?;
    let is_approved_here = workspaces::is_approved(&old)?;
    let verbs: Vec<_> = added.iter().map(|it| format!("{} {}", it.access, it.path)).collect();
    approve_change(&edit_lock, &old, &new, &format!("Let {name} {}?", verbs.join(" and ")), yes)?;
    if is_approved_here && old.approval.is_some() {
        workspaces::approve(&new)?;
    }
    places.mark_changed().map(|()| added)
}

/// Confirms and approves one change. It must not also approve other pending edits to the config.
fn approve_change(
    edit_lock: &EditLock,
    old: &Spec,
    new: &Spec,
    question: &str,
    yes: bool,
) -> Result<()> {
    let name = old.name();
    managed::require_change(old, new).context("nothing was changed")?;
    let Some(approval) = &old.approval else {
        write_bindings(old, new)?;
        edit_lock.write_entry(Some(&old.entry), &new.entry)?;
        output::say(format_args!("{name} is not approved yet; {}", approval::advice(old)));
        return Ok(());
    };
    if let Standing::Changed(drift) = approval::standing(old, None)? {
        let advice = approval::advice(old);
        bail!(Refusal(format!("nothing was changed: {}; {advice}\n{drift}", drift.summary())));
    }
    consent::require(old).context("nothing was changed")?;
    let before = consent::asked(old)?;
    let more: Vec<_> = consent::asked(new)?.difference(&before).cloned().collect();
    let in_words = format!("{question} That is to {}.", consent::in_words(&more));
    dialog::confirm(if more.is_empty() { question } else { &in_words }, yes)?;
    let mut grants = new.grants();
    // Keep format 1, since no review has shown the settings that it leaves out.
    if approval.grants.is_of_format_1() {
        grants = grants.in_format_1();
    }
    write_bindings(old, new)?;
    edit_lock.approve(Some(&old.entry), &new.entry, &Approval { grants, ..approval.clone() })?;
    consent::extend(new, more)?;
    new.places.mark_changed()
}

/// The hosts that the server was lately refused only because they are not listed.
pub fn refused_hosts(places: &Places, name: &str) -> Result<Vec<HostRule>> {
    let logs = audit::log_files(places)?;
    let mut refused = BTreeSet::new();
    for log in logs.iter().rev().filter(|log| log.server == name).take(RECENT_LOGS) {
        refused.extend(log.events()?.filter_map(|event| {
            let is_unlisted = event["reason"].as_str()?.starts_with(egress::NOT_LISTED);
            let host = event["host"].as_str()?.parse().ok()?;
            let port = event["port"].as_u64()?.try_into().ok()?;
            // A DNS look-up names no port.
            let port = if port == 0 { 443 } else { port };
            (event["event"] == "mcp.egress" && is_unlisted)
                .then(|| HostRule::for_reaching(host, port))
        }));
    }
    if refused.len() > MOST_HOSTS {
        bail!(
            "{name} was refused {} hosts, too many to allow unread; \
             `mcp-audit --server {name} --denied` lists them",
            refused.len()
        );
    }
    Ok(refused.into_iter().collect())
}
