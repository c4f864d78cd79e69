//! Does the state machine's slow jobs: loading the policy, starting the server and checking its pin.

mod loading;
mod starting;

use std::sync::Arc;

use crate::enforce::guard::context::Context;
use crate::enforce::guard::lifecycle::{Fault, Job, Outcome};
use crate::enforce::guard::pin::Pin;
use crate::enforce::guard::reload::Launch;
use crate::enforce::guard::subscriptions::Subscriptions;
use crate::enforce::guard::upstream::{Connection, Observer, ServerCommand, Slot};
use crate::enforce::guard::view::View;
use crate::enforce::guard::withheld::Withheld;
use crate::policy::config::{OnDrift, Transport};
use crate::policy::events::Event;
use crate::policy::spec::Spec;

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

    fn is_host_process(&self, spec: &Spec) -> bool {
        spec.entry.transport() == Transport::HostProcess
            || !self.command.names_a_step()
            || self.connection.as_ref().is_some_and(|connection| !connection.is_confined)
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
