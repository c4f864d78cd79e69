//! What the client has asked a server to report, kept so that a new server or session can be asked too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::upstream::Server;
use crate::base::json::{ObjectWriter, quote};
use crate::mcp::protocol::{Level, next_id};
use crate::os::Locked;

#[derive(Default)]
pub struct Subscriptions {
    /// Each subscribed resource, with the id of its `subscriptions/listen` on a modern server.
    resources: Mutex<BTreeMap<String, Option<u64>>>,
    log_level: Mutex<Option<Level>>,
}

impl Subscriptions {
    /// Records that a resource is or is no longer wanted. A modern server has no such requests, so
    /// it is listened to here instead.
    pub fn set(&self, server: &Arc<Server>, uri: &str, is_wanted: bool) {
        let mut resources = self.resources.locked();
        if let Some(Some(listening)) = resources.remove(uri) {
            server.peer.cancel(listening);
        }
        if is_wanted {
            let filter = format!("{{\"resourceSubscriptions\":[{}]}}", quote(uri));
            resources.insert(uri.to_owned(), server.is_modern().then(|| server.listen(filter)));
        }
    }

    pub fn has_resources(&self) -> bool {
        !self.resources.locked().is_empty()
    }

    /// Records the level, and passes it to a running legacy server. A modern one is told with each request.
    pub fn set_log_level(&self, level: Option<Level>, server: Option<&Server>, timeout: Duration) {
        *self.log_level.locked() = level;
        if let Some((level, server)) = level.zip(server.filter(|server| !server.is_modern())) {
            let params = ObjectWriter::new().json("level", &level.json()).finish();
            server.peer.send(next_id(), "logging/setLevel", &params, Some(timeout), |_| {});
        }
    }

    /// Asks a server that has just passed the pin for all that the last one was asked for. A URI
    /// goes only if `may_send` still passes its JSON.
    pub fn restore(
        &self,
        server: &Arc<Server>,
        timeout: Duration,
        may_send: impl Fn(&str) -> bool,
    ) {
        let level = *self.log_level.locked();
        self.set_log_level(level, Some(server), timeout);
        let uris: Vec<_> = self.resources.locked().keys().cloned().collect();
        for uri in uris.into_iter().filter(|uri| may_send(&quote(uri))) {
            self.set(server, &uri, true);
            if !server.is_modern() {
                let params = ObjectWriter::new().string("uri", &uri).finish();
                server.peer.send(next_id(), "resources/subscribe", &params, Some(timeout), |_| {});
            }
        }
    }
}
