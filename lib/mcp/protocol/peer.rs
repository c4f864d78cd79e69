//! The client side of a JSON-RPC connection to a child. Each request completes exactly once.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::outbox::Outbox;
use super::{
    Frame, FrameReader, Message, Outcome, next_id, notification, own_id, request, response,
};
use crate::base::json::Object;
use crate::base::text::{clip, one_line};
use crate::os::Locked;

pub type Reply<'a> = Result<&'a str, Failure>;

#[derive(Clone, Debug)]
pub enum Failure {
    /// The peer's own error object.
    Error(String),
    TimedOut(Duration),
    /// No reply can come. The reason is our own text, not the peer's.
    Lost(String),
    /// As `Lost`, and the peer had not read the request, so it did not run.
    Unread(String),
}

impl Failure {
    /// The message of the peer's error, on one line.
    pub fn message(&self) -> String {
        let Self::Error(error) = self else { return String::new() };
        let message = Object::parse(error).ok().and_then(|error| error.string("message"));
        one_line(&clip(&message.unwrap_or_default(), 2_000)).into_owned()
    }

    pub fn code(&self) -> Option<i64> {
        let Self::Error(error) = self else { return None };
        Object::parse(error).ok()?.get("code")?.parse().ok()
    }
}

/// Formats the failure to follow the peer's name in a sentence.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Error(_) => write!(f, "answered with an error: {}", self.message()),
            Self::TimedOut(after) => write!(f, "did not answer within {after:?}"),
            Self::Lost(reason) | Self::Unread(reason) => f.write_str(reason),
        }
    }
}

/// Output from the peer that is not a response to one of our requests.
pub enum Unasked<'a> {
    Request {
        id: &'a str,
        method: &'a str,
        params: Option<&'a str>,
    },
    Notification {
        method: &'a str,
        params: Option<&'a str>,
    },
    /// A line that is not JSON-RPC.
    Noise(&'a str),
}

pub struct Peer {
    outbox: Outbox,
    waiting: Mutex<Waiting>,
    deadline_moved: Condvar,
}

#[derive(Default)]
struct Waiting {
    requests: HashMap<u64, Waiter>,
    /// When the timer thread next wakes. It is woken sooner only for an earlier deadline.
    next_look: Option<Instant>,
    closed: Option<String>,
}

struct Waiter {
    /// The request starts here or later in the peer's input.
    position: u64,
    deadline: Option<(Instant, Duration)>,
    done: Box<dyn FnOnce(Reply) + Send>,
}

impl Peer {
    pub fn new(input: impl Into<OwnedFd>) -> io::Result<Arc<Self>> {
        let peer = Arc::new(Self {
            outbox: Outbox::new(input)?,
            waiting: Mutex::default(),
            deadline_moved: Condvar::new(),
        });
        let timer = Arc::clone(&peer);
        thread::spawn(move || timer.expire_requests());
        Ok(peer)
    }

    /// Sends a request. `done` runs on whichever thread completes it, which may be this one.
    pub fn send(
        &self,
        id: u64,
        method: &str,
        params: &str,
        timeout: Option<Duration>,
        done: impl FnOnce(Reply) + Send + 'static,
    ) {
        let deadline = timeout.map(|timeout| (Instant::now() + timeout, timeout));
        let mut waiting = self.waiting.locked();
        if let Some(reason) = waiting.closed.clone() {
            drop(waiting);
            return done(Err(Failure::Unread(reason)));
        }
        waiting.requests.insert(
            id,
            Waiter { position: self.outbox.position(), deadline, done: Box::new(done) },
        );
        if let Some((at, _)) = deadline
            && waiting.next_look.is_none_or(|next_look| at < next_look)
        {
            waiting.next_look = Some(at);
            self.deadline_moved.notify_one();
        }
        drop(waiting);
        if self.outbox.send(request(&id.to_string(), method, Some(params))).is_err() {
            self.finish(id, Err(Failure::Lost("has stopped reading its input".into())));
        }
    }

    /// Sends a request and waits for its end.
    pub fn ask(
        &self,
        method: &str,
        params: &str,
        timeout: Option<Duration>,
    ) -> Result<String, Failure> {
        let (sender, ended) = mpsc::channel();
        self.send(next_id(), method, params, timeout, move |reply| {
            drop(sender.send(reply.map(str::to_owned)))
        });
        ended.recv().unwrap_or_else(|_| Err(Failure::Lost("was cancelled".into())))
    }

    pub fn notify(&self, method: &str, params: Option<&str>) {
        let _ = self.outbox.send(notification(method, params));
    }

    pub fn respond(&self, id: &str, outcome: Outcome) {
        let _ = self.outbox.send(response(id, outcome));
    }

    /// Forgets a request without calling its callback, and returns whether it was pending.
    pub fn cancel(&self, id: u64) -> bool {
        let waiter = self.waiting.locked().requests.remove(&id);
        waiter.inspect(|_| self.send_cancellation(id)).is_some()
    }

    pub fn is_waiting_for(&self, id: u64) -> bool {
        self.waiting.locked().requests.contains_key(&id)
    }

    /// The ids of the requests that await a reply.
    pub fn waiting_ids(&self) -> Vec<u64> {
        self.waiting.locked().requests.keys().copied().collect()
    }

    pub fn is_closed(&self) -> bool {
        self.waiting.locked().closed.is_some()
    }

    pub fn close_input(&self) {
        self.outbox.close();
    }

    /// Fails every request, now and from now on.
    pub fn close(&self, reason: &str) {
        let mut waiting = self.waiting.locked();
        waiting.closed.get_or_insert_with(|| reason.to_owned());
        let requests = std::mem::take(&mut waiting.requests);
        drop(waiting);
        self.deadline_moved.notify_one();
        let (unread_from, mut waiters) =
            (self.outbox.unread_from(), Vec::from_iter(requests.into_values()));
        waiters.sort_by_key(|waiter| waiter.position);
        for waiter in waiters {
            let is_unread = unread_from.is_some_and(|from| waiter.position >= from);
            let failure = if is_unread { Failure::Unread } else { Failure::Lost };
            (waiter.done)(Err(failure(reason.to_owned())));
        }
    }

    /// Reads the peer's output to its end.
    pub fn read(&self, output: impl Read, limit: usize, mut unasked: impl FnMut(Unasked)) {
        for frame in FrameReader::new(output, limit) {
            match frame {
                Frame::Line(line) if line.is_empty() => {}
                Frame::Line(line) => match Message::parse_among_logs(&line) {
                    Ok(Message::Response { id, outcome }) => {
                        if let Some(id) = own_id(id) {
                            self.finish(id, outcome.map_err(|error| Failure::Error(error.into())));
                        }
                    }
                    Ok(Message::Request { id, method, params }) => {
                        unasked(Unasked::Request { id, method: &method, params });
                    }
                    Ok(Message::Notification { method, params }) => {
                        unasked(Unasked::Notification { method: &method, params });
                    }
                    Err(_) => unasked(Unasked::Noise(&line)),
                },
                Frame::Refused { reason, outline } => {
                    let answered = match Message::parse(&outline) {
                        Ok(Message::Response { id, .. }) => own_id(id),
                        _ => None,
                    };
                    match answered {
                        Some(id) => self.finish(
                            id,
                            Err(Failure::Lost(format!("sent a reply that is {reason}"))),
                        ),
                        None => unasked(Unasked::Noise(&format!("[a line that is {reason}]"))),
                    }
                }
            }
        }
    }

    fn finish(&self, id: u64, reply: Reply) {
        let waiter = self.waiting.locked().requests.remove(&id);
        if let Some(waiter) = waiter {
            (waiter.done)(reply);
        }
    }

    fn send_cancellation(&self, id: u64) {
        self.notify("notifications/cancelled", Some(&format!("{{\"requestId\":{id}}}")));
    }

    fn expire_requests(&self) {
        let mut waiting = self.waiting.locked();
        while waiting.closed.is_none() {
            let deadlines =
                waiting.requests.iter().filter_map(|(id, waiter)| Some((waiter.deadline?, *id)));
            let (earliest, now) = (deadlines.min(), Instant::now());
            if let Some(((at, timeout), id)) = earliest
                && at <= now
            {
                drop(waiting);
                self.send_cancellation(id);
                self.finish(id, Err(Failure::TimedOut(timeout)));
                waiting = self.waiting.locked();
                continue;
            }
            // Keep a planned wake-up even if it is no longer needed, so the next request need not
            // signal the timer.
            let planned = waiting.next_look.filter(|look| *look > now);
            waiting.next_look = earliest.map(|((at, _), _)| at).into_iter().chain(planned).min();
            let pause = waiting.next_look.map_or(Duration::from_secs(86_400), |look| look - now);
            (waiting, _) = self
                .deadline_moved
                .wait_timeout(waiting, pause)
                .unwrap_or_else(PoisonError::into_inner);
        }
    }
}
