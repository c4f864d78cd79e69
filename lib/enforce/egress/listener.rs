//! Accepting connections, each on a thread of its own.

use std::fs::{self, Permissions};
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::socket::{setsockopt, sockopt};

use super::http::Rejection;
use super::stream::Reader;
use super::{Gate, connection_thread, conversation};
use crate::base::input_limits::PROXY_CONNECTIONS;
use crate::os::socket;

/// Threads that stay after their connection, so that the next one need not wait for a new thread.
const SPARE_THREADS: usize = 4;

pub enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener),
}

impl Listener {
    pub fn on_address(address: &str) -> Result<Self> {
        let listener =
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        socket::lengthen_queue(&listener)?;
        // Its connections inherit this.
        setsockopt(&listener, sockopt::TcpNoDelay, &true)?;
        Ok(Self::Tcp(listener))
    }

    /// Any user may connect, since a container's may differ: the folder decides who gets there.
    pub fn on_socket(path: &Path) -> Result<Self> {
        let is_socket = path.symlink_metadata().is_ok_and(|status| status.file_type().is_socket());
        let is_refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
        let listen = || -> io::Result<_> {
            if is_socket && socket::connect_unix(path).is_err_and(is_refused) {
                fs::remove_file(path)?;
            }
            let listener = socket::bind_unix(path)?;
            fs::set_permissions(path, Permissions::from_mode(0o666))?;
            Ok(Self::Unix(listener))
        };
        listen().with_context(|| format!("cannot listen on {}", path.display()))
    }

    pub fn address(&self) -> Option<SocketAddr> {
        match self {
            Self::Tcp(listener) => listener.local_addr().ok(),
            Self::Unix(_) => None,
        }
    }

    /// Returns at once, and serves until the process ends.
    pub fn serve(self, gate: &'static Gate) -> Result<()> {
        socket::allow_descriptors(4 * PROXY_CONNECTIONS)?;
        let pool = Pool { listener: self, gate, waiting: 0.into(), serving: 0.into() };
        Ok(Arc::new(pool).add_thread()?)
    }

    fn accept(&self) -> io::Result<OwnedFd> {
        match self {
            Self::Tcp(listener) => Ok(listener.accept()?.0.into()),
            Self::Unix(listener) => Ok(listener.accept()?.0.into()),
        }
    }
}

struct Pool {
    listener: Listener,
    gate: &'static Gate,
    waiting: AtomicUsize,
    serving: AtomicUsize,
}

impl Pool {
    fn add_thread(self: &Arc<Self>) -> io::Result<()> {
        let pool = Arc::clone(self);
        self.waiting.fetch_add(1, SeqCst);
        connection_thread().spawn(move || pool.work()).map(drop).inspect_err(|_| {
            self.waiting.fetch_sub(1, SeqCst);
        })
    }

    fn work(self: Arc<Self>) {
        let add_one = |limit| move |count| (count < limit).then_some(count + 1);
        loop {
            let Ok(client) = self.listener.accept().map(Reader::new) else {
                // Out of descriptors, most likely, until a connection ends.
                thread::sleep(Duration::from_millis(20));
                continue;
            };
            if self.serving.fetch_update(SeqCst, SeqCst, add_one(PROXY_CONNECTIONS)).is_err() {
                let reason = format!("it has reached the limit of {PROXY_CONNECTIONS} connections");
                self.turn_away(&client, reason);
                continue;
            }
            let is_last = self.waiting.fetch_sub(1, SeqCst) == 1;
            match if is_last { self.add_thread() } else { Ok(()) } {
                Ok(()) => conversation::serve(self.gate, client),
                // With nobody left to accept, later connections would wait and never learn why.
                Err(error) => self.turn_away(&client, format!("no thread can be started: {error}")),
            }
            self.serving.fetch_sub(1, SeqCst);
            if self.waiting.fetch_update(SeqCst, SeqCst, add_one(SPARE_THREADS)).is_err() {
                return;
            }
        }
    }

    fn turn_away(&self, client: &Reader, reason: String) {
        let rejection = Rejection::new(503, reason);
        self.gate.report.rejected("-", None, &rejection);
        let _ = client.stream.send(&rejection.to_bytes());
    }
}
