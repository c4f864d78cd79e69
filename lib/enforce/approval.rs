//! Checks, before a server starts, that it is still the one that was approved.
//!
//! Sessions, reviews and the CI gate all use this check.

use std::fmt;

use anyhow::Result;

use crate::enforce::code::{self, Depth};
use crate::mcp::manifest::Diff;
use crate::policy::spec::Spec;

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
    // In dev mode any code passes. The grants say whether that mode is approved.
    let check = |depth| match spec.entry.dev.then(|| code::launch(spec)) {
        Some(Ok(_)) => Ok(code::Integrity::Same),
        _ => code::check(spec, &approval.code, depth),
    };
    match depth.map(check).transpose() {
        Ok(Some(code::Integrity::Differs(lines))) => drift.code = lines,
        // Changed grants are a definite "no", even if the code could not be checked.
        _ if !drift.grants.is_empty() => {}
        Ok(Some(code::Integrity::Missing(advice))) => return Ok(Standing::Missing(advice)),
        Ok(Some(code::Integrity::Same) | None) => {}
        Err(error) => return Err(error),
    }
    Ok(if drift.is_empty() { Standing::Approved } else { Standing::Changed(drift) })
}

/// Tells the user which command approves the server.
pub fn advice(spec: &Spec) -> String {
    let server = spec.in_a_command();
    format!("run `mcp-trust review {server}`, then `mcp-trust approve {server}`")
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

    /// Describes the drift without quoting any of the server's text.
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
