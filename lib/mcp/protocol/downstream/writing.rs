//! What a client is sent.

use super::Downstream;
use crate::base::json::{Object, ObjectWriter, quote};
use crate::mcp::protocol::notices::Interest;
use crate::mcp::protocol::request::supported_versions;
use crate::mcp::protocol::{
    Answer, Features, IDENTITY, Level, Outcome, Request, Topic, code, error_object, meta,
    notification,
};
use crate::os::Locked;

impl Downstream {
    pub fn answer(&self, ticket: u64, answer: Answer) {
        self.close(ticket, |open| {
            Some(("result", answer.into_parts(open.client.revision, open.cacheable)))
        });
    }

    /// Passes on a response that is already formatted for the client's revision.
    pub fn relay(&self, ticket: u64, outcome: Outcome) {
        self.close(ticket, |_| match outcome {
            Ok(result) => Some(("result", vec![result.into()])),
            Err(error) => Some(("error", vec![error.into()])),
        });
    }

    pub fn fail(&self, ticket: u64, code: i64, message: &str) {
        self.relay(ticket, Err(&error_object(code, message)));
    }

    /// Refuses a request: a tool call with a text-only error result, anything else with a JSON-RPC
    /// error.
    pub fn refuse(&self, ticket: u64, method: &str, check: &str, reason: &str) {
        if method != "tools/call" {
            return self.fail(ticket, code::REFUSED, reason);
        }
        let mut answer = Answer::tool_error(reason);
        answer.meta.string(meta::REFUSAL, check);
        self.answer(ticket, answer);
    }

    /// Answers `initialize` or `server/discover`.
    pub fn greet(&self, request: &Request, features: Features, instructions: &str) {
        let revision = request.client.revision;
        let opening = if revision.is_modern() {
            Answer::new().with("supportedVersions", supported_versions())
        } else {
            Answer::new()
                .with("protocolVersion", quote(revision.name()))
                .with("serverInfo", IDENTITY)
        };
        let greeting = opening
            .with("capabilities", features.capabilities())
            .with("instructions", quote(instructions));
        self.answer(request.ticket, greeting);
        if !revision.is_modern() {
            let declared = [
                (Topic::Tools, true),
                (Topic::Prompts, features.prompts),
                (Topic::Resources, features.resources),
            ];
            let topics = declared
                .into_iter()
                .filter_map(|(topic, is_declared)| is_declared.then_some(topic));
            self.state.locked().legacy_interest.topics = topics.collect();
        }
    }

    pub fn list_changed(&self, topic: Topic) {
        for listener in self.listeners(|interest| interest.topics.contains(&topic)) {
            self.notify_listener(listener.as_deref(), topic.method(), ObjectWriter::new(), None);
        }
    }

    /// Passes on a server's progress, log message or resource update, if the client wants it. Only
    /// the fields that the protocol defines are kept. `owns` tells whose tickets are the server's.
    pub fn pass_notice(
        &self,
        method: &str,
        params: &Object,
        origin: &str,
        owns: impl Fn(u64) -> bool,
    ) {
        let with = |keys: &[&str]| {
            let mut kept = ObjectWriter::new();
            for key in keys {
                kept.optional(key, params.get(key));
            }
            kept
        };
        match method {
            "notifications/progress" => {
                let ticket = params
                    .get("progressToken")
                    .and_then(crate::mcp::protocol::own_id)
                    .filter(|ticket| owns(*ticket));
                let token = ticket.and_then(|ticket| {
                    self.state.locked().open.get(&ticket)?.progress_token.clone()
                });
                if let Some(token) = token {
                    let mut kept = with(&["progress", "total", "message"]);
                    kept.json("progressToken", &token);
                    self.notify_listener(None, method, kept, Some(origin));
                }
            }
            "notifications/message"
                if params
                    .get("level")
                    .and_then(Level::of)
                    .is_some_and(|level| self.wants(level)) =>
            {
                self.notify_listener(
                    None,
                    method,
                    with(&["level", "logger", "data"]),
                    Some(origin),
                );
            }
            "notifications/resources/updated" => {
                let uri = params.string("uri").unwrap_or_default();
                for listener in self.listeners(|interest| interest.covers(&uri)) {
                    self.notify_listener(listener.as_deref(), method, with(&["uri"]), Some(origin));
                }
            }
            _ => {}
        }
    }

    /// Whether the client wants log messages of this level. A legacy client gets all until it sets
    /// a level. A modern one gets them only while a request that named a level is open.
    fn wants(&self, level: Level) -> bool {
        let state = self.state.locked();
        let legacy = state.legacy.map(|client| client.log_level.unwrap_or(Level::Debug));
        let modern = state.open.values().filter_map(|open| open.client.log_level);
        legacy.into_iter().chain(modern).any(|least| level >= least)
    }

    /// The id of each interested subscription, and `None` for an interested legacy client.
    fn listeners(&self, is_interested: impl Fn(&Interest) -> bool) -> Vec<Option<String>> {
        let state = self.state.locked();
        let legacy = is_interested(&state.legacy_interest).then_some(None);
        let modern = state.listens.iter().filter(|(_, interest)| is_interested(interest));
        modern.map(|(id, _)| Some(id.clone())).chain(legacy).collect()
    }

    pub(super) fn notify_listener(
        &self,
        listener: Option<&str>,
        method: &str,
        mut params: ObjectWriter,
        origin: Option<&str>,
    ) {
        let mut envelope = ObjectWriter::new();
        envelope
            .optional(meta::SUBSCRIPTION, listener)
            .optional(meta::ORIGIN, origin.map(quote).as_deref());
        if !envelope.is_empty() {
            params.json("_meta", &envelope.finish());
        }
        let params = (!params.is_empty()).then(|| params.finish());
        self.send(&notification(method, params.as_deref()));
    }
}
