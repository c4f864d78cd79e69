//! The requests that wait for a reply. Each is answered once, from whichever stream.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::line::{Line, Patience};
use super::session::Session;
use crate::base::input_limits::CALLS_IN_FLIGHT;
use crate::base::json::Json;
use crate::os::Locked;

/// A flag that is raised once, and can be waited for.
#[derive(Default)]
pub struct Latch {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Latch {
    /// False if it was already raised.
    pub fn raise(&self) -> bool {
        let was_raised = std::mem::replace(&mut *self.raised.locked(), true);
        self.changed.notify_all();
        !was_raised
    }

    pub fn is_raised(&self) -> bool {
        *self.raised.locked()
    }

    /// Whether it was raised in time.
    pub fn wait(&self, most: Option<Duration>) -> bool {
        let most = most.unwrap_or(Duration::MAX);
        let waited = self.changed.wait_timeout_while(self.raised.locked(), most, |raised| !*raised);
        *waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

pub struct Call {
    /// As the client wrote it.
    pub id: String,
    pub method: String,
    /// It carries its revision in `_meta`, and belongs to no session.
    pub is_modern: bool,
    pub session: Option<Arc<Session>>,
    pub patience: Patience,
    /// Until it is cut, or handed on to another call.
    pub line: Mutex<Option<Line>>,
    /// The client has its reply, or wants none.
    pub settled: Latch,
}

impl Call {
    pub fn is(&self, id: &str) -> bool {
        self.id == id || key(&self.id) == key(id)
    }

    pub fn cut_line(&self) {
        if let Some(line) = self.line.locked().take() {
            line.cut();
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

    /// Whoever takes a call must settle it.
    pub fn take(&self, id: &str) -> Option<Arc<Call>> {
        self.0.locked().remove(&key(id))
    }

    pub fn find(&self, id: &str) -> Option<Arc<Call>> {
        self.0.locked().get(&key(id)).cloned()
    }

    /// Takes this very call, and not a later one with the same id.
    pub fn take_own(&self, call: &Arc<Call>) -> bool {
        let (mut waiting, key) = (self.0.locked(), key(&call.id));
        waiting.get(&key).is_some_and(|found| Arc::ptr_eq(found, call))
            && waiting.remove(&key).is_some()
    }

    pub fn all(&self) -> Vec<Arc<Call>> {
        self.0.locked().values().cloned().collect()
    }
}

/// Servers give `7` back as `7.0`, and spell strings with other escapes.
fn key(id: &str) -> String {
    Json::parse(id).map_or_else(|_| id.to_owned(), |id| id.to_string())
}
