//! What a client sends.

use std::io;
use std::sync::Arc;

use super::{Downstream, Incoming, Open};
use crate::base::input_limits::CALLS_IN_FLIGHT;
use crate::base::json::{Object, ObjectWriter};
use crate::base::text::excerpt;
use crate::mcp::protocol::notices::Interest;
use crate::mcp::protocol::request::ClientTerms;
use crate::mcp::protocol::{
    Frame, FrameReader, Level, Message, Request, code, error_object, meta, next_id, own_id,
    response,
};
use crate::os::Locked;

type Handler<'a> = &'a mut dyn FnMut(Incoming);

impl Downstream {
    /// Reads stdin to its end.
    pub fn serve(&self, limit: usize, mut handle: impl FnMut(Incoming)) {
        for frame in FrameReader::new(io::stdin(), limit) {
            match frame {
                Frame::Line(line) if line.is_empty() => {}
                Frame::Line(line) => self.read_line(&line, &mut handle),
                Frame::Refused { reason, outline } => {
                    let id = match Message::parse(&outline) {
                        Ok(Message::Request { id, .. }) => id,
                        _ => "null",
                    };
                    let error =
                        error_object(code::INVALID_REQUEST, &format!("the message is {reason}"));
                    self.send(&response(id, Err(&error)));
                }
            }
        }
    }

    fn read_line(&self, line: &str, handle: Handler) {
        match Message::parse(line) {
            Ok(Message::Request { id, method, params }) => {
                if let Err(error) = self.read_request(id, &method, params.unwrap_or("{}"), handle) {
                    self.send(&response(id, Err(&error)));
                }
            }
            Ok(Message::Notification { method, params }) if method == "notifications/cancelled" => {
                let params = Object::parse(params.unwrap_or("{}")).unwrap_or_default();
                params.get("requestId").into_iter().for_each(|id| self.cancel(id, handle));
            }
            Ok(Message::Notification { .. }) => {}
            Ok(Message::Response { id, outcome }) => {
                let asker = own_id(id).and_then(|id| self.state.locked().asked.remove(&id));
                asker.into_iter().for_each(|answered| answered(outcome));
            }
            Err(error) => {
                let (code, message) = match serde_json::from_str::<serde::de::IgnoredAny>(line) {
                    Err(_) => (code::PARSE_ERROR, "the line is not JSON".to_owned()),
                    Ok(_) if line.starts_with('[') => {
                        (code::INVALID_REQUEST, "batches are not supported".to_owned())
                    }
                    Ok(_) => (code::INVALID_REQUEST, excerpt(&error.to_string())),
                };
                self.send(&response("null", Err(&error_object(code, &message))));
            }
        }
    }

    /// Parses a request. On failure, returns the JSON-RPC error object to answer with.
    fn read_request(
        &self,
        id: &str,
        method: &str,
        params: &str,
        handle: Handler,
    ) -> Result<(), String> {
        let invalid = |message: &str| error_object(code::INVALID_PARAMS, message);
        let fields = Object::parse(params)
            .map_err(|error| invalid(&format!("params: {}", excerpt(&error.to_string()))))?;
        let envelope = fields.object("_meta").unwrap_or_default();
        let modern =
            if method == "initialize" { None } else { ClientTerms::of_envelope(&envelope)? };

        let mut state = self.state.locked();
        if state.tickets.contains_key(id) || state.listens.contains_key(id) {
            return Err(error_object(
                code::INVALID_REQUEST,
                "a request with this id is still open",
            ));
        }
        if state.open.len() + state.listens.len() >= CALLS_IN_FLIGHT {
            let message = format!("more than the limit of {CALLS_IN_FLIGHT} calls are in flight");
            return Err(error_object(code::REFUSED, &message));
        }
        if modern.is_some() && fields.get("requestState").is_some() {
            drop(state);
            if self.resume(id, &fields, envelope.get("progressToken")) {
                return Ok(());
            }
            state = self.state.locked();
        }
        let uri = fields.string("uri").unwrap_or_default();
        match (method, modern) {
            ("server/discover" | "subscriptions/listen", None) => {
                return Err(invalid(&format!("_meta lacks {}", meta::VERSION)));
            }
            ("subscriptions/listen", Some(client)) => {
                drop(state);
                self.listen(
                    id,
                    &fields.object("notifications").unwrap_or_default(),
                    client,
                    handle,
                );
                return Ok(());
            }
            (
                "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe",
                Some(_),
            ) => {
                return Err(error_object(code::METHOD_NOT_FOUND, "Method not found"));
            }
            ("ping", None) => {
                drop(state);
                self.send(&response(id, Ok("{}")));
                return Ok(());
            }
            ("initialize", _) => state.legacy = Some(ClientTerms::of_initialize(&fields)),
            ("logging/setLevel", _) => {
                let level = fields
                    .get("level")
                    .and_then(Level::of)
                    .ok_or_else(|| invalid("unknown level"))?;
                state.legacy.get_or_insert(ClientTerms::UNSTATED).log_level = Some(level);
            }
            ("resources/subscribe", _) => drop(state.legacy_interest.resources.insert(uri.into())),
            ("resources/unsubscribe", _) => drop(state.legacy_interest.resources.remove(&*uri)),
            _ => {}
        }
        let client = modern.or(state.legacy).unwrap_or(ClientTerms::UNSTATED);
        let (ticket, progress_token) =
            (next_id(), envelope.get("progressToken").map(str::to_owned));
        let wants_progress = progress_token.is_some();
        let cacheable =
            method.ends_with("/list") || matches!(method, "resources/read" | "server/discover");
        state.tickets.insert(id.to_owned(), ticket);
        let (method, params) = (method.to_owned(), Arc::<str>::from(params));
        let can_repeat = modern.is_some_and(|client| client.can_elicit)
            && matches!(&*method, "tools/call" | "prompts/get" | "resources/read");
        state.open.insert(
            ticket,
            Open {
                id: Some(id.to_owned()),
                params: can_repeat.then(|| params.clone()),
                client,
                progress_token,
                cacheable,
            },
        );
        drop(state);
        handle(Incoming::Request(Request { ticket, method, params, client, wants_progress }));
        Ok(())
    }

    fn listen(&self, id: &str, filter: &Object, client: ClientTerms, handle: Handler) {
        let interest = Interest::of_filter(filter);
        let mut params = ObjectWriter::new();
        params.json("notifications", &interest.filter());
        self.notify_listener(Some(id), "notifications/subscriptions/acknowledged", params, None);
        let uris = interest.resources.clone();
        self.state.locked().listens.insert(id.to_owned(), interest);
        for uri in uris {
            self.make_up("resources/subscribe", &uri, client, handle);
        }
    }

    fn cancel(&self, id: &str, handle: Handler) {
        let mut state = self.state.locked();
        if let Some(mut ended) = state.listens.remove(id) {
            ended
                .resources
                .retain(|uri| state.listens.values().all(|other| !other.resources.contains(uri)));
            drop(state);
            for uri in ended.resources {
                self.make_up("resources/unsubscribe", &uri, ClientTerms::UNSTATED, handle);
            }
        } else if let Some(&ticket) = state.tickets.get(id) {
            drop(state);
            self.close(ticket, |_| None);
            handle(Incoming::Cancelled(ticket));
        }
    }

    /// Turns a modern subscription into the equivalent legacy request, so that the same checks
    /// apply to it.
    fn make_up(&self, method: &str, uri: &str, client: ClientTerms, handle: Handler) {
        let ticket = next_id();
        self.state.locked().open.insert(
            ticket,
            Open { id: None, params: None, client, progress_token: None, cacheable: false },
        );
        let params = ObjectWriter::new().string("uri", uri).finish().into();
        handle(Incoming::Request(Request {
            ticket,
            method: method.into(),
            params,
            client,
            wants_progress: false,
        }));
    }
}
