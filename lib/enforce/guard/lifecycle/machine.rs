//! The states and their transitions.

use std::collections::BTreeSet;
use std::mem;
use std::time::{Duration, Instant};

use super::messages::{Action, End, Event, Fault, Job, Need, Outcome, Status, Waiting};

/// A list is served without a new check if the last is no older, and no call has been made since.
const PIN_KEEPS: Duration = Duration::from_secs(5);
/// The pause between two checks, so that a server that announces changes without end costs little.
const REST: Duration = Duration::from_millis(50);
/// Held calls wait for at most this many checks in a row.
const CHECKS_IN_A_ROW: u32 = 3;
/// A server is restarted this many times in a row without having been of use.
pub const RESTARTS: u32 = 5;
/// The pause before a restart doubles from the first of these to the second.
const BACK_OFF: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(10)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// Lists come from the lock, and the next call starts the server.
    Idle,
    /// From the decision to start or restart the server until it has passed the pin.
    Starting,
    Running,
    /// Nothing is offered until the policy changes or a remote server comes up.
    Withheld,
    Ended,
}

pub struct Lifecycle<C, V> {
    phase: Phase,
    view: V,
    held: Vec<C>,
    job: Option<Job>,
    due: BTreeSet<Job>,
    /// No start or pin check begins before this.
    not_before: Option<Instant>,
    alarm: Option<Instant>,
    /// The id of the server that was last greeted, until it ends or is to be stopped.
    server: Option<u64>,
    /// Its end, if that came during a job. It is acted on when the job is done.
    end: Option<End>,
    /// Counts greetings, so that one expired session leads to one new session.
    session: u64,
    /// When the pin was last found good; `None` if the last check could not be finished.
    checked_at: Option<Instant>,
    called_since_check: bool,
    checks_in_a_row: u32,
    /// When the running server was first found unused since its last call.
    unused_since: Option<Instant>,
    /// Failed starts and early crashes in a row.
    failures: u32,
    /// A server has passed the pin under this policy, so a failed start is worth repeating.
    has_run: bool,
    /// The client has seen some view, and so must hear when it changes.
    has_answered: bool,
    actions: Vec<Action<C, V>>,
}

impl<C: Waiting<V>, V: Clone> Lifecycle<C, V> {
    /// The first event must be `PolicyChanged`, which has the policy loaded.
    pub fn new(view: V) -> Self {
        Self {
            phase: Phase::Idle,
            view,
            held: Vec::new(),
            job: None,
            due: BTreeSet::new(),
            not_before: None,
            alarm: None,
            server: None,
            end: None,
            session: 0,
            checked_at: None,
            called_since_check: false,
            checks_in_a_row: 0,
            unused_since: None,
            failures: 0,
            has_run: false,
            has_answered: false,
            actions: Vec::new(),
        }
    }

    pub fn view(&self) -> &V {
        &self.view
    }

    /// Whether this is the server that calls go to.
    pub fn is_serving(&self, server: u64) -> bool {
        self.phase == Phase::Running && self.server == Some(server)
    }

    /// Whether a call that was released with `Status::Ready(session)` may still go.
    pub fn is_ready(&self, session: u64) -> bool {
        (self.phase, self.session) == (Phase::Running, session)
            && !self.is_pending(Job::Load)
            && !self.is_pending(Job::Reopen)
    }

    pub fn is_starting(&self) -> bool {
        self.phase == Phase::Starting || self.is_pending(Job::Load)
    }

    /// Jobs and alarms come first among the actions, since the others can block on the client.
    pub fn step(&mut self, event: Event<C, V>, now: Instant) -> Vec<Action<C, V>> {
        match event {
            Event::Request(call) => self.admit(call, now, false),
            Event::Cancelled(ticket) => self.held.retain(|call| call.ticket() != ticket),
            _ if self.phase == Phase::Ended => {}
            Event::PolicyChanged => _ = self.due.insert(Job::Load),
            Event::ListChanged if self.server.is_some() => _ = self.due.insert(Job::CheckPin),
            Event::SessionExpired(session)
                if session == self.session
                    && self.server.is_some()
                    && !self.is_pending(Job::Reopen) =>
            {
                self.due.insert(Job::Reopen);
            }
            Event::ServerEnded(server, end) if self.server == Some(server) => {
                self.end = Some(end);
                if self.job.is_none() {
                    self.settle(now, false);
                }
            }
            Event::Done(outcome) => self.finish_job(outcome, now),
            Event::Alarm => _ = self.alarm.take_if(|alarm| *alarm <= now),
            Event::Unused(timeout) => self.pause_after(timeout, now),
            Event::Asking => self.unused_since = None,
            Event::Shutdown => {
                self.enter(Phase::Ended);
                self.settle(now, false);
            }
            Event::ListChanged | Event::SessionExpired(_) | Event::ServerEnded(..) => {}
        }
        self.begin_next_job(now);
        mem::take(&mut self.actions)
    }

    fn is_pending(&self, job: Job) -> bool {
        self.job == Some(job) || self.due.contains(&job)
    }

    /// Answers or holds a request. After `just_checked` a further change notice does not hold it.
    fn admit(&mut self, call: C, now: Instant, just_checked: bool) {
        let need = call.need();
        let is_use = need == Need::Server || (need == Need::ServerIfStarted && self.has_run);
        self.unused_since.take_if(|_| is_use);
        let must_wait = match self.phase {
            Phase::Ended => false,
            _ if self.is_pending(Job::Load) => true,
            Phase::Idle if is_use && call.is_offered(&self.view) => {
                self.start(None);
                true
            }
            Phase::Idle | Phase::Withheld => false,
            Phase::Starting => {
                !self.has_answered
                    || matches!(need, Need::Server | Need::ServerIfStarted)
                    || call.awaits_new_lists(&self.view)
            }
            Phase::Running if need == Need::Policy => false,
            Phase::Running if just_checked => self.due.contains(&Job::Reopen),
            Phase::Running => {
                if self.job.is_none() && !self.is_checked_enough_for(need, now) {
                    self.due.insert(Job::CheckPin);
                }
                self.job.is_some() || !self.due.is_empty()
            }
        };
        if must_wait {
            return self.held.push(call);
        }
        let status = match (self.phase, self.checked_at) {
            (Phase::Running, Some(_)) => Status::Ready(self.session),
            (Phase::Running, None) => Status::Unchecked,
            _ => Status::NotRunning,
        };
        self.has_answered = true;
        self.called_since_check |= need == Need::Server;
        self.actions.push(Action::Answer { call, view: self.view.clone(), status });
    }

    fn is_checked_enough_for(&self, need: Need, now: Instant) -> bool {
        self.checked_at.is_some_and(|at| {
            need != Need::FreshPin || (now - at < PIN_KEEPS && !self.called_since_check)
        })
    }

    fn pause_after(&mut self, timeout: Duration, now: Instant) {
        if self.phase != Phase::Running {
            return;
        }
        let since = *self.unused_since.get_or_insert(now);
        if now - since >= timeout && self.job.is_none() && self.held.is_empty() {
            self.enter(Phase::Idle);
            self.due.insert(Job::Pause);
            self.failures = 0;
        }
    }

    fn finish_job(&mut self, outcome: Outcome<V>, now: Instant) {
        let job = self.job.take();
        let mut just_checked = false;
        match outcome {
            Outcome::Unchanged => {}
            Outcome::KeepsServer(view) => self.show(view),
            Outcome::NeedsNewServer { view, is_eager } => {
                let was_in_use = matches!(self.phase, Phase::Starting | Phase::Running);
                self.enter(Phase::Idle);
                (self.failures, self.has_run, self.not_before) = (0, false, None);
                self.show(view);
                if is_eager || was_in_use {
                    self.start(None);
                }
            }
            Outcome::Connected(server) => {
                (self.server, self.session) = (Some(server), self.session + 1);
                self.due.insert(Job::CheckPin);
            }
            Outcome::Passed(view) => {
                (self.checked_at, self.called_since_check) = (Some(now), false);
                (self.phase, self.has_run) = (Phase::Running, true);
                // A change that was announced during the check is checked before calls go.
                just_checked =
                    !self.due.contains(&Job::CheckPin) || self.checks_in_a_row >= CHECKS_IN_A_ROW;
                self.show(view);
            }
            Outcome::Failed(fault) => just_checked = self.fail(fault, now),
            Outcome::Withheld { view, ends_session } => {
                // A remote server that is down keeps its transport and its next attempt.
                if job == Some(Job::GiveUp) && self.due.contains(&Job::Start) {
                    self.phase = Phase::Withheld;
                } else {
                    self.enter(Phase::Withheld);
                    self.due.insert(Job::Stop);
                }
                self.show(view);
                if ends_session {
                    self.settle(now, false);
                    self.actions.push(Action::Exit);
                }
            }
        }
        if just_checked {
            (self.checks_in_a_row, self.not_before) = (0, Some(now + REST));
        }
        self.settle(now, just_checked);
    }

    /// Deals with a failed start or check. True if the server runs on, and its calls are refused.
    fn fail(&mut self, fault: Fault, now: Instant) -> bool {
        if fault == Fault::SessionExpired && self.checks_in_a_row < CHECKS_IN_A_ROW {
            self.due.insert(Job::Reopen);
        } else if self.phase == Phase::Running {
            // The next call has it tried again, so a broken server is not asked for ever.
            self.checked_at = None;
            self.due.retain(|job| *job == Job::Load);
            return true;
        } else if fault == Fault::Unreachable {
            let phase = self.phase;
            self.failures += 1;
            self.start(Some(now + self.back_off()));
            self.phase = phase;
            self.due.extend((phase != Phase::Withheld).then_some(Job::GiveUp));
        } else if self.phase == Phase::Starting && (self.has_run || self.end == Some(End::Stale)) {
            self.restart(self.end.unwrap_or(End::Early), now);
        } else {
            self.enter(self.phase);
            self.due.insert(Job::GiveUp);
        }
        false
    }

    fn restart(&mut self, end: End, now: Instant) {
        match end {
            End::Early => self.failures += 1,
            End::Late => self.failures = 1,
            End::Stale => return self.start(Some(now + REST)),
        }
        if self.failures <= RESTARTS {
            return self.start(Some(now + self.back_off()));
        }
        self.enter(Phase::Starting);
        self.due.insert(Job::GiveUp);
    }

    fn back_off(&self) -> Duration {
        let [first, longest] = BACK_OFF;
        first.saturating_mul(2u32.saturating_pow(self.failures.saturating_sub(1))).min(longest)
    }

    fn start(&mut self, not_before: Option<Instant>) {
        self.enter(Phase::Starting);
        self.due.insert(Job::Start);
        self.not_before = not_before;
    }

    /// Enters a phase with no server, and drops the jobs that were meant for the last one.
    fn enter(&mut self, phase: Phase) {
        (self.phase, self.server, self.end, self.checks_in_a_row) = (phase, None, None, 0);
        self.unused_since = None;
        self.due.retain(|job| *job == Job::Load && phase != Phase::Ended);
    }

    fn show(&mut self, view: V) {
        let from = mem::replace(&mut self.view, view);
        if self.has_answered {
            self.actions.push(Action::Announce { from, to: self.view.clone() });
        }
    }

    /// Acts on the server's end, if there was one, and looks at each held request again.
    fn settle(&mut self, now: Instant, just_checked: bool) {
        if let Some(end) = self.end.take() {
            self.restart(end, now);
        }
        for call in mem::take(&mut self.held) {
            self.admit(call, now, just_checked);
        }
    }

    fn begin_next_job(&mut self, now: Instant) {
        let Some(&job) = self.due.first().filter(|_| self.job.is_none()) else { return };
        if let Some(time) = self.not_before.filter(|time| now < *time && job >= Job::Start) {
            if self.alarm.replace(time) != Some(time) {
                self.actions.insert(0, Action::SetAlarm(time));
            }
            return;
        }
        self.due.remove(&job);
        self.job = Some(job);
        self.checks_in_a_row += u32::from(job == Job::CheckPin);
        self.actions.insert(0, Action::Run(job));
    }
}
