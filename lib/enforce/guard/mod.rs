//! The guard: one server's pin and call checks, between a client and that server.
//!
//! A call takes two threads: the client's reader checks it and writes it to the server, and the
//! server's reader cleans the reply and writes it to the client. Whatever can take long, such as a
//! start, a pin check or a confirm, happens on another thread while the call is held.

mod admission;
mod calls;
mod dispatch;
mod known;
mod live;
mod notices;
mod offer;
mod phases;
mod provenance;
mod results;
mod state;
mod supervisor;
mod upstream;
mod witness;

use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread;

use anyhow::Result;
use serde_json::json;

pub use live::{Live, read_live};
pub use offer::RESULTS_ARE_DATA;
pub use upstream::ServerCommand;

use crate::base::cli::Exit;
use crate::enforce::credentials::LiveBindings;
use crate::mcp::protocol::{Downstream, Incoming};
use crate::os::{self, Locked};
use crate::policy::config::{Name, Role};
use crate::policy::spec::Spec;
use state::{Call, Phase, State};
use witness::Witness;

/// On whose behalf a session runs.
pub struct Caller {
    pub role: Role,
    pub actor: Option<String>,
    pub session: Name,
    /// Show the server's stderr only if it fails.
    pub quiet: bool,
}

struct Guard {
    spec: Spec,
    command: ServerCommand,
    caller: Caller,
    client: Downstream,
    witness: Arc<Witness>,
    bindings: LiveBindings,
    provenance: provenance::Provenance,
    confirms: calls::Confirms,
    cursors: calls::Cursors,
    notices: notices::Notices,
    state: Mutex<State>,
    has_task: Condvar,
    end: mpsc::Sender<(Exit, &'static str)>,
}

/// Serves the client on stdio until it leaves, a signal comes, or drift stops the session.
pub fn serve(spec: Spec, command: ServerCommand, caller: Caller) -> Result<Exit> {
    let start = json!({"purpose": "session", "workspace": spec.places.workspace, "role": caller.role, "actor": caller.actor});
    let (end, ended) = mpsc::channel();
    // Every thread uses it until the process ends.
    let guard: &'static Guard = Box::leak(Box::new(Guard {
        witness: Arc::new(Witness::begin(&spec, &caller.session, &start)?),
        client: Downstream::on_stdio()?,
        bindings: LiveBindings::of(&spec),
        provenance: provenance::Provenance::new(&spec),
        confirms: calls::Confirms::default(),
        cursors: calls::Cursors::default(),
        notices: notices::Notices::default(),
        state: Mutex::new(State::new()),
        has_task: Condvar::new(),
        spec,
        command,
        caller,
        end,
    }));
    os::process::on_termination(|| guard.end(Exit::Yes, "signalled"))?;
    thread::spawn(|| guard.supervise());
    thread::spawn(|| {
        guard.client.serve(guard.spec.settings.max_message(), |incoming| match incoming {
            Incoming::Request(request) => guard.dispatch(Call::new(request)),
            Incoming::Cancelled(ticket) => guard.cancel(ticket),
        });
        guard.client.drain(|| guard.state.locked().phase == Phase::Starting);
        guard.end(Exit::Yes, "closed");
    });

    let (exit, outcome) = ended.recv()?;
    guard.close("failed", "the session has ended");
    guard.stop_server();
    guard.witness.end(outcome);
    Ok(exit)
}

impl Guard {
    fn end(&self, exit: Exit, outcome: &'static str) {
        let _ = self.end.send((exit, outcome));
    }

    fn origin(&self) -> String {
        origin_of(self.spec.name().as_str())
    }
}

/// The tag on everything that a server wrote.
pub fn origin_of(server: &str) -> String {
    format!("external:mcp:{server}")
}
