//! Where all that is not for the model goes: the person's stderr and the server's log.

use std::collections::HashSet;
use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::known::Known;
use crate::audit::Log;
use crate::cli::output;
use crate::config::Name;
use crate::events::Event;
use crate::spec::Spec;
use crate::sys::Locked;

/// After so many connection attempts the log only counts, so that a server cannot fill the disk.
const LOGGED_ATTEMPTS: u64 = 1_000;
const DISTINCT_NOTICES: usize = 100;

pub struct Witness {
    pub name: Name,
    pub log: Log,
    pub known: Known,
    attempts: Mutex<Attempts>,
    refused_connections: AtomicU64,
    said: Mutex<HashSet<String>>,
}

#[derive(Default, Serialize)]
struct Attempts {
    #[serde(skip)]
    logged: u64,
    unlogged_allowed: u64,
    unlogged_refused: u64,
}

impl Witness {
    pub fn begin(spec: &Spec, session: &Name, start: &impl Serialize) -> Result<Self> {
        Ok(Self {
            name: spec.name().clone(),
            log: Log::begin(&spec.places, spec.name(), session, start)?,
            known: Known::new(spec),
            attempts: Mutex::default(),
            refused_connections: AtomicU64::new(0),
            said: Mutex::default(),
        })
    }

    pub fn tell(&self, message: impl Display) {
        self.say(&format!("{}: {message}", self.name));
    }

    pub fn tell_once(&self, message: impl Display) {
        self.say_once(format!("{}: {message}", self.name));
    }

    fn say(&self, line: &str) {
        output::say_or_drop(self.known.hide(line.trim_end()));
    }

    fn say_once(&self, line: String) {
        let mut said = self.said.locked();
        if said.len() < DISTINCT_NOTICES && said.insert(line.clone()) {
            self.say(&line);
        }
    }

    /// Logs something that has happened already, so a failure can only be reported.
    pub fn note(&self, event: &str, fields: &impl Serialize) {
        self.report_failure(self.log.record(event, fields));
    }

    fn report_failure(&self, logged: Result<()>) {
        if let Err(error) = logged {
            self.tell_once(format_args!("{error:#}"));
        }
    }

    /// Takes in an event of a step.
    pub fn observe(&self, event: &Event) {
        match event {
            Event::RuntimeStarted { runtime, confined, unenforced, .. } => {
                self.note(
                    "server.start",
                    &json!({"runtime": runtime, "confined": confined, "unenforced": unenforced}),
                );
            }
            Event::RemoteStarted { host, .. } => {
                self.note("server.start", &json!({"runtime": "http", "host": host}))
            }
            Event::Egress { .. } => self.count_attempt(event),
            Event::BindingChecked { .. } => self.report_failure(self.log.record_event(event)),
            _ => {}
        }
        // A step's failure is told with the end of the server, which follows it.
        if let Some(line) = event.for_person().filter(|_| !matches!(event, Event::Failed { .. })) {
            self.say_once(line);
        }
    }

    fn count_attempt(&self, event: &Event) {
        let mut event = event.clone();
        let Event::Egress { host, reason, allowed, .. } = &mut event else { return };
        // The server chooses the name that it asks for, and could put a key in it.
        (*host, *reason) = (self.known.hide(host), self.known.hide(reason));
        self.refused_connections.fetch_add(u64::from(!*allowed), Ordering::Relaxed);
        let mut attempts = self.attempts.locked();
        match (attempts.logged < LOGGED_ATTEMPTS, *allowed) {
            (true, _) => {
                attempts.logged += 1;
                self.report_failure(self.log.record_event(&event));
            }
            (false, true) => attempts.unlogged_allowed += 1,
            (false, false) => attempts.unlogged_refused += 1,
        }
    }

    pub fn refused_connections(&self) -> u64 {
        self.refused_connections.load(Ordering::Relaxed)
    }

    pub fn end(&self, outcome: &str) {
        let attempts = self.attempts.locked();
        let mut fields = json!({"outcome": outcome});
        if attempts.unlogged_allowed + attempts.unlogged_refused > 0 {
            fields["egress"] = json!(*attempts);
        }
        self.report_failure(self.log.end(&fields));
    }
}
