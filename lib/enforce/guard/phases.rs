//! Moving from one phase to the next, and above all to the last: a server that offers nothing.

use std::fmt::{self, Write};
use std::sync::Arc;

use serde_json::json;

use super::Guard;
use super::calls::Refused;
use super::offer::Offer;
use super::state::Phase;
use crate::base::cli::Exit;
use crate::base::input_limits::KIB;
use crate::base::text::{clip, excerpt};
use crate::enforce::approval::{self, Drift};
use crate::mcp::protocol::Topic;
use crate::os::Locked;
use crate::policy::config::OnDrift;

/// How much of a diff goes to stderr.
const SHOWN_BYTES: usize = 256 * KIB;

/// Why a server offers nothing.
pub enum Withheld {
    Drift(Drift),
    /// Fixed words for the model, and the whole reason with its fix for the person.
    Because(&'static str, String),
    /// Nothing was found wrong with it; it does not run.
    Failed(String),
}

impl From<anyhow::Error> for Withheld {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

impl Guard {
    pub(super) fn withhold(&'static self, withheld: Withheld) {
        if matches!(self.state.locked().phase, Phase::Closed(_)) {
            return;
        }
        let name = self.spec.name();
        let check = if matches!(withheld, Withheld::Failed(_)) { "failed" } else { "withheld" };
        let (words, reason, drift) = match withheld {
            Withheld::Failed(reason) => {
                ("it could not be started".to_owned(), reason, Drift::default())
            }
            Withheld::Because(words, reason) => (words.to_owned(), reason, Drift::default()),
            Withheld::Drift(drift) => {
                (drift.summary(), format!("{}; {}", drift.summary(), approval::advice(name)), drift)
            }
        };
        self.report_withheld("withheld", &reason, &drift);
        self.close(check, &format!("it is withheld, because {words}"));
        if !drift.is_empty() && self.spec.on_drift() == OnDrift::Stop {
            self.end(Exit::No, "drift");
        }
        self.stop_server();
    }

    pub(super) fn report_withheld(&self, what: &str, reason: &str, drift: &Drift) {
        self.witness.tell(format_args!("{what}: {reason}\n{}", abridged(drift)));
        let first_line = self.witness.known.hide(reason.lines().next().unwrap_or_default());
        let items: Vec<_> = drift
            .manifest
            .items()
            .into_iter()
            .take(50)
            .map(|item| excerpt(&self.witness.known.hide(item)))
            .collect();
        self.witness.note(
            "server.withheld",
            &json!({"reason": clip(&first_line, 1000), "changed": drift.parts(), "items": items}),
        );
    }

    /// Offers nothing for the rest of the session. The first reason stands.
    pub(super) fn close(&'static self, check: &'static str, why: &str) {
        let state = self.state.locked();
        let words = format!(
            "Server \"{}\" is unavailable: {why}. The user has been told more.",
            self.spec.name()
        );
        let offer = state.offer.nothing(&words);
        drop(state);
        self.settle(Phase::Closed(Refused::new(check, words)), Some(Arc::new(offer)));
    }

    pub(super) fn stop_server(&self) {
        let Some(server) = self.state.locked().server.clone() else { return };
        let stderr = server.stop().quoted_stderr();
        if self.state.locked().server.take().is_some() && !stderr.is_empty() && !self.caller.quiet {
            self.witness.tell(format_args!("stopped{stderr}"));
        }
    }

    /// Enters a phase, tells the client what changed, and lets the held requests go.
    pub(super) fn settle(&'static self, phase: Phase, offer: Option<Arc<Offer>>) {
        let mut state = self.state.locked();
        if matches!(state.phase, Phase::Closed(_)) {
            return;
        }
        let mut changed =
            offer.as_ref().map(|offer| state.offer.changes_to(offer)).unwrap_or_default();
        // Resources are listed live, so they come and go with the server itself.
        if state.offer.features.resources
            && state.phase != phase
            && !changed.contains(&Topic::Resources)
        {
            changed.push(Topic::Resources);
        }
        changed.retain(|_| state.has_shown_offer);
        if let Some(offer) = offer {
            state.offer = offer;
        }
        (state.phase, state.is_busy) = (phase, false);
        let held = std::mem::take(&mut state.held);
        drop(state);
        changed.into_iter().for_each(|topic| self.client.list_changed(topic));
        for mut call in held {
            call.is_released = true;
            self.dispatch(call);
        }
    }
}

/// The start of a diff. It is cut between values, where it cannot halve a secret.
fn abridged(drift: &Drift) -> String {
    struct Start(String);

    impl Write for Start {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            let fits = self.0.len() + piece.len() <= SHOWN_BYTES;
            fits.then(|| self.0.push_str(piece)).ok_or(fmt::Error)
        }
    }

    let mut start = Start(String::new());
    match write!(start, "{drift}") {
        Ok(()) => start.0,
        Err(_) => start.0 + "… and more, which the review shows",
    }
}
