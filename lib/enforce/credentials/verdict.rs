//! Whether a credential may go somewhere. Nothing here reads a file or a value.

use serde::{Deserialize, Serialize};

use crate::base::net::Host;
use crate::base::text::{excerpt, shell_line};
use crate::policy::config::{Binding, CredentialUse, Name, OnUnlisted, Position, Transport};
use crate::policy::events::Event;
use crate::policy::spec::Spec;

/// May a credential of this class go to this host, in a request with this method, at this place?
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub class: Name,
    pub host: Host,
    /// `*` asks for every method at once.
    pub method: String,
    pub position: Position,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[must_use]
pub struct Verdict {
    pub allowed: bool,
    /// Why. For a refusal, it names the command that would allow it.
    pub reason: String,
}

impl Question {
    pub fn answer(&self, bindings: &[Binding]) -> Verdict {
        let Self { class, host, method, position } = self;
        let to_host = || bindings.iter().filter(|b| b.class == *class && b.host.covers(host));
        let at_position = || to_host().filter(|binding| binding.positions.contains(position));
        if at_position().any(|binding| binding.allows_method(method)) {
            return Verdict { allowed: true, reason: "bound".to_owned() };
        }
        let word = shell_line([host.to_string()]);
        let word = if host.is_wildcard() { word } else { host.to_string() };
        let mut fix = format!("mcp-bind grant {class} {word} --position {position}");
        let lack = if to_host().next().is_none() {
            String::new()
        } else if at_position().next().is_none() {
            format!(" at {position}")
        } else if method == "*" {
            " for every method".to_owned()
        } else {
            fix += &format!(" --method {}", excerpt(method));
            format!(" for {}", excerpt(method))
        };
        let reason = format!("`{class}` is not bound to {host}{lack}; `{fix}` binds it");
        Verdict { allowed: false, reason }
    }

    /// The `egress.check` event of this look-up.
    pub fn event(&self, server: &str, verdict: Verdict) -> Event {
        Event::BindingChecked {
            server: server.to_owned(),
            class: self.class.to_string(),
            host: self.host.to_string(),
            method: self.method.clone(),
            position: self.position.to_string(),
            allowed: verdict.allowed,
            reason: verdict.reason,
        }
    }
}

/// The request positions at which this binding lets the proxy swap a stand-in for the key: those
/// that it names, or `Authorization` if it names only the stand-in's variable.
pub fn stand_in_positions(binding: &Binding, variable: &Position) -> Vec<Position> {
    let mut positions = binding.positions.clone();
    positions.retain(Position::is_in_request);
    if positions.is_empty() && binding.positions.contains(variable) {
        positions.push(Position::Bearer);
    }
    positions
}

/// The bindings that a new key gets for these hosts. A wildcard gets none, since that needs a
/// person's own word.
pub fn default_bindings(class: &Name, used: &CredentialUse, hosts: &[Host]) -> Vec<Binding> {
    let positions =
        [used.position.clone()].into_iter().chain(used.stand_in.then_some(Position::Auth));
    let binding = |host| Binding::for_any_method(class, host, positions.clone().collect());
    hosts.iter().filter(|host| !host.is_wildcard()).map(binding).collect()
}

/// The look-ups that decide whether a server may have its credentials. One refusal stops it.
pub fn verdicts(spec: &Spec, bindings: &[Binding]) -> Vec<Event> {
    spec.entry.credential_uses().iter().flat_map(|used| verdicts_on(spec, used, bindings)).collect()
}

/// The reason of the first look-up that was refused.
pub fn first_refusal(verdicts: &[Event]) -> Option<&str> {
    verdicts.iter().find_map(|event| match event {
        Event::BindingChecked { allowed: false, reason, .. } => Some(reason.as_str()),
        _ => None,
    })
}

fn verdicts_on(spec: &Spec, used: &CredentialUse, bindings: &[Binding]) -> Vec<Event> {
    let server = spec.name().as_str();
    let class = spec.credential(&used.name).map_or(&used.name, |credential| credential.class());
    let hosts = spec.entry.hosts();
    let transport = spec.entry.transport();

    // With `on_unlisted = "ask"`, a key may wait for a question to give it its first host.
    let may_wait = spec.entry.on_unlisted == OnUnlisted::Ask;
    if hosts.is_empty() && !may_wait {
        let allowed = transport == Transport::HostProcess;
        let reason = match allowed {
            true => "a host process is unconfined, so no binding can hold it".to_owned(),
            false => format!(
                "`{class}` has nowhere to go, since the server has no network; \
                 `mcp-trust allow {server} HOST --key {}` lists a host for it",
                used.name
            ),
        };
        return vec![Event::BindingChecked {
            server: server.to_owned(),
            class: class.to_string(),
            host: if allowed { "*" } else { "" }.to_owned(),
            method: "*".to_owned(),
            position: used.position.to_string(),
            allowed,
            reason,
        }];
    }

    let question = |host: &Host, method: &str, position: &Position| Question {
        class: class.clone(),
        host: host.clone(),
        method: method.to_owned(),
        position: position.clone(),
    };
    if used.stand_in {
        let mut swaps = Vec::new();
        let is_listed = |bound: &Host| hosts.iter().any(|host| host.overlaps(bound));
        for binding in bindings.iter().filter(|b| b.class == *class && is_listed(&b.host)) {
            for position in stand_in_positions(binding, &used.position) {
                let verdict = Verdict { allowed: true, reason: "bound, by a stand-in".to_owned() };
                let swap = question(&binding.host, &binding.methods.join(","), &position);
                swaps.push(swap.event(server, verdict));
            }
        }
        if !swaps.is_empty() || may_wait {
            return swaps;
        }
    }
    // A server that holds the real key can send it with any method, inside TLS that the proxy
    // cannot read.
    let method = if transport == Transport::Http { "POST" } else { "*" };
    let questions = hosts.iter().map(|host| question(host, method, &used.position));
    questions.map(|question| question.event(server, question.answer(bindings))).collect()
}
