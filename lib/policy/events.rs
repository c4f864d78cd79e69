//! What a step reports beside its main stream: JSON lines on `--events-fd`.
//!
//! Readers ignore events and fields that they do not know. No event holds a credential, an
//! argument, a URL's path or a header.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::config::{Name, Position};
use crate::base::cli::output;
use crate::base::net::Host;
use crate::os::{self, Locked};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event")]
pub enum Event {
    /// The server is about to run. It is sent before the server can write anything.
    #[serde(rename = "runtime.started")]
    RuntimeStarted {
        server: String,
        runtime: String,
        confined: bool,
        /// Default limits that this runtime cannot enforce here, in words.
        #[serde(default)]
        unenforced: Vec<String>,
    },
    /// The transport to a remote server is about to read its first message.
    #[serde(rename = "remote.started")]
    RemoteStarted { server: String, host: String },
    /// The server hit a limit: `memory`, `pids` or `cpus`, with its value in words.
    #[serde(rename = "limit.reached")]
    LimitReached { server: String, limit: String, value: String },
    /// The step itself failed, as opposed to the server. The reason is for the user.
    #[serde(rename = "step.failed")]
    Failed { server: String, reason: String },
    /// Some of the files that the sandbox protects, each with its inode. It precedes `runtime.started`.
    #[serde(rename = "sandbox.protects")]
    SandboxProtects { server: String, files: Vec<(String, u64)> },
    /// The sandbox is being stopped, because the host replaced a file that it protects. A new one
    /// would protect the new file.
    #[serde(rename = "sandbox.stale")]
    SandboxStale { server: String },
    /// Something that the user should know. It never reaches the model.
    #[serde(rename = "notice")]
    Notice { server: String, text: String },
    /// The proxy accepts connections.
    #[serde(rename = "ready")]
    Ready { listen: String },
    /// One attempt to reach a host. A DNS look-up has port 0.
    #[serde(rename = "mcp.egress")]
    Egress {
        server: String,
        method: String,
        host: String,
        port: u16,
        allowed: bool,
        reason: String,
    },
    /// One look-up of a credential's binding.
    #[serde(rename = "egress.check")]
    BindingChecked {
        server: String,
        class: String,
        host: String,
        method: String,
        position: String,
        allowed: bool,
        reason: String,
    },
    /// A connection waits until the guard has read every earlier event, and has asked the person
    /// about `question` if there is one. Only a guard is sent this.
    #[serde(rename = "egress.paused")]
    Paused { id: u64, question: Option<HostGrant> },
    /// The answer to a guard's new rules. If they are not `applied`, they need a new sandbox.
    #[serde(rename = "egress.updated")]
    Updated { applied: bool },
    /// A remote server has forgotten the session.
    #[serde(rename = "session.expired")]
    SessionExpired { server: String },
    #[serde(other)]
    Unknown,
}

/// What a yes to a question about a host allows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostGrant {
    pub host: Host,
    pub port: u16,
    /// The server may reach the host already, so only the keys are new.
    pub reachable: bool,
    pub keys: Vec<KeyGrant>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KeyGrant {
    pub credential: Name,
    /// Where a request carries its stand-in, or `env:NAME` if the server holds the key itself.
    pub position: Position,
}

impl Event {
    /// What the user is told of this event, if anything.
    pub fn for_person(&self) -> Option<String> {
        Some(match self {
            Self::RuntimeStarted { server, confined: false, .. } => {
                format!("{server}: UNCONFINED: it runs as a host process, with all your access")
            }
            Self::RuntimeStarted { server, runtime, unenforced, .. } if unenforced.is_empty() => {
                format!("{server}: confined by {runtime}")
            }
            Self::RuntimeStarted { server, runtime, unenforced, .. } => {
                format!("{server}: confined by {runtime}; not in force: {}", unenforced.join(", "))
            }
            Self::LimitReached { server, limit, value } => {
                format!(
                    "{server}: met its {limit} limit of {value}; `{limit}` in its entry sets it"
                )
            }
            Self::Failed { server, reason } => format!("{server}: {reason}"),
            Self::Notice { server, text } => format!("{server}: {text}"),
            Self::Egress { server, host, port: 0, allowed: false, reason, .. } if host != "-" => {
                format!("{server}: refused to look up {host}: {reason}")
            }
            // The proxy could not read which host was meant.
            Self::Egress { server, port: 0, allowed: false, reason, .. } => {
                format!("{server}: refused a request: {reason}")
            }
            Self::Egress { server, host, port, allowed: false, reason, .. } => {
                format!("{server}: refused a connection to {host} port {port}: {reason}")
            }
            _ => return None,
        })
    }
}

/// Where a step sends its events. With no descriptor, those meant for the user go to stderr.
#[derive(Clone, Default)]
pub struct Events(Option<Arc<Mutex<File>>>);

impl Events {
    /// The variable that holds the default of `--events-fd`. A guard uses it to get events from a
    /// custom command line.
    pub const VARIABLE: &str = "MCP_CONFINE_EVENTS_FD";

    /// Takes over the descriptor and marks it close-on-exec, so that a server cannot forge events.
    pub fn open(descriptor: Option<i32>) -> Result<Self> {
        let Some(descriptor) = descriptor else { return Ok(Self(None)) };
        let file = os::fd::adopt(descriptor)
            .with_context(|| format!("--events-fd {descriptor} is not an open descriptor"))?;
        Ok(Self(Some(Arc::new(Mutex::new(file.into())))))
    }

    /// The descriptor as a socket, if a guard is at its other end. A guard writes to it first.
    pub fn guard(&self) -> Option<UnixStream> {
        let socket = UnixStream::from(OwnedFd::from(self.0.as_ref()?.locked().try_clone().ok()?));
        let has_spoken = os::fd::wait_readable(socket.as_fd(), Some(Duration::ZERO));
        (has_spoken && socket.local_addr().is_ok()).then_some(socket)
    }

    pub fn send(&self, event: &Event) {
        let delivered = self.0.as_ref().is_some_and(|file| {
            serde_json::to_string(event)
                .is_ok_and(|line| file.locked().write_all((line + "\n").as_bytes()).is_ok())
        });
        if !delivered && let Some(message) = event.for_person() {
            output::say(message);
        }
    }
}
