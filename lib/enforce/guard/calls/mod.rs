//! The checks that a request passes, in order, on its way to the server.

mod confirming;
mod cursors;
mod keys;
mod outgoing;

use std::sync::Arc;

use serde::Serialize;

pub use confirming::Confirms;
pub use cursors::Cursors;
pub use outgoing::is_offered;

use super::Guard;
use super::offer::Offer;
use super::results::Sent;
use super::state::Call;
use super::upstream::Server;
use crate::base::json::{self, ObjectWriter};
use crate::base::text::excerpt;
use crate::enforce::credentials;
use crate::mcp::protocol::{Answer, Level, meta};
use crate::policy::config::{CrossServer, Effect};
use outgoing::Outgoing;

/// Which check said no, and why, in words fit for the model.
#[derive(Clone, PartialEq, Eq)]
pub struct Refused {
    pub check: &'static str,
    pub reason: String,
}

impl Refused {
    pub fn new(check: &'static str, reason: impl Into<String>) -> Self {
        Self { check, reason: reason.into() }
    }
}

/// The refusal of a call for which no running server has passed the pin.
pub const UNCHECKED: &str = "unchecked";

/// What the checks have found so far. It is the `mcp.call` line of the log.
#[derive(Clone, Default, Serialize)]
pub struct Findings {
    call: u64,
    method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    effect: Option<Effect>,
    bytes: usize,
    /// The classes of the bound credentials that stand in the arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    credentials: Vec<String>,
    /// The other servers whose text stands in the arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sources: Vec<String>,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    check: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl Guard {
    /// `server` comes with the generation of its session, or is the reason why there is none.
    pub(super) fn check_and_send(
        &'static self,
        call: Call,
        offer: Arc<Offer>,
        server: Result<(Arc<Server>, u64), Refused>,
    ) {
        let request = &call.request;
        let fields = request.fields();
        let mut findings = Findings {
            call: request.ticket,
            method: request.method.clone(),
            // A name that is not offered is the caller's own text, and could be anything.
            name: fields.string("name").map(|name| match offer.tools.contains_key(&*name) {
                true => excerpt(&name),
                false => excerpt(&self.witness.known.hide(&name)),
            }),
            ..Findings::default()
        };
        let checked = match (server, Outgoing::of(&request.method, &fields, &offer)) {
            (Err(closed), _) if closed.check != UNCHECKED => Err(closed),
            (_, Err(refused)) | (Err(refused), _) => Err(refused),
            (Ok(server), Ok(outgoing)) => {
                self.check(&outgoing, &offer, &mut findings).map(|()| (server, outgoing))
            }
        };
        let ((server, generation), outgoing) = match checked {
            Ok(passed) => passed,
            Err(refused) => return self.refuse(findings, refused),
        };

        let crosses =
            !findings.sources.is_empty() && self.spec.settings.cross_server == CrossServer::Confirm;
        if !call.is_confirmed
            && (crosses || outgoing.effect.is_some_and(|effect| effect != Effect::Read))
        {
            let shown = outgoing.shown();
            return self.confirm(call, &shown, findings, &offer);
        }

        let mut params = outgoing.params();
        if request.method == "resources/list" {
            match self.cursors.for_server(fields.string("cursor").as_deref()) {
                Ok(cursor) => _ = params.optional("cursor", cursor.as_deref()),
                Err(refused) => return self.refuse(findings, refused),
            }
        }
        findings.allowed = true;
        if let Err(error) = self.witness.log.record("mcp.call", &findings) {
            self.witness.tell_once(format_args!("no call is sent: {error:#}"));
            let reason = "The call was not sent, because it could not be written to the log.";
            return self.client.refuse(request.ticket, &request.method, "log", reason);
        }
        if request.method.ends_with("subscribe") && self.track_subscription(&server, request) {
            return self.client.answer(request.ticket, Answer::new());
        }
        let tool = outgoing.effect.and(fields.string("name")).map(String::from);
        self.send(
            &server,
            params,
            Sent::new(call, offer, tool, generation, self.witness.refused_connections()),
        );
    }

    fn check(
        &self,
        outgoing: &Outgoing,
        offer: &Offer,
        findings: &mut Findings,
    ) -> Result<(), Refused> {
        (findings.effect, findings.bytes) =
            (outgoing.effect, outgoing.values().map(str::len).sum());
        self.check_bindings()?;
        findings.credentials = self.check_keys(outgoing, offer)?;

        let sources = self.provenance.trace(outgoing.values().flat_map(json::each_string));
        let sources = sources.map_err(|error| self.could_not_check("provenance", &error))?;
        findings.sources = sources.iter().map(|source| source.server.clone()).collect();
        match sources.iter().find(|source| source.is_private) {
            Some(private) => Err(Refused::new(
                "provenance",
                format!(
                    "Refused: the arguments carry text from the server \"{}\", whose results are private.",
                    private.server
                ),
            )),
            None => Ok(()),
        }
    }

    fn check_bindings(&self) -> Result<(), Refused> {
        if self.spec.entry.credential.is_none() && self.spec.entry.credentials.is_empty() {
            return Ok(());
        }
        let bindings =
            self.bindings.current().map_err(|error| self.could_not_check("binding", &error))?;
        let verdicts = credentials::verdicts(&self.spec, &bindings);
        let Some(reason) = credentials::first_refusal(&verdicts) else { return Ok(()) };
        verdicts.iter().for_each(|verdict| self.witness.observe(verdict));
        self.witness.tell_once(format_args!("calls are refused: {reason}"));
        Err(Refused::new(
            "binding",
            "Refused: this server's credential is no longer bound to every host that it reaches.",
        ))
    }

    pub(super) fn could_not_check(&self, check: &'static str, error: &anyhow::Error) -> Refused {
        self.witness.tell_once(format_args!("the {check} check cannot run: {error:#}"));
        Refused::new(
            check,
            format!("Refused: the {check} check could not run. The user has been told more."),
        )
    }

    fn refuse(&self, findings: Findings, refused: Refused) {
        let Refused { check, reason } = refused;
        let findings = Findings {
            allowed: false,
            check: Some(check),
            reason: Some(reason.clone()),
            ..findings
        };
        self.witness.note("mcp.call", &findings);
        self.client.refuse(findings.call, &findings.method, check, &reason);
    }

    /// Of the client's `_meta`, only its wish for progress and its log level reach the server.
    fn send(&'static self, server: &Server, fields: ObjectWriter, sent: Sent) {
        let request = &sent.call.request;
        let (ticket, method) = (request.ticket, request.method.clone());
        let mut envelope = ObjectWriter::new();
        envelope.optional(
            "progressToken",
            request.wants_progress.then(|| ticket.to_string()).as_deref(),
        );
        envelope.optional(
            meta::LOG_LEVEL,
            request.client.log_level.filter(|_| server.is_modern()).map(Level::json).as_deref(),
        );
        let timeout = Some(self.spec.entry.call_timeout());
        server.peer.send(
            ticket,
            &method,
            &server.params(fields, envelope),
            timeout,
            move |reply| self.deliver(sent, reply),
        );
    }
}
