//! Listening on ports below 1024 in a sandbox that has no capability.
//!
//! `mcp-init` makes a socket and hands it to `mcp-run`, which binds it. The kernel allows that, since
//! whoever makes a user namespace has every capability in it when acting from outside.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::thread;

use nix::errno::Errno;
use nix::sys::socket::{SockaddrStorage, bind};

use super::control;
use crate::os::native;

/// In `mcp-run`: starts a thread that binds sockets, and gives the connection for `mcp-init`. The
/// thread ends when that is closed.
pub fn offer() -> io::Result<OwnedFd> {
    let (ours, theirs) = UnixStream::pair()?;
    thread::Builder::new().spawn(move || while bind_next(&ours).is_ok() {})?;
    Ok(theirs.into())
}

fn bind_next(init: &UnixStream) -> io::Result<()> {
    let socket = native::receive_descriptors(init)?.pop().ok_or(io::ErrorKind::UnexpectedEof)?;
    let address: SocketAddr = control::receive(init)?;
    let bound = match address.ip().is_loopback() {
        true => bind(socket.as_raw_fd(), &SockaddrStorage::from(address)),
        false => Err(Errno::EADDRNOTAVAIL),
    };
    control::send(init, &bound.err().map(|errno| errno as i32))
}

/// In `mcp-init`: binds a socket, and has `mcp-run` do it if the port needs a capability.
#[cfg(target_os = "linux")]
pub fn bind_inside(owner: &UnixStream, socket: &OwnedFd, address: SocketAddr) -> io::Result<()> {
    match bind(socket.as_raw_fd(), &SockaddrStorage::from(address)) {
        Err(Errno::EACCES) => {}
        outcome => return Ok(outcome?),
    }
    native::send_descriptors(owner, &[std::os::fd::AsFd::as_fd(socket)])?;
    control::send(owner, &address)?;
    let failure: Option<i32> = control::receive(owner)?;
    failure.map_or(Ok(()), |errno| Err(io::Error::from_raw_os_error(errno)))
}
