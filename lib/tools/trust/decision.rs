//! Deciding on a proposal: showing the review, asking, and reporting the outcome.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;

use super::client::ClientEntry;
use super::dialog::Manner;
use super::proposal::Proposal;
use super::review::{Detail, Review};
use super::tools::ToolArgs;
use super::{dialog, lazy, reviewed, tools};
use crate::base::cli::{Progress, Refusal, output};
use crate::base::text;
use crate::enforce::code::Pull;
use crate::enforce::consent::{self, Ask};
use crate::enforce::managed;
use crate::mcp::manifest::Kind;
use crate::policy::config;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Approval")]
pub struct ApprovalArgs {
    /// Approve without asking; without a terminal nothing is approved otherwise
    #[arg(long, short)]
    pub yes: bool,

    /// Approve only if the manifest has this hash, as a review printed it
    #[arg(long, value_name = "HASH")]
    pub expect: Option<String>,

    /// Show every field of everything that the server declares
    #[arg(long)]
    pub full: bool,

    #[command(flatten)]
    pub tools: ToolArgs,
}

/// How `add`, `approve` and `update` end.
#[derive(Serialize)]
pub struct Outcome {
    pub approved: bool,
    review: Review,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<ClientEntry>,
    #[serde(skip)]
    review_was_shown: bool,
    #[serde(skip)]
    summary: String,
}

impl Proposal {
    /// Shows the review and asks, unless `--yes` has answered. Without a terminal and without
    /// `--yes` the outcome is the review alone.
    pub fn decide(&mut self, args: &ApprovalArgs) -> Result<Outcome> {
        self.decide_in(&Manner::default(), args)
    }

    pub(super) fn decide_in(&mut self, manner: &Manner, args: &ApprovalArgs) -> Result<Outcome> {
        self.check_expected(args)?;
        args.tools.apply(&mut self.spec.entry.tools, &self.live.manifest)?;
        let detail = if args.full { Detail::Full } else { Detail::Summary };
        if args.yes || !dialog::is_possible() {
            let mut outcome = self.conclude(args.yes, &detail)?;
            if args.yes && lazy::suits(self) {
                let name = self.spec.name().as_str();
                let how = format!("run `mcp-trust set {} --lazy`", self.spec.in_a_command());
                outcome.summary += &format!("\n{}", lazy::offer(&[name], &how));
            }
            return Ok(outcome);
        }
        let asked = consent::asked(&self.spec)?;
        dialog::review(self, &detail, manner, args.tools.is_empty())?;
        let _progress = manner.shown.as_ref().map(|_| Progress::of(0, 1, "checking it again"));
        self.approve_as_shown(&asked, &detail)
    }

    /// Records the user's yes, unless the server, or what it `asked` consent for, has changed since
    /// they were shown it.
    pub(super) fn approve_as_shown(
        &self,
        asked: &BTreeSet<Ask>,
        detail: &Detail,
    ) -> Result<Outcome> {
        if consent::asked(&self.spec)? != *asked {
            bail!(reviewed::not_as_reviewed(self.spec.name(), "script or folder"));
        }
        self.check_still_the_same()?;
        Ok(Outcome { review_was_shown: true, ..self.conclude(true, detail)? })
    }

    fn conclude(&self, approved: bool, detail: &Detail) -> Result<Outcome> {
        let review = Review::of(self, detail)?;
        if approved {
            // Tools may have been turned on since it was started.
            managed::require_entry(&self.spec)?;
            self.record()?;
            if let Err(error) = self.asker.save(&self.spec) {
                output::say(format_args!("a host was not saved: {error:#}"));
            }
        } else {
            self.note_as_reviewed()?;
        }
        let summary = if approved { self.summary() } else { String::new() };
        Ok(Outcome { approved, review, client: None, review_was_shown: false, summary })
    }

    fn check_expected(&self, args: &ApprovalArgs) -> Result<()> {
        let (name, hash) = (self.spec.name(), self.live.manifest.hash());
        let bare = |hash: &str| hash.trim().trim_start_matches("sha256:").to_ascii_lowercase();
        if let Some(expected) = &args.expect {
            if bare(expected) != bare(&hash) {
                bail!(Refusal(format!(
                    "{name} is not approved: its manifest is {hash}, not the expected {}",
                    text::excerpt(expected)
                )));
            }
        } else if args.yes && self.written.is_some() {
            self.reviewed().check_server(&self.code, &self.live.manifest)?;
        }
        Ok(())
    }

    /// Reads the code and manifest again, in case the server changed them during the review.
    fn check_still_the_same(&self) -> Result<()> {
        let mut spec = self.spec.clone();
        spec.approval.take_if(|approval| approval.code != self.code);
        let (written, expected) = (self.written.clone(), Some(&self.live.manifest));
        let again = Self::read_with(spec, written, Pull::IfNeeded, self.asker.clone(), expected)?;
        if (&again.code, &again.live.manifest) != (&self.code, &self.live.manifest) {
            bail!(reviewed::not_as_reviewed(self.spec.name(), "code or manifest"));
        }
        Ok(())
    }

    fn summary(&self) -> String {
        let (name, entry) = (self.spec.name(), &self.spec.entry);
        let listed = || self.live.manifest.items(Kind::Tool).map(|(tool, _)| tool);
        let on = || listed().filter(|tool| tools::effect_of(&entry.tools, tool).is_some());
        if on().next().is_none() && listed().next().is_some() {
            output::say(format_args!(
                "no tool of {name} is on; `mcp-trust tool {} --read GLOB` turns some on",
                self.spec.in_a_command()
            ));
        }
        let confirmed =
            match on().filter(|tool| entry.confirms(tool) == config::Ask::Always).count() {
                0 => String::new(),
                number => format!("; each call to {number} of them must be confirmed"),
            };
        let all = text::count(listed().count(), "tool");
        format!("Approved {name}, with {} of {all} on{confirmed}.", on().count())
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.review_was_shown {
            writeln!(f, "{}", self.review)?;
        }
        writeln!(f, "{}", self.summary)?;
        self.client.iter().try_for_each(|client| write!(f, "\n{client}"))
    }
}
