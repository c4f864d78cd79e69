//! `mcp-run`'s handle on `mcp-egress`. It starts the process at the first connection, so that a server
//! that never uses the network has none, and relays between that process and the guard.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::listener::bind_for_all_users;
use super::policy::{Order, Policy, Ready, Rules};
use crate::base::places;
use crate::os::{Locked, fd, socket};
use crate::policy::config::Network;
use crate::policy::events::{Event, Events};

/// Dropping it ends the proxy.
pub struct ProxyHandle {
    shared: Arc<Shared>,
    /// The guard's orders after its first.
    orders: Option<BufReader<UnixStream>>,
    /// Closing this ends the wait for the first connection.
    stop_waiting: Option<UnixStream>,
}

struct Shared {
    events: Events,
    /// The guard's first order, if there is a guard.
    attach: Option<Order>,
    state: Mutex<State>,
}

enum State {
    Waiting(Box<Policy>, UnixListener),
    Running(Process),
    Ended,
}

impl ProxyHandle {
    pub(super) fn new(policy: Policy, socket: &Path, events: &Events) -> Result<Self> {
        let mut orders = events.guard().map(BufReader::new);
        let attach = orders.as_mut().and_then(read_order).filter(
            |first| matches!(first, Order::Attach { server, .. } if *server == policy.server),
        );
        let state = Mutex::new(State::Waiting(Box::new(policy), bind_for_all_users(socket)?));
        let orders = orders.filter(|_| attach.is_some());
        let shared = Arc::new(Shared { events: events.clone(), attach, state });
        Ok(Self { shared, orders, stop_waiting: None })
    }

    pub(super) fn start(&self) -> Result<Ready> {
        self.shared.start()
    }

    /// Serves the sandbox and the guard from now on. `can_serve` tells whether the sandbox, as it was
    /// made, can reach the hosts of a new list.
    pub fn serve(&mut self, can_serve: impl Fn(&Network) -> bool + Send + 'static) -> Result<()> {
        if let Some(mut orders) = self.orders.take() {
            let shared = Arc::clone(&self.shared);
            thread::Builder::new().spawn(move || {
                while let Some(order) = read_order(&mut orders) {
                    shared.pass_on(order, &can_serve);
                }
            })?;
        }
        if let State::Waiting(policy, listener) = &*self.shared.state.locked() {
            let (shared, server) = (Arc::clone(&self.shared), policy.server.to_string());
            let (listener, (stop, stopped)) = (listener.try_clone()?, UnixStream::pair()?);
            self.stop_waiting = Some(stop);
            thread::Builder::new().spawn(move || {
                if fd::readable([Some(stopped.as_fd()), Some(listener.as_fd())], None)
                    == [false, true]
                    && let Err(error) = shared.start()
                {
                    let text = format!("it has no network, since its proxy failed: {error:#}");
                    shared.events.send(&Event::Notice { server, text });
                }
            })?;
        }
        Ok(())
    }
}

impl Drop for ProxyHandle {
    fn drop(&mut self) {
        let last = std::mem::replace(&mut *self.shared.state.locked(), State::Ended);
        drop(last);
    }
}

impl Shared {
    fn start(&self) -> Result<Ready> {
        let mut state = self.state.locked();
        let State::Waiting(policy, listener) = std::mem::replace(&mut *state, State::Ended) else {
            return Ok(Ready::default());
        };
        let mut process = Process::spawn(listener)?;
        write_line(&process.input, &policy).context("mcp-egress ended at once")?;
        write_line(&process.input, &self.attach).context("mcp-egress ended at once")?;
        let ready = process.await_ready(policy.server.to_string(), self.events.clone())?;
        *state = State::Running(process);
        Ok(ready)
    }

    fn pass_on(&self, order: Order, can_serve: impl Fn(&Network) -> bool) {
        let applied = match (&mut *self.state.locked(), order) {
            (_, Order::Update(rules)) if !can_serve(&rules.allow) => false,
            (State::Running(process), order) if write_line(&process.input, &order).is_ok() => {
                return;
            }
            (State::Waiting(policy, _), Order::Update(Rules { allow, private_network, .. })) => {
                (policy.allow, policy.private_network) = (allow, private_network);
                true
            }
            (_, Order::Update(_)) => false,
            _ => return,
        };
        self.events.send(&Event::Updated { applied });
    }
}

fn read_order(orders: &mut impl BufRead) -> Option<Order> {
    serde_json::from_str(&orders.lines().next()?.ok()?).ok()
}

fn write_line(mut to: &UnixStream, message: &impl Serialize) -> Result<()> {
    Ok(to.write_all((serde_json::to_string(message)? + "\n").as_bytes())?)
}

struct Process {
    child: Child,
    /// The proxy stops when this closes, however this process ends.
    input: UnixStream,
    is_wanted: Arc<AtomicBool>,
    relay: Option<JoinHandle<()>>,
}

impl Process {
    fn spawn(listener: UnixListener) -> Result<Self> {
        let (input, theirs) = UnixStream::pair()?;
        let mut command = Command::new(places::sibling("mcp-egress")?);
        let number = fd::pass_to(&mut command, listener);
        command.arg(format!("--socket-fd={number}")).env_remove(Events::VARIABLE);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).stderr(Stdio::null());
        let child = command.spawn().context("cannot start mcp-egress")?;
        Ok(Self { child, input, is_wanted: Arc::new(true.into()), relay: None })
    }

    /// Reads the proxy's first line, and from then on passes its events to `events`.
    fn await_ready(&mut self, server: String, events: Events) -> Result<Ready> {
        let mut output = BufReader::new(self.child.stdout.take().context("no output")?).lines();
        let first = output.next().transpose()?.unwrap_or_default();
        match serde_json::from_str(&first) {
            Ok(Event::Ready { .. }) => {}
            Ok(Event::Failed { reason, .. }) => bail!("{reason}"),
            _ => bail!("mcp-egress ended before it was ready"),
        }
        let is_wanted = Arc::clone(&self.is_wanted);
        self.relay = Some(thread::Builder::new().spawn(move || {
            let lines = output.map_while(Result::ok);
            lines
                .filter_map(|line| serde_json::from_str(&line).ok())
                .for_each(|it| events.send(&it));
            if is_wanted.load(Ordering::Relaxed) {
                let text = "its proxy has ended, so it has no network any more".to_owned();
                events.send(&Event::Notice { server, text });
            }
        })?);
        Ok(serde_json::from_str(&first)?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.is_wanted.store(false, Ordering::Relaxed);
        socket::hang_up(&self.input);
        // A proxy that is not ready yet may be waiting for a credential's command, so it is killed.
        if self.relay.take().is_none_or(|relay| relay.join().is_err()) {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}
