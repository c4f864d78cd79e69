//! How the gate reads a live manifest on a machine where nobody has given consent, as in CI.

use std::env;

use anyhow::Result;

use crate::enforce::consent::{self, Ask, Kind};
use crate::policy::config::{Access, Entry, Position, Transport, references};
use crate::policy::spec::Spec;

/// A placeholder key, for a server that does not start without its variable.
const NO_KEY: &str = "withheld";

/// The asks that the gate must not grant. Variables and ports are allowed, since they belong to the
/// CI job and not to a user.
pub fn withheld(spec: &Spec) -> Result<Vec<Ask>> {
    let is_ci = env::var("CI").is_ok_and(|value| value == "true" || value == "1");
    let mut missing = consent::missing(spec)?;
    missing.retain(|ask| match ask.kind {
        // The `confirm` program is not run, and the code has just been checked against the lock.
        Kind::Confirm | Kind::Code => false,
        Kind::Project => !is_ci && can_spread_or_change_files(&spec.entry),
        Kind::KeyVariable | Kind::PrivateHost => !is_ci,
        Kind::Recipient => !is_ci || !spec.entry.host_mounts.is_empty() || has_own_keys(spec),
        _ => true,
    });
    Ok(missing)
}

/// A person's checkout, unlike a CI job's, holds their uncommitted work and keys.
fn can_spread_or_change_files(entry: &Entry) -> bool {
    let sees_files = !entry.mounts.is_empty() || entry.path.is_some();
    sees_files && entry.may_use_network()
        || entry.mounts.iter().any(|it| it.access == Access::Write)
}

fn has_own_keys(spec: &Spec) -> bool {
    consent::asked(spec).map_or(true, |asks| asks.iter().any(|ask| ask.kind == Kind::Key))
}

/// The spec with nothing that reaches beyond the workspace. `None` if it cannot start that way.
pub fn contained(spec: &Spec, withheld: &[Ask]) -> Option<Spec> {
    let (mut spec, written) = (spec.clone(), &spec.entry);
    let entry = &mut spec.entry;
    let is_private = |host: &_| consent::is_private(written, host);
    if written.transport() == Transport::HostProcess
        || written.url.is_some() && written.hosts().iter().any(is_private)
    {
        return None;
    }
    for used in written.credential_uses() {
        if let Position::Env(variable) = used.position {
            entry.env.insert(variable, NO_KEY.to_owned());
        }
    }
    entry.rewrite_references(|word| references::fill(word, |_| Some(NO_KEY)));
    (entry.credential, entry.position, entry.stand_in) = (None, None, false);
    entry.credentials.clear();
    entry.host_mounts.clear();
    consent::drop_private_hosts(entry);
    if withheld.iter().any(|ask| ask.kind == Kind::Project) {
        entry.mounts.iter_mut().for_each(|mount| mount.access = Access::Read);
        (entry.network, entry.private_network, entry.on_unlisted, entry.proxy_only) =
            Default::default();
    }
    Some(spec)
}
