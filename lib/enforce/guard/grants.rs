//! What the person has allowed or declined for this session alone.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::enforce::confirm::Subject;
use crate::os::Locked;
use crate::policy::config::OnUnlisted;
use crate::policy::managed::{Need, Policies};
use crate::policy::mounts;
use crate::policy::spec::Spec;

/// The person is asked about at most this many grants within `PERIOD`.
pub const QUESTIONS: usize = 10;
const PERIOD: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct SessionGrants(Mutex<Answers>);

#[derive(Default)]
struct Answers {
    /// Each tool that needs no more confirms, with the hash of the manifest that described it.
    tools: BTreeSet<(String, String)>,
    /// Grants that are not in the config, each with the number of its keys that it had to bind.
    allowed: BTreeMap<Subject, usize>,
    /// When each grant was last allowed, also if it was then written to the config.
    allowed_at: BTreeMap<Subject, Instant>,
    declined: BTreeSet<Subject>,
    asked_at: VecDeque<Instant>,
}

impl SessionGrants {
    pub fn allow_tool(&self, spec: &Spec, tool: &str) {
        self.0.locked().tools.insert(tool_key(spec, tool));
    }

    pub fn allows_tool(&self, spec: &Spec, tool: &str) -> bool {
        self.0.locked().tools.contains(&tool_key(spec, tool))
    }

    /// Records a yes. A grant that `is_saved` holds only for as long as the config has it.
    pub fn allow(&self, approved: &Spec, subject: &Subject, is_saved: bool) {
        let mut answers = self.0.locked();
        answers.allowed_at.insert(subject.clone(), Instant::now());
        answers
            .allowed
            .extend((!is_saved).then(|| (subject.clone(), unbound_keys(approved, subject))));
    }

    pub fn decline(&self, subject: &Subject) {
        self.0.locked().declined.insert(subject.clone());
    }

    /// A no of this session, or a yes that came after `since`.
    pub fn earlier_answer(&self, subject: &Subject, since: Instant) -> Option<bool> {
        let answers = self.0.locked();
        let is_allowed = answers.allowed_at.get(subject).is_some_and(|at| *at > since);
        let is_declined = answers.declined.iter().any(|old| match (old, subject) {
            // Another key or another position does not make it a new question.
            (Subject::Host(old), Subject::Host(new)) => old.rule() == new.rule(),
            _ => old == subject,
        });
        (is_allowed || is_declined).then_some(is_allowed)
    }

    /// Counts a question about a grant. False if there have been too many.
    pub fn count_question(&self) -> bool {
        let asked_at = &mut self.0.locked().asked_at;
        asked_at.retain(|at| at.elapsed() < PERIOD);
        let may_ask = asked_at.len() < QUESTIONS;
        asked_at.extend(may_ask.then(Instant::now));
        may_ask
    }

    /// Takes back the last count, for a question that reached nobody.
    pub fn uncount_question(&self) {
        self.0.locked().asked_at.pop_back();
    }

    /// The approved spec with this session's grants added; `None` if there are none to add.
    pub fn extend(&self, approved: &Spec) -> Option<Spec> {
        let allowed = self.0.locked().allowed.clone();
        if allowed.is_empty() || approved.entry.on_unlisted != OnUnlisted::Ask {
            return None;
        }
        let mut spec = approved.clone();
        // The person's answers are the consent that the steps would otherwise look for.
        spec.agreed = true;
        for (subject, unbound) in allowed {
            match subject {
                // A binding that it relied on has been revoked, and must not be made anew.
                _ if unbound_keys(approved, &subject) > unbound => {}
                _ if require_allowed(&subject).is_err() => {}
                Subject::Folder { path, access } => {
                    mounts::add(&mut spec, Path::new(&path), access)
                }
                Subject::Host(grant) => grant.add_for_session(&mut spec),
                Subject::Call { .. } => {}
            }
        }
        Some(spec)
    }
}

/// Fails if the managed policy forbids a grant, which no answer can then give.
pub fn require_allowed(subject: &Subject) -> Result<()> {
    let need = match subject {
        Subject::Host(grant) => Need::Host(grant.rule()),
        Subject::Folder { path, access } => Need::Path(path.into(), *access),
        Subject::Call { .. } => return Ok(()),
    };
    Policies::read()?.require(&[need])
}

fn unbound_keys(approved: &Spec, subject: &Subject) -> usize {
    let Subject::Host(grant) = subject else { return 0 };
    grant.keys.iter().filter(|key| key.is_first(approved, &grant.host)).count()
}

fn tool_key(spec: &Spec, tool: &str) -> (String, String) {
    let hash = spec.approval.as_ref().map(|approval| approval.manifest.hash.to_string());
    (tool.to_owned(), hash.unwrap_or_default())
}
