//! What a server says unasked, and the subscriptions that let it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Guard;
use super::offer::Offer;
use super::state::{Phase, Task};
use super::upstream::{Ending, Observer, Server};
use crate::base::json::{Object, ObjectWriter, quote};
use crate::mcp::protocol::{Answer, Level, Request, Topic, next_id};
use crate::os::Locked;

/// A server may send this many notices at once, and this many a second from then on.
const BURST: f64 = 1_000.0;
const RATE: f64 = 200.0;
const PAUSE_BEFORE_LISTENING_AGAIN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Notices {
    /// How much of the burst is used up, and as of when.
    used: Mutex<Option<(f64, Instant)>>,
    /// Each subscribed resource, with the id of its `subscriptions/listen` on a modern server.
    subscribed: Mutex<BTreeMap<String, Option<u64>>>,
}

impl Notices {
    fn has_room(&self) -> bool {
        let mut used = self.used.locked();
        let level =
            used.map_or(0.0, |(level, at)| (level - at.elapsed().as_secs_f64() * RATE).max(0.0));
        *used = Some((level + f64::from(level < BURST), Instant::now()));
        level < BURST
    }
}

impl Observer for &'static Guard {
    fn notice(&self, method: &str, params: Option<&str>) {
        let topic = Topic::of_method(method);
        let mut state = self.state.locked();
        if topic.is_some() {
            self.request_task(&mut state, Task::CheckPin);
        }
        // Nothing of a server's passes before its pin has been checked.
        let Some(server) = state.server.clone().filter(|_| state.phase == Phase::Running) else {
            return;
        };
        drop(state);
        match topic {
            Some(Topic::Tools | Topic::Prompts) => {}
            _ if !self.notices.has_room() => {
                self.witness.tell_once("it floods its notices; some are dropped")
            }
            Some(Topic::Resources) => self.client.list_changed(Topic::Resources),
            None => {
                if let Err(error) = self.pass_notice(&server, method, params.unwrap_or("{}")) {
                    self.witness.tell_once(format_args!("a notice was withheld: {error:#}"));
                }
            }
        }
    }

    fn ended(&self, ending: &Ending) {
        let mut state = self.state.locked();
        // While it starts, and once it is withheld, the supervisor reports its end.
        if state.phase == Phase::Running && state.server.take().is_some() {
            drop(state);
            self.witness.tell(ending.for_person());
            self.close("failed", &format!("it {}", ending.brief));
        }
    }
}

impl Guard {
    fn pass_notice(&self, server: &Server, method: &str, params: &str) -> Result<()> {
        let clean = self.clean_text(params)?;
        let owns = |ticket| server.peer.is_waiting_for(ticket);
        self.client.pass_notice(method, &Object::parse(&clean)?, &self.origin(), owns);
        Ok(())
    }

    /// A modern server announces changes only to a client that listens.
    pub(super) fn listen_for_changes(&'static self, server: &Arc<Server>, topics: &[Topic]) {
        if server.is_modern() && !topics.is_empty() {
            let mut filter = ObjectWriter::new();
            for topic in topics {
                filter.json(topic.filter_key(), "true");
            }
            self.listen(Arc::clone(server), next_id(), filter.finish());
        }
    }

    fn listen(&'static self, server: Arc<Server>, id: u64, filter: String) {
        let mut fields = ObjectWriter::new();
        fields.json("notifications", &filter);
        let (peer, params) = (Arc::clone(&server.peer), server.params(fields, ObjectWriter::new()));
        peer.send(id, "subscriptions/listen", &params, None, move |reply| {
            if reply.is_err_and(|failure| server.transport_code(&failure).is_some()) {
                thread::spawn(move || {
                    thread::sleep(PAUSE_BEFORE_LISTENING_AGAIN);
                    self.listen(server, id, filter);
                    // A change may have been missed while the stream was broken.
                    self.request_task(&mut self.state.locked(), Task::CheckPin);
                });
            }
        });
    }

    /// Keeps track of a subscription, and tells whether that was all: a modern server has no such
    /// requests, and is listened to instead.
    pub(super) fn track_subscription(
        &'static self,
        server: &Arc<Server>,
        request: &Request,
    ) -> bool {
        let uri = request.fields().string("uri").unwrap_or_default().into_owned();
        let mut subscribed = self.notices.subscribed.locked();
        if let Some(Some(listening)) = subscribed.remove(&uri) {
            server.peer.cancel(listening);
        }
        if request.method == "resources/subscribe" {
            let id = server.is_modern().then(next_id);
            let filter = format!("{{\"resourceSubscriptions\":[{}]}}", quote(&uri));
            subscribed.insert(uri, id);
            id.into_iter().for_each(|id| self.listen(Arc::clone(server), id, filter.clone()));
        }
        server.is_modern()
    }

    /// A new legacy session knows nothing of the last one's subscriptions.
    pub(super) fn subscribe_again(&self, server: &Server) {
        for (uri, _) in
            self.notices.subscribed.locked().iter().filter(|(_, listening)| listening.is_none())
        {
            let params = ObjectWriter::new().string("uri", uri).finish();
            server.peer.send(
                next_id(),
                "resources/subscribe",
                &params,
                Some(self.spec.entry.call_timeout()),
                |_| {},
            );
        }
    }

    /// A modern server is told the level with each request instead.
    pub(super) fn set_log_level(
        &self,
        request: &Request,
        server: Option<Arc<Server>>,
        offer: &Offer,
    ) {
        if let Some(server) = server.filter(|server| offer.features.logging && !server.is_modern())
        {
            let params = ObjectWriter::new()
                .optional("level", request.client.log_level.map(Level::json).as_deref())
                .finish();
            server.peer.send(
                next_id(),
                "logging/setLevel",
                &params,
                Some(self.spec.entry.call_timeout()),
                |_| {},
            );
        }
        self.client.answer(request.ticket, Answer::new());
    }
}
