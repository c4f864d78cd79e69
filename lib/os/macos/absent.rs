//! What only Linux has. Each caller does without it, or reports that it is missing.

use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::errno::Errno;

fn missing<T>() -> io::Result<T> { Err(Errno::EOPNOTSUPP.into()) }

pub fn add_local_route(_: &OwnedFd, _: u8) -> io::Result<()> { missing() }
pub fn could_have_capabilities() -> io::Result<bool> { missing() }
pub fn enter_new_user_namespace() -> io::Result<()> { missing() }
pub fn nameless_file_in(_: &Path) -> io::Result<File> { missing() }
pub fn watch_folders(_: &[&Path]) -> io::Result<File> { missing() }
pub fn adopt_orphans() -> io::Result<()> { Ok(()) }
pub fn end_all_children() {}
pub fn is_anonymous_pipe(_: BorrowedFd) -> bool { false }
pub fn landlock_level() -> u32 { 0 }
pub fn peer_process(_: &UnixStream) -> Option<u32> { None }
