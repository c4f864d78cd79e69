//! The proxy's events, on its standard output.

use std::collections::{HashMap, HashSet};
use std::panic::Location;
use std::sync::Mutex;
use std::time::Duration;

use super::Seen;
use super::http::{Rejection, Target};
use crate::base::cli::output;
use crate::os::Locked;
use crate::policy::events::Event;

const NOTICES: usize = 100;
/// Every new kind of attempt is logged. Past so many each one waits, or a server could fill the disk.
const UNPACED_KINDS: usize = 10_000;
const PACE: Duration = Duration::from_millis(100);

pub struct Report {
    pub server: String,
    noticed: Mutex<HashMap<&'static Location<'static>, HashSet<String>>>,
    seen: Mutex<Seen>,
    kinds: Mutex<usize>,
}

impl Report {
    pub fn new(server: String) -> Self {
        Self { server, noticed: Mutex::default(), seen: Mutex::default(), kinds: Mutex::default() }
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

    /// Tells the person once. Limited per call site, so one noisy notice cannot hide others.
    #[track_caller]
    pub fn notice(&self, text: String) {
        let mut all = self.noticed.locked();
        let noticed = all.entry(Location::caller()).or_default();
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
        let event = Event::Egress {
            server: self.server.clone(),
            method: method.to_owned(),
            host: target.map_or("-".to_owned(), |target| target.host.to_string()),
            port: target.map_or(0, |target| target.port),
            allowed,
            reason: reason.to_owned(),
        };
        self.send(&event);
        if self.seen.locked().is_new(&event) {
            let mut kinds = self.kinds.locked();
            *kinds += 1;
            if *kinds > UNPACED_KINDS {
                std::thread::sleep(PACE);
            }
        }
    }
}
