//! Carries connections from the sandbox's loopback to the proxy's socket. It decides nothing.
//!
//! One thread serves them all, because every thread counts against the server's process limit.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::attempts;
use super::listeners::{LOOKED_UP_LISTENERS, Listeners};
use crate::base::input_limits::{KIB, PROXY_CONNECTIONS};
use crate::enforce::sandbox::control::Forward;
use crate::os::socket;

/// Above the proxy's own limit, so that it is the proxy that refuses, and says so.
const MOST_CONNECTIONS: usize = PROXY_CONNECTIONS + 16;
const HEAD_BYTES: usize = 16 * KIB;

/// What a descriptor that is waited for belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Link(usize),
    Listener(usize),
    NameServer,
    Broker,
}

pub fn serve(mut listeners: Listeners, broker: UnixStream) {
    let mut broker = Some(broker);
    let _ = socket::allow_descriptors(
        listeners.all().count() + LOOKED_UP_LISTENERS + 4 * MOST_CONNECTIONS,
    );
    let mut links: Vec<Link> = Vec::new();
    let mut buffer = vec![0; 128 * KIB];
    loop {
        let readable = |source, socket| (source, PollFd::new(socket, PollFlags::POLLIN));
        let mut waits =
            Vec::from_iter(broker.iter().map(|it| readable(Source::Broker, it.as_fd())));
        waits.extend(
            listeners.name_server.iter().map(|it| readable(Source::NameServer, it.as_fd())),
        );
        for (index, link) in links.iter().enumerate() {
            waits.extend(
                link.waits().map(|(side, flags)| (Source::Link(index), PollFd::new(side, flags))),
            );
        }
        if links.len() < MOST_CONNECTIONS {
            let all = listeners.all().enumerate();
            waits.extend(all.map(|(index, (it, _))| readable(Source::Listener(index), it.as_fd())));
        }
        let (owners, mut polled): (Vec<_>, Vec<_>) = waits.into_iter().unzip();
        let _ = poll(&mut polled, PollTimeout::NONE);
        let woken = owners.into_iter().zip(polled).filter(|(_, side)| side.any() != Some(false));
        let mut woken: Vec<_> = woken.map(|(owner, _)| owner).collect();
        woken.dedup();

        // From the back, so that a removal moves no link that is still to be served.
        for owner in woken.into_iter().rev() {
            match owner {
                Source::Link(index) if !links[index].advance(&mut buffer).unwrap_or(false) => {
                    links.swap_remove(index);
                }
                Source::Link(_) => {}
                Source::Listener(index) => {
                    links.extend(listeners.all().nth(index).and_then(|(listener, forward)| {
                        Link::open(listener.accept().ok()?.0, forward, &listeners.proxy).ok()
                    }))
                }
                Source::Broker => {
                    broker
                        .take_if(|it| attempts::take(it, |to| listeners.prepare_for(to)).is_err());
                }
                Source::NameServer => _ = listeners.answer_query(),
            }
        }
    }
}

struct Link {
    client: TcpStream,
    proxy: UnixStream,
    /// The proxy's answer so far, while a tunnel is being asked for.
    answer: Option<Vec<u8>>,
    outward: Flow,
    inward: Flow,
}

impl Link {
    fn open(client: TcpStream, forward: &Forward, proxy: &Path) -> io::Result<Self> {
        let mut proxy = UnixStream::connect(proxy)?;
        if let Some(target) = &forward.tunnel {
            let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n");
            proxy.write_all(request.as_bytes())?;
        }
        client.set_nodelay(true)?;
        client.set_nonblocking(true)?;
        proxy.set_nonblocking(true)?;
        let answer = forward.tunnel.as_ref().map(|_| Vec::new());
        Ok(Self { client, proxy, answer, outward: Flow::default(), inward: Flow::default() })
    }

    fn waits(&self) -> impl Iterator<Item = (BorrowedFd<'_>, PollFlags)> {
        let (client, proxy) = (self.client.as_fd(), self.proxy.as_fd());
        let outward = self.outward.wait(client, proxy).filter(|_| self.answer.is_none());
        outward.into_iter().chain(self.inward.wait(proxy, client))
    }

    /// Moves what can be moved. False once both directions have ended.
    fn advance(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        if let Some(answer) = &mut self.answer {
            let Some(length) = unless_blocked((&self.proxy).read(buffer))? else { return Ok(true) };
            answer.extend_from_slice(&buffer[..length]);
            let Some(end) = memchr::memmem::find(answer, b"\r\n\r\n") else {
                return Ok(length > 0 && answer.len() < HEAD_BYTES);
            };
            if answer.get(9..12) != Some(b"200") {
                return Ok(false);
            }
            self.inward.unsent = answer.split_off(end + 4);
            self.answer = None;
        }
        // A peer may answer and close without reading, and its answer must still arrive.
        if self.outward.advance(&self.client, &self.proxy, buffer).unwrap_or(true) {
            self.outward = Flow { unsent: Vec::new(), has_ended: true };
            let _ = self.proxy.shutdown(Shutdown::Write);
        }
        if self.inward.advance(&self.proxy, &self.client, buffer)? {
            self.client.shutdown(Shutdown::Write)?;
        }
        Ok(!(self.outward.has_ended && self.inward.has_ended))
    }
}

/// One direction of a link. It holds bytes only while the receiver is slow.
#[derive(Default)]
struct Flow {
    unsent: Vec<u8>,
    has_ended: bool,
}

impl Flow {
    fn wait<T>(&self, from: T, to: T) -> Option<(T, PollFlags)> {
        match (self.has_ended, self.unsent.is_empty()) {
            (true, _) => None,
            (_, true) => Some((from, PollFlags::POLLIN)),
            (_, false) => Some((to, PollFlags::POLLOUT)),
        }
    }

    /// True at the moment that the sender ends.
    fn advance(
        &mut self,
        mut from: impl Read,
        mut to: impl Write,
        buffer: &mut [u8],
    ) -> io::Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        let bytes = if self.unsent.is_empty() {
            let Some(length) = unless_blocked(from.read(buffer))? else { return Ok(false) };
            self.has_ended = length == 0;
            &buffer[..length]
        } else {
            &self.unsent
        };
        if !self.has_ended {
            let sent = unless_blocked(to.write(bytes))?.unwrap_or(0);
            self.unsent = bytes[sent..].to_vec();
        }
        Ok(self.has_ended)
    }
}

fn unless_blocked(outcome: io::Result<usize>) -> io::Result<Option<usize>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        other => other.map(Some),
    }
}
