//! Asking the person about one call. Whatever is not a clear yes is a no.

use std::collections::HashMap;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use super::{Findings, Refused};
use crate::base::digest;
use crate::base::input_limits::CALLS_IN_FLIGHT;
use crate::base::json::{Json, Object, ObjectWriter, quote};
use crate::enforce::confirm::{self, Answer as Said, Question, Wait};
use crate::enforce::guard::Guard;
use crate::enforce::guard::offer::Offer;
use crate::enforce::guard::state::Call;
use crate::mcp::protocol::{Answer, Request};
use crate::os::Locked;

/// The key of our question among a modern result's `inputRequests`.
const QUESTION_KEY: &str = "mcp-confine/confirm";

/// Questions that a modern client has taken away, by the random state that it must bring back.
/// Each is good once, until its deadline, for the call with this hash.
#[derive(Default)]
pub struct Confirms(Mutex<HashMap<String, (String, Instant)>>);

impl Guard {
    pub(super) fn confirm(
        &'static self,
        mut call: Call,
        shown: &str,
        findings: Findings,
        offer: &Offer,
    ) {
        let question = match self.question(shown, &findings, offer) {
            Ok(question) => question,
            Err(error) => {
                return self
                    .refuse(findings, Refused::new("arguments", format!("Refused: {error}.")));
            }
        };
        thread::spawn(move || {
            let ticket = call.request.ticket;
            let wait = Wait::new(self.spec.settings.confirm_timeout(), move || {
                self.client.is_open(ticket)
            });
            let Some((channel, said)) = self.ask(&call.request, &question, &wait) else { return };
            let said = said.unwrap_or_else(|error| {
                self.witness.tell(format_args!("the confirm failed: {error:#}"));
                Said::Failed
            });
            let allowed = said == Said::Yes && self.client.is_open(ticket);
            let logged = json!({"call": ticket, "name": findings.name, "channel": channel, "allowed": allowed, "answer": said});
            self.witness.note("confirm", &logged);
            if allowed {
                call.is_confirmed = true;
                return self.dispatch(call);
            }
            let why = match said {
                Said::Yes | Said::No => "the user did not allow it",
                Said::TimedOut => "the user did not answer in time",
                Said::Failed => "asking the user failed",
                Said::NobodyToAsk => {
                    self.witness.tell_once(NO_CHANNEL);
                    "there is no way to ask the user. They can run `mcp-confirm` in a terminal"
                }
            };
            self.refuse(
                findings,
                Refused::new("confirm", format!("Refused: this call needs a confirm, and {why}.")),
            );
        });
    }

    fn question(&self, shown: &str, findings: &Findings, offer: &Offer) -> Result<Question> {
        let credentials = findings.credentials.iter().map(|class| format!("credential:{class}"));
        let sources =
            findings.sources.iter().map(|server| crate::enforce::guard::origin_of(server));
        Ok(Question {
            server: self.spec.name().to_string(),
            destination: offer.destination.clone(),
            tool: findings
                .name
                .clone()
                .filter(|_| findings.effect.is_some())
                .unwrap_or_else(|| findings.method.clone()),
            effect: findings.effect,
            classes: ["arguments".to_owned()]
                .into_iter()
                .chain(credentials)
                .chain(sources)
                .collect(),
            actor: self.caller.actor.clone(),
            // A duplicate key is an error here: the person could read one value and the server the other.
            arguments: Json::parse(shown)?,
        })
    }

    /// The channel and what it said; `None` if a modern client will come back with the answer.
    fn ask(
        &self,
        request: &Request,
        question: &Question,
        wait: &Wait,
    ) -> Option<(&'static str, Result<Said>)> {
        let fields = request.fields();
        if let Some(state) = fields.string("requestState") {
            return Some(("elicitation", Ok(self.confirms.redeem(&state, question, &fields))));
        }
        let program = &self.spec.settings.confirm;
        if !program.is_empty() {
            // Its script may have changed since the session began.
            let ask = |()| confirm::ask_program(&self.spec.places, program, question, wait);
            return Some(("program", crate::enforce::consent::require(&self.spec).and_then(ask)));
        }
        if let Some(said) = confirm::ask_terminal(question, wait).transpose() {
            return Some(("mcp-confirm", said));
        }
        let may_ask_back =
            matches!(request.method.as_str(), "tools/call" | "prompts/get" | "resources/read");
        match (request.client.can_elicit, request.client.revision.is_modern()) {
            (true, false) => Some(("elicitation", Ok(self.elicit(question, wait)))),
            (true, true) if may_ask_back => self
                .send_away(request, question, wait)
                .err()
                .map(|error| ("elicitation", Err(error))),
            _ => Some(("none", Ok(Said::NobodyToAsk))),
        }
    }

    fn elicit(&self, question: &Question, wait: &Wait) -> Said {
        let (sender, answered) = mpsc::channel();
        let id = self.client.ask("elicitation/create", &question.form(), move |outcome| {
            let _ = sender.send(outcome.map_or(Said::Failed, confirm::read_form));
        });
        let said = wait.until(|pause| answered.recv_timeout(pause).ok());
        self.client.withdraw(id);
        said.unwrap_or(Said::TimedOut)
    }

    fn send_away(&self, request: &Request, question: &Question, wait: &Wait) -> Result<()> {
        let state = digest::random_hex::<16>()?;
        let mut open = self.confirms.0.locked();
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
        self.client.answer(request.ticket, answer);
        Ok(())
    }
}

const NO_CHANNEL: &str = "a call needs a confirm, and nobody can be asked; run `mcp-confirm` in a \
    terminal, or set confirm = [\"mcp-confirm\", \"--dialog\"] under [mcp]";

impl Confirms {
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
