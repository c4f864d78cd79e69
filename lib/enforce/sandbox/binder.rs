//! Setting up the network of a sandbox that has no capability: low ports, and the route for names.
//!
//! `mcp-init` makes a socket and hands it to `mcp-run`, which uses it. The kernel allows that, since
//! whoever makes a user namespace has every capability in it when acting from outside.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::thread;

use nix::errno::Errno;
use nix::sys::socket::{SockaddrStorage, bind};
use serde::{Deserialize, Serialize};

use super::control::{self, NameRange};
use crate::os::native;

/// What to do with the socket that was sent before it.
#[derive(Serialize, Deserialize)]
enum Request {
    Bind(SocketAddr),
    /// Makes [`NameRange::PublicLooking`] lead to the sandbox's loopback.
    Route,
}

/// In `mcp-run`: starts a thread that serves requests, and gives the connection for `mcp-init`. The
/// thread ends when that is closed.
pub fn offer() -> io::Result<OwnedFd> {
    let (ours, theirs) = UnixStream::pair()?;
    thread::Builder::new().spawn(move || while serve_next(&ours).is_ok() {})?;
    Ok(theirs.into())
}

fn serve_next(init: &UnixStream) -> io::Result<()> {
    let socket = native::receive_descriptors(init)?.pop().ok_or(io::ErrorKind::UnexpectedEof)?;
    let range = NameRange::PublicLooking;
    let done = match control::receive(init)? {
        Request::Bind(address) if address.ip().is_loopback() || range.holds(address.ip()) => {
            bind(socket.as_raw_fd(), &SockaddrStorage::from(address)).map_err(Into::into)
        }
        Request::Bind(_) => Err(Errno::EADDRNOTAVAIL.into()),
        Request::Route => native::add_local_route(&socket, range.first_octet()),
    };
    control::send(init, &done.err().and_then(|error| error.raw_os_error()))
}

/// In `mcp-init`: binds a socket, and has `mcp-run` do it if the port needs a capability.
#[cfg(target_os = "linux")]
pub fn bind_inside(owner: &UnixStream, socket: &OwnedFd, address: SocketAddr) -> io::Result<()> {
    match bind(socket.as_raw_fd(), &SockaddrStorage::from(address)) {
        Err(Errno::EACCES) => ask(owner, socket, &Request::Bind(address)),
        outcome => Ok(outcome?),
    }
}

/// In `mcp-init`, which must be in a network namespace of its own: has `mcp-run` add the route.
#[cfg(target_os = "linux")]
pub fn route_inside(owner: &UnixStream) -> io::Result<()> {
    ask(owner, &crate::os::linux::route::routing_socket()?, &Request::Route)
}

#[cfg(target_os = "linux")]
fn ask(owner: &UnixStream, socket: &OwnedFd, request: &Request) -> io::Result<()> {
    native::send_descriptors(owner, &[std::os::fd::AsFd::as_fd(socket)])?;
    control::send(owner, request)?;
    let failure: Option<i32> = control::receive(owner)?;
    failure.map_or(Ok(()), |errno| Err(io::Error::from_raw_os_error(errno)))
}
