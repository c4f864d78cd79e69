//! A session from its start to its end, and the reading of the client's messages.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::actions::Session;
use crate::base::cli::Exit;
use crate::enforce::guard::asking::Asker;
use crate::enforce::guard::call::Call;
use crate::enforce::guard::context::{Caller, Context};
use crate::enforce::guard::inputs::Forms;
use crate::enforce::guard::lifecycle::{Event, Lifecycle};
use crate::enforce::guard::notices::Notices;
use crate::enforce::guard::reload::Follower;
use crate::enforce::guard::reporter::Reporter;
use crate::enforce::guard::subscriptions::Subscriptions;
use crate::enforce::guard::supervisor::Supervisor;
use crate::enforce::guard::upstream::{ServerCommand, Slot};
use crate::enforce::guard::view::View;
use crate::mcp::protocol::{Downstream, Incoming, code};
use crate::os::{self, Locked};
use crate::policy::managed;
use crate::policy::spec::Spec;

/// How long the end of a session waits for a client that has stopped reading.
const FINAL_WRITE_TIMEOUT: Duration = Duration::from_millis(500);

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
    let mut policies = managed::stamps();
    session.handle(Event::PolicyChanged);
    session.spawn(move |session| session.read_client(limit));

    // This thread never writes to the client, so a full pipe cannot keep the server alive.
    let (exit, outcome) = loop {
        match ended.recv_timeout(Follower::INTERVAL) {
            Ok(end) => break end,
            Err(_) => session.handle(Event::Alarm),
        }
        // A managed policy may appear at any time, and holds even for a spec that is not followed.
        if std::mem::replace(&mut policies, managed::stamps()) != policies {
            session.handle(Event::PolicyChanged);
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
}
