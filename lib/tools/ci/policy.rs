//! How the gate applies the managed policies on a machine that may have installed nothing.

use anyhow::Result;

use crate::base::cli::output;
use crate::enforce::code::{self, Cutoff};
use crate::enforce::managed;
use crate::policy::managed::{Policies, Violation};
use crate::policy::spec::Spec;

/// The violations, and a caveat for the report if a rule could not be applied.
pub fn check(
    spec: &Spec,
    policies: &Policies,
    is_live: bool,
) -> Result<(Vec<Violation>, &'static str)> {
    let of_entry = managed::entry_violations(policies, spec)?;
    let locked = spec.approval.as_ref().map(|approval| &approval.code);
    let tree = locked.filter(|code| spec.entry.package.is_some() && code.is_tree_for(&spec.entry));
    let (Some(tree), Some(age), []) = (tree, policies.min_release_age(), &of_entry[..]) else {
        return Ok((of_entry, ""));
    };
    if is_live {
        // A pass is recorded, and the verdict below reads that record.
        if let Err(error) = Cutoff::of(age).require(spec, tree) {
            output::say(format_args!("{}: {error:#}", spec.name()));
        }
    } else if code::launch(spec).is_err() {
        return Ok((
            of_entry,
            "; `min_release_age` was NOT checked, since that needs the registry",
        ));
    }
    Ok((managed::violations(policies, spec)?, ""))
}
