//! `os::native` on macOS. `os/linux/mod.rs` exports the same names.

#[rustfmt::skip]
mod absent;
pub mod processes;

use std::fs::Metadata;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::thread;

use nix::errno::Errno;
use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};

pub use super::handover::{
    FIRST_HANDED, grow_table, hand_over, receive as receive_descriptors, send as send_descriptors,
};
pub use super::polled_folders::FolderEvents;
pub use absent::*;

/// The real path and the status of a file.
pub fn resolve(path: &Path) -> io::Result<(PathBuf, Metadata)> {
    let real = real_path(path)?;
    let status = real.symlink_metadata()?;
    Ok((real, status))
}

/// A path with no link in it, in the case that is stored on the disk.
///
/// Every file of the data volume has a second path below `/System/Volumes/Data`. Only the short one
/// is given, so that paths can be compared.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let real = path.canonicalize()?;
    let short = real.strip_prefix("/System/Volumes/Data").map(|rest| Path::new("/").join(rest));
    Ok(short.ok().and_then(|short| short.canonicalize().ok()).unwrap_or(real))
}

/// Becomes readable when a process exits. A thread waits, since `poll` is unreliable on a kqueue.
pub fn exit_of(pid: u32) -> io::Result<OwnedFd> {
    let (queue, (reader, mut writer)) = (Kqueue::new()?, io::pipe()?);
    let (filter, exit) = (EventFilter::EVFILT_PROC, FilterFlag::NOTE_EXIT);
    let mut events = [KEvent::new(pid as usize, filter, EvFlags::EV_ADD, exit, 0, 0)];
    match queue.kevent(&events, &mut [], None) {
        // It has exited already.
        Err(Errno::ESRCH) => writer.write_all(&[0])?,
        added => {
            added?;
            thread::Builder::new().spawn(move || {
                while queue.kevent(&[], &mut events, None) == Err(Errno::EINTR) {}
                writer.write_all(&[0])
            })?;
        }
    }
    Ok(reader.into())
}

/// Keeps debuggers of the same user from attaching to this process.
pub fn forbid_tracing() -> io::Result<()> {
    // SAFETY: this request ignores its other arguments.
    Errno::result(unsafe { libc::ptrace(libc::PT_DENY_ATTACH, 0, std::ptr::null_mut(), 0) })?;
    Ok(())
}
