//! The GET streams of the legacy transports: optional under streamable HTTP, and under the 2024
//! transport the session itself.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ureq::http::{HeaderValue, Method};
use url::Url;

use super::connection::Connection;
use super::failure::Failure;
use super::header;
use super::link::Link;
use super::reply::Reply;
use super::session::Session;
use super::sse::ResumePoint;
use super::timeout::Timeout;
use crate::base::net::shown;
use crate::mcp::protocol;

/// The idle time-out of a stream, which the network may have dropped without notice.
const SILENCE: Duration = Duration::from_secs(300);
/// A stream that lasted this long resets the back-off.
const STEADY: Duration = Duration::from_secs(10);
/// How often to try again for a stream that has never worked.
const FIRST_ATTEMPTS: u32 = 6;

/// How long to wait before reopening a stream. The server's `retry` value takes precedence.
pub fn pause(resume: &ResumePoint, failures: u32) -> Duration {
    let backoff = Duration::from_millis(250 << failures.min(7));
    match resume.retry {
        Some(wish) if failures == 0 => wish.max(Duration::from_millis(20)),
        wish => backoff.max(wish.unwrap_or_default()),
    }
}

pub fn get(
    link: &Link,
    connection: &Connection,
    session: &Session,
    resume: &ResumePoint,
) -> Result<Reply, Failure> {
    let mut headers = session.headers();
    if let Some(id) = resume.last_id.as_ref().and_then(|id| HeaderValue::from_bytes(id).ok()) {
        headers.insert(header::LAST_EVENT, id);
    }
    link.endpoint.exchange(connection, &Method::GET, &link.endpoint.url, headers, "")
}

/// Keeps the stream of a streamable session open, for what the server sends unasked. Calls work
/// without it, so no failure here is an error.
pub fn listen(link: &Arc<Link>, session: Arc<Session>) {
    if session.post_url.get().is_some() || !session.listening.raise() {
        return;
    }
    let link = Arc::clone(link);
    thread::spawn(move || {
        keep_listening(&link, &session);
        session.stream_ended.raise();
    });
}

fn keep_listening(link: &Link, session: &Session) {
    let (mut resume, mut failures) = (ResumePoint::default(), 0);
    // Whether a change could have been announced while nobody was listening.
    let (mut had_gap, mut has_worked) = (false, false);
    session.stream.set_timeout(Timeout::Silence(SILENCE));
    while !session.over.is_raised() && link.endpoint.keys.check(&Method::GET).is_ok() {
        let opened = Instant::now();
        match get(link, &session.stream, session, &resume) {
            Ok(mut reply) if reply.is_event_stream() => {
                if had_gap {
                    announce_gap(link);
                }
                let mut events = reply.events(link.limit, &mut resume);
                while let Ok(Some(event)) = events.next() {
                    if event.kind == "message" {
                        link.receive(event.data, None);
                    }
                }
                drop(events);
                (had_gap, has_worked) = (resume.last_id.is_none(), true);
                if opened.elapsed() > STEADY {
                    failures = 0;
                }
            }
            Ok(reply) if !reply.status.is_server_error() && !is_temporary(&reply) => {
                // The server may only have dropped the events that we asked to start from.
                if resume.last_id.take().is_none() {
                    if has_worked && !session.over.is_raised() {
                        announce_gap(link);
                    }
                    return;
                }
                had_gap = true;
            }
            _ if !has_worked && failures == FIRST_ATTEMPTS => return,
            _ => had_gap = true,
        }
        session.over.wait(Some(pause(&resume, failures)));
        failures += 1;
    }
}

fn is_temporary(refusal: &Reply) -> bool {
    matches!(refusal.status.as_u16(), 408 | 409 | 429)
}

/// Tells the client that lists may have changed. Its next request also shows whether the session
/// still exists.
fn announce_gap(link: &Link) {
    link.write(&protocol::notification("notifications/tools/list_changed", None));
}

/// Opens a session under the 2024 transport. False if the server does not speak it.
pub fn open_2024(
    link: &Arc<Link>,
    session: &Arc<Session>,
    timeout: Timeout,
) -> Result<bool, Failure> {
    session.stream.set_timeout(timeout);
    let reply = get(link, &session.stream, session, &ResumePoint::default())?;
    if !reply.is_event_stream() {
        let refusal = link.endpoint.keys.explain_refusal(&reply);
        return refusal.map_or(Ok(false), |cause| Err(Failure::Refused(cause)));
    }
    let (opened, outcome) = mpsc::channel();
    let (link, session) = (Arc::clone(link), Arc::clone(session));
    thread::spawn(move || {
        let failure = read_2024(&link, &session, reply, || drop(opened.send(Ok(true))));
        session.stream_ended.raise();
        session.forgotten.raise();
        link.lose(&session);
        if session.post_url.get().is_none() {
            return drop(opened.send(Err(failure)));
        }
        for call in link.calls.all() {
            if call.session.as_ref().is_some_and(|own| Arc::ptr_eq(own, &session)) {
                link.fail(&call, &failure);
            }
        }
    });
    outcome.recv().unwrap_or(Ok(false))
}

/// Reads the stream to its end, and says what ended it.
fn read_2024(link: &Link, session: &Session, mut reply: Reply, opened: impl Fn()) -> Failure {
    let mut resume = ResumePoint::default();
    let mut events = reply.events(link.limit, &mut resume);
    loop {
        let event = match events.next() {
            Ok(Some(event)) => event,
            Ok(None) => return Failure::Broken("its event stream has ended".to_owned()),
            Err(error) => return error.into(),
        };
        match (event.kind.as_str(), session.post_url.get()) {
            ("endpoint", None) => {
                match post_url(link, &event.data) {
                    Ok(url) => drop(session.post_url.set(url)),
                    Err(error) => return Failure::Refused(format!("{error:#}")),
                }
                session.stream.set_timeout(Timeout::Endless);
                opened();
            }
            ("message", Some(_)) => drop(link.receive(event.data, None)),
            _ => {}
        }
    }
}

/// Checks the URL that an `endpoint` event names, to which every message and key will be sent.
fn post_url(Link { endpoint, .. }: &Link, written: &[u8]) -> anyhow::Result<Url> {
    let url = endpoint.url.join(&String::from_utf8_lossy(written));
    let url = url.ok().context("its `endpoint` is not a URL")?;
    ensure!(endpoint.is_own(&url), "it asks for messages at another origin, {}", shown(&url));
    endpoint.require_allowed(&url).context("its `endpoint` is refused")?;
    Ok(url)
}
