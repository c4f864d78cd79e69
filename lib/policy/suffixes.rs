//! Refusing a wildcard over a public suffix, below which anybody can get a name.
//!
//! The list is large, so only the commands that approve or audit grants link it. A running
//! server's approval also stays valid when the list changes.

use anyhow::{Result, ensure};

use super::spec::Spec;
use crate::base::net::Host;

/// Checks the wildcards of the server's `network`, and of the bindings of its keys.
pub fn check(spec: &Spec) -> Result<()> {
    let bound = spec.grants().bindings.into_iter().map(|binding| binding.host);
    for host in spec.entry.hosts().into_iter().chain(bound) {
        let Host::Wildcard(domain) = &host else { continue };
        // A name is tried below the domain, since the list has wildcards of its own.
        let suffix = psl::suffix_str(&format!("any-name.{domain}")).map_or(0, str::len);
        ensure!(
            suffix < domain.len(),
            "`{host}`: {domain} is a public suffix, below which anybody can get a name; list each \
             host, or write on_unlisted = \"ask\""
        );
    }
    Ok(())
}
