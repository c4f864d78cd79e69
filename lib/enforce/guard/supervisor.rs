//! The thread that starts the server and checks its pin.

use std::sync::{Arc, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Guard;
use super::admission::admit_credentials;
use super::offer::{Offer, Terms};
use super::phases::Withheld;
use super::state::{Phase, State, Task};
use super::upstream::{self, Greeting, Observer, Server, SessionExpired};
use crate::base::text::excerpt;
use crate::enforce::approval::{self, Denial, Drift, Standing};
use crate::enforce::code::Depth;
use crate::mcp::manifest::{self, Diff, Kind, Manifest};
use crate::os::Locked;
use crate::policy::config::{Entry, OnDrift, Start, Transport};

/// Between two checks, so that a server that announces changes without end costs little.
const REST: Duration = Duration::from_millis(50);
/// A change announced during a check is checked again at once, so many times, before held calls go.
const REPEATS: usize = 3;
/// So that a server that drifts without end fills neither stderr nor the log.
const REPORTED_DRIFTS: usize = 30;

struct Supervisor {
    guard: &'static Guard,
    approved: Manifest,
    /// What is offered while nothing has drifted.
    whole_offer: Arc<Offer>,
    connection: Option<(Arc<Server>, Greeting)>,
    is_host_process: bool,
    /// The hashes of the drifted manifests that were reported under `withhold-changed`.
    reported: Vec<String>,
}

impl Guard {
    pub(super) fn supervise(&'static self) {
        let is_host_process =
            self.spec.entry.transport() == Transport::HostProcess || !self.command.names_a_step();
        let mut supervisor = Supervisor {
            guard: self,
            approved: Manifest::default(),
            whole_offer: Arc::default(),
            connection: None,
            is_host_process,
            reported: Vec::new(),
        };
        if let Err(withheld) = supervisor.run() {
            self.withhold(withheld);
        }
    }

    pub(super) fn request_task(&self, state: &mut State, task: Task) {
        state.task = state.task.max(Some(task));
        self.has_task.notify_one();
    }
}

impl Supervisor {
    fn run(&mut self) -> Result<(), Withheld> {
        let guard = self.guard;
        self.admit()?;
        self.whole_offer = self.offer(&self.approved);
        let offer = Arc::clone(&self.whole_offer);
        // With every tool off there is little to start it for; a prompt or a resource still does.
        let has_tools = self.approved.items(Kind::Tool).next().is_some();
        let is_of_use = !offer.tools.is_empty()
            || (!has_tools && (offer.features.resources || !offer.prompts.is_empty()));
        if guard.spec.start() == Start::Eager && is_of_use {
            guard.state.locked().task = Some(Task::Start);
        } else {
            if has_tools && offer.tools.is_empty() {
                guard.witness.tell(format_args!(
                    "no tool is on; `mcp-trust tool {} …` turns one on",
                    guard.spec.name()
                ));
            }
            guard.settle(Phase::Idle, Some(offer));
        }
        loop {
            let offer = self.work()?;
            guard.settle(Phase::Running, offer);
            thread::sleep(REST);
        }
    }

    /// The checks that need neither the server's code nor its credentials.
    fn admit(&mut self) -> Result<(), Withheld> {
        let Guard { spec, caller, witness, .. } = self.guard;
        let entry = &spec.entry;
        let refuse = |words, reason| Err(Withheld::Because(words, reason));
        if caller.role < entry.min_role() {
            let reason = format!(
                "it needs the role {}, and the session has {}",
                entry.min_role(),
                caller.role
            );
            return refuse("the caller's role does not suffice", reason);
        }
        self.refuse_host_process()?;
        match approval::denial(spec)? {
            Some(Denial::Changed(drift)) => return Err(Withheld::Drift(drift)),
            Some(Denial::Because(words, reason)) => return refuse(words, reason),
            None => {}
        }
        if let Some(approval) = &spec.approval {
            self.approved = Manifest::from_pin(&approval.manifest)?;
        }
        for kind in Kind::ALL {
            for (name, item) in self.approved.items(kind) {
                if let Some(why) = manifest::why_unusable(kind, item) {
                    witness.tell_once(format_args!(
                        "{} is left out: {why}",
                        excerpt(&kind.label(name))
                    ));
                }
            }
        }
        Ok(())
    }

    fn refuse_host_process(&self) -> Result<(), Withheld> {
        if self.is_host_process && !self.guard.spec.policy.allow_host_mcp {
            let reason = "its command reports no sandbox, so it is an UNCONFINED host process; run it \
                through mcp-run, named first or by its full path, or set allow_host_mcp = true under [policy]";
            return Err(Withheld::Because("it is not confined", reason.into()));
        }
        Ok(())
    }

    fn require_approval(&self, code: Option<Depth>) -> Result<(), Withheld> {
        let spec = &self.guard.spec;
        // A lazy start comes long after admission, and a script may have changed since.
        crate::enforce::consent::require(spec)?;
        match approval::standing(spec, code)? {
            Standing::Approved => Ok(()),
            Standing::Changed(drift) => Err(Withheld::Drift(drift)),
            Standing::Missing(advice) => Err(Withheld::Failed(advice)),
            Standing::Unapproved => {
                let reason = format!("it is not approved; {}", approval::advice(spec.name()));
                Err(Withheld::Because("it is not approved", reason))
            }
        }
    }

    /// Waits for a task and does it. There is no new offer if the pin could not be checked.
    fn work(&mut self) -> Result<Option<Arc<Offer>>, Withheld> {
        let guard = self.guard;
        let waited = guard.has_task.wait_while(guard.state.locked(), |state| state.task.is_none());
        drop(waited.unwrap_or_else(PoisonError::into_inner));
        let (mut offer, mut is_first) = (None, false);
        for _ in 0..REPEATS {
            let mut state = guard.state.locked();
            let Some(task) = state.task.take() else { break };
            (state.is_busy, state.is_reopening) = (true, task == Task::Reopen);
            drop(state);
            if task == Task::Start {
                is_first = true;
                self.start()?;
            }
            offer = match self.read_manifest(task) {
                Ok(live) => Some(self.compare(&live)?),
                Err(error) if error.is::<SessionExpired>() => {
                    guard.request_task(&mut guard.state.locked(), Task::Reopen);
                    None
                }
                Err(error) if is_first => return Err(error.into()),
                Err(error) => {
                    guard.witness.tell_once(format_args!(
                        "calls are refused until its manifest can be checked: {error:#}"
                    ));
                    None
                }
            };
        }
        if is_first && offer.is_none() {
            return Err(anyhow::Error::from(SessionExpired).into());
        }
        let mut state = guard.state.locked();
        // A server that forgets every session at once is tried again by the next call, not for ever.
        state.task.take_if(|_| offer.is_none());
        (state.checked_at, state.called_since_check) =
            (offer.as_ref().map(|_| Instant::now()), false);
        Ok(offer)
    }

    fn start(&mut self) -> Result<(), Withheld> {
        let guard = self.guard;
        let Guard { spec, witness, .. } = guard;
        self.require_approval(Some(Depth::Cached))?;
        admit_credentials(spec, &guard.bindings.current()?, witness).map_err(|error| {
            Withheld::Because("its credentials cannot be used", format!("{error:#}"))
        })?;
        if self.is_host_process && !guard.command.names_a_step() {
            witness.observe(&crate::policy::events::Event::RuntimeStarted {
                server: spec.name().to_string(),
                runtime: Transport::HostProcess.to_string(),
                confined: false,
                unenforced: Vec::new(),
            });
        }
        let observer: Arc<dyn Observer> = Arc::new(guard);
        let (server, greeting) =
            upstream::connect(spec, &guard.command, witness, &observer, |server| {
                guard.state.locked().server = Some(Arc::clone(server));
            })
            .inspect_err(|_| guard.state.locked().server = None)?;
        if !self.is_host_process && !server.is_confined() {
            self.is_host_process = true;
            self.refuse_host_process()?;
            self.whole_offer = self.offer(&self.approved);
            witness.tell("UNCONFINED: its command reported no sandbox");
        }
        guard.listen_for_changes(&server, &greeting.announces);
        self.connection = Some((server, greeting));
        Ok(())
    }

    fn read_manifest(&mut self, task: Task) -> Result<Manifest> {
        let guard = self.guard;
        let (server, greeting) = self.connection.as_mut().ok_or(SessionExpired)?;
        if task == Task::Reopen {
            let opened = upstream::open(server, &guard.spec, greeting.revision);
            let mut state = guard.state.locked();
            (state.generation, state.is_reopening) = (state.generation + 1, false);
            drop(state);
            *greeting = opened?;
            guard.subscribe_again(server);
        }
        // The list that follows covers every change that has been announced so far.
        guard.state.locked().task.take_if(|task| *task == Task::CheckPin);
        upstream::read_manifest(
            server,
            greeting,
            task == Task::CheckPin,
            guard.spec.entry.start_timeout(),
        )
    }

    /// The pin.
    fn compare(&mut self, live: &Manifest) -> Result<Arc<Offer>, Withheld> {
        if *live == self.approved {
            return Ok(Arc::clone(&self.whole_offer));
        }
        let drift =
            || Drift { manifest: Diff::of_manifests(&self.approved, live), ..Drift::default() };
        let spec = &self.guard.spec;
        if spec.on_drift() != OnDrift::WithholdChanged {
            return Err(Withheld::Drift(drift()));
        }
        let hash = live.hash();
        if self.reported.len() < REPORTED_DRIFTS && self.reported.last() != Some(&hash) {
            let drift = drift();
            let reason = format!("{}; {}", drift.summary(), approval::advice(spec.name()));
            self.guard.report_withheld("withheld in part", &reason, &drift);
            self.reported.push(hash);
        }
        Ok(self.offer(&self.approved.shared_with(live)))
    }

    fn offer(&self, kept: &Manifest) -> Arc<Offer> {
        let Guard { spec, caller, .. } = self.guard;
        let destination = match self.is_host_process {
            true => Entry::UNCONFINED.to_owned(),
            false => spec.entry.destination(),
        };
        let features = spec.approval.as_ref().map(|approval| approval.features).unwrap_or_default();
        let terms = Terms { entry: &spec.entry, role: caller.role, features, destination };
        Arc::new(Offer::new(terms, &self.approved, kept))
    }
}
