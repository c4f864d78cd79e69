//! One connection of the server's, joined to the proxy's socket.
//!
//! Bytes are copied with `read` and `write`, so a descriptor that the server sends is discarded.

use std::io::{self, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::rc::Rc;

use nix::errno::Errno;
use nix::poll::PollFlags;
use nix::unistd::{read, write};

use super::listeners::Listeners;
use crate::base::input_limits::KIB;
use crate::enforce::sandbox::control::Forward;
use crate::os::socket;

const HEAD_BYTES: usize = 16 * KIB;

/// The end of a connection that faces the server.
pub enum Client {
    Tcp(TcpStream),
    Pair(Rc<UnixStream>),
}

impl AsFd for Client {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Tcp(stream) => stream.as_fd(),
            Self::Pair(end) => end.as_fd(),
        }
    }
}

pub struct Link {
    client: Client,
    proxy: UnixStream,
    /// The proxy's answer so far, while a tunnel is being asked for.
    answer: Option<Vec<u8>>,
    /// The client speaks to the proxy itself, and has not yet begun.
    awaits_request: bool,
    outward: Flow,
    inward: Flow,
}

impl Link {
    pub fn open(client: Client, forward: &Forward, proxy: &Path) -> io::Result<Self> {
        let mut proxy = socket::connect_unix(proxy)?;
        if let Some(target) = &forward.tunnel {
            let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n");
            proxy.write_all(request.as_bytes())?;
        }
        if let Client::Tcp(stream) = &client {
            stream.set_nodelay(true)?;
            stream.set_nonblocking(true)?;
        }
        proxy.set_nonblocking(true)?;
        let answer = forward.tunnel.as_ref().map(|_| Vec::new());
        let (outward, inward) = Default::default();
        Ok(Self { client, proxy, awaits_request: answer.is_none(), answer, outward, inward })
    }

    pub fn waits(&self) -> impl Iterator<Item = (BorrowedFd<'_>, PollFlags)> {
        let (client, proxy) = (self.client.as_fd(), self.proxy.as_fd());
        let outward = self.outward.wait(client, proxy).filter(|_| self.answer.is_none());
        outward.into_iter().chain(self.inward.wait(proxy, client))
    }

    /// Moves what can be moved. False once both directions have ended.
    pub fn advance(&mut self, buffer: &mut [u8], names: &Listeners) -> io::Result<bool> {
        if self.awaits_request
            && let Some(length) = unless_blocked(read(&self.client, buffer))?
        {
            let request = &buffer[..length];
            self.outward.unsent = names.with_name(request).unwrap_or_else(|| request.to_vec());
            self.awaits_request = false;
        }
        if let Some(answer) = &mut self.answer {
            let Some(length) = unless_blocked(read(&self.proxy, buffer))? else { return Ok(true) };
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
        if !self.awaits_request
            && self.outward.advance(&self.client, &self.proxy, buffer).unwrap_or(true)
        {
            self.outward = Flow { unsent: Vec::new(), has_ended: true };
            socket::finish_writing(&self.proxy);
        }
        if self.inward.advance(&self.proxy, &self.client, buffer)? {
            socket::finish_writing(&self.client);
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
    fn advance(&mut self, from: impl AsFd, to: impl AsFd, buffer: &mut [u8]) -> io::Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        let bytes = if self.unsent.is_empty() {
            let Some(length) = unless_blocked(read(from, buffer))? else { return Ok(false) };
            self.has_ended = length == 0;
            &buffer[..length]
        } else {
            &self.unsent
        };
        if !self.has_ended {
            let sent = unless_blocked(write(to, bytes))?.unwrap_or(0);
            self.unsent = bytes[sent..].to_vec();
        }
        Ok(self.has_ended)
    }
}

fn unless_blocked(outcome: nix::Result<usize>) -> io::Result<Option<usize>> {
    match outcome {
        Err(Errno::EAGAIN) => Ok(None),
        other => Ok(Some(other?)),
    }
}
