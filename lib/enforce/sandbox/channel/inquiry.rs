//! What `mcp-run` would look up for itself, if the container ran on its own kernel.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::enforce::sandbox::control::AnyPath;
use crate::enforce::sandbox::resources::{Holds, Limits};
use crate::enforce::sandbox::view::Stamp;
use crate::os::native;

/// The relay's first message.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Greeting {
    /// A mount is on a file system that shares the host's folders with a virtual machine.
    pub has_shares: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Question {
    Stamps(Vec<AnyPath>),
    /// Which limits hold. From then on, the relay watches them.
    Limits {
        limits: Limits,
        counts_processes: bool,
    },
    /// The server has ended: which limits did it meet?
    Met {
        crash_bytes: Option<u64>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Answer {
    Stamps(Vec<Option<Stamp>>),
    Limits(Holds),
    Met(Vec<String>),
    /// Sent unasked.
    MetSoFar(Vec<String>),
}

/// Where `mcp-init` finds the relay's socket for the proxy. The socket has no name that the server
/// could replace, so this leads through the second descriptor that the relay hands over.
pub fn relayed_proxy_socket() -> PathBuf {
    format!("/proc/self/fd/{}", native::FIRST_HANDED + 1).into()
}
