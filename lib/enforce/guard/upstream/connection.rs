//! A server that has been started and greeted.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};

use super::launch::ServerCommand;
use super::listing;
use super::opening::{Greeting, Stuck, greet};
use super::server::{Observer, Server, TransportError};
use super::slot::Slot;
use crate::base::json::ObjectWriter;
use crate::base::secrets::shapes;
use crate::enforce::guard::reporter::Reporter;
use crate::mcp::manifest::Manifest;
use crate::mcp::protocol::Revision;
use crate::policy::spec::Spec;

/// A start is repeated for a legacy server, and when a protected file was replaced meanwhile.
const STARTS: usize = 6;

pub struct Connection {
    pub server: Arc<Server>,
    pub greeting: Greeting,
    /// A step reported a sandbox or a remote transport for it.
    pub is_confined: bool,
    is_new: bool,
}

/// Starts the server in `slot` and greets it. After a failure it is stopped, unless it is a
/// transport whose server may still come up.
pub fn connect(
    spec: &Spec,
    command: &ServerCommand,
    reporter: &Arc<Reporter>,
    observer: &Arc<dyn Observer>,
    slot: &Slot,
) -> Result<Connection> {
    let mut last_spoken = spec.approval.as_ref().map(|approval| approval.protocol);
    for _ in 0..STARTS {
        let server = slot.fill(|| Server::spawn(spec, command, reporter, Arc::clone(observer)))?;
        // The scanners are built while the sandbox starts, since its report waits for them.
        shapes::prepare();
        let scanner = reporter.scanner().map_err(Stuck::Because);
        let failure = match scanner.and_then(|_| greet(&server, spec, last_spoken)) {
            Ok(greeting) => return Ok(Connection::new(server, greeting)),
            Err(Stuck::Because(error)) if error.is::<TransportError>() => return Err(error),
            Err(failure) => failure,
        };
        let ending = server.stop();
        match failure {
            // Some legacy servers exit on a first request that they do not know.
            Stuck::Ended
                if ending.step_failure.is_none() && last_spoken.is_none_or(Revision::is_modern) =>
            {
                last_spoken = Some(Revision::NEWEST_LEGACY);
            }
            Stuck::Ended if ending.is_stale => {}
            Stuck::Ended => return Err(ending.explain(spec, &ending.for_person())),
            Stuck::Because(error) => {
                return Err(ending.explain(spec, &format!("{error:#}{}", ending.quoted_stderr())));
            }
        }
    }
    bail!("a protected file was replaced during each of {STARTS} starts")
}

/// Opens a new session through a transport that is running.
pub fn open(server: Arc<Server>, spec: &Spec) -> Result<Connection> {
    let approved = spec.approval.as_ref().map(|approval| approval.protocol);
    match greet(&server, spec, server.revision().or(approved)) {
        Ok(greeting) => Ok(Connection::new(server, greeting)),
        Err(Stuck::Ended) => Err(anyhow!("it has ended")),
        Err(Stuck::Because(error)) => Err(error),
    }
}

impl Connection {
    fn new(server: Arc<Server>, greeting: Greeting) -> Self {
        Self { is_confined: server.is_confined(), server, greeting, is_new: true }
    }

    /// A modern server announces changes only to a client that listens.
    pub fn listen_for_changes(&self) {
        if self.server.is_modern() && !self.greeting.announces.is_empty() {
            let mut filter = ObjectWriter::new();
            for topic in &self.greeting.announces {
                filter.json(topic.filter_key(), "true");
            }
            self.server.listen(filter.finish());
        }
    }

    /// Whether its manifest has not been read since the greeting.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    pub fn read_manifest(&mut self, timeout: Duration) -> Result<Manifest> {
        let manifest = listing::read_manifest(&self.server, &self.greeting, !self.is_new, timeout)?;
        ensure!(!self.server.has_ended(), "it has ended");
        self.is_new = false;
        Ok(manifest)
    }
}
