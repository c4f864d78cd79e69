//! One request, from its POST to its reply. It is never sent twice.

use std::sync::Arc;

use ureq::http::HeaderMap;

use super::calls::Call;
use super::connection::Connection;
use super::failure::Failure;
use super::header;
use super::link::Link;
use super::reply::Reply;
use super::session::{Expiry, Session};
use super::sse::ResumePoint;
use super::streams::{self, pause};
use crate::base::json::Object;
use crate::mcp::protocol::{self, code};
use crate::os::Locked;

/// How many times in a row a broken stream may fail to open again.
const RESUME_ATTEMPTS: u32 = 3;

pub struct Exchange {
    pub link: Arc<Link>,
    pub call: Arc<Call>,
    pub connection: Connection,
}

impl Exchange {
    pub fn run(self, headers: HeaderMap, message: &str) {
        let Self { link, call, .. } = &self;
        let outcome = self.post(headers, message);
        // A connection that we aborted ourselves says nothing about the session.
        if !self.release_connection() && call.settled.is_raised() {
            return;
        }
        if let Err(failure) = outcome {
            if let (Failure::Broken(_), Some(session)) = (&failure, self.session()) {
                link.lose(session);
            }
            link.fail(call, &failure);
        }
    }

    /// Returns the connection to the pool. False if it was aborted, or already returned.
    fn release_connection(&self) -> bool {
        let connection = self.call.connection.locked().take();
        connection.map(|connection| self.link.connections.put_back(connection)).is_some()
    }

    fn session(&self) -> Option<&Session> {
        self.call.session.as_deref()
    }

    fn post(&self, headers: HeaderMap, message: &str) -> Result<(), Failure> {
        let Self { link, call, .. } = self;
        if self.session().is_some_and(|session| session.over.is_raised()) {
            return Err(Failure::SessionGone);
        }
        let url = link.post_url(self.session());
        let mut reply = link.endpoint.post(&self.connection, url, headers, message)?;
        if !reply.status.is_success() {
            return self.turned_away(reply, message);
        }
        if let Some(session) = self.session() {
            let is_listening = session.listening.is_raised();
            if session.post_url.get().is_some() || (reply.status == 202 && is_listening) {
                reply.leftover();
                return self.wait_for_reply_on_the_stream(session);
            }
            if let ("initialize", Some(id)) = (&*call.method, reply.headers.get(header::SESSION)) {
                session.id.get_or_init(|| id.clone());
            }
        }
        if reply.is_event_stream() {
            return self.follow(reply, message);
        }
        if !reply.is_web_page() && link.receive(reply.bytes(link.limit)?, Some(call)) {
            return Ok(());
        }
        let cause = format!("{}, which is not a JSON-RPC reply; check its `url`", reply.describe());
        self.try_older_protocol(message, Failure::Abandoned(cause))
    }

    /// Handles a reply whose HTTP status is not a success.
    fn turned_away(&self, mut reply: Reply, message: &str) -> Result<(), Failure> {
        let Self { link, call, .. } = self;
        let body = link.endpoint.keys.redact(protocol::repair(reply.leftover()));
        let fields = Object::parse(&body).unwrap_or_default();
        let error = fields.get("error").filter(|error| error_code(error).is_some());
        let is_addressed = fields.get("id").is_some_and(|id| call.is(id));
        let own_code = error.and_then(error_code).filter(|_| is_addressed);
        // Some servers give 404 to an unknown method, and 400 to a bad argument named `session`.
        let is_about_the_call =
            matches!(own_code, Some(code::METHOD_NOT_FOUND | code::INVALID_PARAMS));
        if let Some(session) = self.session().filter(|_| call.method != "initialize")
            && !is_about_the_call
            && link.note_expiry(session, Expiry::of(reply.status, &body, own_code.is_some()))
        {
            return Err(Failure::SessionGone);
        }

        let status = reply.status;
        let failure = match status.is_server_error() {
            true => Failure::Broken(reply.describe()),
            false => Failure::Refused(reply.describe()),
        };
        let may_be_older = matches!(status.as_u16(), 400 | 404 | 405)
            && !error.and_then(error_code).is_some_and(is_modern_error);
        let outcome = match (&*call.method, error) {
            ("initialize", _) if may_be_older => self.try_older_protocol(message, failure),
            ("server/discover", None) => self.try_older_protocol(message, failure),
            _ => Err(failure),
        };
        match (outcome, error) {
            (Err(failure), Some(error)) => {
                if let (Failure::Broken(_), Some(session)) = (&failure, self.session()) {
                    if !is_addressed {
                        return Err(failure);
                    }
                    link.lose(session);
                }
                link.answer(call, Err(error));
                Ok(())
            }
            (outcome, _) => outcome,
        }
    }

    /// Falls back to the previous protocol when the server rejects an opening request. Returns
    /// `failure` for any other request, or if the fallback fails too.
    fn try_older_protocol(&self, message: &str, failure: Failure) -> Result<(), Failure> {
        let Self { link, call, .. } = self;
        match (&*call.method, &call.session) {
            ("server/discover", _) => {
                let text = format!("{}: server/discover is not served: {failure}", link.name);
                link.answer(call, Err(&protocol::error_object(code::METHOD_NOT_FOUND, &text)));
                Ok(())
            }
            ("initialize", Some(session))
                if !session.has_state() && streams::open_2024(link, session, call.timeout)? =>
            {
                self.post(HeaderMap::new(), message)
            }
            _ => Err(failure),
        }
    }

    fn wait_for_reply_on_the_stream(&self, session: &Session) -> Result<(), Failure> {
        let call = &self.call;
        self.release_connection();
        if session.stream_ended.is_raised() {
            return Err(Failure::Broken("its event stream has ended".to_owned()));
        }
        if !call.settled.wait(call.timeout.left()?) {
            return Err(call.timeout.spent().into());
        }
        Ok(())
    }

    /// Reads events until the reply, and under the legacy revisions resumes a stream that ends
    /// before it.
    fn follow(&self, mut reply: Reply, message: &str) -> Result<(), Failure> {
        let Self { link, call, .. } = self;
        let mut resume = ResumePoint::default();
        loop {
            let mut events = reply.events(link.limit, &mut resume);
            let failure = loop {
                match events.next() {
                    // A 2024 server that answers a POST as if it were the GET.
                    Ok(Some(event)) if event.kind == "endpoint" => {
                        let cause = "it answered with an `endpoint` event".to_owned();
                        return self.try_older_protocol(message, Failure::Abandoned(cause));
                    }
                    Ok(Some(event)) => {
                        if event.kind == "message" && link.receive(event.data, Some(call)) {
                            drop(events);
                            reply.leftover();
                            return Ok(());
                        }
                    }
                    Ok(None) => break Failure::Broken("its reply ended early".to_owned()),
                    Err(error) => break error.into(),
                }
            };
            drop(events);
            reply = match (&failure, self.session(), &resume.last_id) {
                (Failure::Broken(_), Some(session), Some(_)) => {
                    self.resume(session, &resume)?.ok_or(failure)?
                }
                _ => return Err(failure),
            };
        }
    }

    fn resume(&self, session: &Session, resume: &ResumePoint) -> Result<Option<Reply>, Failure> {
        let Self { link, call, .. } = self;
        for attempt in 0..RESUME_ATTEMPTS {
            let pause = pause(resume, attempt);
            if call.settled.wait(Some(call.timeout.left()?.map_or(pause, |left| left.min(pause)))) {
                break;
            }
            call.timeout.left()?;
            match streams::get(link, &self.connection, session, resume) {
                Ok(reply) if reply.is_event_stream() => return Ok(Some(reply)),
                // With 409 the server has not yet noticed that the old stream is gone.
                Ok(reply) if !reply.status.is_server_error() && reply.status != 409 => break,
                _ => {}
            }
        }
        Ok(None)
    }
}

fn error_code(error: &str) -> Option<i64> {
    Object::parse(error).ok()?.get("code")?.parse().ok()
}

/// The codes that only a 2026-07-28 server sends.
fn is_modern_error(code: i64) -> bool {
    (code::UNSUPPORTED_VERSION..=-32020).contains(&code)
}
