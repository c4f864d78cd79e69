//! Starting an approved server with its real grants, to see that a session could use it.

use crate::base::text::excerpt;
use crate::enforce::causes::Diagnosed;
use crate::enforce::{approval, guard};
use crate::mcp::manifest::Diff;
use crate::policy::config::{Name, OnDrift};
use crate::policy::spec::Catalog;
use crate::tools::trust::amend;

pub struct Failure {
    pub detail: String,
    /// Empty if none is known.
    pub fix: String,
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast::<Diagnosed>() {
            Ok(found) => Self {
                detail: format!(
                    "it does not start, probably because {}. {}",
                    found.cause, found.failure
                ),
                fix: found.fix_in_words(),
            },
            Err(error) => {
                Self { detail: format!("it does not start: {error:#}"), fix: String::new() }
            }
        }
    }
}

/// Starts the server and checks its pin. The caller has checked its approval, code and consent.
pub fn rehearse(catalog: &Catalog, name: &Name) -> Result<(), Failure> {
    let spec = catalog.spec(name.as_str())?;
    let approved = amend::approved_manifest(&spec)?;
    let mut live = guard::read_live(&spec, "doctor", None)?.manifest;
    if spec.on_drift() == OnDrift::WithholdChanged {
        live = live.shared_with(&approved);
    }
    if live == approved || spec.entry.dev {
        return Ok(());
    }
    let diff = Diff::of_manifests(&approved, &live);
    let items = excerpt(&diff.items().into_iter().collect::<Vec<_>>().join(", "));
    let detail = format!("it starts, but its manifest is not the approved one: {items}");
    Err(Failure { detail, fix: approval::advice(&spec) })
}
