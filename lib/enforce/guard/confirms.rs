//! Asking the person about one call. Whatever is not a clear yes is a no.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use super::context::Context;
use super::refusal::{Check, Refusal};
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

const NO_CHANNEL: &str = "a call needs a confirm, and nobody can be asked; run `mcp-confirm` in a \
    terminal, or set confirm = [\"mcp-confirm\", \"--dialog\"] under [mcp]";

/// Questions that a modern client has taken away, by the random state that it must bring back.
/// Each is good once, until its deadline, for the call with this hash.
#[derive(Default)]
pub struct Confirms(Mutex<HashMap<String, (String, Instant)>>);

impl Confirms {
    /// Blocks until the person has answered. `None` if a modern client has taken the question away,
    /// and will repeat its request with the answer.
    pub fn ask(
        &self,
        context: &Arc<Context>,
        spec: &Spec,
        request: &Request,
        question: &Question,
    ) -> Option<Result<(), Refusal>> {
        let (ticket, shared) = (request.ticket, Arc::clone(context));
        let Context { client, witness, .. } = &**context;
        let wait =
            Wait::new(spec.settings.confirm_timeout(), move || shared.client.is_open(ticket));
        let (channel, said) = self.use_first_channel(client, spec, request, question, &wait)?;
        let said = said.unwrap_or_else(|error| {
            witness.tell(format_args!("the confirm failed: {error:#}"));
            Said::Failed
        });
        let allowed = said == Said::Yes && client.is_open(ticket);
        let name = question.effect.map(|_| &question.tool);
        let logged = json!({"call": ticket, "name": name, "channel": channel, "allowed": allowed, "answer": said});
        witness.note("confirm", &logged);
        let why = match said {
            _ if allowed => return Some(Ok(())),
            Said::Yes | Said::No => "the user did not allow it",
            Said::TimedOut => "the user did not answer in time",
            Said::Failed => "asking the user failed",
            Said::NobodyToAsk => {
                witness.tell_once(NO_CHANNEL);
                "there is no way to ask the user. They can run `mcp-confirm` in a terminal"
            }
        };
        Some(Err(Check::Confirm.refuse(format!("Refused: this call needs a confirm, and {why}."))))
    }

    /// The channel and what it said; `None` if a modern client will come back with the answer.
    fn use_first_channel(
        &self,
        client: &Downstream,
        spec: &Spec,
        request: &Request,
        question: &Question,
        wait: &Wait,
    ) -> Option<(&'static str, Result<Said>)> {
        let fields = request.fields();
        if let Some(state) = fields.string("requestState") {
            return Some(("elicitation", Ok(self.redeem(&state, question, &fields))));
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
        let id = client.ask("elicitation/create", &question.form(), move |outcome| {
            let _ = sender.send(outcome.map_or(Said::Failed, confirm::read_form));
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
            .json("params", &question.form())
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
                response.map_or(Said::No, confirm::read_form)
            }
            _ => Said::No,
        }
    }
}

fn hash_of(question: &Question) -> String {
    digest::sha256(format!("{}{}", quote(&question.tool), question.arguments))
}
