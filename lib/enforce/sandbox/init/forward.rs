//! Carries the server's connections to the proxy's socket. It decides nothing.
//!
//! One thread serves them all, because every thread counts against the server's process limit.

use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::attempts::Attempts;
use super::link::{Client, Link};
use super::listeners::{LOOKED_UP_LISTENERS, Listeners, SPARE_DESCRIPTORS};
use super::pairs::{MOST_UNLINKED, Pairs};
use crate::base::input_limits::{KIB, PROXY_CONNECTIONS};
use crate::os::linux::broker::{Answer, Call, sockets};
use crate::os::socket;

/// Above the proxy's own limit, so that it is the proxy that refuses, and says so.
const MOST_CONNECTIONS: usize = PROXY_CONNECTIONS + 16;

/// What a descriptor that is waited for belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Broker,
    NameServer,
    Resolver(usize),
    Link(usize),
    Listener(usize),
}

struct Forwarder {
    listeners: Listeners,
    attempts: Option<Attempts>,
    pairs: Pairs,
    links: Vec<Link>,
    /// How many descriptors this process may have.
    most_open: usize,
}

pub fn serve(mut listeners: Listeners, attempts: Option<Attempts>) {
    let others = LOOKED_UP_LISTENERS + MOST_UNLINKED + 2 * MOST_CONNECTIONS + SPARE_DESCRIPTORS;
    let _ = socket::allow_descriptors(listeners.count() + others);
    let most_open = socket::descriptor_limit();
    listeners.fit_within(most_open);
    let (pairs, links) = (Pairs::default(), Vec::new());
    let mut forwarder = Forwarder { listeners, attempts, pairs, links, most_open };
    let mut buffer = Vec::new();
    loop {
        // From the back, so that a removal moves nothing that is still to be served.
        for source in forwarder.wait().into_iter().rev() {
            // Made at its first use, since many servers never connect.
            buffer.resize(128 * KIB, 0);
            forwarder.serve(source, &mut buffer);
        }
    }
}

impl Forwarder {
    fn has_room(&self) -> bool {
        let open = self.listeners.count() + self.pairs.count() + 2 * self.links.len();
        self.links.len() < MOST_CONNECTIONS && open + SPARE_DESCRIPTORS < self.most_open
    }

    fn wait(&self) -> Vec<Source> {
        let mut waits = Vec::new();
        let mut add = |source, socket, flags| waits.push((source, PollFd::new(socket, flags)));
        let readable = PollFlags::POLLIN;
        self.attempts.iter().for_each(|it| add(Source::Broker, it.wakeup(), readable));
        let name_server = self.listeners.name_server.iter();
        name_server.for_each(|it| add(Source::NameServer, it.as_fd(), readable));
        for (index, end) in self.pairs.resolvers.iter().enumerate() {
            add(Source::Resolver(index), end.as_fd(), readable);
        }
        for (index, link) in self.links.iter().enumerate() {
            link.waits().for_each(|(side, flags)| add(Source::Link(index), side, flags));
        }
        if self.has_room() {
            for (index, (listener, _)) in self.listeners.sockets().enumerate() {
                add(Source::Listener(index), listener.as_fd(), readable);
            }
        }
        let (sources, mut polled): (Vec<_>, Vec<_>) = waits.into_iter().unzip();
        if poll(&mut polled, PollTimeout::NONE).is_err() {
            return Vec::new();
        }
        let woken = sources.into_iter().zip(polled).filter(|(_, side)| side.any() != Some(false));
        let mut woken: Vec<_> = woken.map(|(source, _)| source).collect();
        woken.dedup();
        woken
    }

    fn serve(&mut self, source: Source, buffer: &mut [u8]) {
        match source {
            Source::Link(index) => {
                if !self.links[index].advance(buffer, &self.listeners).unwrap_or(false) {
                    self.links.swap_remove(index);
                }
            }
            Source::Listener(index) => _ = self.accept(index),
            Source::NameServer => _ = self.listeners.answer_query(),
            Source::Resolver(index) => self.pairs.answer_query(index, &mut self.listeners),
            Source::Broker => match self.attempts.as_ref().and_then(Attempts::take) {
                Some(calls) => calls.iter().for_each(|call| self.answer(call)),
                None => self.attempts = None,
            },
        }
    }

    fn accept(&mut self, index: usize) -> Option<()> {
        let (listener, forward) =
            self.listeners.sockets().nth(index).filter(|_| self.has_room())?;
        let client = Client::Tcp(listener.accept().ok()?.0);
        self.links.push(Link::open(client, forward, &self.listeners.proxy).ok()?);
        Some(())
    }

    fn answer(&mut self, call: &Call) {
        if self.listeners.has_loopback() {
            // This grants nothing, so a server that changes the address now only spoils its own log.
            if let (true, Ok(to)) = (sockets::is_tcp(call), sockets::destination(call)) {
                self.listeners.prepare_for(to);
            }
            return call.answer(Ok(Answer::Continue));
        }
        self.pairs.close_abandoned();
        let has_room = self.has_room();
        self.links.extend(self.pairs.serve(call, &mut self.listeners, has_room));
    }
}
