//! The machine in a simulated world that takes its steps in every order.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use proptest::prelude::*;

use super::machine::RESTARTS;
use super::{Action, End, Event, Fault, Job, Lifecycle, Need, Outcome, Status, Waiting};
use crate::base::testing;

const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
struct Call {
    ticket: u64,
    need: Need,
    /// The edit of the files that was the last when it came.
    edit: u32,
    /// It goes away to the person when first released, and comes back later.
    needs_confirm: bool,
}

#[derive(Clone, Debug, Default)]
struct View {
    /// The edit that it was loaded from.
    edit: u32,
    server: Option<u64>,
    is_withheld: bool,
}

impl Waiting<View> for Call {
    fn ticket(&self) -> u64 {
        self.ticket
    }

    fn need(&self) -> Need {
        self.need
    }

    fn is_offered(&self, view: &View) -> bool {
        !view.is_withheld
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Request(Need, bool),
    /// The person answers the oldest question.
    Confirm,
    Cancel,
    Edit,
    Notice,
    Expire,
    Die(End),
    /// The job ends, with the outcome of this number among those that it can have. 0 is success.
    Finish(usize),
    Wait(u64),
    /// The session looks whether the server is in use.
    Tick,
}

/// The client, the files, the supervisor and the server, with what must hold of them.
struct World {
    machine: Lifecycle<Call, View>,
    now: Instant,
    alarms: Vec<Instant>,
    edit: u32,
    /// The job in progress, and the edit that was the last when it began.
    job: Option<(Job, u32)>,
    view: View,
    server: Option<u64>,
    /// The server has passed the pin since it was last greeted, under the policy that holds.
    has_passed: bool,
    starts: u64,
    session: u64,
    tickets: u64,
    open: BTreeSet<u64>,
    questions: Vec<Call>,
    sent: Vec<u64>,
}

impl World {
    fn new() -> Self {
        let mut world = Self {
            machine: Lifecycle::new(View::default()),
            now: Instant::now(),
            alarms: Vec::new(),
            edit: 0,
            job: None,
            view: View { is_withheld: true, ..View::default() },
            server: None,
            has_passed: false,
            starts: 0,
            session: 0,
            tickets: 0,
            open: BTreeSet::new(),
            questions: Vec::new(),
            sent: Vec::new(),
        };
        world.feed(Event::PolicyChanged);
        world
    }

    fn running() -> Self {
        let mut world = Self::new();
        world.run_well();
        world
    }

    fn feed(&mut self, event: Event<Call, View>) {
        for action in self.machine.step(event, self.now) {
            match action {
                Action::Run(job) => {
                    assert!(self.job.replace((job, self.edit)).is_none(), "two jobs at once");
                    self.starts += u64::from(job == Job::Start);
                }
                Action::SetAlarm(time) => self.alarms.push(time),
                Action::Answer { call, view, status } => self.answer(call, &view, status),
                Action::Announce { .. } | Action::Exit => {}
            }
        }
    }

    fn answer(&mut self, call: Call, view: &View, status: Status) {
        assert!(self.open.contains(&call.ticket), "answered twice, or after its cancellation");
        let is_sent = matches!(status, Status::Ready(_)) && call.need == Need::Server;
        if let Status::Ready(session) = status {
            assert!(self.view.edit >= call.edit, "answered under an outdated policy");
            assert_eq!(view.edit, self.view.edit);
            assert!(!view.is_withheld);
            self.session = session;
        }
        if is_sent {
            assert!(self.has_passed && self.server.is_some(), "sent to an unchecked server");
            assert_eq!(view.server, self.server);
        }
        if is_sent && call.needs_confirm {
            return self.questions.push(Call { needs_confirm: false, ..call });
        }
        self.open.remove(&call.ticket);
        self.sent.extend(is_sent.then_some(call.ticket));
    }

    fn take_all(&mut self, steps: impl IntoIterator<Item = Step>) {
        steps.into_iter().for_each(|step| self.take(step));
    }

    fn take(&mut self, step: Step) {
        let event = match step {
            Step::Request(need, needs_confirm) => {
                self.tickets += 1;
                self.open.insert(self.tickets);
                Event::Request(Call { ticket: self.tickets, need, edit: self.edit, needs_confirm })
            }
            Step::Confirm if !self.questions.is_empty() => {
                Event::Request(Call { edit: self.edit, ..self.questions.remove(0) })
            }
            Step::Cancel if !self.open.is_empty() => {
                let ticket = self.open.pop_last().unwrap();
                self.questions.retain(|call| call.ticket != ticket);
                Event::Cancelled(ticket)
            }
            Step::Edit => {
                self.edit += 1;
                Event::PolicyChanged
            }
            Step::Notice => Event::ListChanged,
            Step::Expire => Event::SessionExpired(self.session),
            Step::Die(end) if self.server.is_some() => {
                Event::ServerEnded(self.server.take().unwrap(), end)
            }
            Step::Finish(choice) if self.job.is_some() => Event::Done(self.outcome(choice)),
            Step::Wait(ms) => {
                self.now += Duration::from_millis(ms);
                if self.alarms.extract_if(.., |time| *time <= self.now).count() == 0 {
                    return;
                }
                Event::Alarm
            }
            Step::Tick if self.open.is_empty() => Event::Unused(IDLE_TIMEOUT),
            _ => return,
        };
        self.feed(event);
    }

    fn outcome(&mut self, choice: usize) -> Outcome<View> {
        let (job, edit) = self.job.take().unwrap();
        if job == Job::Load {
            self.view.edit = edit;
        }
        if matches!(job, Job::Start | Job::Reopen | Job::Stop | Job::Pause | Job::GiveUp) {
            self.has_passed = false;
        }
        if matches!(job, Job::Start | Job::Stop | Job::Pause) {
            self.server = (job == Job::Start && choice < 4).then_some(self.starts);
        }
        match (job, choice, self.server) {
            (Job::Stop | Job::Pause, ..) => Outcome::Unchanged,
            (Job::GiveUp, ..) | (_, 7, _) => {
                self.view = View { is_withheld: true, server: None, ..self.view };
                self.has_passed = false;
                Outcome::Withheld { view: self.view.clone(), ends_session: false }
            }
            (Job::Load, 0..=3, _) if !self.view.is_withheld => {
                Outcome::KeepsServer(self.view.clone())
            }
            (Job::Load, ..) => {
                (self.view, self.has_passed) = (View { edit, ..View::default() }, false);
                Outcome::NeedsNewServer {
                    view: self.view.clone(),
                    is_eager: choice.is_multiple_of(2),
                }
            }
            (Job::Start | Job::Reopen, 0..=3, Some(server)) => Outcome::Connected(server),
            (Job::CheckPin, 0..=3, Some(_)) => {
                self.view = View { server: self.server, is_withheld: false, ..self.view };
                self.has_passed = true;
                Outcome::Passed(self.view.clone())
            }
            (Job::CheckPin, 4, _) => Outcome::Failed(Fault::SessionExpired),
            (_, 5, _) => Outcome::Failed(Fault::Unreachable),
            _ => Outcome::Failed(Fault::Other),
        }
    }

    /// Lets time pass, every job succeed and the person answer, until nothing is left to do.
    fn run_well(&mut self) {
        for _ in 0..200 {
            self.take_all([Step::Finish(0), Step::Confirm, Step::Wait(1_000)]);
        }
        assert!(self.job.is_none() && self.alarms.is_empty(), "it never comes to rest");
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let needs =
        vec![Need::Policy, Need::FreshPin, Need::ServerIfStarted, Need::Server, Need::Server];
    let step = prop_oneof![
        4 => (prop::sample::select(needs), any::<bool>()).prop_map(|(need, asks)| Step::Request(need, asks)),
        1 => prop::sample::select(vec![End::Early, End::Late, End::Stale]).prop_map(Step::Die),
        4 => prop::sample::select(vec![Step::Confirm, Step::Cancel, Step::Edit, Step::Notice, Step::Expire]),
        3 => Just(Step::Tick),
        8 => (0..8_usize).prop_map(Step::Finish),
        3 => prop::sample::select(vec![10, 60, 6_000]).prop_map(Step::Wait),
    ];
    prop::collection::vec(step, 0..120)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, ..testing::seeded() })]

    #[test]
    fn in_any_order_only_a_checked_server_is_called_and_every_request_is_answered_once(steps in steps()) {
        let mut world = World::new();
        world.take_all(steps);
        world.run_well();
        prop_assert!(world.open.is_empty());
    }

    #[test]
    fn whatever_came_before_an_approved_edit_brings_the_server_back(steps in steps()) {
        let mut world = World::new();
        world.take_all(steps);
        world.run_well();
        world.take(Step::Edit);
        world.take(Step::Request(Need::Server, true));
        world.run_well();
        prop_assert_eq!(world.sent.last(), Some(&world.tickets));
    }

    #[test]
    fn a_shutdown_answers_what_is_held_and_starts_nothing(before in steps(), after in steps()) {
        let mut world = World::new();
        world.take_all(before);
        world.feed(Event::Shutdown);
        prop_assert_eq!(world.open.len(), world.questions.len());
        let so_far = (world.starts, world.sent.len());
        world.take_all(after);
        prop_assert_eq!((world.starts, world.sent.len()), so_far);
    }
}

#[test]
fn a_crash_loop_ends_and_other_ends_never_do() {
    for (end, starts) in [(End::Early, 1 + RESTARTS), (End::Late, 21), (End::Stale, 21)] {
        let mut world = World::running();
        for _ in 0..20 {
            world.take(Step::Die(end));
            world.take(Step::Request(Need::Server, false));
            world.run_well();
        }
        assert_eq!(world.starts, u64::from(starts), "{end:?}");
        assert_eq!(world.sent.len() as u64, world.starts - 1, "{end:?}");
        assert_eq!(world.view.is_withheld, end == End::Early);
    }
}

#[test]
fn an_unused_server_is_stopped_on_time_and_that_is_never_a_crash() {
    let mut world = World::running();
    for round in 1..=20 {
        world.take_all([Step::Tick, Step::Wait(4_000), Step::Request(Need::Server, false)]);
        world.take_all([Step::Tick, Step::Wait(4_999), Step::Tick]);
        assert!(world.job.is_none());
        world.take_all([Step::Wait(1), Step::Tick, Step::Finish(0)]);
        world.take(Step::Request(Need::FreshPin, false));
        world.run_well();
        assert_eq!((world.server, world.starts), (None, round));
        world.take(Step::Request(Need::Server, false));
        world.run_well();
    }
    assert_eq!(world.sent.len(), 40);
}

#[test]
fn each_restart_in_a_row_waits_twice_as_long() {
    let mut world = World::running();
    for pause in [100, 200, 400] {
        world.take(Step::Die(End::Early));
        assert_eq!(world.alarms, [world.now + Duration::from_millis(pause)]);
        world.run_well();
    }
}

#[test]
fn a_remote_server_that_is_down_holds_no_call_and_is_tried_until_it_is_up() {
    let mut world = World::new();
    world.take(Step::Finish(0));
    for _ in 0..50 {
        world.take_all([Step::Finish(5), Step::Finish(5), Step::Wait(10_000)]);
        world.take(Step::Request(Need::Server, false));
        assert!(world.open.is_empty() && world.sent.is_empty());
    }
    assert_eq!(world.starts, 51);
    world.run_well();
    world.take(Step::Request(Need::Server, false));
    assert_eq!(world.sent.len(), 1);
}

#[test]
fn a_server_that_announces_changes_without_end_still_gets_its_calls() {
    let mut world = World::running();
    world.take(Step::Notice);
    world.take(Step::Request(Need::Server, false));
    for _ in 0..3 {
        assert!(world.sent.is_empty());
        world.take_all([Step::Notice, Step::Finish(0)]);
    }
    assert_eq!(world.sent.len(), 1);
}
