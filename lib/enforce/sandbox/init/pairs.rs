//! The network of a sandbox without namespaces: each of its IP sockets is really a Unix pair.
//!
//! The server holds one end and `mcp-init` the other. `connect` only chooses what the other end is
//! joined to: the proxy, or the name server. So a server that changes an address or swaps a
//! descriptor during the call only chooses among its own pairs, and the proxy still judges.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::rc::{Rc, Weak};

use nix::errno::Errno;

use super::link::{Client, Link};
use super::listeners::Listeners;
use crate::base::input_limits::PROXY_CONNECTIONS;
use crate::enforce::sandbox::network::NAME_SERVER;
use crate::os::fd;
use crate::os::linux::broker::sockets::{self, Kind, Request, SocketId};
use crate::os::linux::broker::{Answer, Call};

/// How many sockets may be unconnected or joined to the name server.
pub const MOST_UNLINKED: usize = PROXY_CONNECTIONS;
/// A server may ask for the addresses of a connection that has ended, so records are kept until
/// there are this many.
const MOST_RECORDS: usize = 4096;
/// The port that each socket seems to be bound to.
const OWN_PORT: u16 = 61_001;

struct Record {
    kind: Kind,
    end: Weak<UnixStream>,
    peer: Option<SocketAddr>,
}

#[derive(Default)]
pub struct Pairs {
    records: HashMap<SocketId, Record>,
    unconnected: Vec<Rc<UnixStream>>,
    /// The ends on which DNS queries arrive.
    pub resolvers: Vec<Rc<UnixStream>>,
}

impl Pairs {
    /// How many descriptors it holds.
    pub fn count(&self) -> usize {
        self.unconnected.len() + self.resolvers.len()
    }

    /// Closes the ends of sockets that the server closed without connecting them.
    pub fn close_abandoned(&mut self) {
        self.unconnected.retain(|end| !fd::is_hung_up(end.as_fd()));
    }

    /// Answers a call, and gives the link that it has opened, if any. Without `has_room`, it opens
    /// no descriptor.
    pub fn serve(
        &mut self,
        call: &Call,
        listeners: &mut Listeners,
        has_room: bool,
    ) -> Option<Link> {
        let mut link = None;
        call.answer(match sockets::request(call)? {
            Request::Open(_) | Request::Connect if !has_room => Err(Errno::EMFILE.into()),
            Request::Open(kind) => match self.open(call, kind) {
                Ok(()) => return None,
                Err(error) => Err(error),
            },
            Request::Connect => self.connect(call, listeners).map(|opened| {
                link = opened;
                Answer::Done
            }),
            Request::OwnAddress => self.tell(call, |record| {
                Some(SocketAddr::new(sockets::loopback(record.kind.is_v6), OWN_PORT))
            }),
            Request::PeerAddress => self.tell(call, |record| record.peer),
            Request::NoDelay => sockets::tell_no_delay(call),
        });
        link
    }

    fn open(&mut self, call: &Call, kind: Kind) -> io::Result<()> {
        if self.count() >= MOST_UNLINKED {
            return Err(Errno::EMFILE.into());
        }
        if self.records.len() >= MOST_RECORDS {
            self.records.retain(|_, record| record.end.strong_count() > 0);
        }
        let (id, end) = sockets::answer_with_pair(call, kind)?;
        let end = Rc::new(end);
        self.records.insert(id, Record { kind, end: Rc::downgrade(&end), peer: None });
        self.unconnected.push(end);
        Ok(())
    }

    fn connect(&mut self, call: &Call, listeners: &mut Listeners) -> io::Result<Option<Link>> {
        let record = sockets::subject(call).ok().and_then(|id| self.records.get_mut(&id));
        let (record, to) = (record.ok_or(Errno::EPERM)?, sockets::destination(call)?);
        if record.peer.is_some() {
            return Err(Errno::EISCONN.into());
        }
        if to.is_ipv6() && !record.kind.is_v6 {
            return Err(Errno::EAFNOSUPPORT.into());
        }
        let end = record.end.upgrade().ok_or(Errno::ECONNABORTED)?;
        let link = if !record.kind.is_datagram {
            listeners.prepare_for(to);
            let forward = listeners.route(to).ok_or(Errno::ECONNREFUSED)?;
            let link = Link::open(Client::Pair(Rc::clone(&end)), forward, &listeners.proxy);
            Some(link.map_err(|_| Errno::ECONNREFUSED)?)
        } else if to.port() == NAME_SERVER.port() {
            self.resolvers.push(Rc::clone(&end));
            None
        } else {
            return Err(Errno::ENETUNREACH.into());
        };
        record.peer = Some(to);
        self.unconnected.retain(|other| !Rc::ptr_eq(other, &end));
        Ok(link)
    }

    fn tell(&self, call: &Call, of: fn(&Record) -> Option<SocketAddr>) -> io::Result<Answer> {
        match sockets::subject(call).ok().and_then(|id| self.records.get(&id)) {
            Some(record) => {
                sockets::tell_address(call, record.kind, of(record).ok_or(Errno::ENOTCONN)?)
            }
            // It is a pair of the server's own, and the kernel's answer reveals nothing.
            None => Ok(Answer::Continue),
        }
    }

    /// Answers the DNS query that waits at one of `resolvers`, or closes it if the server has.
    pub fn answer_query(&mut self, index: usize, listeners: &mut Listeners) {
        let (mut end, mut query) = (&*self.resolvers[index], [0; 512]);
        match end.read(&mut query) {
            Ok(length @ 1..) => _ = listeners.reply_to(&query[..length]).map(|it| end.write(&it)),
            _ => _ = self.resolvers.swap_remove(index),
        }
    }
}
