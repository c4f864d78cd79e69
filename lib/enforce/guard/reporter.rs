//! Reports to the person's stderr and to the server's log. Nothing here reaches the model.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::secret_index::SecretIndex;
use crate::base::cli::{output, progress};
use crate::base::secrets::Scanner;
use crate::enforce::egress::Seen;
use crate::enforce::log::Log;
use crate::os::Locked;
use crate::policy::config::Name;
use crate::policy::events::Event;
use crate::policy::spec::Spec;

/// After so many attempts, repeats are only counted, so that a server cannot fill the disk.
const LOGGED_ATTEMPTS: u64 = 1_000;
const MESSAGES_OF_A_KIND: usize = 30;
/// The limit on notices. It is higher than the steps' own limits together.
const NOTICES: usize = 1_000;

pub struct Reporter {
    pub name: Name,
    pub log: Log,
    pub secrets: SecretIndex,
    connections: Attempts,
    binding_checks: Attempts,
    said: Mutex<HashMap<&'static Location<'static>, HashSet<String>>>,
}

/// Allowed and refused ones are counted apart, so that a busy server's refusal is still logged.
#[derive(Default)]
struct Attempts {
    allowed: AtomicU64,
    refused: AtomicU64,
    unlogged: [AtomicU64; 2],
    seen: Mutex<Seen>,
}

impl Attempts {
    /// Counts one, and tells whether it is still to be logged.
    fn count(&self, event: &Event, allowed: bool) -> bool {
        let counter = if allowed { &self.allowed } else { &self.refused };
        let is_early = counter.fetch_add(1, Ordering::Relaxed) < LOGGED_ATTEMPTS;
        let is_logged = self.seen.locked().is_new(event) || is_early;
        self.unlogged[usize::from(allowed)].fetch_add(u64::from(!is_logged), Ordering::Relaxed);
        is_logged
    }

    fn unlogged(&self) -> Option<Value> {
        let [refused, allowed] = self.unlogged.each_ref().map(|it| it.load(Ordering::Relaxed));
        (allowed + refused > 0)
            .then(|| json!({"unlogged_allowed": allowed, "unlogged_refused": refused}))
    }
}

impl Reporter {
    pub fn begin(spec: &Spec, session: &Name, start: &impl Serialize) -> Result<Self> {
        Ok(Self {
            name: spec.name().clone(),
            log: Log::begin(&spec.places, spec.name(), session, start)?,
            secrets: SecretIndex::new(spec),
            connections: Attempts::default(),
            binding_checks: Attempts::default(),
            said: Mutex::default(),
        })
    }

    /// The known secrets. The person and the log are told of any that cannot be read.
    pub fn scanner(&self) -> Result<Arc<Scanner>> {
        let scanner = self.secrets.scanner()?;
        for text in self.secrets.gaps() {
            self.observe(&Event::Notice { server: self.name.to_string(), text });
        }
        Ok(scanner)
    }

    pub fn tell(&self, message: impl Display) {
        self.say(&format!("{}: {message}", self.name));
    }

    /// Tells the person each distinct message once. It is rate-limited per call site, so one noisy
    /// warning cannot hide others.
    #[track_caller]
    pub fn warn(&self, message: impl Display) {
        self.say_once(format!("{}: {message}", self.name), MESSAGES_OF_A_KIND);
    }

    fn say(&self, line: &str) {
        output::say_or_drop(self.secrets.hide(line.trim_end()));
    }

    /// Prints a line unless it is a repeat or its call site is past `limit`. True if it was printed.
    #[track_caller]
    fn say_once(&self, line: String, limit: usize) -> bool {
        let mut all = self.said.locked();
        let said = all.entry(Location::caller()).or_default();
        if said.len() > limit || !said.insert(line.clone()) {
            return false;
        }
        let left_out =
            if said.len() > limit { " (more messages of this kind are left out)" } else { "" };
        self.say(&format!("{line}{left_out}"));
        true
    }

    /// Logs something that has already happened. A failure to log it can only be reported.
    pub fn log_event(&self, event: &str, fields: &impl Serialize) {
        self.report_failure(self.log.record(event, fields));
    }

    fn report_failure(&self, logged: Result<()>) {
        if let Err(error) = logged {
            self.warn(format_args!("{error:#}"));
        }
    }

    /// Logs an event of a step, and tells the person if it is meant for them.
    pub fn observe(&self, event: &Event) {
        match event {
            Event::RuntimeStarted { runtime, confined, unenforced, .. } => {
                self.log_event(
                    "server.start",
                    &json!({"runtime": runtime, "confined": confined, "unenforced": unenforced}),
                );
            }
            Event::RemoteStarted { host, .. } => {
                self.log_event("server.start", &json!({"runtime": "http", "host": host}))
            }
            Event::Egress { allowed, .. } if self.connections.count(event, *allowed) => {
                self.log_connection(event)
            }
            Event::BindingChecked { allowed, .. } if self.binding_checks.count(event, *allowed) => {
                self.report_failure(self.log.record_event(event))
            }
            _ => {}
        }
        let Some(line) = event.for_person() else { return };
        match event {
            // It is told with the end of the server, which follows it.
            Event::Failed { .. } => {}
            // The review that shows progress also shows the runtime, and what is not in force.
            Event::RuntimeStarted { confined: true, .. } if progress::show(&line) => {}
            Event::Egress { .. } => _ = self.say_once(line, MESSAGES_OF_A_KIND),
            Event::Notice { text, .. } => {
                if self.say_once(line, NOTICES) {
                    self.log_event("notice", &json!({"text": self.secrets.hide(text)}));
                }
            }
            _ => _ = self.say_once(line, MESSAGES_OF_A_KIND),
        }
    }

    fn log_connection(&self, event: &Event) {
        let mut event = event.clone();
        if let Event::Egress { method, host, reason, .. } = &mut event {
            *method = self.secrets.hide(method);
            // The server chooses the name that it asks for, and could put a key in it.
            (*host, *reason) = (self.secrets.hide(host), self.secrets.hide(reason));
        }
        self.report_failure(self.log.record_event(&event));
    }

    pub fn refused_connections(&self) -> u64 {
        self.connections.refused.load(Ordering::Relaxed)
    }

    pub fn end(&self, outcome: &str) {
        let mut fields = json!({"outcome": outcome});
        for (key, attempts) in [("egress", &self.connections), ("checks", &self.binding_checks)] {
            if let Some(counts) = attempts.unlogged() {
                fields[key] = counts;
            }
        }
        self.report_failure(self.log.end(&fields));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_hides_no_new_host_port_or_refusal() {
        let attempts = Attempts::default();
        let is_logged = |host: &str, port, allowed| {
            let (server, method, reason) = ("s".into(), "CONNECT".into(), "why".into());
            let event = Event::Egress { server, method, host: host.into(), port, allowed, reason };
            attempts.count(&event, allowed)
        };
        for allowed in [true, false] {
            assert_eq!((0..1_005).filter(|_| is_logged("a.test", 443, allowed)).count(), 1_000);
            assert!(is_logged("b.test", 443, allowed) && is_logged("a.test", 80, allowed));
        }
        assert_eq!(
            attempts.unlogged(),
            Some(json!({"unlogged_allowed": 5, "unlogged_refused": 5}))
        );
    }
}
