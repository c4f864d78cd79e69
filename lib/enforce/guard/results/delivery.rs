//! Cleaning a reply, logging it and answering the client.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;

use super::clean::Cleaner;
use super::shape;
use crate::base::json::Object;
use crate::enforce::causes;
use crate::enforce::guard::call::Call;
use crate::enforce::guard::context::Context;
use crate::enforce::guard::folders;
use crate::enforce::guard::refusal::Check;
use crate::enforce::guard::view::{Snapshot, View};
use crate::mcp::protocol::{Failure, Reply, code, meta};
use crate::policy::config::{Access, Transport};

pub const NOT_GIVEN: &str = "asked for something that a confined server is not given";
const STATE_LOST: &str =
    "The server was restarted before this call, so any state that it kept in memory was lost.";
/// How many servers in a row may end without reading a call before the call fails.
const UNREAD_RETRIES: u8 = 3;

/// A call that is with the server.
pub struct Sent {
    pub call: Call,
    pub view: Arc<View>,
    /// How many connections had been refused before it.
    refused_connections: u64,
    at: Instant,
}

/// A call that has not been answered, and is to be sent again.
pub enum Returned {
    SessionExpired(Call),
    /// The server ended before it had read the call.
    Unread(Call),
    /// A modern server wants it repeated, with the input that this result asks for.
    NeedsInput(Sent, String),
}

/// The `mcp.result` line of the log.
#[derive(Serialize)]
struct Delivered<'a> {
    call: u64,
    outcome: &'static str,
    bytes: usize,
    ms: u128,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    redacted: &'a [String],
}

impl Sent {
    pub fn new(context: &Context, call: Call, view: Arc<View>) -> Self {
        let refused_connections = context.reporter.refused_connections();
        Self { call, view, refused_connections, at: Instant::now() }
    }

    /// Answers the client, unless the call is to be sent again.
    pub fn deliver(self, context: &Context, reply: Reply) -> Option<Returned> {
        let is_remote = self.view.spec().entry.transport() == Transport::Http;
        if let (Ok(_) | Err(Failure::Error(_)), Some(server)) = (&reply, &self.view.server) {
            server.count_as_of_use();
        }
        let delivered = match &reply {
            Ok(result)
                if needs_input(result)
                    && self.view.server.as_ref().is_some_and(|it| it.is_modern()) =>
            {
                self.log(context, "input-required", result.len(), &[]);
                return Some(Returned::NeedsInput(self, (*result).to_owned()));
            }
            Ok(result) => self.deliver_result(context, result),
            Err(failure @ Failure::Error(error)) => match failure.code().filter(|_| is_remote) {
                Some(code::SESSION_EXPIRED) if self.call.expiries == 0 => {
                    self.log(context, "session-expired", 0, &[]);
                    return Some(Returned::SessionExpired(Call { expiries: 1, ..self.call }));
                }
                Some(code::SESSION_EXPIRED | code::UNDELIVERED) => {
                    self.deliver_transport_error(context, error)
                }
                _ => self.deliver_error(context, error),
            },
            Err(Failure::Unread(_)) if self.call.unread_retries < UNREAD_RETRIES => {
                self.log(context, "unread", 0, &[]);
                return Some(Returned::Unread(Call {
                    unread_retries: self.call.unread_retries + 1,
                    ..self.call
                }));
            }
            Err(Failure::TimedOut(after)) => {
                self.fail(context, &format!("did not answer within {after:?} (call_timeout)"))
            }
            Err(Failure::Lost(reason) | Failure::Unread(reason)) => self.fail(context, reason),
        };
        if let Err(error) = delivered {
            context.reporter.warn(format_args!("a reply was withheld: {error:#}"));
            let _ = self.fail(context, "sent a reply that could not be passed on");
        }
        None
    }

    fn deliver_result(&self, context: &Context, result: &str) -> Result<()> {
        let request = &self.call.request;
        let (cleaned, cleaner) = clean(context, &self.view.policy, result)?;
        let fields = Object::parse(&cleaned)?;
        if fields.string("resultType").is_some_and(|kind| kind != "complete")
            || fields.get("task").is_some()
        {
            context
                .reporter
                .warn("it answered with a task or the like, which a guard never passes on");
            return self.fail(context, NOT_GIVEN);
        }
        let mut answer = shape::result(&fields, &cleaner, request)?;
        if request.method == "resources/list" {
            // The cursor is for the server alone, so it is taken from before the cleaning.
            let cursor = Object::parse(result)?.get("nextCursor");
            let cursor = cursor.and_then(|cursor| context.cursors.for_client(cursor));
            answer.fields.extend(cursor.map(|cursor| ("nextCursor".into(), cursor.into())));
        }
        let is_error = fields.get("isError") == Some("true");
        if request.method == "tools/call" {
            if let Cow::Owned(_) = &cleaned
                && let Some(name) = request.fields().string("name")
                && let Some(tool) = self.view.served.tools.get(&*name)
                && let Some(schema) = &tool.output_schema
            {
                shape::keep_schema_valid(&mut answer, schema, &Object::parse(result)?, &fields);
            }
            let note = self.note(context, is_error.then_some(result));
            shape::finish_content(&mut answer, note.as_deref());
        }
        answer.meta.string(meta::ORIGIN, &context.origin());
        let outcome = if is_error { "tool-error" } else { "ok" };
        self.log(context, outcome, result.len(), &cleaner.redacted);
        context.client.answer(request.ticket, answer);
        Ok(())
    }

    fn deliver_error(&self, context: &Context, error: &str) -> Result<()> {
        let request = &self.call.request;
        let (cleaned, cleaner) = clean(context, &self.view.policy, error)?;
        let note = self.note(context, Some(error));
        let shaped =
            shape::error(&Object::parse(&cleaned)?, request, &context.origin(), note.as_deref());
        self.log(context, "error", error.len(), &cleaner.redacted);
        context.client.relay(request.ticket, Err(&shaped));
        Ok(())
    }

    fn deliver_transport_error(&self, context: &Context, error: &str) -> Result<()> {
        let (cleaned, _) = clean(context, &self.view.policy, error)?;
        let message = Object::parse(&cleaned)?.string("message").unwrap_or_default();
        context.reporter.warn(&message);
        self.fail(context, &format!("could not be reached: {message}"))
    }

    /// Answers in our own words. `reason` follows the server's name.
    pub fn fail(&self, context: &Context, reason: &str) -> Result<()> {
        let request = &self.call.request;
        self.log(context, "failed", 0, &[]);
        let mut words = format!("Server \"{}\" {reason}.", self.view.spec().name());
        if let Some(note) = self.refused_connection(context) {
            words = format!("{words} {note}");
        }
        context.client.refuse(request.ticket, &request.method, Check::Failed.name(), &words);
        Ok(())
    }

    /// What the model is told beside the server's reply, in our own fixed words. `failure` is the
    /// reply, if the request failed.
    fn note(&self, context: &Context, failure: Option<&str>) -> Option<String> {
        let is_first_since_restart = self.call.request.method == "tools/call"
            && context.has_lost_state.swap(false, Ordering::Relaxed);
        let notes = [
            is_first_since_restart.then(|| STATE_LOST.to_owned()),
            failure.and_then(|_| self.refused_connection(context)),
            failure
                .and_then(|reply| self.missing_folder(reply).or_else(|| self.likely_cause(reply))),
        ];
        notes.into_iter().flatten().reduce(|all, next| all + " " + &next)
    }

    /// A note on a folder that the call needs and the sandbox withholds, if there is one.
    fn missing_folder(&self, reply: &str) -> Option<String> {
        let (spec, request) = (self.view.spec(), &self.call.request);
        let name = request.fields().string("name").filter(|_| request.method == "tools/call")?;
        let effect = self.view.served.tools.get(&*name)?.effect;
        let (need, access) = match folders::met_read_only(spec, effect, reply) {
            true => ("may need", Access::Write),
            false => ("names", folders::first_missing(spec, request, effect)?.1),
        };
        Some(format!(
            "This call {need} a folder that the user's policy does not let the server {access}. \
             The user can grant it with `mcp-trust allow {} --mount FOLDER:{access}`.",
            spec.name()
        ))
    }

    fn likely_cause(&self, reply: &str) -> Option<String> {
        let fields = self.call.request.fields();
        let asked = fields.get("arguments").or(fields.get("uri")).unwrap_or_default();
        causes::note_on_call(&self.view.spec().entry, asked, reply)
    }

    /// A note on a connection that was refused during the call. It leaves out the host, whose name
    /// the server chose.
    fn refused_connection(&self, context: &Context) -> Option<String> {
        (context.reporter.refused_connections() > self.refused_connections).then(|| {
            format!(
                "During this call a network connection was refused by the user's policy. \
                 The user can review and allow its host with `mcp-trust allow {} --from-log`.",
                self.view.spec().name()
            )
        })
    }

    fn log(&self, context: &Context, outcome: &'static str, bytes: usize, redacted: &[String]) {
        let (call, ms) = (self.call.request.ticket, self.at.elapsed().as_millis());
        context.reporter.log_event("mcp.result", &Delivered { call, outcome, bytes, ms, redacted });
    }
}

fn needs_input(result: &str) -> bool {
    // The search spares nearly every result a second parse.
    result.contains("input_required")
        && Object::parse(result)
            .is_ok_and(|it| it.string("resultType").as_deref() == Some("input_required"))
}

/// Cleans a server's JSON, and shares what other guards must know before the model has seen it.
pub fn clean<'a>(
    context: &Context,
    policy: &Snapshot,
    json: &'a str,
) -> Result<(Cow<'a, str>, Cleaner)> {
    let Snapshot { spec, provenance, .. } = policy;
    let mut cleaner =
        Cleaner::new(context.reporter.scanner()?, spec.entry.redact_shapes != Some(false));
    let mut recording = provenance.recording();
    let cleaned = cleaner.clean(json, |text| recording.add(text));
    cleaner.redacted.iter().try_for_each(|class| provenance.issue_marker(class))?;
    match provenance.record(&recording) {
        Err(error) if !spec.entry.private => {
            context.reporter.warn(format_args!("its text cannot be traced: {error:#}"))
        }
        recorded => recorded?,
    }
    Ok((cleaned, cleaner))
}
