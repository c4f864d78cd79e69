//! What `mcp-run` gets for one server: its credentials, and a running `mcp-egress`.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, bail};
use secrecy::{ExposeSecret, SecretString};

use super::policy::{KeyUse, Policy, Ready, StandIns};
use crate::base::{net, places};
use crate::enforce::credentials;
use crate::policy::config::{CredentialUse, Position};
use crate::policy::events::{Event, Events};
use crate::policy::spec::Spec;

/// The variables by which common clients are pointed at a CA bundle.
pub const CA_VARIABLES: [&str; 7] = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "DENO_CERT",
];

/// Dropping it ends the proxy.
#[derive(Default)]
pub struct Supply {
    /// The server's credentials: real values, or stand-ins.
    pub variables: Vec<(String, SecretString)>,
    /// The authorities that the server should trust, as PEM, if it has a network.
    pub ca_bundle: Option<String>,
    _proxy: Option<Running>,
}

/// Checks the bindings, reads the credentials, and starts a proxy on `socket` if the entry has a
/// network. The socket is open to every user, so its folder must not be.
pub fn supply(spec: &Spec, socket: Option<&Path>, events: &Events) -> Result<Supply> {
    if let Some(reason) = credentials::first_refusal(&credentials::verdicts(spec, &spec.bindings)) {
        bail!("{reason}");
    }
    assemble(spec, spec.entry.credential_uses(), socket, events)
}

/// The same network, for a program that runs in the server's place.
pub fn supply_without_credentials(
    spec: &Spec,
    socket: Option<&Path>,
    events: &Events,
) -> Result<Supply> {
    assemble(spec, Vec::new(), socket, events)
}

fn assemble(
    spec: &Spec,
    uses: Vec<CredentialUse>,
    socket: Option<&Path>,
    events: &Events,
) -> Result<Supply> {
    let mut supply = Supply::default();
    let mut keys = Vec::new();
    for CredentialUse { name, position, stand_in } in uses {
        let credential = spec.credential(&name)?;
        if stand_in {
            keys.push(KeyUse { credential: credential.clone(), position });
        } else {
            let value = credentials::fetch(&spec.places, credential)?;
            if value.expose_secret().trim() != value.expose_secret() {
                let text = format!("`{name}` begins or ends with white space, which is passed on");
                events.send(&Event::Notice { server: spec.name().to_string(), text });
            }
            supply.variables.push((variable_at(position)?, value));
        }
    }
    if spec.entry.network.is_none() {
        return Ok(supply);
    }

    let policy = Policy {
        server: spec.name().clone(),
        allow: spec.entry.network.clone(),
        private_network: spec.entry.private_network.clone(),
        stand_ins: (!keys.is_empty()).then(|| StandIns {
            places: spec.places.clone(),
            bindings: spec.bindings.clone(),
            keys,
        }),
    };
    let mut proxy = Running::start(&policy, socket.context("the proxy has no socket")?)?;
    // Read while the proxy starts.
    let roots = net::ca_bundle()?;
    let ready = proxy.await_ready(spec.name().to_string(), events.clone())?;
    for (position, stand_in) in ready.stand_ins {
        supply.variables.push((variable_at(position)?, stand_in.into()));
    }
    Ok(Supply { ca_bundle: Some(ready.ca + &roots), _proxy: Some(proxy), ..supply })
}

fn variable_at(position: Position) -> Result<String> {
    match position {
        Position::Env(variable) => Ok(variable),
        other => bail!("a local server cannot be given a credential at {other}"),
    }
}

struct Running {
    process: Child,
    /// The proxy's input. It stops when this closes, however this process ends.
    lifeline: UnixStream,
    is_wanted: Arc<AtomicBool>,
    relay: Option<JoinHandle<()>>,
}

impl Running {
    fn start(policy: &Policy, socket: &Path) -> Result<Self> {
        let (lifeline, input) = UnixStream::pair()?;
        let process = Command::new(places::sibling("mcp-egress")?)
            .arg("--socket")
            .arg(socket)
            .env_remove(Events::VARIABLE)
            .stdin(OwnedFd::from(input))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start mcp-egress")?;
        let mut proxy = Self { process, lifeline, is_wanted: Arc::new(true.into()), relay: None };
        let line = serde_json::to_string(policy)? + "\n";
        proxy.lifeline.write_all(line.as_bytes()).context("mcp-egress ended at once")?;
        Ok(proxy)
    }

    /// From then on its events are passed to `events`.
    fn await_ready(&mut self, server: String, events: Events) -> Result<Ready> {
        let mut output = BufReader::new(self.process.stdout.take().context("no output")?);
        let mut first = String::new();
        output.read_line(&mut first)?;
        match serde_json::from_str(&first) {
            Ok(Event::Ready { .. }) => {}
            Ok(Event::Failed { reason, .. }) => bail!("{reason}"),
            _ => bail!("mcp-egress ended before it was ready"),
        }
        let is_wanted = Arc::clone(&self.is_wanted);
        self.relay = Some(thread::spawn(move || {
            relay_events(output, &events);
            if is_wanted.load(Ordering::Relaxed) {
                let text = "its proxy has ended, so it has no network any more".to_owned();
                events.send(&Event::Notice { server, text });
            }
        }));
        Ok(serde_json::from_str(&first)?)
    }
}

fn relay_events(output: BufReader<ChildStdout>, events: &Events) {
    for line in output.lines().map_while(Result::ok) {
        if let Ok(event) = serde_json::from_str(&line) {
            events.send(&event);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.is_wanted.store(false, Ordering::Relaxed);
        crate::os::socket::hang_up(&self.lifeline);
        // One that is not ready yet may be waiting for a credential's command.
        if self.relay.take().is_none_or(|relay| relay.join().is_err()) {
            let _ = self.process.kill();
        }
        let _ = self.process.wait();
    }
}
