//! Starting a server and checking its pin, and what to report when either fails.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Error, anyhow};

use super::{Done, Supervisor};
use crate::enforce::code::Depth;
use crate::enforce::guard::admission::{self, admit_credentials};
use crate::enforce::guard::checks;
use crate::enforce::guard::lifecycle::{Fault, Outcome};
use crate::enforce::guard::pin::Pin;
use crate::enforce::guard::reload::Launch;
use crate::enforce::guard::upstream::{self, Connection, Observer, TransportError};
use crate::enforce::guard::view::View;
use crate::enforce::guard::withheld::Withheld;
use crate::policy::config::Transport;
use crate::policy::events::Event;

impl Supervisor {
    pub(super) fn start(&mut self, observer: &Arc<dyn Observer>) -> Done {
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

    pub(super) fn reopen(&mut self) -> Done {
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

    pub(super) fn check_pin(&mut self) -> Done {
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

    pub(super) fn reason_to_give_up(&mut self) -> Withheld {
        let (name, last) = (self.view.spec().name(), self.view.server.as_ref());
        match (self.failure.take(), last.and_then(|server| server.ending())) {
            (Some((Fault::Unreachable, failure)), _) | (Some((_, failure)), None) => failure,
            (Some((_, failure)), Some(_)) => Withheld::crash_loop(name, &failure.reason),
            (None, ending) => {
                Withheld::crash_loop(name, &ending.map(|it| it.for_person()).unwrap_or_default())
            }
        }
    }
}
