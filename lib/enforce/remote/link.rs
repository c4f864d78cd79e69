//! The state that all threads serving one remote server share, and their output to the client.

use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use anyhow::Result;
use serde_json::value::RawValue;
use ureq::http::{HeaderValue, Method};
use url::Url;

use super::calls::{Call, Calls};
use super::connection::ConnectionPool;
use super::endpoint::{Endpoint, reach_of};
use super::failure::Failure;
use super::keys::Keys;
use super::mirror::Mirrors;
use super::session::{Expiry, Session};
use super::timeout::Timeout;
use crate::base::json::{Object, ObjectWriter};
use crate::base::net::shown;
use crate::base::text::excerpt;
use crate::mcp::protocol::{self, LineWriter, Message, Outcome, code};
use crate::os::Locked;
use crate::policy::config::Entry;
use crate::policy::events::{Event, Events};

const INTERNAL_ERROR: i64 = -32603;

pub struct Link {
    pub name: String,
    pub endpoint: Endpoint,
    pub connections: ConnectionPool,
    pub calls: Calls,
    pub mirrors: Mutex<Mirrors>,
    /// The size limit of one message.
    pub limit: usize,
    pub start_timeout: Duration,
    pub call_timeout: Duration,
    events: Events,
    output: LineWriter,
    /// Read-locked from when a call is taken until its reply is written.
    answering: RwLock<()>,
}

impl Link {
    pub fn open(entry: &Entry, keys: Keys, limit: usize, events: Events) -> Result<Self> {
        Ok(Self {
            name: entry.name.to_string(),
            connections: ConnectionPool::new(reach_of(entry)?),
            endpoint: Endpoint::new(entry, keys)?,
            calls: Calls::default(),
            mirrors: Mutex::default(),
            limit,
            start_timeout: entry.start_timeout(),
            call_timeout: entry.call_timeout(),
            events,
            output: LineWriter::stdout()?,
            answering: RwLock::default(),
        })
    }

    pub fn post_url<'a>(&'a self, session: Option<&'a Session>) -> &'a Url {
        session.and_then(|session| session.post_url.get()).unwrap_or(&self.endpoint.url)
    }

    /// Forwards one message or batch from the server to the client. `reader` is the call on whose
    /// connection it arrived. Returns whether that call was answered.
    pub fn receive(&self, bytes: Vec<u8>, reader: Option<&Arc<Call>>) -> bool {
        let text = self.endpoint.keys.redact(protocol::repair(bytes));
        if !text.trim_start().starts_with('[') {
            return self.receive_one(&text, reader);
        }
        let batch: Vec<&RawValue> = serde_json::from_str(&text).unwrap_or_default();
        batch.iter().filter(|message| self.receive_one(message.get(), reader)).count() > 0
    }

    fn receive_one(&self, text: &str, reader: Option<&Arc<Call>>) -> bool {
        match Message::parse(text) {
            Ok(Message::Response { id, outcome }) => match reader {
                // A server that could not read a request answers it with a null id.
                Some(own) if own.is(id) || (id == "null" && outcome.is_err()) => {
                    return self.answer(own, outcome);
                }
                _ => {
                    if let Some(call) = self.calls.find(id)
                        && self.answer(&call, outcome)
                        && call.session.as_ref().is_none_or(|own| own.post_url.get().is_none())
                    {
                        // The call's own thread is still waiting on a stream that will bring
                        // nothing.
                        call.abort_connection();
                    }
                }
            },
            Ok(_) => self.write(text),
            Err(_) => {}
        }
        false
    }

    /// Passes on the server's reply. False if the call was already settled.
    pub fn answer(&self, call: &Arc<Call>, outcome: Outcome) -> bool {
        let changed = match outcome {
            Ok(result) => self.learn(call, result),
            Err(error) => without_our_codes(error),
        };
        let changed = changed.as_deref();
        let outcome = outcome.map(|r| changed.unwrap_or(r)).map_err(|e| changed.unwrap_or(e));
        self.settle(call, outcome)
    }

    /// Remembers what later requests need from a result. Returns a new result if it has to change.
    fn learn(&self, call: &Call, result: &str) -> Option<String> {
        match (call.method.as_str(), &call.session) {
            ("initialize", Some(session)) => {
                let version = Object::parse(result).ok()?.string("protocolVersion")?;
                let version = HeaderValue::from_str(&version).ok().filter(|v| v.len() <= 64)?;
                session.version.get_or_init(|| version);
                None
            }
            ("tools/list", _) if call.is_modern => {
                self.mirrors.locked().learn(result, |dropped| self.notice(dropped))
            }
            _ => None,
        }
    }

    pub fn fail(&self, call: &Arc<Call>, failure: &Failure) {
        let (code, aftermath) = match failure {
            Failure::SessionGone => (code::SESSION_EXPIRED, ""),
            Failure::Refused(_) | Failure::Unreachable(_) | Failure::Stopped(_) => {
                (code::UNDELIVERED, "")
            }
            _ if call.method != "tools/call" => (code::UNDELIVERED, ""),
            _ => (code::UNDELIVERED, "; the call may have run, and was not sent again"),
        };
        let is_transient = matches!(failure, Failure::Unreachable(_) | Failure::Broken(_));
        // A handshake's error is read by the user, and any other by the model.
        let is_greeting = matches!(&*call.method, "initialize" | "server/discover");
        // The path may hold a key, or be the server's own text, so the model is not shown it.
        let url = self.post_url(call.session.as_deref());
        let names_path = is_greeting && !matches!(failure, Failure::Unreachable(_));
        let place = url.authority().to_owned() + &excerpt(if names_path { url.path() } else { "" });
        let failure = match failure {
            Failure::Stopped(error) if !is_greeting && error.chain().count() > 1 => {
                self.notice(failure.to_string());
                error.to_string()
            }
            _ => failure.to_string(),
        };
        let message = format!("{} at {place}: {failure}{aftermath}", self.name);
        let message = self.endpoint.keys.redact(message);
        let mut error = serde_json::json!({"code": code, "message": message});
        if is_transient && is_greeting {
            error["data"] = serde_json::json!({"transient": true});
        }
        self.settle(call, Err(&error.to_string()));
    }

    fn settle(&self, call: &Arc<Call>, outcome: Outcome) -> bool {
        let _until_written = self.answering.read();
        if !self.calls.take(call) {
            return false;
        }
        if let ("initialize", Some(session), Err(_)) = (&*call.method, &call.session, outcome) {
            session.end();
        }
        let (key, value) = match outcome {
            Ok(result) => (r#","result":"#, result),
            Err(error) => (r#","error":"#, error),
        };
        let _ = self.output.send_parts(&[r#"{"jsonrpc":"2.0","id":"#, &call.id, key, value, "}"]);
        call.settled.raise();
        true
    }

    /// Waits for replies that have left `calls` and not yet reached the client.
    pub fn finish_writing(&self) {
        drop(self.answering.write());
    }

    /// Writes a line to the client. Errors are ignored, since `serve` notices a closed stdout and
    /// ends.
    pub fn write(&self, line: &str) {
        let _ = self.output.send(line);
    }

    pub fn write_error(&self, id: &str, code: i64, message: &str) {
        self.write(&protocol::response(id, Err(&protocol::error_object(code, message))));
    }

    pub fn notice(&self, text: String) {
        let text = self.endpoint.keys.redact(text);
        self.events.send(&Event::Notice { server: self.name.clone(), text });
    }

    /// Marks a session as lost. Its requests are then answered with `SESSION_EXPIRED`.
    pub fn lose(&self, session: &Session) {
        if session.has_state() && session.give_up() {
            self.events.send(&Event::SessionExpired { server: self.name.clone() });
        }
    }

    /// Acts on what a refusal says about its session. True if it is certainly gone.
    pub fn note_expiry(&self, session: &Session, expiry: Expiry) -> bool {
        if !session.has_state() || expiry == Expiry::Unrelated {
            return false;
        }
        if expiry == Expiry::Certain {
            session.forgotten.raise();
        }
        self.lose(session);
        expiry == Expiry::Certain
    }

    /// Sends a notification or a response. Any 2xx accepts it, whatever its body.
    pub fn tell(&self, session: Option<&Session>, message: &str) {
        if session.is_some_and(|session| session.forgotten.is_raised()) {
            return;
        }
        let connection = self.connections.take(Timeout::of(self.start_timeout));
        let headers = session.map(Session::headers).unwrap_or_default();
        let sent = self.endpoint.post(&connection, self.post_url(session), headers, message);
        let refusal = sent.map_or_else(
            |failure| Some(failure.to_string()),
            |mut reply| {
                let body = if reply.is_event_stream() { Vec::new() } else { reply.leftover() };
                let expiry = Expiry::of(reply.status, &String::from_utf8_lossy(&body), false);
                let is_gone = session.is_some_and(|own| self.note_expiry(own, expiry));
                (!reply.status.is_success() && !is_gone).then(|| reply.describe())
            },
        );
        self.connections.put_back(connection);
        if let Some(cause) = refusal {
            let url = shown(self.post_url(session));
            self.notice(format!("a notification was not delivered to {url}: {cause}"));
        }
    }

    /// Asks the server to delete a session. The server may decline, and a key's binding may forbid
    /// DELETE.
    pub fn delete(&self, session: &Session, within: Duration) {
        session.over.raise();
        if session.id.get().is_some() && !session.forgotten.is_raised() {
            let (connection, url) =
                (self.connections.take(Timeout::of(within)), &self.endpoint.url);
            let _ =
                self.endpoint.exchange(&connection, &Method::DELETE, url, session.headers(), "");
        }
    }
}

/// Rewrites a server's error that uses one of our own codes, or returns `None`. The client acts on
/// those codes, for example by resending a call, so a server must not be able to forge them.
fn without_our_codes(error: &str) -> Option<String> {
    let Ok(fields) = Object::parse(error) else {
        return Some(protocol::error_object(INTERNAL_ERROR, "the server's error is malformed"));
    };
    let given = fields.get("code")?.parse::<f64>().ok()?;
    [code::SESSION_EXPIRED, code::UNDELIVERED].contains(&(given as i64)).then(|| {
        let (mut changed, code) = (ObjectWriter::new(), INTERNAL_ERROR.to_string());
        for (key, value) in fields.fields() {
            changed.json(key, if key == "code" { &code } else { value });
        }
        changed.finish()
    })
}
