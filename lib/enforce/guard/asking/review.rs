//! Asking about hosts while a server runs for a review, where there is no client.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use crate::enforce::confirm::{self, Answer, Question, Terminal, Wait};
use crate::enforce::guard::grants::{SessionGrants, require_allowed};
use crate::enforce::guard::reporter::Reporter;
use crate::enforce::guard::upstream::{Observer, Server};
use crate::os::Locked;
use crate::policy::hosts::HostGrant;
use crate::policy::spec::Spec;

/// The answers of one review, which may start its server more than once.
#[derive(Clone)]
pub struct ReviewAsker(Arc<Answers>);

struct Answers {
    began: Instant,
    grants: SessionGrants,
    always: Mutex<Vec<confirm::Subject>>,
}

impl Default for ReviewAsker {
    fn default() -> Self {
        let (grants, always) = Default::default();
        Self(Arc::new(Answers { began: Instant::now(), grants, always }))
    }
}

impl ReviewAsker {
    /// Writes the grants that were allowed for good. Call it once the server is approved.
    pub fn save(&self, spec: &Spec) -> Result<()> {
        self.0.always.locked().iter().try_for_each(|subject| super::outcome::save(spec, subject))
    }

    pub(in crate::enforce::guard) fn observer(
        &self,
        reporter: &Arc<Reporter>,
    ) -> Arc<dyn Observer> {
        Arc::new((self.clone(), Arc::clone(reporter)))
    }
}

impl Observer for (ReviewAsker, Arc<Reporter>) {
    fn wants_host(&self, server: &Server, grant: HostGrant) {
        let ((ReviewAsker(answers), reporter), spec) = (self, server.proxy.spec());
        let grant = grant.with_implied_keys(&spec);
        let question = Question::about_host(&spec, grant.clone(), None);
        let (subject, grants) = (&question.subject, &answers.grants);
        if let Err(error) = require_allowed(subject) {
            return reporter.warn(format_args!("{error:#}"));
        }
        if grants.earlier_answer(subject, answers.began).is_none() && grants.count_question() {
            let answer = ask(&spec, &question).unwrap_or_else(|error| {
                reporter.warn(format_args!("the confirm failed: {error:#}"));
                Answer::Failed
            });
            let mut logged = json!(subject);
            (logged["allowed"], logged["answer"]) = (answer.is_yes().into(), json!(answer));
            reporter.log_event("confirm", &logged);
            answers.always.locked().extend((answer == Answer::Always).then(|| subject.clone()));
            if answer.is_yes() {
                grants.allow(&spec, subject, false)
            } else {
                grants.decline(subject)
            }
        }
        if grants.earlier_answer(subject, answers.began) == Some(true) {
            server.proxy.grant(&grant);
        }
    }
}

/// Asks through the confirm program, or else on this terminal, or else through `mcp-confirm`.
fn ask(spec: &Spec, question: &Question) -> Result<Answer> {
    let wait = Wait::new(spec.settings.confirm_timeout(), || true);
    if !spec.settings.confirm.is_empty() {
        // The script may be a project's, and a review that is not approved gives no consent to it.
        crate::enforce::consent::require_confirm(spec)?;
        return confirm::ask_program(&spec.places, &spec.settings.confirm, question, &wait);
    }
    let answer = match Terminal::open() {
        Some(mut terminal) => terminal.ask(&question.to_string(), &question.prompt(), None)?,
        None => confirm::ask_terminal(question, &wait)?,
    };
    Ok(answer.unwrap_or(Answer::NobodyToAsk))
}
