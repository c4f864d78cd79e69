//! The parts of a session that stay the same across restarts and changes of policy.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::code_watch::CodeWatch;
use super::cursors::Cursors;
use super::grants::SessionGrants;
use super::reporter::Reporter;
use crate::mcp::protocol::Downstream;
use crate::policy::config::{Name, Role};

/// On whose behalf a session runs.
pub struct Caller {
    pub role: Role,
    pub actor: Option<String>,
    pub session: Name,
    /// Show the server's stderr only if it fails.
    pub quiet: bool,
}

pub struct Context {
    pub caller: Caller,
    pub client: Downstream,
    pub reporter: Arc<Reporter>,
    pub cursors: Cursors,
    pub code: CodeWatch,
    pub grants: SessionGrants,
    /// The server was restarted, and the model has not been told yet.
    pub has_lost_state: AtomicBool,
}

impl Context {
    pub fn origin(&self) -> String {
        origin_of(self.reporter.name.as_str())
    }
}

/// The tag on everything that a server wrote.
pub fn origin_of(server: &str) -> String {
    format!("external:mcp:{server}")
}
