//! Putting a question, logging its answer and remembering what that allows.

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, TryLockError};

use anyhow::{Result, ensure};
use serde_json::json;

use super::channels;
use crate::base::places;
use crate::enforce::confirm::{Answer, Question, Subject, Wait};
use crate::enforce::guard::context::Context;
use crate::enforce::guard::grants::{QUESTIONS, require_allowed};
use crate::enforce::guard::view::View;
use crate::os::Locked;
use crate::policy::config::{Mount, PrivateNetwork};
use crate::policy::spec::Spec;

const NO_CHANNEL: &str = "there is a question for you, and no way to ask it; run `mcp-confirm` in a \
    terminal, or set confirm = [\"mcp-confirm\", \"--dialog\"] under [mcp]";
pub const NOBODY_TO_ASK: &str =
    "there is no way to ask the user. They can run `mcp-confirm` in a terminal";
const NOT_ALLOWED: &str = "the user did not allow it";

/// Why the answer was no, in words for the model.
type Declined = &'static str;

pub struct Asker {
    context: Arc<Context>,
    /// Held during a question about a grant, so that the person gets one at a time and none twice.
    one_at_a_time: Mutex<()>,
    /// The session follows the config, so a grant that is written there reaches it.
    follows_config: bool,
}

impl Asker {
    pub fn new(context: Arc<Context>, follows_config: bool) -> Self {
        Self { context, one_at_a_time: Mutex::default(), follows_config }
    }

    /// Whether a question about a grant is with the person.
    pub fn is_asking(&self) -> bool {
        matches!(self.one_at_a_time.try_lock(), Err(TryLockError::WouldBlock))
    }

    /// Blocks until the person has answered. `ticket` is the request that the question is about, if any.
    pub fn ask(
        &self,
        view: &View,
        ticket: Option<u64>,
        question: &Question,
    ) -> Result<(), Declined> {
        let (Context { grants, reporter, .. }, subject) = (&*self.context, &question.subject);
        if let Subject::Call { .. } = subject {
            return self.put(view, ticket, question).map(drop);
        }

        let _turn = self.one_at_a_time.locked();
        let require_allowed = || {
            require_allowed(subject).map_err(|error| {
                reporter.warn(format_args!("{error:#}"));
                "a policy forbids it"
            })
        };
        require_allowed()?;
        match grants.earlier_answer(subject, view.policy.made_at) {
            Some(allowed) => return if allowed { Ok(()) } else { Err(NOT_ALLOWED) },
            None if grants.count_question() => {}
            None => {
                reporter.warn(format_args!(
                    "has asked for {QUESTIONS} grants within ten minutes, so you are not asked about more for now"
                ));
                return Err("the user has been asked too often");
            }
        }
        // The policy may change while the person thinks.
        let answer = self.put(view, ticket, question).and_then(|it| require_allowed().map(|()| it));
        match answer {
            Ok(answer) => {
                let saved =
                    (answer == Answer::Always).then(|| save(view.policy.approved(), subject));
                if let Some(Err(error)) = &saved {
                    reporter.tell(format_args!("it is allowed for this session only: {error:#}"));
                }
                grants.allow(
                    view.policy.approved(),
                    subject,
                    self.follows_config && saved.is_some_and(|it| it.is_ok()),
                );
            }
            Err(NOT_ALLOWED) if ticket.is_none_or(|it| self.context.client.is_open(it)) => {
                grants.decline(subject)
            }
            Err(NOBODY_TO_ASK) if ticket.is_some() => grants.uncount_question(),
            Err(_) => {}
        }
        answer.map(drop)
    }

    fn put(
        &self,
        view: &View,
        ticket: Option<u64>,
        question: &Question,
    ) -> Result<Answer, Declined> {
        let (Context { client, reporter, .. }, spec) = (&*self.context, view.policy.approved());
        let context = Arc::clone(&self.context);
        let wait = Wait::new(spec.settings.confirm_timeout(), move || {
            ticket.is_none_or(|it| context.client.is_open(it))
        });
        let (channel, answer) = channels::ask(client, spec, ticket, question, &wait);
        let answer = answer.unwrap_or_else(|error| {
            reporter.warn(format_args!("the confirm failed: {error:#}"));
            Answer::Failed
        });
        let allowed = answer.is_yes() && wait.is_wanted();
        let name = question.effect.map(|_| &question.tool);
        let mut logged = json!({"call": ticket, "name": name, "channel": channel, "allowed": allowed, "answer": answer});
        if let (Some(logged), serde_json::Value::Object(subject)) =
            (logged.as_object_mut(), json!(question.subject))
        {
            logged.extend(subject);
        }
        reporter.log_event("confirm", &logged);
        match answer {
            _ if allowed => Ok(answer),
            Answer::Yes | Answer::Always | Answer::No => Err(NOT_ALLOWED),
            Answer::TimedOut => Err("the user did not answer in time"),
            Answer::Failed => Err("asking the user failed"),
            Answer::NobodyToAsk => {
                reporter.warn(NO_CHANNEL);
                Err(NOBODY_TO_ASK)
            }
        }
    }
}

/// Writes a grant to the config and the lock. `mcp-trust` does it, since only it may add to the lock.
pub fn save(spec: &Spec, subject: &Subject) -> Result<()> {
    let mut allow = Command::new(places::sibling("mcp-trust")?);
    allow.args(["allow", "--yes", "--config"]).arg(&spec.places.config);
    allow.arg("--workspace").arg(&spec.places.workspace).env("MCP_CONFINE_DATA", &spec.places.data);
    if let Subject::Folder { path, access } = subject {
        allow.arg(format!("--mount={}", Mount { path: path.clone(), access: *access }));
    }
    let mut host = None;
    if let Subject::Host(grant) = subject {
        ensure!(
            spec.entry.hosts().iter().any(|host| host.covers(&grant.host))
                || spec.entry.private_network != PrivateNetwork::All(true),
            "with `private_network = true` a listed host may be private, which no answer can grant"
        );
        allow.args(grant.keys.iter().map(|it| format!("--key={}={}", it.credential, it.position)));
        let listed =
            spec.entry.network.listed().iter().find(|it| it.allows(&grant.host, grant.port));
        // The person was asked about one host, so a wildcard that covers it gets no key.
        let mut rule = grant.rule();
        rule.port = listed.filter(|_| grant.reachable).map_or(rule.port, |listed| listed.port);
        host = Some(rule.to_string());
    }
    let ran = allow.args(["--", spec.name().as_str()]).args(host).stdin(Stdio::null()).output()?;
    ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr).trim_end());
    Ok(())
}
