//! Memory for messages that are being received: a limit on each, and one on all of them at once.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::input_limits::{MIB, describe_bytes};

/// What the messages under way may hold beyond the limit of one. Without it, a server that
/// answers every call with an endless body could claim that limit for each.
const SHARED_BYTES: usize = 192 * MIB;

static HELD_BY_ALL: AtomicUsize = AtomicUsize::new(0);

/// One reader's share, given back when it is dropped.
#[derive(Default)]
pub struct MemoryBudget {
    held: usize,
}

impl MemoryBudget {
    /// Declares that the present message has `bytes` so far. Errors are of kind `FileTooLarge`.
    pub fn hold(&mut self, bytes: usize, limit: usize) -> io::Result<()> {
        if bytes > limit {
            return Err(too_large(limit));
        }
        let before = std::mem::replace(&mut self.held, bytes);
        if bytes <= before {
            HELD_BY_ALL.fetch_sub(before - bytes, Ordering::Relaxed);
            return Ok(());
        }
        let (more, most) = (bytes - before, limit.saturating_add(SHARED_BYTES));
        if HELD_BY_ALL.fetch_add(more, Ordering::Relaxed) + more > most {
            let reason = format!("it sent more than {} of replies at once", describe_bytes(most));
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
        }
        Ok(())
    }
}

impl Drop for MemoryBudget {
    fn drop(&mut self) {
        HELD_BY_ALL.fetch_sub(self.held, Ordering::Relaxed);
    }
}

pub fn too_large(limit: usize) -> io::Error {
    let reason = format!("it sent a message larger than the limit of {}", describe_bytes(limit));
    io::Error::new(io::ErrorKind::FileTooLarge, reason)
}
