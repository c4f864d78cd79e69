//! Whether a server is, before it is started, the one that was approved.
//!
//! A session, a review and the gate all ask here.

use std::fmt;

use anyhow::Result;

use crate::base::places::Places;
use crate::enforce::code::{self, Depth};
use crate::enforce::consent;
use crate::mcp::manifest::Diff;
use crate::policy::config::Name;
use crate::policy::spec::{Catalog, Spec};
use crate::policy::workspaces;

#[must_use]
pub enum Standing {
    Approved,
    Unapproved,
    Changed(Drift),
    /// The code is not on this machine. The text says how to get it.
    Missing(String),
}

/// What differs from the lock.
#[derive(Clone, Default, serde::Serialize)]
pub struct Drift {
    pub code: Vec<String>,
    pub grants: Diff,
    pub manifest: Diff,
}

/// Compares the grants, and the code if a `depth` is given. It starts nothing.
pub fn standing(spec: &Spec, depth: Option<Depth>) -> Result<Standing> {
    let Some(approval) = &spec.approval else { return Ok(Standing::Unapproved) };
    let mut drift = Drift { grants: spec.grants().beyond(&approval.grants)?, ..Drift::default() };
    match depth.map(|depth| code::check(spec, &approval.code, depth)).transpose() {
        Ok(Some(code::State::Differs(lines))) => drift.code = lines,
        // Changed grants are a certain "no", whatever else could not be told.
        _ if !drift.grants.is_empty() => {}
        Ok(Some(code::State::Missing(advice))) => return Ok(Standing::Missing(advice)),
        Ok(Some(code::State::Same) | None) => {}
        Err(error) => return Err(error),
    }
    Ok(if drift.is_empty() { Standing::Approved } else { Standing::Changed(drift) })
}

/// Why a server may not run now.
pub enum Denial {
    Changed(Drift),
    /// Fixed words for the model, and the reason with its fix for the person.
    Because(&'static str, String),
}

/// The approved spec as config, lock and consent have it now, or the reason why there is none.
/// It reads those files and starts nothing. The code is not compared: `standing` does that.
#[allow(dead_code, reason = "it is for a session that follows its files")]
pub fn approved_now(places: &Places, name: &Name) -> Result<Result<Spec, Denial>> {
    let catalog = Catalog::open(places.clone())?;
    let Ok(entry) = catalog.config.server(name.as_str()) else {
        let reason = format!("{} no longer has it", places.config.display());
        return Ok(Err(Denial::Because("it was removed", reason)));
    };
    let spec = catalog.spec_of(entry.clone())?;
    Ok(denial(&spec)?.map_or(Ok(spec), Err))
}

/// Holds a spec to its lock, and to the consent and the workspaces of this machine.
pub fn denial(spec: &Spec) -> Result<Option<Denial>> {
    let (name, workspace) = (spec.name(), spec.places.workspace.display());
    let deny = |words, reason| Ok(Some(Denial::Because(words, reason)));
    if spec.entry.disabled {
        return deny("it is disabled", "its entry says disabled = true".into());
    }
    if !workspaces::is_offered(&spec.entry, &spec.places) {
        let reason = format!("its `workspaces` do not hold {workspace}");
        return deny("it is not offered in this workspace", reason);
    }
    match standing(spec, None)? {
        Standing::Approved => {}
        Standing::Changed(drift) => return Ok(Some(Denial::Changed(drift))),
        Standing::Unapproved | Standing::Missing(_) => {
            return deny("it is not approved", format!("it is not approved; {}", advice(name)));
        }
    }
    if let Some(reason) = consent::refusal(name, &consent::missing(spec)?) {
        return deny("it is not approved on this machine", reason);
    }
    if !workspaces::is_approved(spec)? {
        let reason = format!(
            "its mounts are not approved for {workspace}; run `mcp-trust approve {name}` there"
        );
        return deny("it is not approved for this workspace", reason);
    }
    Ok(None)
}

/// The command that leads from unapproved or changed to approved.
pub fn advice(name: &Name) -> String {
    format!("run `mcp-trust review {name}`, then `mcp-trust approve {name}`")
}

impl Drift {
    pub fn is_empty(&self) -> bool {
        self.parts().is_empty()
    }

    /// Which of `code`, `grants` and `manifest` changed.
    pub fn parts(&self) -> Vec<&'static str> {
        [
            ("code", self.code.is_empty()),
            ("grants", self.grants.is_empty()),
            ("manifest", self.manifest.is_empty()),
        ]
        .into_iter()
        .filter_map(|(part, is_same)| (!is_same).then_some(part))
        .collect()
    }

    /// In words that hold no text of the server's.
    pub fn summary(&self) -> String {
        format!("its {} changed since approval", self.parts().join(" and "))
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for line in &self.code {
            writeln!(f, "  code: {}", crate::base::text::one_line(line))?;
        }
        write!(f, "{}{}", self.grants, self.manifest)
    }
}
