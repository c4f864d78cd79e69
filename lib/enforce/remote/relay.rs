//! The client's side of `mcp-http`: reading requests from stdin, and shutting down.

use std::io;
use std::os::fd::AsFd;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::poll::PollFlags;
use ureq::http::HeaderMap;

use super::calls::Call;
use super::exchange::Exchange;
use super::failure::Failure;
use super::keys::Keys;
use super::latch::Latch;
use super::link::Link;
use super::session::Session;
use super::timeout::Timeout;
use super::{oauth, streams};
use crate::base::input_limits::{CALLS_IN_FLIGHT, MESSAGE_BYTES};
use crate::base::json::Object;
use crate::base::worker_pool::{self, Job};
use crate::mcp::protocol::{Frame, FrameReader, Message, code, meta};
use crate::os::{Locked, fd, process, socket};
use crate::policy::config::Entry;
use crate::policy::events::{Event, Events};
use crate::policy::spec::Spec;

const CLOSING_TIME: Duration = Duration::from_millis(2500);
/// How many sessions are remembered. An abandoned one may still have calls running, so it is
/// deleted only at exit.
const SESSIONS_KEPT: usize = 16;
const SPARE_THREADS: usize = 8;
const LISTEN: &str = "subscriptions/listen";

/// Oldest first; the last is the one in use.
type Sessions = Arc<Mutex<Vec<Arc<Session>>>>;

pub fn serve(spec: &Spec, events: &Events) -> Result<()> {
    let keys = Keys::of(spec, events.clone())?;
    serve_with(&spec.entry, keys, spec.settings.max_message(), events)
}

/// Serves a URL that is not in the config.
pub fn serve_without_credentials(entry: &Entry, events: &Events) -> Result<()> {
    serve_with(entry, Keys::none(&entry.name), MESSAGE_BYTES, events)
}

/// Serves stdin and stdout until stdin ends and its requests are answered, stdout loses its
/// reader, or a signal comes.
fn serve_with(entry: &Entry, keys: Keys, limit: usize, events: &Events) -> Result<()> {
    let link = Arc::new(Link::open(entry, keys, limit, events.clone())?);
    // Each call in flight has a connection. If the limit cannot be raised, the calls beyond it
    // report that.
    let _ = socket::allow_descriptors(2 * CALLS_IN_FLIGHT);
    let (stop, stopped) = mpsc::channel();
    let on_signal = stop.clone();
    process::on_termination(move || on_signal.send(Ok(())).unwrap_or_default())?;
    let host = link.endpoint.url.host_str().unwrap_or_default().to_owned();
    events.send(&Event::RemoteStarted { server: link.name.clone(), host });

    let sessions = Sessions::default();
    let (relay_link, relay_sessions, at_end) = (link.clone(), sessions.clone(), stop.clone());
    thread::spawn(move || at_end.send(Relay::run(relay_link, relay_sessions)));
    thread::spawn(move || {
        // With no event asked for, only an error or a hang-up ends the wait.
        fd::wait_for(io::stdout().as_fd(), PollFlags::empty(), None);
        stop.send(Ok(()))
    });
    stopped.recv()?.context("no thread can be started")?;

    let closed = Arc::new(Latch::default());
    let closing = Arc::clone(&closed);
    // A DNS look-up has no time-out of its own, so another thread enforces the deadline.
    thread::spawn(move || {
        let sessions = sessions.locked().clone();
        sessions.iter().rev().for_each(|session| link.delete(session, CLOSING_TIME));
        closing.raise();
    });
    closed.wait(Some(CLOSING_TIME));
    oauth::finish_refreshes();
    Ok(())
}

struct Relay {
    link: Arc<Link>,
    sessions: Sessions,
    /// An `initialize`, whose reply says how to send what follows it.
    opening: Option<Arc<Call>>,
    /// Messages that get no reply, sent in order without holding up requests.
    outbox: SyncSender<(Option<Arc<Session>>, String)>,
}

/// A request that is ready to be sent.
struct Outgoing {
    exchange: Exchange,
    headers: HeaderMap,
    message: String,
}

impl Job for Outgoing {
    fn run(self) {
        self.exchange.run(self.headers, &self.message);
    }

    fn refuse(self, cause: io::Error) {
        let Exchange { link, call, .. } = self.exchange;
        link.fail(&call, &Failure::Refused(format!("no thread can be started: {cause}")));
    }
}

impl Relay {
    /// Relays requests until stdin ends and all of them are answered.
    fn run(link: Arc<Link>, sessions: Sessions) -> io::Result<()> {
        let (outbox, waiting) = mpsc::sync_channel(CALLS_IN_FLIGHT);
        let mut relay = Self { link: Arc::clone(&link), sessions, opening: None, outbox };
        let frames = FrameReader::new(io::stdin(), link.limit);
        worker_pool::run_all(
            frames.filter_map(move |frame| relay.take(frame)),
            SPARE_THREADS,
            thread::Builder::new,
        )?;
        for (session, message) in waiting {
            link.tell(session.as_deref(), &message);
        }
        for call in link.calls.all().iter().filter(|call| call.method != LISTEN) {
            call.settled.wait(None);
        }
        link.finish_writing();
        Ok(())
    }

    /// Handles one line from the client. A request is returned, for a worker to send.
    fn take(&mut self, frame: Frame) -> Option<Outgoing> {
        let line = match frame {
            Frame::Line(line) if line.is_empty() => return None,
            Frame::Line(line) => line,
            Frame::Refused { reason, outline } => {
                let id = Object::parse(&outline).ok().and_then(|outline| outline.get("id"));
                let reason = format!("the message was not sent: {reason}");
                self.link.write_error(id.unwrap_or("null"), code::INVALID_REQUEST, &reason);
                return None;
            }
        };
        let message = match Message::parse(&line) {
            Ok(message) => message,
            Err(error) => {
                self.link.write_error("null", code::PARSE_ERROR, &error.to_string());
                return None;
            }
        };
        // The server may be waiting for a response before it answers `initialize`.
        if !matches!(message, Message::Response { .. })
            && let Some(opening) = self.opening.take()
        {
            opening.settled.wait(None);
        }
        match message {
            Message::Request { id, method, params } => match self.admit(id, &method, params) {
                Ok((exchange, headers)) => {
                    return Some(Outgoing { exchange, headers, message: line });
                }
                Err(error) => self.link.write_error(id, code::INVALID_REQUEST, &error.to_string()),
            },
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                if let Some(call) = self.cancel(params).filter(|call| !call.is_modern) {
                    self.post(call.session.clone(), line);
                }
            }
            Message::Notification { method, .. } if method == "notifications/initialized" => {
                // Send it synchronously, since servers refuse requests that arrive before it.
                let session = self.session();
                self.link.tell(session.as_deref(), &line);
                if let Some(session) = session {
                    streams::listen(&self.link, session);
                }
            }
            _ => self.post(self.session(), line),
        }
        None
    }

    fn admit(
        &mut self,
        id: &str,
        method: &str,
        params: Option<&str>,
    ) -> Result<(Exchange, HeaderMap)> {
        let params = params.and_then(|params| Object::parse(params).ok()).unwrap_or_default();
        let version = params.object("_meta").and_then(|fields| fields.string(meta::VERSION));
        let version = version.filter(|_| method != "initialize");
        let (session, headers) = match &version {
            Some(version) => (None, self.link.mirrors.locked().headers(version, method, &params)?),
            None if method == "initialize" => (Some(self.new_session()), HeaderMap::new()),
            None => {
                let session = self.session();
                let headers = session.as_deref().map(Session::headers).unwrap_or_default();
                (session, headers)
            }
        };
        let timeout = match method {
            LISTEN => Timeout::Endless,
            "initialize" | "server/discover" => Timeout::of(self.link.start_timeout),
            _ => Timeout::of(self.link.call_timeout),
        };
        let connection = self.link.connections.take(timeout);
        let call = Arc::new(Call {
            id: id.to_owned(),
            method: method.to_owned(),
            is_modern: version.is_some(),
            session,
            timeout,
            connection: Mutex::new(Some(connection.clone())),
            settled: Latch::default(),
        });
        self.link.calls.add(&call)?;
        if method == "initialize" {
            self.opening = Some(Arc::clone(&call));
        }
        Ok((Exchange { link: Arc::clone(&self.link), call, connection }, headers))
    }

    /// Cancels a call by closing its stream, which is all that the modern protocol needs.
    fn cancel(&self, params: Option<&str>) -> Option<Arc<Call>> {
        let call = self.link.calls.find(Object::parse(params?).ok()?.get("requestId")?);
        let call = call.filter(|call| self.link.calls.take(call))?;
        call.settled.raise();
        call.abort_connection();
        Some(call)
    }

    fn post(&self, session: Option<Arc<Session>>, message: String) {
        // Drop it if the queue is full, since the server is then not reading.
        let _ = self.outbox.try_send((session, message));
    }

    fn session(&self) -> Option<Arc<Session>> {
        self.sessions.locked().last().cloned()
    }

    fn new_session(&self) -> Arc<Session> {
        let session = Arc::new(Session::new(self.link.connections.fresh()));
        let mut sessions = self.sessions.locked();
        if let Some(old) = sessions.last() {
            old.give_up();
        }
        if sessions.len() == SESSIONS_KEPT {
            sessions.remove(0).end();
        }
        sessions.push(Arc::clone(&session));
        session
    }
}
