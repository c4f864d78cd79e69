//! A server's own requests and notices.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::Server;
use crate::base::json::ObjectWriter;
use crate::base::text;
use crate::mcp::protocol::{Topic, Unasked, code, error_object, next_id};
use crate::os::Locked;

const PAUSE_BEFORE_LISTENING_AGAIN: Duration = Duration::from_secs(2);

impl Server {
    pub(super) fn hear(&self, unasked: Unasked) {
        match unasked {
            Unasked::Request { id, method: "ping", .. } => self.peer.respond(id, Ok("{}")),
            Unasked::Request { id, method: "roots/list", .. }
                if self.capabilities.roots.is_some() =>
            {
                self.peer.respond(id, Ok(self.capabilities.roots.as_deref().unwrap_or_default()))
            }
            Unasked::Request { id, method: "elicitation/create", params }
                if self.capabilities.elicitation
                    && self.observer.elicit(self, id, params.unwrap_or("{}")) => {}
            Unasked::Request { id, method, params } => {
                // Some servers log this way, and it may be all that they say before they exit.
                if let ("log", Some(params)) = (method, params) {
                    self.seen.locked().tail.add_stdout_line(params);
                }
                let grant = match method {
                    "roots/list" => "; `roots = true` in its entry grants that",
                    "elicitation/create" => {
                        "; with `elicitation = true` it may ask one question at a time, during a call"
                    }
                    _ => "",
                };
                let method = text::excerpt(&self.reporter.secrets.hide(method));
                self.reporter.warn(format_args!("refused its request for `{method}`{grant}"));
                self.peer
                    .respond(id, Err(&error_object(code::METHOD_NOT_FOUND, "Method not found")));
            }
            Unasked::Notification { method, params } => self.observer.notice(self, method, params),
            Unasked::Noise(line) => {
                self.reporter.warn("it writes lines to stdout that are not protocol; they are kept with its stderr");
                self.seen.locked().tail.add_stdout_line(line);
                self.noise.add(format!("{line}\n").as_bytes());
            }
        }
    }

    /// Opens a modern server's stream of notices, and gives the id that cancels it. A stream that
    /// the transport loses is opened again.
    pub fn listen(self: &Arc<Self>, filter: String) -> u64 {
        let id = next_id();
        Arc::clone(self).listen_as(id, filter);
        id
    }

    fn listen_as(self: Arc<Self>, id: u64, filter: String) {
        let mut fields = ObjectWriter::new();
        fields.json("notifications", &filter);
        let (peer, params) = (Arc::clone(&self.peer), self.params(fields, ObjectWriter::new()));
        peer.send(id, "subscriptions/listen", &params, None, move |reply| {
            if reply.is_err_and(|failure| self.transport_code(&failure).is_some()) {
                thread::spawn(move || {
                    thread::sleep(PAUSE_BEFORE_LISTENING_AGAIN);
                    Arc::clone(&self).listen_as(id, filter);
                    // A change may have been missed while the stream was broken.
                    self.observer.notice(&self, Topic::Tools.method(), None);
                });
            }
        });
    }
}
