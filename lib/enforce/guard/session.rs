//! Connects the state machine to the world: feeds it events, and carries out its actions.
//!
//! A call takes two threads: the client's reader checks it and writes it to the server, and the
//! server's reader cleans the reply and writes it to the client. Each job and each confirm has a
//! thread of its own, so neither of those two waits for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use super::asking::Asker;
use super::call::{Call, Route};
use super::checks::{self, Checked, Findings, Verdict};
use super::context::{Caller, Context};
use super::inputs::{Forms, Inputs};
use super::lifecycle::{Action, End, Event, Lifecycle, Need, Status, Waiting};
use super::notices::Notices;
use super::refusal::Check;
use super::reload::Follower;
use super::reporter::Reporter;
use super::results::{NOT_GIVEN, Returned, Sent};
use super::served::RESULTS_ARE_DATA;
use super::subscriptions::Subscriptions;
use super::supervisor::Supervisor;
use super::upstream::{Ending, Observer, Server, ServerCommand, Slot};
use super::view::View;
use crate::base::cli::Exit;
use crate::enforce::confirm::{Question, Subject};
use crate::mcp::protocol::{Answer, Downstream, Incoming, Topic, code, error_object};
use crate::os::{self, Locked};
use crate::policy::hosts::HostGrant;
use crate::policy::spec::Spec;

/// How long the end of a session waits for a client that has stopped reading.
const FINAL_WRITE_TIMEOUT: Duration = Duration::from_millis(500);

type Machine = Lifecycle<Call, Arc<View>>;

struct Session {
    this: Weak<Self>,
    context: Arc<Context>,
    /// One lock holds both, so that no request passes between a change and the machine's hearing of it.
    machine: Mutex<(Machine, Option<Follower>)>,
    supervisor: Mutex<Supervisor>,
    subscriptions: Arc<Subscriptions>,
    notices: Notices,
    asker: Asker,
    forms: Forms,
    /// Whether a legacy server's form is with the person.
    has_open_form: AtomicBool,
    /// The exit status, and the outcome for the log.
    end: mpsc::Sender<(Exit, &'static str)>,
}

/// Serves the client on stdio until it leaves, a signal comes, or drift stops the session.
/// With a `follower`, the spec is read again whenever the config or the lock changes.
pub fn serve(
    spec: Spec,
    follower: Option<Follower>,
    command: ServerCommand,
    caller: Caller,
) -> Result<Exit> {
    let start = json!({"purpose": "session", "workspace": spec.places.workspace, "role": caller.role, "actor": caller.actor});
    let context = Arc::new(Context {
        reporter: Arc::new(Reporter::begin(&spec, &caller.session, &start)?),
        client: Downstream::on_stdio()?,
        cursors: Default::default(),
        code: Default::default(),
        grants: Default::default(),
        has_lost_state: Default::default(),
        caller,
    });
    let (limit, view) = (spec.settings.max_message(), View::of(spec, &context.grants));
    let follows_config = follower.is_some();
    let (slot, subscriptions) = (Arc::<Slot>::default(), Arc::<Subscriptions>::default());
    let (end, ended) = mpsc::channel();
    let session = Arc::new_cyclic(|this| Session {
        this: this.clone(),
        machine: Mutex::new((Lifecycle::new(Arc::new(view.clone())), follower)),
        supervisor: Mutex::new(Supervisor::new(
            context.clone(),
            command,
            slot.clone(),
            subscriptions.clone(),
            view,
            follows_config,
        )),
        context: context.clone(),
        subscriptions,
        notices: Notices::default(),
        forms: Forms::default(),
        has_open_form: AtomicBool::new(false),
        asker: Asker::new(context.clone(), follows_config),
        end: end.clone(),
    });
    os::process::on_termination(move || _ = end.send((Exit::Yes, "signalled")))?;
    session.handle(Event::PolicyChanged);
    session.spawn(move |session| session.read_client(limit));

    // This thread never writes to the client, so a full pipe cannot keep the server alive.
    let (exit, outcome) = loop {
        match ended.recv_timeout(Follower::INTERVAL) {
            Ok(end) => break end,
            Err(_) => session.handle(Event::Alarm),
        }
    };
    let (last_actions, (done, said)) = (session.step(Event::Shutdown), mpsc::channel());
    session.spawn(move |session| {
        last_actions.into_iter().for_each(|action| session.perform(action));
        let _ = done.send(());
    });
    slot.close(&context.reporter, context.caller.quiet);
    context.reporter.end(outcome);
    let _ = said.recv_timeout(FINAL_WRITE_TIMEOUT);
    Ok(exit)
}

impl Session {
    fn spawn(&self, work: impl FnOnce(Arc<Self>) + Send + 'static) {
        self.this.upgrade().map(|session| thread::spawn(move || work(session)));
    }

    fn read_client(&self, limit: usize) {
        let client = &self.context.client;
        client.serve(limit, |incoming| match incoming {
            Incoming::Request(request) => {
                let ticket = request.ticket;
                match Call::of(request) {
                    Some(call) => self.handle(Event::Request(call)),
                    None => client.fail(ticket, code::METHOD_NOT_FOUND, "Method not found"),
                }
            }
            Incoming::Cancelled(ticket) => self.cancel(ticket),
        });
        client.drain(|| self.machine.locked().0.is_starting());
        let _ = self.end.send((Exit::Yes, "closed"));
    }

    fn cancel(&self, ticket: u64) {
        self.handle(Event::Cancelled(ticket));
        let server = self.machine.locked().0.view().server.clone();
        if server.is_some_and(|server| server.peer.cancel(ticket)) {
            let fields = json!({"call": ticket, "outcome": "cancelled"});
            self.context.reporter.log_event("mcp.result", &fields);
        }
    }

    fn handle(&self, event: Event<Call, Arc<View>>) {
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
    fn step(&self, event: Event<Call, Arc<View>>) -> Vec<Action<Call, Arc<View>>> {
        let (machine, follower) = &mut *self.machine.locked();
        let (now, mut actions) = (Instant::now(), Vec::new());
        if matches!(event, Event::Request(_) | Event::Alarm)
            && (follower.as_mut().is_some_and(Follower::has_changed)
                | self.context.code.has_changed())
        {
            actions = machine.step(Event::PolicyChanged, now);
        }
        actions.append(&mut machine.step(event, now));
        actions
    }

    fn perform(&self, action: Action<Call, Arc<View>>) {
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
        if let ("resources/subscribe" | "resources/unsubscribe", Some(uri)) =
            (request.method.as_str(), request.fields().string("uri"))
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

    /// The view, if calls go to this server now.
    fn view_of(&self, server: &Server) -> Option<Arc<View>> {
        let (machine, _) = &*self.machine.locked();
        machine.is_serving(server.id).then(|| Arc::clone(machine.view()))
    }
}

impl Observer for Session {
    fn notice(&self, server: &Server, method: &str, params: Option<&str>) {
        if Topic::of_method(method).is_some() {
            self.handle(Event::ListChanged);
        }
        // Nothing of a server's passes before its pin has been checked.
        if let Some(view) = self.view_of(server).filter(|view| view.refusal.is_none()) {
            self.notices.pass(&self.context, &view.policy, server, method, params.unwrap_or("{}"));
        }
    }

    fn elicit(&self, server: &Server, id: &str, params: &str) -> bool {
        // Nothing says which call a legacy request belongs to, so it is taken for the latest.
        let calls =
            server.peer.waiting_ids().into_iter().filter(|it| self.context.client.is_open(*it));
        let Some((ticket, view)) = calls.max().zip(self.view_of(server)) else { return false };
        if self.has_open_form.swap(true, Ordering::AcqRel) {
            return false;
        }
        let (id, params) = (id.to_owned(), params.to_owned());
        self.spawn(move |session| {
            let (context, forms) = (&session.context, &session.forms);
            let Some(server) = &view.server else { return };
            let filled =
                Inputs { context, view: &view, server, forms, ticket, first_ticket: ticket }
                    .fill_form(&params);
            let filled = filled.map_err(|error| {
                context.reporter.warn(format_args!("{error:#}"));
                error_object(code::INVALID_PARAMS, "The form was not put to the user")
            });
            session.has_open_form.store(false, Ordering::Release);
            server.peer.respond(&id, filled.as_deref().map_err(String::as_str));
        });
        true
    }

    fn wants_host(&self, server: &Server, grant: HostGrant) {
        let (view, spec) = (Arc::clone(self.machine.locked().0.view()), server.proxy.spec());
        let grant = grant.with_implied_keys(&spec);
        let question =
            Question::about_host(&spec, grant.clone(), self.context.caller.actor.clone());
        if self.asker.ask(&view, None, &question).is_ok() {
            server.proxy.grant(&grant);
            self.handle(Event::PolicyChanged);
        }
    }

    fn ended(&self, server: &Server, ending: &Ending) {
        // The end of a server that is starting or being stopped is reported by that job.
        if self.view_of(server).is_some() {
            self.context.reporter.warn(format_args!("will be restarted: {}", ending.for_person()));
        }
        let end = match (ending.is_stale, server.was_of_use()) {
            (true, _) => End::Stale,
            (false, true) => End::Late,
            (false, false) => End::Early,
        };
        self.handle(Event::ServerEnded(server.id, end));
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
            Route::Resources | Route::LogLevel => Need::ServerIfRunning,
            Route::Server => Need::Server,
        }
    }

    fn awaits_new_lists(&self, view: &Arc<View>) -> bool {
        view.spec().entry.dev
    }

    fn is_offered(&self, view: &Arc<View>) -> bool {
        view.refusal.is_none() && checks::is_offered(&self.request, &view.served)
    }
}
