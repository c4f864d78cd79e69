//! The requests that wait for a reply. Each is answered once, from whichever stream.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};

use super::connection::Connection;
use super::latch::Latch;
use super::session::Session;
use super::timeout::Timeout;
use crate::base::input_limits::CALLS_IN_FLIGHT;
use crate::base::json::Json;
use crate::os::Locked;

pub struct Call {
    /// The JSON-RPC id, as the client wrote it.
    pub id: String,
    pub method: String,
    /// It carries its revision in `_meta`, and belongs to no session.
    pub is_modern: bool,
    pub session: Option<Arc<Session>>,
    pub timeout: Timeout,
    /// Its connection, until that is aborted or returned to the pool.
    pub connection: Mutex<Option<Connection>>,
    /// The client has its reply, or wants none.
    pub settled: Latch,
}

impl Call {
    pub fn is(&self, id: &str) -> bool {
        self.id == id || key(&self.id) == key(id)
    }

    pub fn abort_connection(&self) {
        if let Some(connection) = self.connection.locked().take() {
            connection.abort();
        }
    }
}

#[derive(Default)]
pub struct Calls(Mutex<HashMap<String, Arc<Call>>>);

impl Calls {
    pub fn add(&self, call: &Arc<Call>) -> Result<()> {
        let (mut waiting, key) = (self.0.locked(), key(&call.id));
        ensure!(!waiting.contains_key(&key), "a request with this id is still waiting");
        ensure!(waiting.len() < CALLS_IN_FLIGHT, "more than {CALLS_IN_FLIGHT} calls are in flight");
        waiting.insert(key, Arc::clone(call));
        Ok(())
    }

    pub fn find(&self, id: &str) -> Option<Arc<Call>> {
        self.0.locked().get(&key(id)).cloned()
    }

    /// Removes exactly this call, and not a later one with the same id. Whoever gets true must
    /// settle it.
    pub fn take(&self, call: &Arc<Call>) -> bool {
        let (mut waiting, key) = (self.0.locked(), key(&call.id));
        waiting.get(&key).is_some_and(|found| Arc::ptr_eq(found, call))
            && waiting.remove(&key).is_some()
    }

    pub fn all(&self) -> Vec<Arc<Call>> {
        self.0.locked().values().cloned().collect()
    }
}

/// Normalises an id, since servers echo `7` as `7.0` and escape strings differently.
fn key(id: &str) -> String {
    Json::parse(id).map_or_else(|_| id.to_owned(), |id| id.to_string())
}
