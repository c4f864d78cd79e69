//! Which question, if any, must be put to the person before a request goes.

use super::outgoing::Outgoing;
use super::verdict::Findings;
use crate::base::json::Json;
use crate::enforce::confirm::{Question, Subject};
use crate::enforce::guard::call::Call;
use crate::enforce::guard::context::{Context, origin_of};
use crate::enforce::guard::refusal::{Check, Refusal};
use crate::enforce::guard::view::View;
use crate::enforce::guard::{folders, project};
use crate::enforce::sandbox;
use crate::policy::config::{Ask, CrossServer, Effect, OnUnlisted};
use crate::policy::mounts;

pub fn next(
    context: &Context,
    view: &View,
    call: &Call,
    outgoing: &Outgoing,
    findings: &Findings,
) -> Result<Option<Question>, Refusal> {
    let subject = folder_to_ask_for(context, view, call, findings);
    let Some(subject) = subject.or_else(|| confirm_needed(context, view, call, findings)) else {
        return Ok(None);
    };
    let credentials = findings.credentials.iter().map(|class| format!("credential:{class}"));
    let sources = findings.sources.iter().map(|server| origin_of(server));
    let tool = findings.name.as_ref().filter(|_| findings.effect.is_some());
    Ok(Some(Question {
        subject,
        server: view.spec().name().to_string(),
        destination: view.served.destination.clone(),
        tool: tool.unwrap_or(&findings.method).clone(),
        effect: findings.effect,
        classes: ["arguments".to_owned()].into_iter().chain(credentials).chain(sources).collect(),
        actor: context.caller.actor.clone(),
        // A duplicate key is an error here: the person could read one value and the server the other.
        arguments: Json::parse(&outgoing.shown())
            .map_err(|error| Check::Arguments.refuse(format!("Refused: {error}.")))?,
    }))
}

fn folder_to_ask_for(
    context: &Context,
    view: &View,
    call: &Call,
    findings: &Findings,
) -> Option<Subject> {
    let spec = Some(view.spec()).filter(|spec| spec.entry.on_unlisted == OnUnlisted::Ask)?;
    let (request, effect) = (&call.request, findings.effect?);
    let (folder, access) = folders::first_missing(spec, request, effect).or_else(|| {
        let tool = view.served.tools.get(&*request.fields().string("name")?)?;
        project::implied(spec, request, effect, &tool.project_parameters)
    })?;
    let subject = Subject::Folder { path: folder.to_str()?.to_owned(), access };
    if call.granted.contains(&subject) {
        return None;
    }
    // No answer can grant what no entry could.
    let mut with_folder = spec.clone();
    mounts::add(&mut with_folder, &folder, access);
    let rules = sandbox::view::View::survey(&with_folder, &[]);
    rules
        .inspect_err(|error| {
            context
                .reporter
                .warn(format_args!("a call needs a folder that cannot be granted: {error:#}"))
        })
        .ok()?;
    Some(subject)
}

/// What a confirm showed or took for granted, beside the call itself.
pub fn circumstances(view: &View, findings: &Findings) -> String {
    let (spec, Findings { effect, credentials, sources, .. }) = (view.spec(), findings);
    let manifest = spec.approval.as_ref().map(|approval| &approval.manifest.hash);
    format!(
        "{:?}",
        (
            &view.served.destination,
            spec.entry.source().to_string(),
            manifest,
            effect,
            credentials,
            sources
        )
    )
}

fn confirm_needed(
    context: &Context,
    view: &View,
    call: &Call,
    findings: &Findings,
) -> Option<Subject> {
    if call.confirmed.as_ref().is_some_and(|it| *it == circumstances(view, findings)) {
        return None;
    }
    let (spec, once) = (view.spec(), Some(Subject::Call { for_session: false }));
    let has_foreign_text = !findings.sources.is_empty();
    match findings.effect {
        None | Some(Effect::Read) => {
            once.filter(|_| has_foreign_text && spec.settings.cross_server == CrossServer::Confirm)
        }
        Some(Effect::Undeclared) => once,
        Some(Effect::Write) if has_foreign_text || !findings.credentials.is_empty() => once,
        Some(Effect::Write) => {
            let tool = call.request.fields().string("name").unwrap_or_default();
            match spec.entry.ask_for(&tool) {
                Ask::Always => once,
                Ask::Session if !context.grants.allows_tool(spec, &tool) => {
                    Some(Subject::Call { for_session: true })
                }
                Ask::Session | Ask::Never => None,
            }
        }
    }
}
