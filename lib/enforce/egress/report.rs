//! The proxy's events, on its standard output.

use std::collections::HashSet;
use std::sync::Mutex;

use super::http::{Rejection, Target};
use crate::base::cli::output;
use crate::os::Locked;
use crate::policy::events::Event;

const NOTICES: usize = 100;

pub struct Report {
    pub server: String,
    noticed: Mutex<HashSet<String>>,
}

impl Report {
    pub fn new(server: String) -> Self {
        Self { server, noticed: Mutex::default() }
    }

    pub fn allowed(&self, method: &str, target: &Target, reason: &str) {
        self.attempt(method, Some(target), true, reason);
    }

    /// A 502 is the host's failure, not a refusal.
    pub fn rejected(&self, method: &str, target: Option<&Target>, rejection: &Rejection) {
        let Rejection { status, reason } = rejection;
        self.attempt(method, target, *status == 502, reason);
        if let (502, Some(Target { host, port, .. })) = (status, target) {
            self.notice(format!("{host} port {port}: {reason}"));
        }
    }

    /// Tells the person once.
    pub fn notice(&self, text: String) {
        let mut noticed = self.noticed.locked();
        if noticed.len() < NOTICES && noticed.insert(text.clone()) {
            self.send(&Event::Notice { server: self.server.clone(), text });
        }
    }

    pub fn send(&self, event: &Event) {
        // What cannot be reported must not happen.
        if let Err(error) = output::print_json(event) {
            output::say(format_args!("{error:#}"));
            std::process::exit(2);
        }
    }

    fn attempt(&self, method: &str, target: Option<&Target>, allowed: bool, reason: &str) {
        self.send(&Event::Egress {
            server: self.server.clone(),
            method: method.to_owned(),
            host: target.map_or("-".to_owned(), |target| target.host.to_string()),
            port: target.map_or(0, |target| target.port),
            allowed,
            reason: reason.to_owned(),
        });
    }
}
