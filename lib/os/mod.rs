//! The operating system. All `unsafe` code and all calls that only one system has are in this folder.
#![allow(unsafe_code)]

pub mod cgroup;
pub mod fd;
mod handover;
#[cfg(target_os = "linux")]
pub mod linux;
#[cfg(target_os = "macos")]
pub mod macos;
#[cfg(any(target_os = "macos", test))]
mod polled_folders;
pub mod process;
mod process_status;
pub mod processes;
pub mod rights;
pub mod shared_words;
pub mod socket;
pub mod spellings;

// The calls that a sandbox needs and that each system makes in its own way.
#[cfg(target_os = "linux")]
pub use linux as native;
#[cfg(target_os = "macos")]
pub use macos as native;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Whether this is a Mac, where names of files usually ignore case.
pub const IS_MACOS: bool = cfg!(target_os = "macos");

/// Locking without a result to unwrap: a release build aborts on a panic, so nothing is poisoned.
pub trait Locked<T> {
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Locked<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
