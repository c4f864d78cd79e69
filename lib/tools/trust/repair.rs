//! Getting a server to start, and to list the same manifest each time.

use std::path::Path;

use anyhow::{Error, Result, bail};

use super::prompt;
use crate::base::cli::output;
use crate::base::text::excerpt;
use crate::enforce::causes::{Change, Diagnosed, Fix};
use crate::mcp::manifest::{Diff, Manifest};
use crate::policy::config::{Access, Entry, Mount, Network, OnDrift, Registry};
use crate::policy::spec::Spec;

/// Python orders a set by a random seed, and a schema is often made from one.
const HASH_SEED: Change = Change::Variable("PYTHONHASHSEED", "0");

/// Gives a new Python entry a fixed hash seed.
pub fn fix_hash_seed(entry: &mut Entry) {
    let program = entry.command.first().and_then(|program| Path::new(program).file_name());
    let is_python = entry.package.as_ref().is_some_and(|it| it.registry == Registry::Pypi)
        || program.is_some_and(|name| name.to_string_lossy().starts_with("python"))
        || entry.command.first().is_some_and(|program| program.contains("venv/bin/"));
    if is_python {
        apply(&HASH_SEED, entry);
    }
}

/// Makes a change, and returns false if there is nothing that it can change.
fn apply(change: &Change, entry: &mut Entry) -> bool {
    let before = entry.clone();
    match change {
        Change::Build => entry.build = true,
        Change::Write(path) => {
            let mounts = entry.mounts.iter_mut().chain(&mut entry.host_mounts);
            mounts.filter(|it| it.path == *path).for_each(|it| it.access = Access::Write);
        }
        Change::Workspace => entry.mounts.push(Mount { path: ".".into(), access: Access::Read }),
        Change::Memory(size) => entry.memory = Some(*size),
        Change::Constraint(text) => entry.constraints.push(text.to_string()),
        Change::Variable(name, value) => {
            entry.env.entry(name.to_string()).or_insert(value.to_string());
        }
        // A new host could receive the server's keys, so `allow` must check their bindings.
        Change::Host(_) if !entry.credential_uses().is_empty() => {}
        Change::Host(rule) => {
            if let Network::Hosts(listed) = &mut entry.network
                && !listed.contains(rule)
            {
                listed.push(rule.clone());
            }
        }
    }
    *entry != before
}

/// Offers a terminal the fix for `error`, and makes it in the entry after a yes. Otherwise the error
/// is returned. `is_new` says that the entry is not in the config.
pub fn offer(error: Error, spec: &mut Spec, is_new: bool) -> Result<()> {
    let entry = &mut spec.entry;
    let mut found = error.downcast::<Diagnosed>()?;
    found.is_new = is_new;
    let (Fix::Change(change), mut mended) = (&found.fix, entry.clone()) else { bail!(found) };
    if !prompt::is_possible() || !apply(change, &mut mended) {
        bail!(found);
    }
    output::tell(&found);
    let effect = match change {
        Change::Build => ", which runs the packages' build code in a sandbox".to_owned(),
        Change::Host(rule) => format!(", which lets it send what it can read to {rule}"),
        Change::Write(_) => ", which lets it change and delete all that is there".to_owned(),
        Change::Workspace => ", which lets it read all of this project".to_owned(),
        _ => String::new(),
    };
    prompt::confirm(&format!("Try {} again with {}{effect}?", entry.name, change.flag()), false)?;
    // What it will keep of one project should not follow it into another.
    mended.shared_home &= !matches!(change, Change::Workspace) || spec.approval.is_some();
    *entry = mended;
    Ok(())
}

/// The manifest to pin, from two starts. If they differ, no session would pass the pin, so only an
/// entry that withholds changed items gets one: the part that the two share.
pub fn steady_manifest(spec: &Spec, first: &Manifest, second: &Manifest) -> Result<Manifest> {
    let (name, diff) = (spec.name(), Diff::of_manifests(first, second));
    if first == second {
        return Ok(first.clone());
    }
    let items = excerpt(&diff.items().into_iter().collect::<Vec<_>>().join(", "));
    if spec.on_drift() == OnDrift::WithholdChanged {
        output::say(format_args!("{name}: left out, since they differ at each start: {items}"));
        return Ok(first.shared_with(second));
    }
    let mut seeded = spec.entry.clone();
    fix_hash_seed(&mut seeded);
    let (cause, fix) = match seeded == spec.entry {
        false => ("Python orders its sets at random", Fix::Change(HASH_SEED)),
        true => (
            "it puts a time, a path or a random value there; this fix offers only the rest",
            Fix::Flag("--on-drift withhold-changed".into()),
        ),
    };
    let failure = format!(
        "{name}: its manifest differs between two starts, so every session would withhold it; \
         what differs: {items}"
    );
    bail!(Diagnosed { failure, cause: cause.into(), fix, name: name.clone(), is_new: false })
}
