//! Runs the checks, in the order that docs/guard.md lists them.

use std::sync::Arc;

use super::outgoing::Outgoing;
use super::verdict::{Checked, Findings, Verdict, could_not_check};
use super::{keys, questions};
use crate::base::json::{self, ObjectWriter};
use crate::base::text::excerpt;
use crate::enforce::confirm::Question;
use crate::enforce::credentials;
use crate::enforce::guard::call::Call;
use crate::enforce::guard::context::Context;
use crate::enforce::guard::lifecycle::Status;
use crate::enforce::guard::refusal::{Check, Refusal};
use crate::enforce::guard::upstream::Server;
use crate::enforce::guard::view::View;
use crate::mcp::protocol::{Level, Request, meta};

/// Why a request is not sent now.
enum Stop {
    Ask(Box<Question>),
    Refuse(Refusal),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refuse(refusal)
    }
}

pub fn check(context: &Context, view: &View, status: Status, call: &Call) -> Verdict {
    let Request { ticket, method, .. } = &call.request;
    let continues = Some(call.first_ticket).filter(|first| first != ticket);
    let mut findings =
        Findings { call: *ticket, continues, method: method.clone(), ..Findings::default() };
    match run(context, view, status, call, &mut findings) {
        Ok(checked) => Verdict::Allow(checked),
        Err(Stop::Ask(question)) => Verdict::Ask(findings, question),
        Err(Stop::Refuse(refusal)) => Verdict::Refuse(findings, refusal),
    }
}

/// Checks JSON that goes to the server outside a call's arguments, such as the answer to a form.
pub fn check_value(context: &Context, view: &View, json: &str) -> Result<(), Refusal> {
    check_content(context, view, &[json], &mut Findings::default())
}

/// The checks on what is sent, wherever it stands. Each of `values` is JSON text.
fn check_content(
    context: &Context,
    view: &View,
    values: &[&str],
    findings: &mut Findings,
) -> Result<(), Refusal> {
    findings.credentials = keys::check(context, view, values.iter().copied())?;
    check_provenance(context, view, values.iter().copied(), findings)
}

fn run(
    context: &Context,
    view: &View,
    status: Status,
    call: &Call,
    findings: &mut Findings,
) -> Result<Checked, Stop> {
    let (request, fields) = (&call.request, call.request.fields());
    // A name that is not offered is the caller's own text, and could be anything.
    findings.name =
        fields.string("name").map(|name| match view.served.tools.contains_key(&*name) {
            true => excerpt(&name),
            false => excerpt(&context.reporter.secrets.hide(&name)),
        });
    view.refusal.clone().map_or(Ok(()), Err)?;
    let outgoing = Outgoing::of(&request.method, &fields, &view.served)?;
    let (server, session) = ready_server(view, status)?;
    (findings.effect, findings.bytes) = (outgoing.effect, outgoing.values().map(str::len).sum());
    check_bindings(context, view)?;
    check_content(context, view, &Vec::from_iter(outgoing.values()), findings)?;
    // `Downstream` matches each valid retry to its first request, so this one is stale.
    if fields.get("requestState").is_some() {
        return Err(Check::Confirm
            .refuse(
                "Refused: the answer that this call carries has expired, or is not for this call.",
            )
            .into());
    }
    if let Some(question) = questions::next(context, view, call, &outgoing, findings)? {
        return Err(Stop::Ask(Box::new(question)));
    }

    let mut params = outgoing.params();
    if request.method == "resources/list" {
        let cursor = context.cursors.for_server(fields.string("cursor").as_deref())?;
        params.optional("cursor", cursor.as_deref());
    }
    if let Some((asker, added)) = &call.continuation {
        if *asker != server.id {
            return Err(Check::Failed
                .refuse("The server was restarted during this call, which was not sent again.")
                .into());
        }
        added.iter().for_each(|(key, json)| _ = params.json(key, json));
    }
    findings.allowed = true;
    context.reporter.log.record("mcp.call", findings).map_err(|error| {
        context.reporter.warn(format_args!("no call is sent: {error:#}"));
        Check::Log.refuse("The call was not sent, because it could not be written to the log.")
    })?;
    let params = server.params(params, envelope(request, &server));
    Ok(Checked { server, session, params })
}

fn ready_server(view: &View, status: Status) -> Result<(Arc<Server>, u64), Refusal> {
    match (status, &view.server) {
        (Status::Ready(session), Some(server)) => Ok((Arc::clone(server), session)),
        // Only the end of the session releases a call that has no server.
        (Status::NotRunning, _) => Err(Check::Failed.refuse(format!(
            "Server \"{}\" is unavailable: the session has ended.",
            view.spec().name()
        ))),
        _ => Err(Check::Unchecked
            .refuse("The server's manifest could not be checked, so nothing was sent.")),
    }
}

fn check_bindings(context: &Context, view: &View) -> Result<(), Refusal> {
    let spec = view.spec();
    if spec.entry.credential.is_none() && spec.entry.credentials.is_empty() {
        return Ok(());
    }
    let bindings = view.policy.bindings.current();
    let bindings = bindings.map_err(|error| could_not_check(context, Check::Binding, &error))?;
    let verdicts = credentials::verdicts(spec, &bindings);
    let Some(reason) = credentials::first_refusal(&verdicts) else { return Ok(()) };
    verdicts.iter().for_each(|verdict| context.reporter.observe(verdict));
    context.reporter.warn(format_args!("calls are refused: {reason}"));
    Err(Check::Binding.refuse(
        "Refused: this server's credential is no longer bound to every host that it reaches.",
    ))
}

fn check_provenance<'a>(
    context: &Context,
    view: &View,
    values: impl Iterator<Item = &'a str>,
    findings: &mut Findings,
) -> Result<(), Refusal> {
    let sources = view.policy.provenance.trace(values.flat_map(json::each_string));
    let sources = sources.map_err(|error| could_not_check(context, Check::Provenance, &error))?;
    findings.sources = sources.iter().map(|source| source.server.clone()).collect();
    let Some(private) = sources.iter().find(|source| source.is_private) else { return Ok(()) };
    Err(Check::Provenance.refuse(format!(
        "Refused: the arguments carry text from the server \"{}\", whose results are private.",
        private.server
    )))
}

/// Of the client's `_meta`, only its wish for progress and its log level reach the server.
fn envelope(request: &Request, server: &Server) -> ObjectWriter {
    let token = request.wants_progress.then(|| request.ticket.to_string());
    let level = request.client.log_level.filter(|_| server.is_modern()).map(Level::json);
    let mut envelope = ObjectWriter::new();
    envelope
        .optional("progressToken", token.as_deref())
        .optional(meta::LOG_LEVEL, level.as_deref());
    envelope
}
