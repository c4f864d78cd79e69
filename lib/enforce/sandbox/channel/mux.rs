//! Many two-way streams in one, with flow control and half-closes.
//!
//! A frame is a kind (1 byte), a stream (4) and an amount (4), little-endian. Only `Data` has a
//! body. A sender may be [`WINDOW`] bytes ahead of each stream's reader, so a receiver always has
//! room, and a stalled stream holds up no other. The peer is not trusted: whatever it sends, this
//! holds at most a window for each of [`MOST_STREAMS`] streams.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Result, bail, ensure};

use crate::base::input_limits::{KIB, MIB, PROXY_CONNECTIONS};

pub type Id = u32;

// These streams exist from the start. Every other one is a connection to the proxy.
pub const CONTROL: Id = 0;
pub const INQUIRY: Id = 1;
pub const STDIN: Id = 2;
pub const STDOUT: Id = 3;
pub const STDERR: Id = 4;
const FIRST_CONNECTION: Id = 5;

pub const WINDOW: usize = 128 * KIB;
pub const FRAME_BYTES: usize = 32 * KIB;
/// Above the proxy's own limit, so that it is the proxy that refuses, and says so.
pub const MOST_STREAMS: usize = PROXY_CONNECTIONS + 48;
/// Only a peer that sends and never reads can make this much wait to be sent.
pub const MOST_UNSENT: usize = MIB;

/// The keys on which podman is told to detach. It looks for them in the channel even with no
/// terminal, and its client for a virtual machine takes no empty list before 5.7. They match only
/// in as many reads of one byte in a row.
pub const DETACH_KEYS: [&str; 16] = ["ctrl-p"; 16];
/// Podman holds back a lone ctrl-p until more comes, so it is never the last byte that is sent.
const CTRL_P: u8 = 0x10;

/// Starts a stream. Only the relay may.
const OPEN: u8 = 1;
const DATA: u8 = 2;
/// The stream's reader has taken `amount` more bytes.
const CREDIT: u8 = 3;
/// The sender has no more to send on this stream.
const END: u8 = 4;
/// The stream's reader is gone. The sender answers with `END`.
const STOP: u8 = 5;
/// Ends the channel. Not every engine passes on the end of its input.
const GOODBYE: u8 = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Host,
    Relay,
}

#[derive(Default)]
struct Stream {
    /// Bytes sent that the peer has given no credit for.
    in_flight: usize,
    has_sent_end: bool,
    inbox: VecDeque<u8>,
    /// Bytes taken from the inbox that no credit has been sent for.
    taken: usize,
    has_received_end: bool,
    is_refused: bool,
}

pub struct Mux {
    side: Side,
    streams: BTreeMap<Id, Stream>,
    next_id: Id,
    /// The start of a frame whose rest has not come.
    partial: Vec<u8>,
    unsent: Vec<u8>,
    is_closed: bool,
}

impl Mux {
    pub fn new(side: Side) -> Self {
        let streams = (0..FIRST_CONNECTION).map(|id| (id, Stream::default())).collect();
        let (partial, unsent) = Default::default();
        Self { side, streams, next_id: FIRST_CONNECTION, partial, unsent, is_closed: false }
    }

    /// Takes bytes from the peer, and gives the streams that they opened. After an error, call
    /// [`Self::close`].
    pub fn receive(&mut self, bytes: &[u8]) -> Result<Vec<Id>> {
        let mut all = std::mem::take(&mut self.partial);
        all.extend_from_slice(bytes);
        let (mut rest, mut opened) = (&all[..], Vec::new());
        while let Some((&[kind, a, b, c, d, e, f, g, h], after)) = rest.split_first_chunk()
            && !self.is_closed
        {
            let id = Id::from_le_bytes([a, b, c, d]);
            let amount = u32::from_le_bytes([e, f, g, h]) as usize;
            let length = if kind == DATA { amount } else { 0 };
            ensure!(length <= FRAME_BYTES, "a frame is too long");
            let Some((body, after)) = after.split_at_checked(length) else { break };
            match kind {
                OPEN => opened.extend(self.accept(id)?),
                DATA | CREDIT | END | STOP => self.apply(kind, id, amount, body)?,
                GOODBYE => self.close(),
                _ => bail!("it is not a frame"),
            }
            ensure!(self.unsent.len() <= MOST_UNSENT, "it sends and does not read");
            rest = after;
        }
        if !self.is_closed {
            self.partial = rest.to_vec();
        }
        Ok(opened)
    }

    fn accept(&mut self, id: Id) -> Result<Option<Id>> {
        ensure!(self.side == Side::Host && id == self.next_id, "a stream is opened out of turn");
        let accepted = self.add_stream();
        if accepted.is_none() {
            self.next_id = id.saturating_add(1);
            self.put(STOP, id, 0);
            self.put(END, id, 0);
        }
        Ok(accepted)
    }

    fn apply(&mut self, kind: u8, id: Id, amount: usize, body: &[u8]) -> Result<()> {
        // A frame can cross the one that finishes or refuses its stream.
        let Some(stream) = self.streams.get_mut(&id) else { return Ok(()) };
        match kind {
            DATA => {
                ensure!(!stream.has_received_end, "data follows the end of a stream");
                let held = stream.inbox.len() + stream.taken + body.len();
                ensure!(held <= WINDOW, "a stream overruns its window");
                if !stream.is_refused {
                    stream.inbox.extend(body);
                }
            }
            CREDIT => {
                ensure!(amount <= stream.in_flight, "credit is given for bytes never sent");
                stream.in_flight -= amount;
            }
            END => stream.has_received_end = true,
            _ => self.end(id),
        }
        Ok(())
    }

    pub fn can_open(&self) -> bool {
        self.streams.len() < MOST_STREAMS && self.next_id < Id::MAX
    }

    pub fn open(&mut self) -> Option<Id> {
        self.add_stream().inspect(|id| self.put(OPEN, *id, 0))
    }

    fn add_stream(&mut self) -> Option<Id> {
        let id = self.can_open().then_some(self.next_id)?;
        self.streams.insert(id, Stream::default());
        self.next_id += 1;
        Some(id)
    }

    /// How many bytes [`Self::send`] takes now.
    pub fn room(&self, id: Id) -> usize {
        let stream = self.streams.get(&id).filter(|stream| !stream.has_sent_end);
        stream.map_or(0, |stream| (WINDOW - stream.in_flight).min(FRAME_BYTES))
    }

    pub fn send(&mut self, id: Id, bytes: &[u8]) {
        assert!(bytes.len() <= self.room(id));
        self.streams.entry(id).and_modify(|stream| stream.in_flight += bytes.len());
        self.put(DATA, id, bytes.len());
        self.unsent.extend_from_slice(bytes);
        if bytes.ends_with(&[CTRL_P]) {
            self.put(DATA, id, 0);
        }
    }

    /// Ends this side's direction of a stream. The other stays open.
    pub fn end(&mut self, id: Id) {
        if let Some(stream) = self.streams.get_mut(&id).filter(|stream| !stream.has_sent_end) {
            stream.has_sent_end = true;
            self.put(END, id, 0);
        }
    }

    pub fn is_sending(&self, id: Id) -> bool {
        self.streams.get(&id).is_some_and(|stream| !stream.has_sent_end)
    }

    /// The next of the bytes that have come for a stream.
    pub fn received(&self, id: Id) -> &[u8] {
        self.streams.get(&id).map_or(&[], |stream| stream.inbox.as_slices().0)
    }

    /// Notes that the stream's reader has taken the first `count` bytes.
    pub fn take(&mut self, id: Id, count: usize) {
        let Some(stream) = self.streams.get_mut(&id) else { return };
        stream.inbox.drain(..count);
        if stream.inbox.is_empty() {
            // An idle stream holds no memory.
            stream.inbox = VecDeque::new();
        }
        stream.taken += count;
        // Credit goes in lumps, so that a short message costs one frame.
        if stream.taken >= WINDOW / 4 {
            let taken = std::mem::take(&mut stream.taken);
            self.put(CREDIT, id, taken);
        }
    }

    /// Discards what has come for a stream and what still comes, and tells the peer to stop.
    pub fn refuse(&mut self, id: Id) {
        if let Some(stream) = self.streams.get_mut(&id).filter(|stream| !stream.is_refused) {
            (stream.is_refused, stream.inbox) = (true, VecDeque::new());
            self.put(STOP, id, 0);
        }
    }

    /// False once the peer has ended its direction, and all of it has been taken.
    pub fn is_receiving(&self, id: Id) -> bool {
        self.streams.get(&id).is_some_and(|it| !it.has_received_end || !it.inbox.is_empty())
    }

    /// Forgets a stream if both its directions have ended. True if it is gone.
    pub fn retire(&mut self, id: Id) -> bool {
        let is_over = !self.is_sending(id) && !self.is_receiving(id);
        if is_over {
            self.streams.remove(&id);
        }
        is_over
    }

    /// The bytes for the peer. The caller removes those that it has written.
    pub fn unsent(&mut self) -> &mut Vec<u8> {
        &mut self.unsent
    }

    pub fn say_goodbye(&mut self) {
        self.put(GOODBYE, 0, 0);
    }

    /// Ends every stream. What has been received can still be taken.
    pub fn close(&mut self) {
        (self.is_closed, self.unsent) = (true, Vec::new());
        for stream in self.streams.values_mut() {
            (stream.has_sent_end, stream.has_received_end) = (true, true);
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// The number of streams, and the bytes that are held for their readers or half read.
    #[cfg(any(test, fuzzing))]
    pub fn load(&self) -> (usize, usize) {
        let inboxes: usize = self.streams.values().map(|stream| stream.inbox.len()).sum();
        (self.streams.len(), inboxes + self.partial.len())
    }

    fn put(&mut self, kind: u8, id: Id, amount: usize) {
        if !self.is_closed {
            self.unsent.push(kind);
            self.unsent.extend(id.to_le_bytes().into_iter().chain((amount as u32).to_le_bytes()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(kind: u8, id: Id, amount: usize) -> Vec<u8> {
        let mut mux = Mux::new(Side::Relay);
        mux.put(kind, id, amount);
        mux.unsent.resize(mux.unsent.len() + if kind == DATA { amount } else { 0 }, 0);
        mux.unsent
    }

    /// Carries at most `count` bytes from one side to the other.
    fn carry(from: &mut Mux, to: &mut Mux, count: usize) {
        let count = count.min(from.unsent.len());
        to.receive(&from.unsent.drain(..count).collect::<Vec<_>>()).unwrap();
    }

    /// One direction of a stream, as a test drives it.
    struct Flow {
        id: Id,
        sender: usize,
        bytes: Vec<u8>,
        sent: usize,
        arrived: Vec<u8>,
        /// Its reader goes away after this many bytes.
        leaves_at: usize,
        is_stalled: bool,
    }

    impl Flow {
        fn step(&mut self, sides: &mut [Mux; 2], random: &mut fastrand::Rng) {
            let (id, from) = (self.id, &mut sides[self.sender]);
            let count = random.usize(..=from.room(id)).min(self.bytes.len() - self.sent);
            if count > 0 {
                from.send(id, &self.bytes[self.sent..][..count]);
                self.sent += count;
            } else if self.sent == self.bytes.len() {
                from.end(id);
            }
            let to = &mut sides[1 - self.sender];
            if self.arrived.len() >= self.leaves_at {
                to.refuse(id);
            } else if !self.is_stalled {
                let count = random.usize(..=to.received(id).len());
                self.arrived.extend_from_slice(&to.received(id)[..count]);
                to.take(id, count);
            }
            to.retire(id);
        }
    }

    #[test]
    fn in_any_order_each_stream_arrives_whole_and_a_stalled_one_holds_up_no_other() {
        for seed in 0..30 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut sides = [Mux::new(Side::Host), Mux::new(Side::Relay)];
            let ids = [CONTROL, sides[1].open().unwrap(), sides[1].open().unwrap()];
            let [host, relay] = &mut sides;
            carry(relay, host, usize::MAX);
            let mut flows = Vec::new();
            for (id, sender) in ids.into_iter().flat_map(|id| [(id, 0), (id, 1)]) {
                let is_stalled = (id, sender) == (ids[2], 0);
                let mut bytes =
                    vec![0; if is_stalled { 2 * WINDOW } else { random.usize(..3 * WINDOW) }];
                random.fill(&mut bytes);
                let leaves = !is_stalled && random.u8(..4) == 0;
                let leaves_at = if leaves { random.usize(..WINDOW) } else { usize::MAX };
                let arrived = Vec::new();
                flows.push(Flow { id, sender, bytes, sent: 0, arrived, leaves_at, is_stalled });
            }
            for _ in 0..3000 {
                let turn = random.usize(..flows.len());
                flows[turn].step(&mut sides, &mut random);
                let [host, relay] = &mut sides;
                let (from, to) = if random.bool() { (host, relay) } else { (relay, host) };
                carry(from, to, *random.choice(&[1, 7, 5000, 70_000]).unwrap());
            }
            for Flow { id, sender, bytes, sent, arrived, leaves_at, is_stalled } in flows {
                assert_eq!(sides[1 - sender].is_receiving(id), is_stalled, "seed {seed}");
                match is_stalled {
                    true => assert_eq!(sent, WINDOW),
                    false => assert!(arrived.len() >= bytes.len().min(leaves_at), "seed {seed}"),
                }
                assert!(bytes.starts_with(&arrived), "seed {seed}");
            }
            // Only the stalled stream is left, and the four that were not used.
            assert_eq!(sides.map(|side| side.load()), [(5, 0), (5, WINDOW)]);
        }
    }

    #[test]
    fn a_peer_that_breaks_a_rule_is_refused() {
        let overrun = frame(DATA, STDOUT, FRAME_BYTES).repeat(WINDOW / FRAME_BYTES + 1);
        let unread = (FIRST_CONNECTION..70_000).flat_map(|id| frame(OPEN, id, 0)).collect();
        for (bytes, complaint) in [
            (b"Welcome to the engine\n".to_vec(), "not a frame"),
            (frame(DATA, STDOUT, FRAME_BYTES + 1), "too long"),
            (overrun, "overruns"),
            ([frame(END, STDOUT, 0), frame(DATA, STDOUT, 1)].concat(), "follows the end"),
            (frame(CREDIT, STDIN, 1), "never sent"),
            (frame(OPEN, CONTROL, 0), "out of turn"),
            (unread, "does not read"),
        ] {
            let mut host = Mux::new(Side::Host);
            assert!(host.receive(&bytes).unwrap_err().to_string().contains(complaint));
            assert!(host.load().0 <= MOST_STREAMS);
        }
        assert!(Mux::new(Side::Relay).receive(&frame(OPEN, FIRST_CONNECTION, 0)).is_err());
    }

    #[test]
    fn nothing_is_lost_to_an_engine_that_holds_back_a_last_detach_key() {
        let (mut host, mut relay) = (Mux::new(Side::Host), Mux::new(Side::Relay));
        host.send(STDIN, &[CTRL_P; 3]);
        let passed_on = host.unsent.iter().rposition(|byte| *byte != CTRL_P).unwrap() + 1;
        carry(&mut host, &mut relay, passed_on);
        assert_eq!(relay.received(STDIN), [CTRL_P; 3]);
    }

    #[test]
    fn a_stream_past_the_limit_is_closed_and_the_rest_go_on() {
        let (mut host, mut relay) = (Mux::new(Side::Host), Mux::new(Side::Relay));
        let first = relay.open().unwrap();
        while relay.open().is_some() {}
        // The relay has finished with a stream that the host is still delivering.
        relay.streams.remove(&first);
        let extra = relay.open().unwrap();
        relay.send(extra, b"lost");
        relay.send(STDOUT, b"kept");
        carry(&mut relay, &mut host, usize::MAX);
        carry(&mut host, &mut relay, usize::MAX);
        assert!(relay.retire(extra));
        assert_eq!(host.received(STDOUT), b"kept");
    }
}
