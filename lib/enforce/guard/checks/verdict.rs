//! What the checks conclude about a request.

use std::sync::Arc;

use serde::Serialize;

use crate::enforce::confirm::Question;
use crate::enforce::guard::context::Context;
use crate::enforce::guard::refusal::{Check, Refusal};
use crate::enforce::guard::upstream::Server;
use crate::policy::config::Effect;

#[must_use]
pub enum Verdict {
    Allow(Checked),
    /// It may go if the person says yes, and then passes the other checks again.
    Ask(Findings, Box<Question>),
    Refuse(Findings, Refusal),
}

/// A request that has passed every check and is in the log. Only this folder can make one, and
/// nothing else holds params that may be sent.
pub struct Checked {
    pub(super) server: Arc<Server>,
    pub(super) session: u64,
    pub(super) params: String,
}

impl Checked {
    pub fn server(&self) -> &Arc<Server> {
        &self.server
    }

    /// The number of the server's session in which the pin was checked.
    pub fn session(&self) -> u64 {
        self.session
    }

    pub fn params(&self) -> &str {
        &self.params
    }
}

/// What the checks have found so far. It is the `mcp.call` line of the log.
#[derive(Default, Serialize)]
pub struct Findings {
    pub(super) call: u64,
    /// For a further round of a call, the number of its first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) continues: Option<u64>,
    pub(super) method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) effect: Option<Effect>,
    pub(super) bytes: usize,
    /// The classes of the bound credentials that stand in the arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) credentials: Vec<String>,
    /// The other servers whose text stands in the arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) sources: Vec<String>,
    pub(super) allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) check: Option<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reason: Option<String>,
}

impl Findings {
    /// Logs the refusal, and answers the client with it.
    pub fn refuse(self, context: &Context, Refusal { check, reason }: Refusal) {
        let findings =
            Self { allowed: false, check: Some(check), reason: Some(reason.clone()), ..self };
        context.reporter.log_event("mcp.call", &findings);
        context.client.refuse(findings.call, &findings.method, check.name(), &reason);
    }
}

/// The refusal for a check that could not be run. The person is told why.
pub(super) fn could_not_check(context: &Context, check: Check, error: &anyhow::Error) -> Refusal {
    let name = check.name();
    context.reporter.warn(format_args!("the {name} check cannot run: {error:#}"));
    check.refuse(format!("Refused: the {name} check could not run. The user has been told more."))
}
