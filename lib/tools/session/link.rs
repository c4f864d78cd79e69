//! A guard as a child, with this process as its client.

use std::process::{ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use crate::base::input_limits::LOCK_BYTES;
use crate::mcp::protocol::{Peer, Revision, Unasked};
use crate::os::Locked;
use crate::os::process::{Watched, describe_exit};

pub struct Link {
    pub peer: Arc<Peer>,
    process: Watched,
    output: Mutex<Option<ChildStdout>>,
}

impl Link {
    pub fn spawn(mut guard: Command) -> Result<Self> {
        let mut child = guard
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start mcp-guard")?;
        let peer = Peer::new(child.stdin.take().context("the guard has no input")?)?;
        Ok(Self { peer, output: Mutex::new(child.stdout.take()), process: Watched::new(child) })
    }

    /// The params of the `initialize` that a guard is sent.
    pub fn greeting(revision: Revision, can_elicit: bool) -> String {
        let capabilities = if can_elicit { json!({"elicitation": {}}) } else { json!({}) };
        json!({"protocolVersion": revision.min(Revision::NEWEST_LEGACY), "capabilities": capabilities}).to_string()
    }

    /// Reads the guard's output until it ends. The guard has already limited each message.
    pub fn run(&self, unasked: impl FnMut(Unasked)) -> ExitStatus {
        let output = self.output.locked().take();
        if let Some(output) = output {
            self.peer.read(output, 4 * LOCK_BYTES, unasked);
        }
        let status = self.process.reap();
        self.peer.close(&format!("has lost its guard, which {}", describe_exit(status)));
        status
    }

    /// Tells the guard to stop its server and close its log.
    pub fn stop(&self) {
        self.process.stop(Duration::ZERO);
    }
}
