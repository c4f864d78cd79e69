//! A server's reply, on its way to the client.

mod blocks;
mod clean;
mod schema_fit;
mod shape;

use std::borrow::Cow;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use super::Guard;
use super::offer::Offer;
use super::state::{Call, Task};
use crate::base::json::Object;
use crate::mcp::protocol::{Failure, Reply, code, meta};
use crate::os::Locked;
use crate::policy::config::Transport;
use clean::Cleaner;

const CONNECTION_REFUSED: &str =
    "During this call a network connection was refused by the user's policy.";
/// The proxy's report comes by another pipe than the reply, and may be a little behind it.
const REPORT_LAG: Duration = Duration::from_millis(25);

/// A call that is with the server.
pub struct Sent {
    pub call: Call,
    offer: Arc<Offer>,
    tool: Option<String>,
    generation: u64,
    refused_connections: u64,
    at: Instant,
}

impl Sent {
    pub fn new(
        call: Call,
        offer: Arc<Offer>,
        tool: Option<String>,
        generation: u64,
        refused_connections: u64,
    ) -> Self {
        Self { call, offer, tool, generation, refused_connections, at: Instant::now() }
    }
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

impl Guard {
    pub(super) fn deliver(&'static self, sent: Sent, reply: Reply) {
        let is_remote = self.spec.entry.transport() == Transport::Http;
        let delivered = match &reply {
            Ok(result) => self.deliver_result(&sent, result),
            Err(failure @ Failure::Error(error)) => match failure.code().filter(|_| is_remote) {
                Some(code::SESSION_EXPIRED) if !sent.call.is_resent => return self.resend(sent),
                Some(code::SESSION_EXPIRED | code::UNDELIVERED) => {
                    self.deliver_transport_error(&sent, error)
                }
                _ => self.deliver_error(&sent, error),
            },
            Err(Failure::TimedOut(after)) => {
                return self
                    .fail(&sent, &format!("did not answer within {after:?} (call_timeout)"));
            }
            Err(Failure::Lost(reason)) => return self.fail(&sent, reason),
        };
        if let Err(error) = delivered {
            self.witness.tell_once(format_args!("a reply was withheld: {error:#}"));
            self.fail(&sent, "sent a reply that could not be passed on");
        }
    }

    /// The request did not run, so it is safe to send once more, to a new session that passes the pin.
    fn resend(&'static self, sent: Sent) {
        self.log_result(&sent, "session-expired", 0, &[]);
        let mut state = self.state.locked();
        if state.generation == sent.generation && !state.is_reopening {
            self.request_task(&mut state, Task::Reopen);
        }
        drop(state);
        self.dispatch(Call { is_resent: true, ..sent.call });
    }

    fn deliver_result(&self, sent: &Sent, result: &str) -> Result<()> {
        let request = &sent.call.request;
        let (cleaned, cleaner) = self.clean(result)?;
        let fields = Object::parse(&cleaned)?;
        if fields.string("resultType").is_some_and(|kind| kind != "complete")
            || fields.get("task").is_some()
        {
            self.witness.tell_once(
                "it asked for sampling, roots, input or a task, which a guard never gives",
            );
            self.fail(sent, "asked for something that a confined server is not given");
            return Ok(());
        }
        let mut answer = shape::result(&fields, &cleaner, request.client.revision)?;
        if request.method == "resources/list" {
            // The cursor is for the server alone, so it is taken from before the cleaning.
            let cursor = Object::parse(result)?
                .get("nextCursor")
                .and_then(|cursor| self.cursors.for_client(cursor));
            answer.fields.extend(cursor.map(|cursor| ("nextCursor".into(), cursor.into())));
        }
        let schema =
            sent.tool.as_ref().and_then(|tool| sent.offer.tools.get(tool)?.output_schema.as_ref());
        let is_error = fields.get("isError") == Some("true");
        if let (Some(schema), Cow::Owned(_)) = (schema, &cleaned) {
            shape::keep_schema_valid(&mut answer, schema, &Object::parse(result)?, &fields);
        }
        if sent.tool.is_some() {
            let note =
                (is_error && self.met_refused_connection(sent)).then_some(CONNECTION_REFUSED);
            shape::finish_content(&mut answer, note);
        }
        answer.meta.string(meta::ORIGIN, &self.origin());
        self.log_result(
            sent,
            if is_error { "tool-error" } else { "ok" },
            result.len(),
            &cleaner.redacted,
        );
        self.client.answer(request.ticket, answer);
        Ok(())
    }

    fn deliver_error(&self, sent: &Sent, error: &str) -> Result<()> {
        let (cleaned, cleaner) = self.clean(error)?;
        let note = self.met_refused_connection(sent).then_some(CONNECTION_REFUSED);
        let shaped =
            shape::error(&Object::parse(&cleaned)?, &sent.call.request, &self.origin(), note);
        self.log_result(sent, "error", error.len(), &cleaner.redacted);
        self.client.relay(sent.call.request.ticket, Err(&shaped));
        Ok(())
    }

    fn deliver_transport_error(&self, sent: &Sent, error: &str) -> Result<()> {
        let cleaned = self.clean_text(error)?;
        let message = Object::parse(&cleaned)?.string("message").unwrap_or_default();
        self.witness.tell_once(&message);
        self.fail(sent, &format!("could not be reached: {message}"));
        Ok(())
    }

    fn fail(&self, sent: &Sent, reason: &str) {
        let request = &sent.call.request;
        self.log_result(sent, "failed", 0, &[]);
        let mut words = format!("Server \"{}\" {reason}.", self.spec.name());
        if self.witness.refused_connections() > sent.refused_connections {
            words = format!("{words} {CONNECTION_REFUSED}");
        }
        self.client.refuse(request.ticket, &request.method, "failed", &words);
    }

    /// Cleans a reply, and shares what other guards must know before the model has seen it.
    fn clean<'a>(&self, json: &'a str) -> Result<(Cow<'a, str>, Cleaner)> {
        let mut cleaner = self.cleaner()?;
        let mut recording = self.provenance.recording();
        let cleaned = cleaner.clean(json, |text| recording.add(text));
        self.issue_markers(&cleaner)?;
        match self.provenance.record(&recording) {
            Err(error) if !self.spec.entry.private => {
                self.witness.tell_once(format_args!("its text cannot be traced: {error:#}"))
            }
            recorded => recorded?,
        }
        Ok((cleaned, cleaner))
    }

    /// Cleans what is not a reply, such as a notice.
    pub(super) fn clean_text<'a>(&self, json: &'a str) -> Result<Cow<'a, str>> {
        Ok(self.clean(json)?.0)
    }

    fn cleaner(&self) -> Result<Cleaner> {
        Ok(Cleaner::new(self.witness.scanner()?, self.spec.entry.redact_shapes != Some(false)))
    }

    fn issue_markers(&self, cleaner: &Cleaner) -> Result<()> {
        cleaner.redacted.iter().try_for_each(|class| self.provenance.issue_marker(class))
    }

    fn met_refused_connection(&self, sent: &Sent) -> bool {
        let has_met = || self.witness.refused_connections() > sent.refused_connections;
        if !has_met() && !self.spec.entry.network.is_none() {
            thread::sleep(REPORT_LAG);
        }
        has_met()
    }

    fn log_result(&self, sent: &Sent, outcome: &'static str, bytes: usize, redacted: &[String]) {
        let (call, ms) = (sent.call.request.ticket, sent.at.elapsed().as_millis());
        self.witness.note("mcp.result", &Delivered { call, outcome, bytes, ms, redacted });
    }
}
