//! A one-time signal between threads.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::os::Locked;

/// A flag that is raised once, and can be waited for.
#[derive(Default)]
pub struct Latch {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Latch {
    /// Raises the flag. Returns false if it was already raised.
    pub fn raise(&self) -> bool {
        let was_raised = std::mem::replace(&mut *self.raised.locked(), true);
        self.changed.notify_all();
        !was_raised
    }

    pub fn is_raised(&self) -> bool {
        *self.raised.locked()
    }

    /// Waits for the flag, and returns whether it was raised in time.
    pub fn wait(&self, most: Option<Duration>) -> bool {
        let most = most.unwrap_or(Duration::MAX);
        let waited = self.changed.wait_timeout_while(self.raised.locked(), most, |raised| !*raised);
        *waited.unwrap_or_else(PoisonError::into_inner).0
    }
}
