//! Why a server offers nothing, and how the person, the log and the model are told.

use std::fmt::{self, Write};

use serde_json::json;

use super::refusal::{Check, Refusal};
use super::reporter::Reporter;
use crate::base::input_limits::KIB;
use crate::base::text::{clip, excerpt};
use crate::enforce::approval::{self, Drift};
use crate::policy::config::Name;
use crate::policy::spec::Spec;

/// How much of a diff goes to stderr.
const SHOWN_BYTES: usize = 256 * KIB;

#[derive(Clone)]
pub struct Withheld {
    check: Check,
    /// Our own words for the model. They follow "because".
    words: String,
    /// The whole reason with its fix, for the person.
    pub reason: String,
    pub drift: Box<Drift>,
    /// It died again after every restart.
    is_crash_loop: bool,
}

impl Withheld {
    pub fn because(words: impl Into<String>, reason: impl Into<String>) -> Self {
        let (words, reason) = (words.into(), reason.into());
        Self { check: Check::Withheld, words, reason, drift: Box::default(), is_crash_loop: false }
    }

    pub fn for_drift(spec: &Spec, drift: Drift) -> Self {
        let reason = format!("{}; {}", drift.summary(), approval::advice(spec));
        let withheld = Self::because(drift.summary(), reason);
        Self { drift: Box::new(drift), ..withheld }
    }

    /// Nothing was found wrong with the server, but it does not run.
    pub fn failed(reason: impl Into<String>) -> Self {
        Self { check: Check::Failed, ..Self::because("it could not be started", reason) }
    }

    /// `last_end` is how it last ended, such as "it exited with status 3".
    pub fn crash_loop(name: &Name, last_end: &str) -> Self {
        let reason = format!(
            "it keeps crashing, and is not restarted until you run `mcp-trust approve {name}` or \
             change the config; the last time {last_end}"
        );
        Self { words: "it keeps crashing".into(), is_crash_loop: true, ..Self::failed(reason) }
    }

    /// The answer to every call.
    pub fn refusal(&self, name: &Name) -> Refusal {
        self.check.refuse(format!(
            "Server \"{name}\" is unavailable: it is withheld, because {}. The user has been told more.",
            self.words
        ))
    }

    /// Tells the person and the log. `what` is "withheld" or "withheld in part".
    pub fn report(&self, what: &str, reporter: &Reporter) {
        let Self { reason, drift, .. } = self;
        reporter.tell(format_args!("{what}: {reason}\n{}", abridged(drift)));
        let first_line = reporter.secrets.hide(reason.lines().next().unwrap_or_default());
        let items = drift.manifest.items().into_iter().take(50);
        let items: Vec<_> = items.map(|item| excerpt(&reporter.secrets.hide(item))).collect();
        let mut fields =
            json!({"reason": clip(&first_line, 1000), "changed": drift.parts(), "items": items});
        if self.is_crash_loop {
            fields["crash_loop"] = true.into();
        }
        reporter.log_event("server.withheld", &fields);
    }
}

impl From<anyhow::Error> for Withheld {
    fn from(error: anyhow::Error) -> Self {
        Self::failed(format!("{error:#}"))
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
