//! The channels that carry a question to the person, of which the first that exists is used.

use std::collections::HashMap;
use std::sync::{Mutex, mpsc};
use std::time::Instant;

use anyhow::Result;

use crate::base::digest;
use crate::base::input_limits::CALLS_IN_FLIGHT;
use crate::base::json::{Object, ObjectWriter, quote};
use crate::enforce::confirm::{self, Answer as Said, Question, Wait};
use crate::enforce::consent;
use crate::mcp::protocol::{Answer, Downstream, Request};
use crate::os::Locked;
use crate::policy::spec::Spec;

/// The key of our question among a modern result's `inputRequests`.
const QUESTION_KEY: &str = "mcp-confine/confirm";

/// The request that a question is about.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub request: &'a Request,
    /// The `requestState` with which a modern client has brought back an answer.
    pub state: Option<&'a str>,
}

/// Questions that a modern client has taken away, by the random state that it must bring back.
/// Each is good once, until its deadline, for the call with this hash.
#[derive(Default)]
pub struct Channels(Mutex<HashMap<String, (String, Instant)>>);

impl Channels {
    /// The channel and what it said; `None` if a modern client will come back with the answer.
    pub fn ask(
        &self,
        client: &Downstream,
        spec: &Spec,
        Asked { request, state }: Asked,
        question: &Question,
        wait: &Wait,
    ) -> Option<(&'static str, Result<Said>)> {
        if let Some(state) = state {
            return Some(("elicitation", Ok(self.redeem(state, question, &request.fields()))));
        }
        let program = &spec.settings.confirm;
        if !program.is_empty() {
            // Its script may have changed since the session began.
            let ask = |()| confirm::ask_program(&spec.places, program, question, wait);
            return Some(("program", consent::require(spec).and_then(ask)));
        }
        if let Some(said) = confirm::ask_terminal(question, wait).transpose() {
            return Some(("mcp-confirm", said));
        }
        let may_ask_back =
            matches!(request.method.as_str(), "tools/call" | "prompts/get" | "resources/read");
        match (request.client.can_elicit, request.client.revision.is_modern()) {
            (true, false) => Some(("elicitation", Ok(Self::elicit(client, question, wait)))),
            (true, true) if may_ask_back => self
                .send_away(client, request, question, wait)
                .err()
                .map(|error| ("elicitation", Err(error))),
            _ => Some(("none", Ok(Said::NobodyToAsk))),
        }
    }

    fn elicit(client: &Downstream, question: &Question, wait: &Wait) -> Said {
        let (sender, answered) = mpsc::channel();
        let id = client.ask("elicitation/create", &form_of(question), move |outcome| {
            let _ = sender.send(outcome.map_or(Said::Failed, Said::of_form));
        });
        let said = wait.until(|pause| answered.recv_timeout(pause).ok());
        client.withdraw(id);
        said.unwrap_or(Said::TimedOut)
    }

    fn send_away(
        &self,
        client: &Downstream,
        request: &Request,
        question: &Question,
        wait: &Wait,
    ) -> Result<()> {
        let state = digest::random_hex::<16>()?;
        let mut open = self.0.locked();
        open.retain(|_, (_, deadline)| *deadline > Instant::now());
        anyhow::ensure!(open.len() < CALLS_IN_FLIGHT, "too many confirms are unanswered");
        open.insert(state.clone(), (hash_of(question), wait.deadline()));
        drop(open);
        let form = ObjectWriter::new()
            .string("method", "elicitation/create")
            .json("params", &form_of(question))
            .finish();
        let requests = ObjectWriter::new().json(QUESTION_KEY, &form).finish();
        let answer = Answer::input_required()
            .with("inputRequests", requests)
            .with("requestState", quote(&state));
        client.answer(request.ticket, answer);
        Ok(())
    }

    fn redeem(&self, state: &str, question: &Question, retry: &Object) -> Said {
        match self.0.locked().remove(state) {
            Some((_, deadline)) if deadline < Instant::now() => Said::TimedOut,
            Some((hash, _)) if hash == hash_of(question) => {
                let response = retry
                    .object("inputResponses")
                    .and_then(|responses| responses.get(QUESTION_KEY));
                response.map_or(Said::No, Said::of_form)
            }
            _ => Said::No,
        }
    }
}

fn form_of(question: &Question) -> String {
    question.prompt().to_form(&question.to_string())
}

fn hash_of(question: &Question) -> String {
    digest::sha256(format!("{:?}{}{}", question.subject, quote(&question.tool), question.arguments))
}
