//! Reviewing several servers on a terminal: one decision for all that are routine, and then a review
//! of each other one.

pub mod overview;
mod screening;

use anyhow::{Result, anyhow};

use super::decision::{ApprovalArgs, Outcome};
use super::dialog::{self, Manner};
use super::lazy;
use super::prompt::{ask, is_yes};
use super::proposal::Proposal;
use super::review::{Detail, Granted, Review};
use crate::base::cli::{Exit, Progress, output};
use crate::base::layout;
use crate::base::text::{self, count};
use crate::enforce::consent;
use crate::policy::config::Name;
use crate::policy::spec::Spec;

struct Batch {
    args: ApprovalArgs,
    /// No flag chooses tools, so each is proposed with the effect that it claims.
    proposes_hints: bool,
    approved: Vec<Outcome>,
    exit: Exit,
}

/// Asks about each server. One that fails or is declined does not stop the others. Gives the
/// approvals, and the status of the worst failure.
pub fn review(specs: Vec<Spec>, args: &ApprovalArgs) -> (Vec<Outcome>, Exit) {
    let places = specs.first().map(|spec| spec.places.clone());
    let (mut args, proposes_hints) = (args.clone(), args.tools.is_empty());
    args.tools.accept_hints |= proposes_hints;
    let mut batch = Batch { args, proposes_hints, approved: Vec::new(), exit: Exit::Yes };

    output::tell(format_args!("\n{} to review", count(specs.len(), "server")));
    output::tell(overview::of_grants(&specs).trim_end());
    let (routine, apart) = batch.screen(specs, Spec::name, screening::of_entry);
    let read = batch.read_together(routine);
    for proposal in batch.decide_together(read) {
        batch.decide_alone(&proposal.spec.name().clone(), || Ok((proposal, None)));
    }
    for spec in apart {
        batch.decide_alone(&spec.name().clone(), || start_alone(spec));
    }
    let changed = places.filter(|_| !batch.approved.is_empty());
    if let Some(Err(error)) = changed.map(|places| places.mark_changed()) {
        output::say(format_args!("running sessions were not told: {error:#}"));
    }
    (batch.approved, batch.exit)
}

impl Batch {
    /// Splits servers into the routine ones and those that need a review of their own, and says why
    /// the latter do.
    fn screen<T>(
        &mut self,
        servers: Vec<T>,
        name_of: fn(&T) -> &Name,
        why_apart: fn(&T) -> Result<Option<String>>,
    ) -> (Vec<T>, Vec<T>) {
        let (mut routine, mut apart, mut reasons) = (Vec::new(), Vec::new(), Vec::new());
        for server in servers {
            let name = name_of(&server).to_string();
            match self.exit.attempt(&name, why_apart(&server)) {
                Some(None) => routine.push(server),
                Some(Some(reason)) => {
                    reasons.push((name, reason));
                    apart.push(server);
                }
                None => {}
            }
        }
        if !reasons.is_empty() {
            let lines = layout::by_subject("  ! ", reasons);
            output::tell(format!("\nAsked about one by one, afterwards:\n{}", lines.trim_end()));
        }
        (routine, apart)
    }

    /// Asks once whether to start these servers, and reads each.
    fn read_together(&mut self, specs: Vec<Spec>) -> Vec<Proposal> {
        if specs.is_empty() {
            return Vec::new();
        }
        let grants: Vec<_> = specs.iter().map(|it| (it.name(), Granted::of(it))).collect();
        let mut warnings = Vec::new();
        for (spec, (name, granted)) in specs.iter().zip(&grants) {
            let asks = consent::missing(spec).unwrap_or_default();
            let confirms = asks.iter().filter(|it| it.kind == consent::Kind::Confirm);
            let lines = confirms.map(|it| format!("approving is your consent to {it}"));
            let lines = layout::merge_similar(&granted.warnings).into_iter().chain(lines);
            warnings.extend(lines.map(|line| (name.to_string(), line)));
        }
        let names: Vec<_> = specs.iter().map(|it| it.name().as_str()).collect();
        let routine = layout::hanging("Routine: ", &names.join(", "));
        output::tell(format_args!("\n{routine}{}", layout::by_subject("  ! ", warnings)));
        let question =
            "Start the routine ones, confined, to read their tools? [y/N, or d NAME for detail]";
        let detail = |index: usize, _: &str| Ok(grants[index].1.to_string());
        if !is_yes(&ask_with_detail(question, &names, detail)) {
            return Vec::new();
        }

        let (total, mut proposals) = (specs.len(), Vec::new());
        for (index, spec) in specs.into_iter().enumerate() {
            let name = spec.name().clone();
            let _progress = Progress::of(index, total, name.as_str());
            let read = Proposal::of_config(spec).and_then(|mut it| {
                self.args.tools.apply(&mut it.spec.entry.tools, &it.live.manifest)?;
                Ok(it)
            });
            proposals.extend(self.exit.attempt(name.as_str(), read));
        }
        proposals
    }

    /// Asks once whether to approve those that are still routine. Returns the ones that are left
    /// for a review of their own.
    fn decide_together(&mut self, read: Vec<Proposal>) -> Vec<Proposal> {
        let (mut routine, mut apart) = self.screen(read, |it| it.spec.name(), screening::of_server);
        if routine.is_empty() {
            return apart;
        }
        let asked: Vec<_> = routine.iter().map(|it| consent::asked(&it.spec)).collect();
        output::tell(format_args!("\n{}", overview::of_tools(&routine).trim_end()));
        if self.proposes_hints {
            output::tell(
                "  ! a tool is READ, and never confirmed, on its server's word that it only reads",
            );
        }
        let suited = routine.iter().filter(|it| lazy::suits(it));
        let suited: Vec<_> = suited.map(|it| it.spec.name().as_str()).collect();
        let offers_lazy = !suited.is_empty();
        if offers_lazy {
            output::tell(layout::hanging("", &lazy::offer(&suited, lazy::BY_ANSWER)).trim_end());
        }
        let names: Vec<_> = routine.iter().map(|it| it.spec.name().as_str()).collect();
        let question = format!(
            "Approve {}? [y/N, {}e to review each, or d NAME [GLOB] for detail]",
            count(names.len(), "server"),
            lazy::in_a_question(offers_lazy)
        );
        let answer = ask_with_detail(&question, &names, |index, glob| {
            let detail = match glob {
                "" if self.args.full => Detail::Full,
                "" => Detail::Summary,
                glob => Detail::Of(vec![glob.to_owned()]),
            };
            Ok(Review::of(&routine[index], &detail)?.to_string())
        });
        let takes_lazy = offers_lazy && lazy::is_taken(&answer);
        for proposal in routine.iter_mut().filter(|it| takes_lazy && lazy::suits(it)) {
            lazy::apply(&mut proposal.spec.entry);
        }
        if answer.eq_ignore_ascii_case("e") {
            apart.extend(routine);
        } else if takes_lazy || is_yes(&answer) {
            let (total, mut approved) = (routine.len(), Vec::new());
            for (index, (proposal, asked)) in routine.iter().zip(asked).enumerate() {
                let name = proposal.spec.name().as_str();
                let _progress = Progress::of(index, total, name);
                let outcome = asked.and_then(|it| proposal.approve_as_shown(&it, &Detail::Summary));
                if let Some(outcome) = self.exit.attempt(name, outcome) {
                    approved.push(name);
                    self.approved.push(outcome);
                }
            }
            if !approved.is_empty() {
                output::tell(format_args!("Approved {}.", approved.join(", ")));
            }
        }
        apart
    }

    /// Reviews one server. `read` gives it, with the grants that the user has just been shown.
    fn decide_alone(
        &mut self,
        name: &Name,
        read: impl FnOnce() -> Result<(Proposal, Option<Granted>)>,
    ) {
        output::tell("");
        let decided = read().and_then(|(mut proposal, shown)| {
            proposal.decide_in(&Manner { shown, proposes_hints: self.proposes_hints }, &self.args)
        });
        if let Some(outcome) = self.exit.attempt(name.as_str(), decided) {
            output::tell(outcome.to_string().trim_end());
            self.approved.push(outcome);
        }
    }
}

/// Shows a server's grants, asks whether to start it, and reads it.
fn start_alone(spec: Spec) -> Result<(Proposal, Option<Granted>)> {
    let shown = dialog::confirm_start(&spec, false)?;
    if shown.is_none() {
        dialog::confirm(&format!("Start {} to review it?", spec.name()), false)?;
    }
    let _progress = Progress::of(0, 1, spec.name().as_str());
    Ok((Proposal::of_config(spec)?, shown))
}

/// Asks until the answer is not `d NAME`. `detail` gets that name's index and the rest of the line.
fn ask_with_detail(
    question: &str,
    names: &[&str],
    detail: impl Fn(usize, &str) -> Result<String>,
) -> String {
    loop {
        // The end of input is a no.
        let answer = ask(question).unwrap_or_default();
        let mut words = answer.split_whitespace();
        if words.next() != Some("d") {
            return answer;
        }
        let name = words.next().unwrap_or_default();
        let index = names
            .iter()
            .position(|it| *it == name)
            .ok_or_else(|| anyhow!("`{}` is not one of {}", text::excerpt(name), names.join(", ")));
        match index.and_then(|index| detail(index, words.next().unwrap_or_default())) {
            Ok(text) => output::tell(text),
            Err(error) => output::say(format_args!("{error:#}")),
        }
    }
}
