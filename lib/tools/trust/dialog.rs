//! The dialogs of a review: starting the server, choosing its tools, and approving it.

use anyhow::Result;

use super::env_files::EnvFiles;
use super::lazy;
use super::prompt::{ask, declined, is_yes};
pub use super::prompt::{confirm, is_possible};
use super::proposal::Proposal;
use super::review::{self, Detail, Granted, Review};
use super::tools::{self, ToolArgs};
use crate::base::cli::output;
use crate::enforce::approval::{self, Standing};
use crate::enforce::code::Depth;
use crate::enforce::consent;
use crate::mcp::manifest::Kind;
use crate::policy::config::{Effect, Transport};
use crate::policy::spec::Spec;
use crate::policy::workspaces;

const TOOL_MENU: &str = "Which tools should be on?
  h  all that are undecided, each with the effect that the server claims
  r  those that claim to be read-only
  e  choose for each
  k  keep them as shown
  d GLOB  show matching tools in full first
  q  approve nothing";

/// How a review differs when it is one of several.
#[derive(Default)]
pub struct Manner {
    /// The grants that the user has just read, and need not read again.
    pub shown: Option<Granted>,
    /// Tools are on as they claim, and the menu opens only on request.
    pub proposes_hints: bool,
}

/// Asks before starting a server to read its manifest, since its entry or code may be from anyone.
///
/// With no terminal, it is started only with grants that already have consent on this machine.
/// `is_update` says that its code will be newer than the spec's. Returns the grants, if it showed them.
pub fn confirm_start(spec: &Spec, is_update: bool) -> Result<Option<Granted>> {
    let entry = &spec.entry;
    let grants_nothing = matches!(entry.transport(), Transport::Sandbox | Transport::Container)
        && entry.network.is_none()
        && entry.mounts.is_empty()
        && consent::asked(spec)?.iter().all(|ask| ask.kind == consent::Kind::Confirm);
    if grants_nothing {
        return Ok(None);
    }
    // Treat a damaged record as no consent, so that approving can repair it.
    let is_agreed_here = consent::missing(spec)
        .is_ok_and(|missing| missing.iter().all(|ask| ask.kind == consent::Kind::Confirm))
        && workspaces::is_approved(spec).unwrap_or(false)
        && matches!(consent::unpinned_outside_file(spec), Ok(None));
    let is_confined = entry.transport() != Transport::HostProcess;
    let (are_grants_agreed, is_same_code, changes) =
        match approval::standing(spec, Some(Depth::Cached))? {
            Standing::Unapproved => (false, false, String::new()),
            Standing::Approved => (is_agreed_here, !is_update, String::new()),
            Standing::Missing(_) => (is_agreed_here, false, String::new()),
            Standing::Changed(drift) => (
                is_agreed_here && drift.grants.is_empty(),
                false,
                format!("\nChanges since approval\n{drift}"),
            ),
        };
    if are_grants_agreed && (is_same_code || is_confined && !is_possible()) {
        return Ok(None);
    }
    let granted = Granted::of(spec);
    output::tell(format_args!("{} asks for:\n{granted}{changes}", entry.name));
    confirm("Start it with these grants, to read its tools?", false).map(|()| Some(granted))
}

/// Shows the review and lets the user choose tools in `proposal`. It fails unless they approve.
pub fn review(
    proposal: &mut Proposal,
    detail: &Detail,
    manner: &Manner,
    offers_tools: bool,
) -> Result<()> {
    output::tell(Review::of(proposal, detail)?.without(manner.shown.as_ref()));
    if let Some(seen) = EnvFiles::seen_by(&proposal.spec)
        && is_yes(&ask(&format!("{} [y/N]", crate::base::text::one_line(&seen.question())))?)
    {
        proposal.spec.entry.hide.extend(seen.globs);
    }
    if offers_tools && proposal.live.manifest.items(Kind::Tool).next().is_some() {
        choose_tools(proposal)?;
    }
    let offers_lazy = lazy::suits(proposal);
    if offers_lazy {
        output::tell(lazy::offer(&[proposal.spec.name().as_str()], lazy::BY_ANSWER));
    }
    let menu = if manner.proposes_hints { "t to choose tools, " } else { "" };
    loop {
        let (name, lazy) = (proposal.spec.name(), lazy::in_a_question(offers_lazy));
        let answer = ask(&format!("Approve {name}? [y/N, {lazy}{menu}or d GLOB for detail]"))?;
        if manner.proposes_hints && answer.eq_ignore_ascii_case("t") {
            let written = proposal.written.as_ref().map(|entry| entry.tools.clone());
            proposal.spec.entry.tools = written.unwrap_or_default();
            output::tell(review::tool_table(&proposal.live.manifest, &proposal.spec.entry.tools));
            choose_tools(proposal)?;
        } else if offers_lazy && lazy::is_taken(&answer) {
            lazy::apply(&mut proposal.spec.entry);
            return Ok(());
        } else if !show_detail(proposal, &answer) {
            return if is_yes(&answer) { Ok(()) } else { Err(declined()) };
        }
    }
}

fn choose_tools(proposal: &mut Proposal) -> Result<()> {
    output::tell(TOOL_MENU);
    loop {
        let answer = ask("[h/r/e/k/d/q]")?;
        let (chosen, manifest) = (&mut proposal.spec.entry.tools, &proposal.live.manifest);
        match answer.to_lowercase().as_str() {
            "h" => {
                ToolArgs { accept_hints: true, ..ToolArgs::default() }.apply(chosen, manifest)?
            }
            "r" => {
                for (name, tool) in manifest.items(Kind::Tool) {
                    if tools::claimed_effect(tool) == Effect::Read && !chosen.contains_key(name) {
                        tools::set(chosen, name, Some(Effect::Read));
                    }
                }
            }
            "e" => choose_each(proposal)?,
            "k" => return Ok(()),
            "q" => return Err(declined()),
            _ => {
                show_detail(proposal, &answer);
                continue;
            }
        }
        output::tell(review::tool_table(&proposal.live.manifest, &proposal.spec.entry.tools));
        return Ok(());
    }
}

fn choose_each(proposal: &mut Proposal) -> Result<()> {
    let chosen = &mut proposal.spec.entry.tools;
    for (name, tool) in proposal.live.manifest.items(Kind::Tool) {
        let line = review::ItemLine::of(Kind::Tool, name, tool, chosen);
        loop {
            let question = format!("{line}\n  r read, w write, o off, d detail, Enter keeps:");
            match ask(&question)?.to_lowercase().as_str() {
                "r" => tools::set(chosen, name, Some(Effect::Read)),
                "w" => tools::set(chosen, name, Some(Effect::Write)),
                "o" => tools::set(chosen, name, None),
                "" => {}
                "d" => {
                    output::tell(review::outline(&Kind::Tool.label(name), tool));
                    continue;
                }
                _ => continue,
            }
            break;
        }
    }
    Ok(())
}

/// Shows more detail if the answer asked for it, and returns whether it did.
fn show_detail(proposal: &Proposal, answer: &str) -> bool {
    let Some(pattern) = answer.strip_prefix("d ").or((answer == "d").then_some("*")) else {
        return false;
    };
    match review::details(&proposal.live.manifest, &[pattern.trim().to_owned()]) {
        Ok(all) => all.iter().for_each(|(label, item)| output::tell(review::outline(label, item))),
        Err(error) => output::tell(error),
    }
    true
}
