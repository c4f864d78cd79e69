//! `mcp-trust join`: making a project's approved servers work on this machine.
//!
//! It writes neither the config nor the lock, so it gives only what the team has approved.

use anyhow::{Result, bail, ensure};

use super::prompt::{self, is_possible};
use super::proposal;
use super::review::Granted;
use super::reviewed::not_as_reviewed;
use crate::base::cli::{Refusal, output};
use crate::base::text::count;
use crate::enforce::approval::{self, Standing};
use crate::enforce::code::{Depth, Pull};
use crate::enforce::remote::{self, LoginOptions};
use crate::enforce::{consent, credentials, guard, managed};
use crate::policy::config::CredentialSource::{Env, File, Keychain, OAuth, Store};
use crate::policy::spec::Spec;
use crate::policy::{suffixes, workspaces};

/// Asks for the consent that is missing, installs the server, takes its keys and starts it once.
pub fn join(spec: &Spec, yes: bool) -> Result<()> {
    let name = spec.name();
    managed::require_entry(spec)?;
    suffixes::check(spec)?;
    require_approval(spec, None)?;
    let asked = consent::asked(spec)?;
    // A damaged record counts as no consent, so that joining repairs it.
    let is_agreed = consent::missing(spec).is_ok_and(|missing| missing.is_empty())
        && workspaces::is_approved(spec).unwrap_or(false);
    if !is_agreed {
        let on = count(spec.entry.tools.values().filter(|tool| tool.on).count(), "tool");
        output::tell(format_args!(
            "\n{name}, approved with {on} on, asks for:\n{}",
            Granted::of(spec)
        ));
        prompt::confirm(&format!("Install {name}, and let it run with these grants?"), yes)?;
    }

    let mut agreed = spec.clone();
    agreed.agreed = true;
    proposal::pull(&agreed, Pull::IfNeeded)?;
    require_approval(spec, Some(Depth::Cached))?;
    if consent::asked(spec)? != asked {
        bail!(not_as_reviewed(name, "script or folder"));
    }
    consent::give(spec)?;
    workspaces::approve(spec)?;

    take_keys(spec)?;
    let live = guard::read_live(spec, "join", None)?.manifest.hash();
    let is_same = spec.approval.as_ref().is_some_and(|it| it.manifest.hash == live);
    ensure!(
        is_same || spec.entry.dev,
        Refusal(format!("its manifest is not the approved one; {}", approval::advice(spec)))
    );
    Ok(())
}

fn require_approval(spec: &Spec, code: Option<Depth>) -> Result<()> {
    let why = match approval::standing(spec, code)? {
        Standing::Approved => return Ok(()),
        Standing::Missing(advice) => bail!(advice),
        Standing::Unapproved => "the project's lock does not approve it".to_owned(),
        Standing::Changed(drift) => drift.summary(),
    };
    bail!(Refusal(format!("{why}; {}", approval::advice(spec))))
}

/// Asks on the terminal for each key that has no value yet. Any other lack is an error with its fix.
fn take_keys(spec: &Spec) -> Result<()> {
    let Spec { places, entry, .. } = spec;
    for used in entry.credential_uses() {
        let credential = spec.credential(&used.name)?;
        let Err(missing) = credentials::fetch(places, credential) else { continue };
        match credential.source() {
            Some(Store | Keychain) if is_possible() => {
                credentials::ask_and_save(places, credential)?
            }
            Some(OAuth) if is_possible() && entry.url.is_some() => {
                remote::login(places, &credential.name, entry, &LoginOptions::default())?;
            }
            None | Some(Env(_) | File(_)) => return Err(missing),
            _ => bail!("{missing:#}; give that command --project, and then join again"),
        }
    }
    Ok(())
}
