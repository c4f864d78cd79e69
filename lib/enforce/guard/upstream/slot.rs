//! Holds the one server process of a guard, so that another thread can stop it even while it starts.

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};

use super::server::Server;
use crate::enforce::guard::reporter::Reporter;
use crate::os::Locked;

#[derive(Default)]
pub struct Slot(Mutex<Held>);

#[derive(Default)]
struct Held {
    server: Option<Arc<Server>>,
    is_closed: bool,
}

impl Slot {
    pub fn server(&self) -> Option<Arc<Server>> {
        self.0.locked().server.clone()
    }

    pub(super) fn fill(&self, spawn: impl FnOnce() -> Result<Arc<Server>>) -> Result<Arc<Server>> {
        let mut held = self.0.locked();
        ensure!(!held.is_closed, "the session has ended");
        Ok(Arc::clone(held.server.insert(spawn()?)))
    }

    /// Stops the server, and shows the end of its stderr unless `quiet`. One that had ended by
    /// itself has been reported already.
    pub fn stop(&self, reporter: &Reporter, quiet: bool) {
        let Some(server) = self.server() else { return };
        let was_running = !server.has_ended();
        let stderr = server.stop().quoted_stderr();
        if self.0.locked().server.take().is_some() && was_running && !quiet && !stderr.is_empty() {
            reporter.tell(format_args!("stopped{stderr}"));
        }
    }

    /// Stops the server, and lets no other start.
    pub fn close(&self, reporter: &Reporter, quiet: bool) {
        self.0.locked().is_closed = true;
        self.stop(reporter, quiet);
    }
}
