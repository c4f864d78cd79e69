//! Answering a server that needs input: its roots, or a form that the person fills in.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::json;

use super::asking::elicit;
use super::context::Context;
use super::upstream::Server;
use super::view::View;
use super::{checks, results};
use crate::base::input_limits::KIB;
use crate::base::json::{Object, ObjectWriter, quote};
use crate::enforce::confirm::{self, Wait};
use crate::mcp::protocol::meta;
use crate::os::Locked;

/// The key of a server's form among a modern result's `inputRequests`. A confirm has another.
const FORM_KEY: &str = "server/form";
const FORM_BYTES: usize = 64 * KIB;
/// A server may put this many forms during one of the client's calls.
const FORMS_IN_A_CALL: u32 = 10;
/// A modern server may answer one call with `input_required` this many times.
const ROUNDS: u32 = 30;
/// A round that asks for nothing is a poll, and is repeated after this long for each round so far.
const POLL_PAUSE: Duration = Duration::from_millis(50);
const CANCELLED: &str = r#"{"action":"cancel"}"#;

/// The ticket of the call in which a form was last put, and how many that call has had. It is
/// locked while a form is open, so a server has one at a time.
#[derive(Default)]
pub struct Forms(Mutex<(u64, u32)>);

/// One server's requests during one call.
pub struct Inputs<'a> {
    pub context: &'a Arc<Context>,
    pub view: &'a View,
    pub server: &'a Server,
    pub forms: &'a Forms,
    pub ticket: u64,
    /// The ticket of the call's first round.
    pub first_ticket: u64,
}

impl Inputs<'_> {
    /// The params that a modern server's `input_required` asks to have added to the call.
    pub fn continuation(&self, result: &str, round: u32) -> Result<Vec<(&'static str, String)>> {
        ensure!(round < ROUNDS, "it asked for input more than {ROUNDS} times in one call");
        let result = Object::parse(result)?;
        let mut responses = ObjectWriter::new();
        for (key, request) in result.object("inputRequests").unwrap_or_default().fields() {
            let request = Object::parse(request)?;
            let response =
                match (request.string("method").as_deref(), &self.server.capabilities.roots) {
                    (Some("roots/list"), Some(roots)) => roots.clone(),
                    (Some("roots/list"), None) => {
                        bail!("it asked for roots; `roots = true` in its entry grants them")
                    }
                    (Some("elicitation/create"), _) => {
                        self.fill_form(request.get("params").unwrap_or("{}"))?
                    }
                    _ => bail!("it asked for sampling or the like, which a guard never gives"),
                };
            responses.json(key, &response);
        }
        let state = result.get("requestState").map(|state| ("requestState", state.to_owned()));
        if responses.is_empty() {
            ensure!(state.is_some(), "it asked for input, and named none");
            thread::sleep(POLL_PAUSE * round);
            return Ok(Vec::from_iter(state));
        }
        Ok([("inputResponses", responses.finish())].into_iter().chain(state).collect())
    }

    /// Puts an `elicitation/create` to the person, and gives the result for the server.
    pub fn fill_form(&self, params: &str) -> Result<String> {
        let (entry, &Self { ticket, first_ticket, .. }) = (&self.view.spec().entry, self);
        ensure!(
            entry.elicitation,
            "it has a question for you; `elicitation = true` in its entry lets it ask"
        );
        ensure!(params.len() <= FORM_BYTES, "its form is longer than the limit of 64 KiB");
        let mut last = self.forms.0.locked();
        *last = (first_ticket, if last.0 == first_ticket { last.1 + 1 } else { 1 });
        ensure!(last.1 <= FORMS_IN_A_CALL, "it put more than {FORMS_IN_A_CALL} forms in one call");

        let (cleaned, _) = results::clean(self.context, &self.view.policy, params)?;
        let fields = Object::parse(&cleaned)?;
        let is_form = fields.string("mode").is_none_or(|mode| mode == "form");
        ensure!(is_form, "it asked you to open a URL, which a guard never passes on");
        let schema = fields.get("requestedSchema").context("its form has no schema")?;
        let message = confirm::quote_server(
            entry.name.as_str(),
            &fields.string("message").unwrap_or_default(),
        );
        let origin = ObjectWriter::new().string(meta::ORIGIN, &self.context.origin()).finish();
        let form = ObjectWriter::new()
            .string("message", &message)
            .json("requestedSchema", schema)
            .json("_meta", &origin)
            .finish();

        let context = Arc::clone(self.context);
        let wait = Wait::new(entry.call_timeout(), move || context.client.is_open(ticket));
        let reply = elicit(&self.context.client, Some(ticket), FORM_KEY, &form, &wait);
        let reply = reply.inspect_err(|_| {
            self.context.reporter.warn(
                "it has a question for you, which your client could not put or you did not answer",
            )
        });
        let mut response =
            response_to(&Object::parse(schema)?, reply.as_deref().unwrap_or(CANCELLED))?;
        let refusal = checks::check_value(self.context, self.view, &response).err();
        if let Some(refusal) = &refusal {
            let reason = refusal.reason.replace("the arguments", "its fields");
            self.context.reporter.tell(format_args!("your answer was not sent. {reason}"));
            CANCELLED.clone_into(&mut response);
        }
        let action = Object::parse(&response)?.string("action");
        let logged = json!({"call": ticket, "action": action, "bytes": response.len(), "check": refusal.map(|it| it.check)});
        self.context.reporter.log.record("elicitation", &logged)?;
        Ok(response)
    }
}

/// The client's result with only its action and the form's own fields. A field that was left out
/// gets the form's default.
fn response_to(schema: &Object, reply: &str) -> Result<String> {
    let reply = Object::parse(reply)?;
    match reply.string("action").as_deref() {
        Some("accept") => {}
        Some("decline") => return Ok(r#"{"action":"decline"}"#.to_owned()),
        _ => return Ok(CANCELLED.to_owned()),
    }
    let (given, mut content) = (reply.object("content").unwrap_or_default(), ObjectWriter::new());
    for (name, property) in schema.object("properties").unwrap_or_default().fields() {
        let default = || Object::parse(property).ok()?.get("default");
        content.optional(name, given.get(name).or_else(default));
    }
    Ok(ObjectWriter::new()
        .json("action", &quote("accept"))
        .json("content", &content.finish())
        .finish())
}
