//! Feeds the state machine events, and carries out its actions.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread;
use std::time::Instant;

use crate::base::cli::Exit;
use crate::enforce::confirm::{Question, Subject};
use crate::enforce::guard::asking::{Asker, NOBODY_TO_ASK};
use crate::enforce::guard::call::{Call, Route};
use crate::enforce::guard::checks::{self, Checked, Findings, Verdict};
use crate::enforce::guard::context::Context;
use crate::enforce::guard::folders;
use crate::enforce::guard::inputs::{Forms, Inputs};
use crate::enforce::guard::lifecycle::{Action, End, Event, Lifecycle, Need, Status, Waiting};
use crate::enforce::guard::notices::Notices;
use crate::enforce::guard::refusal::Check;
use crate::enforce::guard::reload::Follower;
use crate::enforce::guard::results::{NOT_GIVEN, Returned, Sent};
use crate::enforce::guard::served::RESULTS_ARE_DATA;
use crate::enforce::guard::subscriptions::Subscriptions;
use crate::enforce::guard::supervisor::Supervisor;
use crate::enforce::guard::view::View;
use crate::mcp::protocol::{Answer, code};
use crate::os::Locked;

type Machine = Lifecycle<Call, Arc<View>>;

pub struct Session {
    pub this: Weak<Self>,
    pub context: Arc<Context>,
    /// One lock holds both, so that no request passes between a change and the machine's hearing of it.
    pub machine: Mutex<(Machine, Option<Follower>)>,
    pub supervisor: Mutex<Supervisor>,
    pub subscriptions: Arc<Subscriptions>,
    pub notices: Notices,
    pub asker: Asker,
    pub forms: Forms,
    /// Whether a legacy server's form is with the person.
    pub has_open_form: AtomicBool,
    /// The exit status, and the outcome for the log.
    pub end: mpsc::Sender<(Exit, &'static str)>,
}

impl Session {
    pub fn spawn(&self, work: impl FnOnce(Arc<Self>) + Send + 'static) {
        self.this.upgrade().map(|session| thread::spawn(move || work(session)));
    }

    pub fn handle(&self, event: Event<Call, Arc<View>>) {
        for (index, action) in self.step(event).into_iter().enumerate() {
            match action {
                // An earlier action may have waited for the client, and much can change meanwhile.
                Action::Answer { call, view, status: Status::Ready(session) }
                    if index > 0 && !self.is_current(&view, session) =>
                {
                    self.handle(Event::Request(call))
                }
                action => self.perform(action),
            }
        }
    }

    fn is_current(&self, view: &View, session: u64) -> bool {
        // This has the files looked at.
        self.handle(Event::Alarm);
        let (machine, ..) = &*self.machine.locked();
        let now = machine.view();
        machine.is_ready(session)
            && Arc::ptr_eq(&now.policy, &view.policy)
            && Arc::ptr_eq(&now.served, &view.served)
            && now.refusal.is_none() == view.refusal.is_none()
    }

    /// The files are looked at before every request, so that a narrowing holds from the next call.
    pub fn step(&self, event: Event<Call, Arc<View>>) -> Vec<Action<Call, Arc<View>>> {
        let (machine, follower) = &mut *self.machine.locked();
        let (now, mut actions) = (Instant::now(), Vec::new());
        if matches!(event, Event::Request(_) | Event::Alarm)
            && (follower.as_mut().is_some_and(Follower::has_changed)
                | self.context.code.has_changed())
        {
            actions = machine.step(Event::PolicyChanged, now);
        }
        // A request is open before it waits for this lock, so none can be on its way to the server.
        if let (Event::Alarm, Some(timeout)) = (&event, machine.view().spec().idle_timeout())
            && !self.context.client.has_open_request()
            && !self.subscriptions.has_resources()
        {
            // A question about a host belongs to no request.
            let state = if self.asker.is_asking() { Event::Asking } else { Event::Unused(timeout) };
            actions.append(&mut machine.step(state, now));
        }
        actions.append(&mut machine.step(event, now));
        actions
    }

    pub fn perform(&self, action: Action<Call, Arc<View>>) {
        match action {
            Action::Run(job) => self.spawn(move |session| {
                let outcome = session.supervisor.locked().run(job, session.clone());
                session.handle(Event::Done(outcome));
            }),
            Action::SetAlarm(time) => self.spawn(move |session| {
                thread::sleep(time.saturating_duration_since(Instant::now()));
                session.handle(Event::Alarm);
            }),
            Action::Announce { from, to } => {
                from.changes_to(&to)
                    .into_iter()
                    .for_each(|it| self.context.client.list_changed(it));
            }
            Action::Answer { call, view, status } => self.answer(call, view, status),
            Action::Exit => _ = self.end.send((Exit::No, "drift")),
        }
    }

    fn answer(&self, call: Call, view: Arc<View>, status: Status) {
        let (client, request, served) = (&self.context.client, &call.request, &view.served);
        match call.route {
            Route::Greeting => {
                let instructions = format!("{RESULTS_ARE_DATA}\n\n{}", served.instructions);
                client.greet(request, served.features, &instructions);
            }
            Route::Pinned(_) if request.fields().get("cursor").is_some() => {
                client.fail(request.ticket, code::INVALID_PARAMS, "Unknown cursor");
            }
            Route::Pinned(kind) => {
                let list = served.list(kind, request.client.revision);
                client.answer(request.ticket, Answer::new().with(kind.key(), list));
            }
            Route::LogLevel => {
                let level = request.client.log_level.filter(|_| served.features.logging);
                let server = view.server.as_deref().filter(|_| matches!(status, Status::Ready(_)));
                self.subscriptions.set_log_level(level, server, view.spec().entry.call_timeout());
                client.answer(request.ticket, Answer::new());
            }
            Route::Resources if status == Status::NotRunning || !served.features.resources => {
                client.answer(request.ticket, Answer::new().with("resources", "[]"));
            }
            Route::Resources | Route::Server => self.check(call, view, status),
        }
    }

    fn check(&self, call: Call, view: Arc<View>, status: Status) {
        if !self.context.client.is_open(call.request.ticket) {
            return;
        }
        // A call to a sandbox that is about to be stopped would be lost.
        if let Some(server) = view.server.as_ref().filter(|_| status != Status::NotRunning)
            && let Some(file) = server.replaced_file()
        {
            self.context
                .reporter
                .warn(format_args!("is restarted, because {file} was replaced on the host"));
            self.handle(Event::ServerEnded(server.id, End::Stale));
            return self.handle(Event::Request(call));
        }
        match checks::check(&self.context, &view, status, &call) {
            Verdict::Allow(checked) => self.send(checked, call, view),
            Verdict::Refuse(findings, refusal) => findings.refuse(&self.context, refusal),
            Verdict::Ask(findings, question) => {
                self.spawn(move |session| session.ask(call, &view, findings, *question));
            }
        }
    }

    /// Puts a question, and after a yes has the call checked again.
    fn ask(&self, mut call: Call, view: &View, findings: Findings, question: Question) {
        let answer = self.asker.ask(view, Some(call.request.ticket), &question);
        let is_call = matches!(question.subject, Subject::Call { .. });
        let is_optional =
            answer.is_err() && folders::is_optional(view.spec(), &call.request, &question);
        if is_optional || (answer == Err(NOBODY_TO_ASK) && !is_call) {
            // It goes without the folder, as it would if the entry did not ask.
            call.granted.push(question.subject);
            return self.handle(Event::Request(call));
        }
        if let Err(why) = answer {
            let (check, what) = match is_call {
                true => (Check::Confirm, "needs a confirm"),
                false => (Check::Folder, "names a folder that the server is not granted"),
            };
            let refusal = check.refuse(format!("Refused: this call {what}, and {why}."));
            return findings.refuse(&self.context, refusal);
        }
        if let Subject::Call { for_session } = question.subject {
            if let Some(tool) = call.request.fields().string("name").filter(|_| for_session) {
                self.context.grants.allow_tool(view.spec(), &tool);
            }
            call.confirmed = Some(checks::circumstances(view, &findings));
        } else {
            self.handle(Event::PolicyChanged);
            call.granted.push(question.subject);
        }
        self.handle(Event::Request(call));
    }

    /// Sends a checked request. No other code sends the server a client's call.
    fn send(&self, checked: Checked, call: Call, view: Arc<View>) {
        let (server, session_number) = (Arc::clone(checked.server()), checked.session());
        let request = &call.request;
        if let "resources/subscribe" | "resources/unsubscribe" = request.method.as_str()
            && let Some(uri) = request.fields().string("uri")
        {
            self.subscriptions.set(&server, &uri, request.method == "resources/subscribe");
            if server.is_modern() {
                return self.context.client.answer(request.ticket, Answer::new());
            }
        }
        let (ticket, method) = (request.ticket, request.method.clone());
        let timeout = Some(view.spec().entry.call_timeout());
        let (sent, this) = (Sent::new(&self.context, call, view), self.this.clone());
        server.peer.send(ticket, &method, checked.params(), timeout, move |reply| {
            let Some(session) = this.upgrade() else { return };
            // What did not run is safe to send again, to a server that has passed the pin.
            match sent.deliver(&session.context, reply) {
                Some(Returned::SessionExpired(call)) => {
                    session.handle(Event::SessionExpired(session_number));
                    session.handle(Event::Request(call));
                }
                Some(Returned::Unread(call)) => session.handle(Event::Request(call)),
                Some(Returned::NeedsInput(sent, result)) => {
                    session.spawn(move |it| it.continue_call(sent, &result))
                }
                None => {}
            }
        });
    }

    /// Gathers what a modern server has asked for, and has the call checked and sent again with it.
    fn continue_call(&self, sent: Sent, result: &str) {
        let (context, call) = (&self.context, &sent.call);
        let Some(server) = &sent.view.server else { return };
        let (ticket, first_ticket) = (call.request.ticket, call.first_ticket);
        let inputs =
            Inputs { context, view: &sent.view, server, forms: &self.forms, ticket, first_ticket };
        match inputs.continuation(result, call.rounds) {
            Ok(added) => {
                let continuation = Some((server.id, added));
                let mut call = Call { continuation, rounds: call.rounds + 1, ..sent.call };
                let Some(ticket) = context.client.renumber(call.request.ticket) else { return };
                call.request.ticket = ticket;
                self.handle(Event::Request(call));
            }
            Err(error) => {
                context.reporter.warn(format_args!("{error:#}"));
                let _ = sent.fail(context, NOT_GIVEN);
            }
        }
    }
}

impl Waiting<Arc<View>> for Call {
    fn ticket(&self) -> u64 {
        self.request.ticket
    }

    fn need(&self) -> Need {
        match self.route {
            Route::Greeting => Need::Policy,
            Route::Pinned(_) => Need::FreshPin,
            Route::Resources | Route::LogLevel => Need::ServerIfStarted,
            Route::Server => Need::Server,
        }
    }

    fn awaits_new_lists(&self, view: &Arc<View>) -> bool {
        view.spec().entry.dev
    }

    fn is_offered(&self, view: &Arc<View>) -> bool {
        view.refusal.is_none()
            && match self.route {
                Route::Server => checks::is_offered(&self.request, &view.served),
                Route::Resources => view.served.features.resources,
                _ => false,
            }
    }
}
