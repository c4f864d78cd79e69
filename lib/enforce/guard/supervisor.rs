//! Does the state machine's slow jobs: loading the policy, starting the server and checking its pin.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use anyhow::{Error, anyhow};

use super::admission::{self, admit_credentials};
use super::checks;
use super::context::Context;
use super::lifecycle::{Fault, Job, Outcome};
use super::pin::Pin;
use super::refusal::Check;
use super::reload::{self, Follower, Launch};
use super::subscriptions::Subscriptions;
use super::upstream::{self, Connection, Observer, ServerCommand, Slot, TransportError};
use super::view::View;
use super::withheld::Withheld;
use crate::enforce::code::Depth;
use crate::policy::config::{Entry, OnDrift, Transport};
use crate::policy::events::Event;
use crate::policy::spec::Spec;

/// The config and the lock are written one after the other, and an editor may save in two steps.
/// So files that would withhold the server are believed only once they have been still this long.
const SETTLING: Duration = Duration::from_millis(150);

type Done = Result<Outcome<Arc<View>>, Withheld>;

pub struct Supervisor {
    context: Arc<Context>,
    command: ServerCommand,
    slot: Arc<Slot>,
    subscriptions: Arc<Subscriptions>,
    view: View,
    /// `None` until the policy is first admitted.
    pin: Option<Pin>,
    launch: Option<Launch>,
    connection: Option<Connection>,
    follows_config: bool,
    is_first_load: bool,
    /// A server has passed the pin in this session, so the next one starts without its state.
    has_run: bool,
    /// Why the last start failed.
    failure: Option<(Fault, Withheld)>,
    /// Why nothing is offered.
    withheld: Option<Withheld>,
    /// Why no server may be started from the files as they are now, while the last approved policy holds.
    start_blocker: Option<Withheld>,
}

/// What the files say now.
enum Reading {
    Approved(Box<Spec>),
    /// They only add to this policy, which holds until the additions are approved.
    Widened(Box<Spec>, Withheld),
    Unreadable(Error),
}

impl Supervisor {
    pub fn new(
        context: Arc<Context>,
        command: ServerCommand,
        slot: Arc<Slot>,
        subscriptions: Arc<Subscriptions>,
        view: View,
        follows_config: bool,
    ) -> Self {
        let (pin, launch, connection, failure, withheld, start_blocker) = Default::default();
        Self {
            context,
            command,
            slot,
            subscriptions,
            view,
            pin,
            launch,
            connection,
            follows_config,
            is_first_load: true,
            has_run: false,
            failure,
            withheld,
            start_blocker,
        }
    }

    pub fn run(&mut self, job: Job, observer: Arc<dyn Observer>) -> Outcome<Arc<View>> {
        let done = match job {
            Job::Load => self.load(),
            Job::Start => self.start(&observer),
            Job::Reopen => self.reopen(),
            Job::CheckPin => self.check_pin(),
            Job::GiveUp => Err(self.reason_to_give_up()),
            Job::Stop => {
                self.stop();
                Ok(Outcome::Unchanged)
            }
            Job::Pause => Ok(self.pause()),
        };
        done.unwrap_or_else(|withheld| self.withhold(withheld))
    }

    fn load(&mut self) -> Done {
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

    fn is_host_process(&self, spec: &Spec) -> bool {
        spec.entry.transport() == Transport::HostProcess
            || !self.command.names_a_step()
            || self.connection.as_ref().is_some_and(|connection| !connection.is_confined)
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

    fn start(&mut self, observer: &Arc<dyn Observer>) -> Done {
        if let Some(why) = &self.start_blocker {
            return Err(why.clone());
        }
        let policy = Arc::clone(&self.view.policy);
        let (spec, reporter) = (&policy.spec, Arc::clone(&self.context.reporter));
        // The transport to a server that was down is kept, since fetching its keys again can prompt.
        let kept = self.slot.server().filter(|it| self.withheld.is_some() && !it.has_ended());
        let connection = match kept {
            Some(server) => upstream::open(server, spec),
            None => {
                self.stop();
                admission::require_approval(policy.approved(), Some(Depth::Cached))?;
                admit_credentials(spec, &policy.bindings.current()?, &reporter).map_err(
                    |error| {
                        Withheld::because("its credentials cannot be used", format!("{error:#}"))
                    },
                )?;
                if !self.command.names_a_step() {
                    reporter.observe(&Event::RuntimeStarted {
                        server: spec.name().to_string(),
                        runtime: Transport::HostProcess.to_string(),
                        confined: false,
                        unenforced: Vec::new(),
                    });
                }
                self.launch = Some(Launch::of(spec));
                upstream::connect(spec, &self.command, &reporter, observer, &self.slot)
            }
        };
        let was_host_process = self.is_host_process(spec);
        let outcome = self.connect(connection);
        if self.is_host_process(spec) && !was_host_process {
            admission::require_policy(spec, true)?;
            admission::require_host_processes_allowed(spec)?;
            self.pin = Some(Pin::of(spec, &self.context, true)?);
            reporter.tell("UNCONFINED: its command reported no sandbox");
        }
        Ok(outcome)
    }

    fn reopen(&mut self) -> Done {
        let server = self.slot.server().ok_or_else(|| anyhow!("it has ended"))?;
        Ok(self.connect(upstream::open(server, self.view.spec())))
    }

    fn connect(&mut self, connection: Result<Connection, Error>) -> Outcome<Arc<View>> {
        match connection {
            Ok(connection) => {
                connection.listen_for_changes();
                Outcome::Connected(self.connection.insert(connection).server.id)
            }
            Err(error) => self.fail(error),
        }
    }

    fn check_pin(&mut self) -> Done {
        let (Some(connection), Some(pin)) = (&mut self.connection, &mut self.pin) else {
            return Ok(self.fail(anyhow!("it has ended")));
        };
        let (spec, is_new) = (self.view.spec(), connection.is_new());
        if spec.entry.dev {
            pin.features = connection.greeting.features;
        }
        let served = match connection.read_manifest(spec.entry.start_timeout()) {
            Ok(live) => pin.compare(spec, &self.context, live)?,
            Err(error) => return Ok(self.fail(error)),
        };
        let server = Arc::clone(&connection.server);
        if is_new {
            let may_send = |uri: &str| checks::check_value(&self.context, &self.view, uri).is_ok();
            server.begin_serving();
            self.subscriptions.restore(&server, spec.entry.call_timeout(), may_send);
        }
        if self.view.server.replace(Arc::clone(&server)).is_none_or(|last| last.id != server.id) {
            self.context.has_lost_state.store(self.has_run, Ordering::Relaxed);
        }
        if self.withheld.take().is_some() {
            self.view.refusal =
                self.start_blocker.as_ref().map(|why| why.refusal(&self.context.reporter.name));
            self.notify("it is up");
        }
        (self.view.served, self.has_run, self.failure) = (served, true, None);
        Ok(Outcome::Passed(self.shared_view()))
    }

    fn fail(&mut self, error: Error) -> Outcome<Arc<View>> {
        let fault = match error.downcast_ref() {
            Some(TransportError::SessionExpired) => Fault::SessionExpired,
            Some(TransportError::Unreachable(_)) => Fault::Unreachable,
            None => Fault::Other,
        };
        let is_serving = self.view.server.as_ref().is_some_and(|server| !server.has_ended());
        if is_serving && fault != Fault::SessionExpired {
            let message = "calls are refused until its manifest can be checked";
            self.context.reporter.warn(format_args!("{message}: {error:#}"));
        }
        let again =
            if fault == Fault::Unreachable { "; it is tried again until it is up" } else { "" };
        self.failure = Some((fault, Withheld::failed(format!("{error:#}{again}"))));
        Outcome::Failed(fault)
    }

    fn reason_to_give_up(&mut self) -> Withheld {
        let (name, last) = (self.view.spec().name(), self.view.server.as_ref());
        match (self.failure.take(), last.and_then(|server| server.ending())) {
            (Some((Fault::Unreachable, failure)), _) | (Some((_, failure)), None) => failure,
            (Some((_, failure)), Some(_)) => Withheld::crash_loop(name, &failure.reason),
            (None, ending) => {
                Withheld::crash_loop(name, &ending.map(|it| it.for_person()).unwrap_or_default())
            }
        }
    }

    fn withhold(&mut self, why: Withheld) -> Outcome<Arc<View>> {
        let spec = self.view.spec();
        if self.withheld.as_ref().is_none_or(|last| last.reason != why.reason) {
            why.report("withheld", &self.context.reporter);
        }
        let ends_session = !why.drift.is_empty() && spec.on_drift() == OnDrift::Stop;
        let refusal = why.refusal(spec.name());
        self.view.served = Arc::new(self.view.served.nothing(&refusal.reason));
        (self.view.refusal, self.view.server, self.withheld) = (Some(refusal), None, Some(why));
        Outcome::Withheld { view: self.shared_view(), ends_session }
    }

    fn stop(&mut self) {
        self.connection = None;
        self.slot.stop(&self.context.reporter, self.context.caller.quiet);
    }

    /// This is routine, so only the log is told.
    fn pause(&mut self) -> Outcome<Arc<View>> {
        let (reporter, text) =
            (&self.context.reporter, "it is idle, and stopped until its next call");
        reporter.log_event("notice", &serde_json::json!({"text": text}));
        self.connection = None;
        self.slot.stop(reporter, true);
        Outcome::Unchanged
    }

    /// Tells the person and the log.
    fn notify(&self, text: &str) {
        let server = self.view.spec().name().to_string();
        self.context.reporter.observe(&Event::Notice { server, text: text.to_owned() });
    }

    fn shared_view(&self) -> Arc<View> {
        Arc::new(self.view.clone())
    }
}
