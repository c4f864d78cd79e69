//! What must hold of a server's policy, code and credentials before it is started.

use std::path::Path;

use anyhow::Result;

use super::reporter::Reporter;
use super::withheld::Withheld;
use crate::base::cli::Refusal;
use crate::base::secrets::SHORTEST_VALUE;
use crate::enforce::approval::{self, Standing};
use crate::enforce::code::Depth;
use crate::enforce::{consent, credentials, managed};
use crate::policy::config::{Binding, Role, Transport};
use crate::policy::managed::{Need, Origin, Policies};
use crate::policy::spec::Spec;
use crate::policy::workspaces;

/// Whether the entry is meant for this session at all.
pub fn require_offered(spec: &Spec, role: Role) -> Result<(), Withheld> {
    let entry = &spec.entry;
    if entry.disabled {
        return Err(Withheld::because("it is disabled", "its entry says disabled = true"));
    }
    if role < entry.min_role() {
        let reason = format!("it needs the role {}, and the session has {role}", entry.min_role());
        return Err(Withheld::because("the caller's role does not suffice", reason));
    }
    if !workspaces::is_offered(entry, &spec.places) {
        let reason = format!("its `workspaces` do not hold {}", spec.places.workspace.display());
        return Err(Withheld::because("it is not offered in this workspace", reason));
    }
    Ok(())
}

/// Holds the spec to the managed policy. `is_host_process` says whether it runs with no sandbox.
pub fn require_policy(spec: &Spec, is_host_process: bool) -> Result<(), Withheld> {
    let check = || {
        managed::require(spec)?;
        if is_host_process && spec.entry.transport() != Transport::HostProcess {
            // The guard was given a command of its own, so the entry does not say what runs.
            let source = Origin::path(Path::new("/(the command after --)"));
            Policies::read()?.require(&[Need::Unconfined, Need::Source(source)])?;
        }
        anyhow::Ok(())
    };
    check().map_err(|error| {
        let words = if error.is::<Refusal>() {
            "a policy forbids it"
        } else {
            "a policy cannot be applied"
        };
        Withheld::because(words, format!("{error:#}"))
    })
}

pub fn require_host_processes_allowed(spec: &Spec) -> Result<(), Withheld> {
    let reason = "its command reports no sandbox, so it is an UNCONFINED host process; run it \
        through mcp-run, named first or by its full path, or set allow_host_mcp = true under [policy]";
    spec.policy
        .allow_host_mcp
        .then_some(())
        .ok_or_else(|| Withheld::because("it is not confined", reason))
}

/// Holds the grants to the lock and to this machine's consent, and the code too if a depth is given.
pub fn require_approval(spec: &Spec, code: Option<Depth>) -> Result<(), Withheld> {
    match approval::standing(spec, code)? {
        Standing::Approved => {}
        Standing::Changed(drift) => return Err(Withheld::for_drift(spec, drift)),
        Standing::Missing(advice) => return Err(Withheld::failed(advice)),
        Standing::Unapproved => {
            let reason = format!("it is not approved; {}", approval::advice(spec));
            return Err(Withheld::because("it is not approved", reason));
        }
    }
    if let Some(reason) = consent::refusal(spec, &consent::missing(spec)?) {
        return Err(Withheld::because("it is not approved on this machine", reason));
    }
    if !workspaces::is_approved(spec)? {
        let reason = format!(
            "its mounts are not approved for {}; run `mcp-trust approve {}` there",
            spec.places.workspace.display(),
            spec.in_a_command()
        );
        return Err(Withheld::because("it is not approved for this workspace", reason));
    }
    Ok(())
}

/// Logs each look-up of a binding, and learns the values so that they can be redacted.
pub fn admit_credentials(spec: &Spec, bindings: &[Binding], reporter: &Reporter) -> Result<()> {
    let verdicts = credentials::verdicts(spec, bindings);
    verdicts.iter().for_each(|verdict| reporter.observe(verdict));
    if let Some(reason) = credentials::first_refusal(&verdicts) {
        return Err(Refusal(reason.to_owned()).into());
    }
    for name in reporter.secrets.learn_own(spec)? {
        reporter.tell(format_args!(
            "`{name}` is shorter than {SHORTEST_VALUE} characters, so it cannot be redacted"
        ));
    }
    Ok(())
}
