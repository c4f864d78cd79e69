//! The memory budget for incoming messages: a limit on each, and one on all of them together.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::input_limits::{MIB, describe_bytes};

/// How much all incoming messages together may hold beyond the limit of one. Otherwise a server
/// that answers every call with an endless body could use that limit for each.
const SHARED_BYTES: usize = 192 * MIB;

static HELD_BY_ALL: AtomicUsize = AtomicUsize::new(0);

/// One reader's share, given back when it is dropped.
#[derive(Default)]
pub struct MemoryBudget {
    held: usize,
}

impl MemoryBudget {
    /// Reserves `bytes` in total for the current message. Errors are of kind `FileTooLarge`.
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
