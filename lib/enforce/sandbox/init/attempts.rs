//! Connections that the server is about to open, which the kernel alone would refuse unseen.
//!
//! The broker tells of each before it lets the call go on. That grants nothing, so a server that
//! changes the address in between only spoils its own log.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;

use crate::enforce::sandbox::control;

/// In the broker's thread: tells of an attempt, and waits until it has been dealt with.
pub fn announce(mut listeners: &UnixStream, address: SocketAddr) -> io::Result<()> {
    control::send(listeners, &address)?;
    listeners.read_exact(&mut [0])
}

/// In the listeners' thread: deals with one attempt.
pub fn take(mut broker: &UnixStream, deal_with: impl FnOnce(SocketAddr)) -> io::Result<()> {
    deal_with(control::receive(broker)?);
    broker.write_all(&[0])
}

/// Whether a process of the sandbox listens on this port.
pub fn is_served_inside(port: u16) -> bool {
    let end = format!(":{port:04X}");
    let listens = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().take(4).collect();
        matches!(fields[..], [_, local, _, "0A"] if local.ends_with(&end))
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    tables.iter().flatten().any(|table| table.lines().any(listens))
}
