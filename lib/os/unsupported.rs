//! `os::native` on a system with no runtime. Whatever a sandbox needs fails, and says why.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const FIRST_HANDED: RawFd = 64;

fn refuse<T>() -> io::Result<T> {
    let reason = "contained servers need Linux, and this is not Linux; remote servers work here";
    Err(io::Error::new(io::ErrorKind::Unsupported, reason))
}

pub fn resolve(path: &Path) -> io::Result<(PathBuf, Metadata)> {
    Ok((path.canonicalize()?, path.metadata()?))
}

pub use stubs::*;

#[rustfmt::skip]
mod stubs {
    use super::*;

    pub enum FolderEvents {}

    impl FolderEvents {
        pub fn new(_: bool) -> io::Result<Self> { refuse() }
        pub fn add(&mut self, _: &Path) -> io::Result<()> { match *self {} }
        pub fn changes(&mut self) -> Option<Vec<PathBuf>> { match *self {} }
        pub fn wakeup(&self) -> BorrowedFd<'_> { match *self {} }
    }

    pub fn require_sandboxes() -> io::Result<()> { refuse() }
    pub fn adopt_orphans() -> io::Result<()> { refuse() }
    pub fn could_have_capabilities() -> io::Result<bool> { refuse() }
    pub fn enter_new_user_namespace() -> io::Result<()> { refuse() }
    pub fn exit_of(_: u32) -> io::Result<OwnedFd> { refuse() }
    pub fn hand_over(_: &mut Command, _: &[OwnedFd]) -> io::Result<()> { refuse() }
    pub fn nameless_file_in(_: &Path) -> io::Result<File> { refuse() }
    pub fn receive_descriptors(_: &UnixStream) -> io::Result<Vec<OwnedFd>> { refuse() }
    pub fn send_descriptors(_: &UnixStream, _: &[BorrowedFd]) -> io::Result<()> { refuse() }
    pub fn watch_folders(_: &[&Path]) -> io::Result<File> { refuse() }
    pub fn is_anonymous_pipe(_: BorrowedFd) -> bool { false }
    pub fn landlock_level() -> u32 { 0 }
    pub fn peer_process(_: &UnixStream) -> Option<u32> { None }
    pub fn end_all_children() {}
    pub fn grow_table(_: BorrowedFd) {}
}
