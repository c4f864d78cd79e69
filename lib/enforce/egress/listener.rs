//! Accepting connections, each on a thread of its own.

use std::fs::{self, Permissions};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;
use std::{io, iter};

use anyhow::{Context, Result};
use nix::sys::socket::{setsockopt, sockopt};

use super::conversation::Conversation;
use super::http::Rejection;
use super::proxy::Proxy;
use super::stream::Reader;
use super::{connection_thread, tunnel};
use crate::base::input_limits::PROXY_CONNECTIONS;
use crate::base::worker_pool::{self, Job};
use crate::os::socket;

/// Threads that stay after their connection, so that the next one need not wait for a new thread.
const SPARE_THREADS: usize = 4;

/// How many accepted connections this process has open.
static OPEN: AtomicUsize = AtomicUsize::new(0);

pub enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener),
}

impl Listener {
    pub fn on_address(address: &str) -> Result<Self> {
        let listener =
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        socket::lengthen_queue(&listener)?;
        // Accepted connections inherit this option.
        setsockopt(&listener, sockopt::TcpNoDelay, &true)?;
        Ok(Self::Tcp(listener))
    }

    pub fn on_socket(path: &Path) -> Result<Self> {
        bind_for_all_users(path).map(Self::Unix)
    }

    pub fn address(&self) -> Option<SocketAddr> {
        match self {
            Self::Tcp(listener) => listener.local_addr().ok(),
            Self::Unix(_) => None,
        }
    }

    /// Returns at once, and serves until the process ends.
    pub fn serve(self, proxy: &'static Proxy) -> Result<()> {
        socket::allow_descriptors(4 * PROXY_CONNECTIONS)?;
        let connections = iter::repeat_with(move || self.admit(proxy)).flatten();
        Ok(worker_pool::run_all(connections, SPARE_THREADS, connection_thread)?)
    }

    /// Accepts one connection, and turns it away if too many are open.
    fn admit(&self, proxy: &'static Proxy) -> Option<Accepted> {
        // An error most likely means that descriptors have run out, until a connection ends.
        let client =
            self.accept().inspect_err(|_| thread::sleep(Duration::from_millis(20))).ok()?;
        let accepted = Accepted { proxy, client: Reader::new(client) };
        if OPEN.fetch_add(1, SeqCst) < PROXY_CONNECTIONS {
            return Some(accepted);
        }
        accepted.turn_away(format!("it has reached the limit of {PROXY_CONNECTIONS} connections"));
        None
    }

    fn accept(&self) -> io::Result<OwnedFd> {
        match self {
            Self::Tcp(listener) => Ok(listener.accept()?.0.into()),
            Self::Unix(listener) => Ok(listener.accept()?.0.into()),
        }
    }
}

/// Listens on a socket that is open to every user, since a container may run as another one. The
/// permissions of its folder decide who can connect.
pub fn bind_for_all_users(path: &Path) -> Result<UnixListener> {
    let is_socket = path.symlink_metadata().is_ok_and(|status| status.file_type().is_socket());
    let is_refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    let listen = || -> io::Result<_> {
        if is_socket && socket::connect_unix(path).is_err_and(is_refused) {
            fs::remove_file(path)?;
        }
        let listener = socket::bind_unix(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
        Ok(listener)
    };
    listen().with_context(|| format!("cannot listen on {}", path.display()))
}

struct Accepted {
    proxy: &'static Proxy,
    client: Reader,
}

impl Job for Accepted {
    fn run(self) {
        if let Some((client, connect)) =
            Conversation::new(self.proxy, self.client, None, None).run()
        {
            tunnel::serve(self.proxy, client, &connect);
        }
        OPEN.fetch_sub(1, SeqCst);
    }

    fn refuse(self, cause: io::Error) {
        self.turn_away(format!("no thread can be started: {cause}"));
    }
}

impl Accepted {
    fn turn_away(self, reason: String) {
        let rejection = Rejection::new(503, reason);
        self.proxy.report.rejected("-", None, &rejection);
        let _ = self.client.stream.send(&rejection.to_bytes());
        OPEN.fetch_sub(1, SeqCst);
    }
}
