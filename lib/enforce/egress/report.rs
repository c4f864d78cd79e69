//! The proxy's events, on its standard output.

use std::collections::{HashMap, HashSet};
use std::panic::Location;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use super::http::{Rejection, Target};
use super::seen::Seen;
use crate::base::cli::output;
use crate::os::Locked;
use crate::policy::events::Event;
use crate::policy::hosts::HostGrant;

const NOTICES: usize = 100;
/// After this many different attempts, each new one is slowed, so that the log cannot fill the disk.
const UNPACED_KINDS: usize = 10_000;
const PACE: Duration = Duration::from_millis(100);

pub struct Report {
    pub server: String,
    noticed: Mutex<HashMap<&'static Location<'static>, HashSet<String>>>,
    seen: Mutex<Seen>,
    kinds: Mutex<usize>,
    /// `None` until a guard attaches.
    paused: Mutex<Option<Paused>>,
}

/// The connections that wait for the guard. Dropping a sender wakes its connection.
#[derive(Default)]
struct Paused {
    last_id: u64,
    waiting: HashMap<u64, mpsc::Sender<()>>,
}

impl Report {
    pub fn new(server: String) -> Self {
        let (noticed, seen, kinds, paused) = Default::default();
        Self { server, noticed, seen, kinds, paused }
    }

    pub fn attach_guard(&self) {
        self.paused.locked().get_or_insert_default();
    }

    /// Blocks until the guard, if there is one, has read all events and dealt with the question.
    pub fn wait_for_guard(&self, question: Option<HostGrant>) {
        let (sender, resumed) = mpsc::channel();
        let id = self.paused.locked().as_mut().map(|paused| {
            paused.last_id += 1;
            paused.waiting.insert(paused.last_id, sender);
            paused.last_id
        });
        if let Some(id) = id {
            self.send(&Event::Paused { id, question });
            let _ = resumed.recv();
        }
    }

    pub fn resume(&self, id: u64) {
        self.paused.locked().as_mut().map(|paused| paused.waiting.remove(&id));
    }

    pub fn allowed(&self, method: &str, target: &Target, reason: &str) {
        self.attempt(method, Some(target), true, reason);
    }

    /// Reports an answer that the proxy gives itself. A 502 counts as allowed, since the host failed.
    pub fn rejected(&self, method: &str, target: Option<&Target>, rejection: &Rejection) {
        let Rejection { status, reason } = rejection;
        self.attempt(method, target, *status == 502, reason);
        if let (502, Some(Target { host, port, .. })) = (status, target) {
            self.notice(format!("{host} port {port}: {reason}"));
        } else if *status == 403 {
            // The guard must know of a refusal before the server can fail a call over it.
            self.wait_for_guard(None);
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
        // Nothing may pass unlogged, so the proxy ends if it cannot report.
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
