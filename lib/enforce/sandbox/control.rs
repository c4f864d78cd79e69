//! The one connection between `mcp-run` and `mcp-init`.
//!
//! It carries the server's standard streams, environment and secrets, so that no runtime sees
//! them. It is also the lifeline: when it ends or fails, `mcp-init` ends everything inside.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::view::Identity;
use crate::base::input_limits::MIB;
use crate::base::net::BEFORE_NAMES;
use crate::os::rights::Right;

const MESSAGE_BYTES: usize = 16 * MIB;

/// In the failure of an `mcp-init` that is not allowed to mount its overlays.
pub const CANNOT_MOUNT: &str = "mcp-init cannot mount";
/// In the failure of an `mcp-init` whose sandbox cannot be given [`NameRange::PublicLooking`].
pub const CANNOT_ROUTE: &str = "mcp-init cannot add a route";

/// What `mcp-run` sends, after the three standard streams.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum InitCommand {
    Prepare(InitSetup),
    /// Starts the server. None of its code runs before this.
    Start(Program),
    Terminate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Isolation {
    /// The runtime has made namespaces. Landlock is added if the kernel has it.
    Namespaces,
    /// Landlock and the filter are all there is.
    Landlock,
    /// A Seatbelt profile, on macOS.
    Seatbelt,
    None,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InitSetup {
    pub isolation: Isolation,
    pub highest_landlock_level: u32,
    pub grants: Vec<Grant>,
    /// What `mcp-init` mounts over itself, outer paths first.
    pub overlays: Vec<Grant>,
    /// What the server may not create, and the folders in which it may not create settings.
    pub reserved: Vec<AnyPath>,
    pub projects: Vec<AnyPath>,
    /// Absent if the server's logs are not diverted.
    pub logs: Option<LogSetup>,
    /// Whether changes of mode and time are checked against `grants`.
    pub brokered: bool,
    /// A file that the person owns. Inside, its owner must be the server's user, or the engine has
    /// mapped users wrongly.
    pub owned_file: Option<PathBuf>,
    pub proxy_socket: PathBuf,
    pub forwards: Vec<Forward>,
    pub dns: Dns,
    pub range: NameRange,
    /// Whether `mcp-init` looks at each connection before the server opens it.
    pub watches_connections: bool,
}

/// Where the logs that a server writes beside its code are diverted from, and to.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogSetup {
    /// Folders, each with whether it is code. The innermost decides, and of equal ones the last.
    pub regions: Vec<(AnyPath, bool)>,
    pub home: AnyPath,
}

/// The addresses that stand for names inside a sandbox. They lead only to the proxy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum NameRange {
    #[default]
    Loopback,
    /// A server that guards against request forgery refuses every range that is set aside, so this
    /// is an ordinary one that is not in public use.
    PublicLooking,
}

impl NameRange {
    pub fn first_octet(self) -> u8 {
        if self == Self::Loopback { 127 } else { BEFORE_NAMES.octets()[0] }
    }

    pub fn holds(self, address: IpAddr) -> bool {
        matches!(address, IpAddr::V4(it) if it.octets()[0] == self.first_octet())
    }

    /// Listed names get the addresses after this one.
    pub fn before_listed(self) -> Ipv4Addr {
        Ipv4Addr::new(self.first_octet(), BEFORE_NAMES.octets()[1], 0, 0)
    }

    /// Names that are looked up get the addresses after this one.
    pub fn before_looked_up(self) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.before_listed().to_bits() + (1 << 16))
    }
}

/// What `mcp-init` does with a DNS query. It never sends one on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dns {
    /// Nothing listens for queries.
    #[default]
    Off,
    /// The proxy is told the name, so that a refusal is logged. No name gets an address.
    Report,
    /// Likewise, and a name that the proxy accepts gets an address that leads there.
    Answer,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub path: AnyPath,
    pub right: Right,
    /// The file that must be at the path. If there is none, a missing path is skipped.
    pub identity: Option<Identity>,
}

/// A path that need not be UTF-8. It is sent percent-encoded.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct AnyPath(pub PathBuf);

impl From<String> for AnyPath {
    fn from(text: String) -> Self {
        Self(OsString::from_vec(percent_decode_str(&text).collect()).into())
    }
}

impl From<AnyPath> for String {
    fn from(path: AnyPath) -> Self {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
        percent_encode(path.0.as_os_str().as_bytes(), ESCAPED).to_string()
    }
}

/// An address inside, whose connections go to the proxy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forward {
    pub listen: SocketAddr,
    /// The `host:port` to ask a tunnel to. Without it, the client speaks to the proxy itself.
    pub tunnel: Option<String>,
}

/// What to start. It has no `Debug`, because `env` holds secrets.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub folder: Option<PathBuf>,
    pub data_bytes: Option<u64>,
    pub processes: Option<u64>,
}

/// What `mcp-init` answers.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum InitReply {
    Ready {
        landlock_level: u32,
        /// What is lost because the broker cannot do all of its work here, and why.
        broker_gap: Option<String>,
    },
    Failed(String),
    /// The server has exited. Its other processes live until the connection ends, to be measured.
    Exited {
        wait_status: i32,
        peak_bytes: u64,
    },
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    socket.write_all(&[&(body.len() as u32).to_le_bytes()[..], &body].concat())
}

pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    if length > MESSAGE_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut body = vec![0; length];
    socket.read_exact(&mut body)?;
    // The parser's own message could quote a secret.
    serde_json::from_slice(&body)
        .map_err(|_| io::Error::other("mcp-run and mcp-init are of different releases"))
}
