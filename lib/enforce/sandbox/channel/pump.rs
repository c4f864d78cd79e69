//! Moves bytes between a [`Mux`] and descriptors. One thread serves every stream, and it never
//! waits for a single one.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use anyhow::Result;
use nix::poll::{PollFd, PollFlags};

use super::mux::{FRAME_BYTES, Id, MOST_STREAMS, Mux, Side};
use crate::os::{fd, socket};

/// No stream is read while this much waits for the channel, so a call never queues behind more.
const BACKLOG_BYTES: usize = 2 * FRAME_BYTES;

/// The local end of a stream. A direction with no descriptor is closed from the start.
#[derive(Default)]
pub struct Endpoint {
    source: Option<Arc<File>>,
    sink: Option<Arc<File>>,
    /// Both are one socket, so closing either means a half-close.
    is_duplex: bool,
    /// Other processes have the sink too, so it must be left blocking.
    is_shared: bool,
}

impl Endpoint {
    pub fn socket(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let both = held(socket);
        Ok(Self { source: both.clone(), sink: both, is_duplex: true, is_shared: false })
    }

    /// It is read only when it is ready, so it may be blocking.
    pub fn source(source: impl Into<OwnedFd>) -> Self {
        Self { source: held(source), ..Self::default() }
    }

    #[cfg(target_os = "linux")]
    pub fn sink(sink: impl Into<OwnedFd> + AsFd) -> io::Result<Self> {
        fd::set_nonblocking(&sink)?;
        Ok(Self { sink: held(sink), ..Self::default() })
    }

    pub fn shared_sink(sink: OwnedFd) -> Self {
        Self { sink: held(sink), is_shared: true, ..Self::default() }
    }

    /// Closes each direction that the peer has finished with, and tells it of each that is closed.
    fn settle(&mut self, id: Id, mux: &mut Mux) {
        if let Some(source) = self.source.take_if(|_| !mux.is_sending(id))
            && self.is_duplex
        {
            socket::finish_reading(source);
        }
        if let Some(sink) = self.sink.take_if(|_| !mux.is_receiving(id))
            && self.is_duplex
        {
            socket::finish_writing(sink);
        }
        if self.source.is_none() {
            mux.end(id);
        }
        if self.sink.is_none() && mux.is_receiving(id) {
            mux.refuse(id);
        }
    }

    fn collect(&mut self, id: Id, mux: &mut Mux, buffer: &mut [u8]) {
        let room = mux.room(id);
        let Some(mut source) = self.source.as_deref().filter(|_| room > 0) else { return };
        match source.read(&mut buffer[..room]) {
            Ok(count @ 1..) => mux.send(id, &buffer[..count]),
            Err(error) if is_transient(&error) => {}
            _ => self.source = None,
        }
    }

    fn deliver(&mut self, id: Id, mux: &mut Mux) {
        let bytes = mux.received(id);
        let Some(mut sink) = self.sink.as_deref().filter(|_| !bytes.is_empty()) else { return };
        // A pipe that is ready takes this much without blocking.
        let most = if self.is_shared { libc::PIPE_BUF } else { usize::MAX };
        match sink.write(&bytes[..bytes.len().min(most)]) {
            Ok(count) => mux.take(id, count),
            Err(error) if is_transient(&error) => {}
            Err(_) => self.sink = None,
        }
    }
}

/// What a descriptor is waited for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wait {
    Incoming,
    Outgoing,
    Listener,
    Sink(Id),
    Source(Id),
}

/// What a turn leaves for its caller to do.
#[derive(Default)]
pub struct Turn {
    /// The streams that the peer has opened. Each needs an endpoint.
    pub opened: Vec<Id>,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub can_accept: bool,
}

pub struct Pump {
    pub mux: Mux,
    incoming: File,
    outgoing: File,
    endpoints: BTreeMap<Id, Endpoint>,
    /// The source that was read last. The next turn starts after it, so that none is starved.
    last_read: Id,
    buffer: Vec<u8>,
}

impl Pump {
    pub fn new(side: Side, incoming: OwnedFd, outgoing: OwnedFd) -> io::Result<Self> {
        fd::set_nonblocking(&outgoing)?;
        socket::allow_descriptors(2 * MOST_STREAMS)?;
        Ok(Self {
            mux: Mux::new(side),
            incoming: incoming.into(),
            outgoing: outgoing.into(),
            endpoints: BTreeMap::new(),
            last_read: 0,
            buffer: vec![0; 2 * FRAME_BYTES],
        })
    }

    pub fn attach(&mut self, id: Id, mut endpoint: Endpoint) {
        endpoint.settle(id, &mut self.mux);
        self.endpoints.insert(id, endpoint);
    }

    /// Whether a stream has an endpoint, and a direction that has not ended.
    pub fn is_carrying(&self, id: Id) -> bool {
        self.endpoints.contains_key(&id)
    }

    /// Waits until something can move, and moves it. `listener` is waited for too, if there is
    /// room for another stream. An error means that the peer broke the protocol.
    pub fn turn(&mut self, listener: Option<BorrowedFd>) -> Result<Turn> {
        let mut ready = self.wait(listener)?;
        ready.sort_by_key(|&it| (matches!(it, Wait::Source(id) if id <= self.last_read), it));
        let (mut turn, mut outcome) = (Turn::default(), Ok(()));
        for wait in ready {
            match wait {
                Wait::Incoming => outcome = self.receive().map(|opened| turn.opened = opened),
                Wait::Listener => turn.can_accept = true,
                Wait::Sink(id) => {
                    self.endpoints.entry(id).and_modify(|it| it.deliver(id, &mut self.mux));
                }
                Wait::Source(id) if self.mux.unsent().len() < BACKLOG_BYTES => {
                    let collect =
                        |it: &mut Endpoint| it.collect(id, &mut self.mux, &mut self.buffer);
                    self.endpoints.entry(id).and_modify(collect);
                    self.last_read = id;
                }
                Wait::Source(_) | Wait::Outgoing => {}
            }
        }
        self.endpoints.retain(|&id, endpoint| {
            if !endpoint.is_shared {
                endpoint.deliver(id, &mut self.mux);
            }
            endpoint.settle(id, &mut self.mux);
            !self.mux.retire(id)
        });
        self.flush();
        outcome.map(|()| turn)
    }

    /// Writes as much as the channel takes now.
    fn flush(&mut self) {
        let unsent = self.mux.unsent();
        if !unsent.is_empty() {
            match self.outgoing.write(unsent) {
                Ok(count) => drop(unsent.drain(..count)),
                Err(error) if is_transient(&error) => {}
                // The peer is gone, and what it sent first is still to be read.
                Err(_) => unsent.clear(),
            }
        }
    }

    fn receive(&mut self) -> Result<Vec<Id>> {
        let outcome = match self.incoming.read(&mut self.buffer) {
            Ok(count @ 1..) => match self.mux.receive(&self.buffer[..count]) {
                Ok(opened) => return Ok(opened),
                broken => broken,
            },
            Err(error) if is_transient(&error) => return Ok(Vec::new()),
            _ => Ok(Vec::new()),
        };
        self.mux.close();
        outcome
    }

    fn wait(&mut self, listener: Option<BorrowedFd>) -> io::Result<Vec<Wait>> {
        let (backlog, mux) = (self.mux.unsent().len(), &self.mux);
        let has_room = backlog < BACKLOG_BYTES;
        let mut waits = vec![
            (Wait::Incoming, (!mux.is_closed()).then(|| self.incoming.as_fd())),
            (Wait::Outgoing, (backlog > 0).then(|| self.outgoing.as_fd())),
            (Wait::Listener, listener.filter(|_| has_room && mux.can_open())),
        ];
        for (&id, Endpoint { source, sink, .. }) in &self.endpoints {
            let source = source.as_ref().filter(|_| has_room && mux.room(id) > 0);
            let sink = sink.as_ref().filter(|_| !mux.received(id).is_empty());
            waits.push((Wait::Source(id), source.map(AsFd::as_fd)));
            waits.push((Wait::Sink(id), sink.map(AsFd::as_fd)));
        }
        let to_poll = |(wait, descriptor): (Wait, Option<_>)| {
            let is_write = matches!(wait, Wait::Outgoing | Wait::Sink(_));
            let event = if is_write { PollFlags::POLLOUT } else { PollFlags::POLLIN };
            Some((wait, PollFd::new(descriptor?, event)))
        };
        let (waits, mut polled): (Vec<_>, Vec<_>) = waits.into_iter().filter_map(to_poll).unzip();
        fd::poll(&mut polled, None)?;
        let ready = waits.into_iter().zip(polled).filter(|(_, it)| it.any() != Some(false));
        Ok(ready.map(|(wait, _)| wait).collect())
    }
}

fn held(descriptor: impl Into<OwnedFd>) -> Option<Arc<File>> {
    Some(Arc::new(descriptor.into().into()))
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
