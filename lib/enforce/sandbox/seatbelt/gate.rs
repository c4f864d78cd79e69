//! The loopback port that leads to a sandbox's proxy.
//!
//! Every process of the machine can connect to it. So a connection reaches the proxy only if its
//! first request has this run's password.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use crate::base::digest::random_hex;
use crate::base::input_limits::{KIB, PROXY_CONNECTIONS};
use crate::os::{fd, socket};

/// Above the proxy's own limit, so that it is the proxy that refuses, and says so.
const MOST_CONNECTIONS: usize = PROXY_CONNECTIONS + 16;
const HEAD_BYTES: usize = 64 * KIB;
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const REFUSAL: &[u8] = b"HTTP/1.1 407 Proxy Authentication Required\r\n\
    Proxy-Authenticate: Basic realm=\"mcp-egress\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

pub struct Gate {
    pub address: SocketAddr,
    /// `user:password`, as it stands in a URL.
    pub login: String,
    pub listeners: Vec<TcpListener>,
}

impl Gate {
    /// Takes a port in both address families. The profile allows both, so another program's
    /// listener on either would be open to the server.
    pub fn open() -> Result<Self> {
        for _ in 0..100 {
            let v4 = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let address = v4.local_addr()?;
            let listeners = match TcpListener::bind((Ipv6Addr::LOCALHOST, address.port())) {
                Ok(v6) => vec![v4, v6],
                Err(error) if error.kind() == ErrorKind::AddrInUse => continue,
                // Without IPv6 nobody else can listen there either.
                Err(error) if lacks_ipv6(&error) => vec![v4],
                Err(error) => return Err(error.into()),
            };
            listeners.iter().try_for_each(socket::lengthen_queue)?;
            return Ok(Self { address, login: format!("mcp:{}", random_hex::<16>()?), listeners });
        }
        bail!("no loopback port is free for its proxy")
    }
}

fn lacks_ipv6(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EADDRNOTAVAIL | libc::EAFNOSUPPORT))
}

/// Returns at once, and carries connections to the proxy's socket until the process ends.
pub fn serve(listener: TcpListener, login: &str, proxy: PathBuf) -> io::Result<()> {
    let _ = socket::allow_descriptors(4 * MOST_CONNECTIONS);
    // Each open connection holds a clone, so the count of those is the count of connections.
    let shared = Arc::new((BASE64_STANDARD.encode(login), proxy));
    thread::Builder::new().spawn(move || {
        for client in listener.incoming() {
            let Ok(client) = client else {
                // Descriptors have run out, until a connection ends.
                thread::sleep(Duration::from_millis(20));
                continue;
            };
            if Arc::strong_count(&shared) <= MOST_CONNECTIONS {
                let shared = Arc::clone(&shared);
                let thread = thread::Builder::new().stack_size(256 * KIB);
                let _ = thread.spawn(move || carry(client, &shared.0, &shared.1));
            }
        }
    })?;
    Ok(())
}

fn carry(mut client: TcpStream, token: &str, proxy: &Path) -> io::Result<()> {
    let (mut received, deadline) = (Vec::new(), Instant::now() + HEAD_TIMEOUT);
    let (mut piece, mut searched) = ([0; 4 * KIB], 0);
    let head = loop {
        if let Some(end) = memchr::memmem::find(&received[searched..], b"\r\n\r\n") {
            break &received[..searched + end];
        }
        searched = received.len().saturating_sub(3);
        let left = deadline.saturating_duration_since(Instant::now());
        if received.len() > HEAD_BYTES || !fd::wait_readable(client.as_fd(), Some(left)) {
            return Ok(());
        }
        match client.read(&mut piece)? {
            0 => return Ok(()),
            length => received.extend(&piece[..length]),
        }
    };
    if !has_token(&String::from_utf8_lossy(head), token) {
        return client.write_all(REFUSAL);
    }
    client.set_nodelay(true)?;
    let mut proxy = socket::connect_unix(proxy)?;
    // The proxy drops the header, as it does every other that is meant for a proxy.
    proxy.write_all(&received)?;
    socket::relay(client, proxy);
    Ok(())
}

fn has_token(head: &str, token: &str) -> bool {
    let mut headers = head.lines().skip(1).filter_map(|line| line.split_once(':'));
    let given = headers.find(|(name, _)| name.eq_ignore_ascii_case("proxy-authorization"));
    given.and_then(|(_, value)| value.trim().split_once(' ')).is_some_and(|(scheme, given)| {
        // Hashes are compared, so that the time taken says nothing of the password.
        scheme.eq_ignore_ascii_case("basic")
            && Sha256::digest(given.trim()) == Sha256::digest(token)
    })
}
