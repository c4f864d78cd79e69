//! The operating system. All `unsafe` code and all Linux-only calls are in this folder.
#![allow(unsafe_code)]

pub mod cgroup;
pub mod fd;
#[cfg(target_os = "linux")]
pub mod linux;
pub mod process;
pub mod processes;
pub mod rights;
pub mod shared_words;
pub mod socket;
#[cfg(not(target_os = "linux"))]
pub mod unsupported;

// The calls that a sandbox needs and that each system makes in its own way.
#[cfg(target_os = "linux")]
pub use linux as native;
#[cfg(not(target_os = "linux"))]
pub use unsupported as native;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locking without a result to unwrap: a release build aborts on a panic, so nothing is poisoned.
pub trait Locked<T> {
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Locked<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
