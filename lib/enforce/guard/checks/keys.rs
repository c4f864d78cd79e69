//! Keys, and redaction markers, in the arguments of a call.

use std::collections::BTreeSet;

use super::verdict::could_not_check;
use crate::base::json;
use crate::base::secrets::{MARKER_START, marker, plain};
use crate::enforce::credentials::Question;
use crate::enforce::guard::context::Context;
use crate::enforce::guard::refusal::{Check, Refusal};
use crate::enforce::guard::view::View;
use crate::policy::config::{Entry, Name, Position};

/// Searches JSON values, and gives the classes of the keys in them that are allowed to go.
pub fn check<'a>(
    context: &Context,
    view: &View,
    values: impl Iterator<Item = &'a str>,
) -> Result<Vec<String>, Refusal> {
    let scanner =
        context.reporter.scanner().map_err(|error| could_not_check(context, Check::Key, &error))?;
    let (mut classes, mut issued) = (BTreeSet::new(), None);
    for value in values {
        // The raw text too, where a key can be a number or be folded over the items of a list.
        classes.extend(scanner.find(value, false).iter().map(|hit| hit.class));
        for text in json::each_string(value) {
            classes.extend(scanner.find(&text, true).iter().map(|hit| hit.class));
            check_markers(context, view, &text, &mut issued)?;
        }
    }
    classes
        .into_iter()
        .map(|class| check_class(context, view, class).map(|()| class.to_owned()))
        .collect()
}

fn check_class(context: &Context, view: &View, class: &str) -> Result<(), Refusal> {
    let refusal = |why: &str| {
        Check::Key
            .refuse(format!("Refused: the arguments hold a credential of class {class}, {why}."))
    };
    let entry = &view.spec().entry;
    // So it is with no network, with any public host, and for a host process.
    if entry.hosts().is_empty()
        || entry.network.is_public()
        || view.served.destination == Entry::UNCONFINED
    {
        return Err(refusal("and this server has no listed host that it could be bound to"));
    }
    let bindings = view
        .policy
        .bindings
        .current()
        .map_err(|error| could_not_check(context, Check::Key, &error))?;
    let class: Name =
        class.parse().map_err(|error| could_not_check(context, Check::Key, &error))?;
    for host in entry.hosts() {
        let question = Question {
            class: class.clone(),
            host,
            method: "POST".into(),
            position: Position::Argument,
        };
        let verdict = question.answer(&bindings);
        context.reporter.observe(&question.event(entry.name.as_str(), verdict.clone()));
        if !verdict.allowed {
            context.reporter.warn(format_args!(
                "refused a call whose arguments hold a key: {}",
                verdict.reason
            ));
            return Err(refusal("which is not bound to every host that this server reaches"));
        }
    }
    Ok(())
}

/// Writing a marker back would overwrite the secret that it stands for.
/// The classes of the `issued` ones are read when first needed, and once for the whole call.
fn check_markers(
    context: &Context,
    view: &View,
    text: &str,
    issued: &mut Option<Vec<String>>,
) -> Result<(), Refusal> {
    let text = plain::unescaped(text);
    let after_starts = text.split(MARKER_START).skip(1);
    for (class, _) in after_starts.filter_map(|rest| rest.split_once(']')) {
        if issued.is_none() {
            let read = view.policy.provenance.issued_markers();
            *issued = Some(read.map_err(|error| could_not_check(context, Check::Marker, &error))?);
        }
        if issued.iter().flatten().any(|known| known == class) {
            let reason = format!(
                "Refused: the arguments hold {}, which stands for a secret that was hidden from you. \
                     Sending it could overwrite the real value, so leave that part untouched.",
                marker(class)
            );
            return Err(Check::Marker.refuse(reason));
        }
    }
    Ok(())
}
