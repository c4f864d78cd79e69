//! Whether a server would work if its client started it through `mcp-session` now.
//!
//! Only such a server is wrapped, so that wrapping never takes a working server away.

use anyhow::Result;

use super::clients::Client;
use crate::base::text;
use crate::policy::config::{Effect, Transport};
use crate::policy::spec::Spec;
use crate::tools::audit;
use crate::tools::trust::list::{Row, State};

pub enum Readiness {
    Ready {
        notes: Vec<String>,
    },
    NeedsApproval,
    /// It would not work. The text has the cause and the fix.
    Blocked(String),
}

pub fn of(spec: &Spec, client: Option<Client>) -> Result<Readiness> {
    let (name, row) = (spec.in_a_command(), Row::of(spec, &audit::log_files(&spec.places)?));
    let tools = row.tools.unwrap_or_default();
    Ok(match row.state {
        State::Unapproved | State::Changed => Readiness::NeedsApproval,
        State::Elsewhere if spec.entry.workspaces.is_none() => Readiness::NeedsApproval,
        State::Approved if row.tools_on == 0 && tools > 0 => Readiness::Blocked(format!(
            "none of its tools is on; `mcp-trust tool {name} --read GLOB` turns some on"
        )),
        State::Approved => Readiness::Ready { notes: notes(spec, client, tools - row.tools_on) },
        _ => Readiness::Blocked(row.reason.unwrap_or_default()),
    })
}

/// Warnings about what the user would otherwise learn only from a failure.
fn notes(spec: &Spec, client: Option<Client>, tools_off: usize) -> Vec<String> {
    let (entry, mut notes) = (&spec.entry, Vec::new());
    if entry.transport() == Transport::HostProcess {
        notes.push("it is a host process: pinned and guarded, but UNCONFINED".to_owned());
    }
    if tools_off > 0 {
        let off = text::count(tools_off, "tool");
        notes.push(format!("{off} off; see `mcp-trust tool {}`", spec.in_a_command()));
    }
    if entry.tools.values().any(|tool| tool.on && tool.effect != Effect::Read)
        && spec.settings.confirm.is_empty()
        && !client.is_some_and(|client| client.facts().has_elicitation)
    {
        notes.push(
            "its writes need a confirm, which this client may not ask for; keep `mcp-confirm` \
             running, or set `confirm` in the config"
                .to_owned(),
        );
    }
    notes
}
