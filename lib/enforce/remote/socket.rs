//! ureq's connections, made by our own dialer: it checks the address that it dials, and knows the
//! person's proxy and CA roots.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Duration;
use std::{fmt, thread};

use anyhow::{Context, Result};
use rustls::{ClientConnection, StreamOwned};
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, ShutdownHandle, Transport,
};
use url::Url;

use super::timeout::Timeout;
use crate::base::input_limits::KIB;
use crate::base::net::{self, Host, Reach, tls};
use crate::os::{Locked, fd};

/// The size limit of a response's headers.
pub const HEAD_BYTES: usize = 32 * KIB;
const PACKET_BYTES: usize = 16 * KIB;
/// Longer than the dialer's own limits, so that its more exact error comes first.
const DIAL_TIME: Duration = Duration::from_secs(60);

/// A resolver that does nothing. ureq would resolve the name for every request, even on an open
/// connection.
#[derive(Debug)]
pub struct NoLookup;

impl Resolver for NoLookup {
    fn resolve(
        &self,
        _: &Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        Ok(self.empty())
    }
}

#[derive(Debug)]
pub struct Dialer {
    pub reach: Reach,
    pub timeout: Arc<Mutex<Timeout>>,
}

impl Connector for Dialer {
    type Out = Socket;

    /// Connects. Only its errors are `ureq::Error::Other`, which therefore means that nothing was
    /// sent.
    fn connect(
        &self,
        details: &ConnectionDetails,
        _: Option<()>,
    ) -> Result<Option<Socket>, ureq::Error> {
        let not_connected = |error| ureq::Error::Other(format!("cannot connect: {error:#}").into());
        self.open(details).map(Some).map_err(not_connected)
    }
}

impl Dialer {
    fn open(&self, details: &ConnectionDetails) -> Result<Socket> {
        let url: Url = details.uri.to_string().parse()?;
        let (host, tcp) = self.dial(&url)?;
        let tcp = Arc::new(tcp);
        (details.register_shutdown)(Arc::downgrade(&tcp) as Weak<dyn ShutdownHandle>)?;
        let timed = Timed { tcp: Arc::clone(&tcp), timeout: Arc::clone(&self.timeout) };
        Ok(Socket {
            stream: match details.needs_tls() {
                true => Stream::Tls(Box::new(shake_hands(&host, timed)?)),
                false => Stream::Plain(timed),
            },
            tcp,
            buffers: LazyBuffers::new(HEAD_BYTES + KIB, PACKET_BYTES),
            unsent: Vec::new(),
            has_write_failed: false,
        })
    }

    /// Opens the TCP connection on another thread, since a DNS look-up cannot be given a time-out.
    fn dial(&self, url: &Url) -> Result<(Host, TcpStream)> {
        let (host, consent) = self.reach.check(url)?;
        let port = url.port_or_known_default().context("the URL has no port")?;
        let timeout = *self.timeout.locked();
        let time = timeout.left()?.unwrap_or(DIAL_TIME);
        let (done, outcome) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let dialer = net::Dialer::from_environment();
            done.send(dialer.connect(&host, port, consent, false).map(|(stream, _)| (host, stream)))
        })?;
        Ok(outcome.recv_timeout(time).map_err(|_| timeout.spent())??)
    }
}

fn shake_hands(host: &Host, mut timed: Timed) -> Result<StreamOwned<ClientConnection, Timed>> {
    let mut connection = tls::client_of(host)?;
    while connection.is_handshaking() {
        connection.complete_io(&mut timed).map_err(tls::explain_failure).context("TLS failed")?;
    }
    Ok(StreamOwned::new(connection, timed))
}

/// A socket that enforces the time-out. It lies below TLS, so a record sent byte by byte cannot
/// outlast it.
struct Timed {
    tcp: Arc<TcpStream>,
    timeout: Arc<Mutex<Timeout>>,
}

impl Timed {
    fn in_time(
        &self,
        set_timeout: fn(&TcpStream, Option<Duration>) -> io::Result<()>,
        mut transfer: impl FnMut(&TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            let timeout = *self.timeout.locked();
            set_timeout(&self.tcp, timeout.left()?)?;
            match transfer(&self.tcp) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    return Err(timeout.spent());
                }
                outcome => return outcome,
            }
        }
    }
}

impl Read for Timed {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.in_time(TcpStream::set_read_timeout, |mut tcp| tcp.read(into))
    }
}

impl Write for Timed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.in_time(TcpStream::set_write_timeout, |mut tcp| tcp.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Stream {
    Plain(Timed),
    Tls(Box<StreamOwned<ClientConnection, Timed>>),
}

pub struct Socket {
    stream: Stream,
    tcp: Arc<TcpStream>,
    buffers: LazyBuffers,
    /// A request's head waits here for its body, so that both leave in one packet.
    unsent: Vec<u8>,
    has_write_failed: bool,
}

impl Socket {
    /// Writes the buffered request. A failure is left for the next read to report, since a server
    /// that rejects a large request may hang up early, and its answer says more than the write
    /// error.
    fn send_unsent(&mut self) {
        if !self.unsent.is_empty() && !self.has_write_failed {
            let written = match &mut self.stream {
                Stream::Plain(plain) => plain.write_all(&self.unsent),
                Stream::Tls(tls) => tls.write_all(&self.unsent).and_then(|()| tls.flush()),
            };
            self.has_write_failed = written.is_err();
        }
        self.unsent.clear();
    }
}

impl Transport for Socket {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        self.unsent.extend_from_slice(&self.buffers.output()[..amount]);
        if self.unsent.len() >= PACKET_BYTES {
            self.send_unsent();
        }
        Ok(())
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, ureq::Error> {
        self.send_unsent();
        let into = self.buffers.input_append_buf();
        let amount = match &mut self.stream {
            Stream::Plain(plain) => plain.read(into)?,
            Stream::Tls(tls) => tls.read(into)?,
        };
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    /// Whether an idle connection can be reused. Anything to read means that the server is closing
    /// it.
    fn is_open(&mut self) -> bool {
        !self.has_write_failed && !fd::wait_readable(self.tcp.as_fd(), Some(Duration::ZERO))
    }

    fn is_tls(&self) -> bool {
        matches!(self.stream, Stream::Tls(_))
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.tcp.fmt(f)
    }
}
