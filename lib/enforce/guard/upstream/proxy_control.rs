//! The guard's orders to its server's proxy. They go back along the socket of the step's events.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::enforce::credentials;
use crate::enforce::egress::{Order, Rules};
use crate::os::Locked;
use crate::policy::config::OnUnlisted;
use crate::policy::hosts::HostGrant;
use crate::policy::spec::Spec;

const TIMEOUT: Duration = Duration::from_secs(5);

pub struct ProxyControl {
    socket: Mutex<UnixStream>,
    /// The spec whose rules the proxy was last sent, and the number of updates so far.
    sent: Mutex<(Spec, u64)>,
    /// How many updates were applied; `None` once one was not.
    applied: Mutex<Option<u64>>,
    answered: Condvar,
}

impl ProxyControl {
    /// Sends the first order. Call it before the step starts, which looks for that order only once.
    pub fn attach(socket: UnixStream, spec: &Spec) -> io::Result<Self> {
        socket.set_write_timeout(Some(TIMEOUT))?;
        let this = Self {
            socket: Mutex::new(socket),
            sent: Mutex::new((spec.clone(), 0)),
            applied: Mutex::new(Some(0)),
            answered: Condvar::new(),
        };
        let asks = spec.entry.on_unlisted == OnUnlisted::Ask;
        this.send(&Order::Attach { server: spec.name().clone(), asks })?;
        Ok(this)
    }

    /// Gives the proxy the hosts and bindings of `spec`, and waits until they are in force.
    /// False if that takes a restart.
    pub fn follow(&self, spec: &Spec) -> bool {
        self.update(|current| current.clone_from(spec))
    }

    /// Adds a grant to what the proxy has. Unlike a reload, this works while the server is starting.
    pub fn grant(&self, grant: &HostGrant) -> bool {
        self.update(|current| grant.add_for_session(current))
    }

    fn update(&self, change: impl FnOnce(&mut Spec)) -> bool {
        let mut sent = self.sent.locked();
        let (spec, count) = &mut *sent;
        let mut next = spec.clone();
        change(&mut next);
        // A server that holds a key could send it to a new host before any call is checked.
        let verdicts = credentials::verdicts(&next, &next.bindings);
        let gains_host = next.entry.hosts().iter().any(|host| !spec.entry.hosts().contains(host));
        if gains_host && credentials::first_refusal(&verdicts).is_some() {
            return false;
        }
        let rules = Rules::of(&next);
        if rules != Rules::of(spec) {
            *count += 1;
            if self.send(&Order::Update(rules)).is_err() {
                self.record_answer(false);
            }
        }
        *spec = next;
        let is_pending = |applied: &mut Option<u64>| applied.is_some_and(|done| done < *count);
        let waited = self.answered.wait_timeout_while(self.applied.locked(), TIMEOUT, is_pending);
        *waited.unwrap_or_else(PoisonError::into_inner).0 == Some(*count)
    }

    /// The spec that the proxy follows now.
    pub fn spec(&self) -> Spec {
        self.sent.locked().0.clone()
    }

    pub fn record_answer(&self, is_applied: bool) {
        let mut applied = self.applied.locked();
        *applied = applied.filter(|_| is_applied).map(|done| done + 1);
        self.answered.notify_all();
    }

    pub fn resume(&self, id: u64) {
        // It fails only if the step has ended, and then no connection waits.
        let _ = self.send(&Order::Resume { id });
    }

    fn send(&self, order: &Order) -> io::Result<()> {
        self.socket.locked().write_all((serde_json::to_string(order)? + "\n").as_bytes())
    }
}
