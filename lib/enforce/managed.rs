//! What a spec needs, in the terms that the managed policy judges.

use std::path::PathBuf;

use anyhow::Result;

use crate::base::files;
use crate::base::net::HostRule;
use crate::enforce::code;
use crate::policy::config::{Access, Entry, Network, Position, Transport};
use crate::policy::managed::{self, Need, Origin, Policies, Violation};
use crate::policy::spec::Spec;
use crate::policy::{mounts, system_paths};

/// Fails unless every policy allows the server to run. With no policy, nothing more is looked up.
pub fn require(spec: &Spec) -> Result<()> {
    managed::refuse(&violations(&Policies::read()?, spec)?)
}

/// Like [`require`], for a server whose packages may not be resolved yet.
pub fn require_entry(spec: &Spec) -> Result<()> {
    managed::refuse(&entry_violations(&Policies::read()?, spec)?)
}

/// Fails if `new` breaks a rule in a way that `old` does not, so that narrowing is always possible.
pub fn require_change(old: &Spec, new: &Spec) -> Result<()> {
    let policies = Policies::read()?;
    let (before, mut after) =
        (entry_violations(&policies, old)?, entry_violations(&policies, new)?);
    after.retain(|violation| !before.contains(violation));
    managed::refuse(&after)
}

pub fn violations(policies: &Policies, spec: &Spec) -> Result<Vec<Violation>> {
    let mut found = entry_violations(policies, spec)?;
    if policies.min_release_age().is_some() {
        let age = code::known_age(spec)?.map(Need::Releases);
        found.extend(policies.violations(age.as_slice()));
    }
    Ok(found)
}

/// All violations except that of `min_release_age`, which needs resolved packages.
pub fn entry_violations(policies: &Policies, spec: &Spec) -> Result<Vec<Violation>> {
    if policies.is_empty() {
        return Ok(Vec::new());
    }
    let mut needs = of_entry(&spec.entry);
    needs.extend(mounts::resolved(spec).into_iter().map(|(path, access)| Need::Path(path, access)));
    if spec.entry.url.is_none() {
        let bindings = spec.grants().bindings.into_iter();
        let in_calls = bindings.filter(|binding| binding.positions.contains(&Position::Argument));
        needs.extend(in_calls.map(|binding| Need::RealKey(binding.class)));
    }
    if policies.judge_local_code() {
        match code::local_origins(spec) {
            Ok(paths) => needs.extend(paths.into_iter().flat_map(of_code)),
            Err(error) if policies.violations(&needs).is_empty() => return Err(error),
            // Code that is not on this machine does not hide what is forbidden anyway.
            Err(_) => {}
        }
    }
    if spec.entry.url.is_none() && policies.never_mounted().next().is_some() {
        // Code that is not installed has no interpreter yet. That is judged when the server starts.
        let code = code::launch(spec).map(|launch| launch.read_only).unwrap_or_default();
        needs.extend(of_sandbox(policies, spec, code.iter().map(|path| files::resolved(path))));
    }
    Ok(policies.violations(&needs))
}

/// What a sandbox shows beside its mounts: the system's files, and `code` with its interpreter.
/// The paths of `code` must have no links in them. Installed packages are left out.
pub fn of_sandbox(
    policies: &Policies,
    spec: &Spec,
    code: impl Iterator<Item = PathBuf>,
) -> Vec<Need> {
    let data = files::resolved(&spec.places.data);
    let on_host = spec.entry.image.is_none() && spec.entry.base_image.is_none();
    let system = policies.never_mounted().filter(|path| on_host && system_paths::shows(path));
    let paths = code.filter(|path| !path.starts_with(&data)).chain(system.map(PathBuf::from));
    paths.map(|path| Need::Path(path, Access::Read)).collect()
}

/// The needs that an entry states without any look at this machine.
pub fn of_entry(entry: &Entry) -> Vec<Need> {
    let mut needs = of_network(&entry.network);
    needs.extend((entry.transport() == Transport::HostProcess).then_some(Need::Unconfined));
    needs.extend(entry.dev.then_some(Need::DevMode));
    let origins = (entry.package.iter().map(Origin::package))
        .chain(entry.with.iter().map(|text| Origin::requirement(text)))
        .chain(entry.image.iter().chain(&entry.base_image).map(Origin::image))
        .chain(entry.url.iter().map(Origin::url));
    needs.extend(origins.map(Need::Source));
    let of_tools = entry.tools.values().filter(|tool| tool.on).filter_map(|tool| tool.ask);
    needs.extend([entry.ask].into_iter().chain(of_tools).map(Need::Ask));
    match &entry.url {
        Some(url) => needs.extend(HostRule::of_url(url).map(Need::Host)),
        None => {
            let held = entry.credential_uses().into_iter().filter(|used| !used.stand_in);
            needs.extend(held.map(|used| Need::RealKey(used.name)));
        }
    }
    needs
}

pub fn of_network(network: &Network) -> Vec<Need> {
    let listed = network.listed().iter().cloned().map(Need::Host);
    network.is_public().then_some(Need::AnyPublicHost).into_iter().chain(listed).collect()
}

/// Local code is both a source and something that the server sees.
fn of_code(path: PathBuf) -> [Need; 2] {
    [Need::Source(Origin::path(&path)), Need::Path(path, Access::Read)]
}
