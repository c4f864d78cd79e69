//! The channels that carry a question to the person, of which the first that exists is used.

use std::sync::mpsc;

use anyhow::Result;

use crate::enforce::confirm::{self, Answer, Question, Wait};
use crate::enforce::consent;
use crate::mcp::protocol::Downstream;
use crate::policy::spec::Spec;

/// The key of our question among a modern result's `inputRequests`.
const QUESTION_KEY: &str = "mcp-confine/confirm";

/// Asks, and gives the channel's name with its answer. `ticket` is the request that it is about.
pub fn ask(
    client: &Downstream,
    spec: &Spec,
    ticket: Option<u64>,
    question: &Question,
    wait: &Wait,
) -> (&'static str, Result<Answer>) {
    let program = &spec.settings.confirm;
    if !program.is_empty() {
        // Its script may have changed since the session began.
        let ask = |()| confirm::ask_program(&spec.places, program, question, wait);
        return ("program", consent::require(spec).and_then(ask));
    }
    if let Some(answer) = confirm::ask_terminal(question, wait).transpose() {
        return ("mcp-confirm", answer);
    }
    let form = question.prompt().to_form(&question.to_string());
    match elicit(client, ticket, QUESTION_KEY, &form, wait) {
        Err(Answer::NobodyToAsk) => ("none", Ok(Answer::NobodyToAsk)),
        result => ("elicitation", Ok(result.map_or_else(|no| no, |it| Answer::of_form(&it)))),
    }
}

/// Puts a form to the client, and gives its result or the reason why there is none.
pub fn elicit(
    client: &Downstream,
    ticket: Option<u64>,
    key: &'static str,
    form: &str,
    wait: &Wait,
) -> Result<String, Answer> {
    let (sender, answered) = mpsc::channel();
    let id = client.elicit(ticket, key, form, move |outcome| {
        let _ = sender.send(outcome.map(str::to_owned).map_err(|_| Answer::Failed));
    });
    let id = id.ok_or(Answer::NobodyToAsk)?;
    let result = wait.until(|pause| answered.recv_timeout(pause).ok());
    client.withdraw(id);
    result.unwrap_or(Err(Answer::TimedOut))
}
