//! Reading the policy, and deciding whether the running server may stay under it.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Error;

use super::{Done, Supervisor};
use crate::enforce::guard::admission;
use crate::enforce::guard::lifecycle::Outcome;
use crate::enforce::guard::pin::Pin;
use crate::enforce::guard::refusal::Check;
use crate::enforce::guard::reload::{self, Follower, Launch};
use crate::enforce::guard::view::View;
use crate::enforce::guard::withheld::Withheld;
use crate::policy::config::Entry;
use crate::policy::spec::Spec;

/// The config and the lock are written one after the other, and an editor may save in two steps.
/// So files that would withhold the server are believed only once they have been still this long.
const SETTLING: Duration = Duration::from_millis(150);

/// What the files say now.
enum Reading {
    Approved(Box<Spec>),
    /// They only add to this policy, which holds until the additions are approved.
    Widened(Box<Spec>, Withheld),
    Unreadable(Error),
}

impl Supervisor {
    pub(super) fn load(&mut self) -> Done {
        let reading = match std::mem::take(&mut self.is_first_load) || !self.follows_config {
            true => self.admit(self.view.policy.approved().clone())?,
            false => self.read_when_settled()?,
        };
        let reporter = &self.context.reporter;
        match reading {
            Reading::Approved(spec) => self.adopt(*spec, None),
            Reading::Widened(spec, why) => {
                reporter.warn(format_args!("goes on with its approved grants: {}", why.reason));
                // A command that reads the config for itself would be started with the additions.
                self.adopt(*spec, Some(why).filter(|_| !self.command.takes_spec()))
            }
            Reading::Unreadable(error) => {
                // The server keeps running, so a damaged config must not shield it from a policy.
                let spec = self.view.spec();
                admission::require_policy(spec, self.is_host_process(spec))?;
                reporter.warn(format_args!("calls are refused until this is mended: {error:#}"));
                let reason =
                    "Refused: the config or the lock cannot be read. The user has been told more.";
                self.view.refusal.get_or_insert(Check::Unchecked.refuse(reason));
                self.start_blocker = Some(error.into());
                Ok(Outcome::KeepsServer(self.shared_view()))
            }
        }
    }

    fn read_when_settled(&self) -> Result<Reading, Withheld> {
        let Spec { places, entry, .. } = self.view.spec();
        let mut files = Follower::new(places);
        loop {
            let reading = match reload::read_spec(places, &entry.name) {
                Ok(Some(spec)) => self.admit(spec),
                Ok(None) => {
                    Err(Withheld::because("it was removed", "it is no longer in the config"))
                }
                Err(error) => Ok(Reading::Unreadable(error)),
            };
            if matches!(reading, Ok(Reading::Approved(_) | Reading::Widened(..))) {
                return reading;
            }
            thread::sleep(SETTLING);
            if !files.has_changed() {
                return reading;
            }
        }
    }

    /// The checks that need neither the server's code nor its credentials.
    fn admit(&self, spec: Spec) -> Result<Reading, Withheld> {
        admission::require_offered(&spec, self.context.caller.role)?;
        admission::require_policy(&spec, self.is_host_process(&spec))?;
        if self.is_host_process(&spec) {
            admission::require_host_processes_allowed(&spec)?;
        }
        let Err(why) = admission::require_approval(&spec, None) else {
            return Ok(Reading::Approved(Box::new(spec)));
        };
        let mut current = self.view.policy.approved().clone();
        current.approval.clone_from(&spec.approval);
        let only_adds = self.pin.is_some()
            && self.withheld.is_none()
            && current.grants().beyond(&spec.grants())?.is_empty()
            && admission::require_approval(&current, None).is_ok();
        if only_adds { Ok(Reading::Widened(Box::new(current), why)) } else { Err(why) }
    }

    /// Swaps in an approved policy, and keeps the server if it can.
    fn adopt(&mut self, approved: Spec, start_blocker: Option<Withheld>) -> Done {
        let view = View::of(approved, &self.context.grants);
        let spec = view.spec();
        let mut pin = Pin::of(spec, &self.context, self.is_host_process(spec))?;
        let has_new_code = self.context.code.follow(spec)?;
        if spec.entry.dev {
            self.notify(Entry::DEV_MODE);
            self.pin.iter().for_each(|earlier| pin.take_over(earlier, spec, &self.context));
        }
        let earlier = self.pin.take().filter(|earlier| pin.continues(earlier));
        let is_same_server = earlier.is_some()
            && !has_new_code
            && self.launch.as_ref().is_some_and(|launch| launch.serves(&Launch::of(spec)))
            && self.slot.server().is_none_or(|it| it.has_ended() || it.proxy.follow(spec));
        self.context.reporter.secrets.follow(spec);
        self.start_blocker = start_blocker;
        let server = self.view.server.take();
        self.view = View { served: Arc::clone(&pin.whole), ..view };
        let outcome = match earlier.filter(|_| is_same_server && self.withheld.is_none()) {
            Some(earlier) => {
                let served =
                    pin.compare(self.view.spec(), &self.context, earlier.live().clone())?;
                (self.view.served, self.view.server) = (served, server);
                Outcome::KeepsServer(self.shared_view())
            }
            None => {
                if has_new_code {
                    let text = "its code has changed, so it is restarted";
                    self.context.reporter.tell(text);
                    self.context.reporter.log_event("notice", &serde_json::json!({"text": text}));
                } else if server.is_some() {
                    self.notify("it is restarted, so that its new settings hold");
                }
                (self.launch, self.withheld) = (None, None);
                let is_eager = pin.starts_eagerly(self.view.spec(), &self.context);
                Outcome::NeedsNewServer { view: self.shared_view(), is_eager }
            }
        };
        self.pin = Some(pin);
        Ok(outcome)
    }
}
