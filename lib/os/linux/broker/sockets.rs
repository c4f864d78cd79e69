//! Reads and answers a server's calls about IP sockets. `mcp-init`'s forwarder decides on them.

use std::ffi::CString;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socketpair};

use super::call::{Answer, Call};
use crate::os::fd;
use crate::os::linux::descriptors::alias_of;

pub enum Request {
    Open(Kind),
    Connect,
    OwnAddress,
    PeerAddress,
    /// Reads the option `TCP_NODELAY`.
    NoDelay,
}

#[derive(Clone, Copy)]
pub struct Kind {
    pub is_v6: bool,
    pub is_datagram: bool,
}

/// A socket's device and inode.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SocketId(u64, u64);

impl SocketId {
    fn at(path: &Path) -> io::Result<Self> {
        path.metadata().map(|status| Self(status.dev(), status.ino()))
    }
}

/// `None` if the call is not about a socket.
pub fn request(call: &Call) -> Option<Request> {
    let [family, kind, ..] = call.arguments().map(|argument| argument as i32);
    Some(match call.number() {
        libc::SYS_socket => Request::Open(Kind {
            is_v6: family == libc::AF_INET6,
            is_datagram: kind & 0xf == libc::SOCK_DGRAM,
        }),
        libc::SYS_connect => Request::Connect,
        libc::SYS_getsockname => Request::OwnAddress,
        libc::SYS_getpeername => Request::PeerAddress,
        libc::SYS_getsockopt => Request::NoDelay,
        _ => return None,
    })
}

/// Answers `socket` with one end of a Unix pair. Gives that end's id, and the other end, which
/// never blocks.
pub fn answer_with_pair(call: &Call, kind: Kind) -> io::Result<(SocketId, UnixStream)> {
    // One end of a datagram pair could send to any socket of the host.
    let kind = if kind.is_datagram { SockType::SeqPacket } else { SockType::Stream };
    let (ours, theirs): (OwnedFd, OwnedFd) =
        socketpair(AddressFamily::Unix, kind, None, SockFlag::SOCK_CLOEXEC)?;
    let flags = call.arguments()[1] as i32;
    fd::set_nonblocking(&ours)?;
    if flags & libc::SOCK_NONBLOCK != 0 {
        fd::set_nonblocking(&theirs)?;
    }
    let id = SocketId::at(&alias_of(&theirs))?;
    call.answer_with(theirs.as_fd(), flags & libc::SOCK_CLOEXEC != 0)?;
    Ok((id, ours.into()))
}

/// The socket that the call is made on.
pub fn subject(call: &Call) -> io::Result<SocketId> {
    SocketId::at(&call.descriptor(call.arguments()[0]))
}

/// Whether the call is made on a real TCP socket.
pub fn is_tcp(call: &Call) -> bool {
    let socket = call.descriptor(call.arguments()[0]).into_os_string().into_vec();
    let (Ok(socket), mut protocol) = (CString::new(socket), [0_u8; 16]) else { return false };
    let (name, buffer) = (c"system.sockprotoname".as_ptr(), protocol.as_mut_ptr().cast());
    // SAFETY: both texts end in NUL, and the buffer has the length that is given.
    unsafe { libc::getxattr(socket.as_ptr(), name, buffer, protocol.len()) };
    protocol.starts_with(b"TCP")
}

/// Where a `connect` goes. As in the kernel, the unspecified address stands for loopback.
pub fn destination(call: &Call) -> io::Result<SocketAddr> {
    let [_, pointer, length, ..] = call.arguments();
    let mut bytes = [0; 24];
    let length = (length as u32).min(24) as usize;
    call.read(pointer, &mut bytes[..length])?;
    call.check_waiting()?;
    let [f0, f1, p0, p1, a, b, c, d, v6 @ ..] = bytes;
    let address = match (i32::from(u16::from_ne_bytes([f0, f1])), length) {
        (libc::AF_INET, 16..) => IpAddr::from([a, b, c, d]),
        (libc::AF_INET6, 24) => IpAddr::from(v6).to_canonical(),
        (libc::AF_INET | libc::AF_INET6, _) => return Err(Errno::EINVAL.into()),
        _ => return Err(Errno::EAFNOSUPPORT.into()),
    };
    let address = if address.is_unspecified() { loopback(address.is_ipv6()) } else { address };
    Ok(SocketAddr::new(address, u16::from_be_bytes([p0, p1])))
}

pub fn loopback(is_v6: bool) -> IpAddr {
    if is_v6 { 1_u128.to_be_bytes().into() } else { [127, 0, 0, 1].into() }
}

/// Writes the result of `getsockname` or `getpeername`.
pub fn tell_address(call: &Call, kind: Kind, address: SocketAddr) -> io::Result<Answer> {
    let (family, rest) = match address.ip() {
        IpAddr::V4(v4) if !kind.is_v6 => (libc::AF_INET, [&v4.octets()[..], &[0; 8]].concat()),
        IpAddr::V4(v4) => {
            (libc::AF_INET6, [&[0; 4][..], &v4.to_ipv6_mapped().octets(), &[0; 4]].concat())
        }
        IpAddr::V6(v6) => (libc::AF_INET6, [&[0; 4][..], &v6.octets(), &[0; 4]].concat()),
    };
    let bytes = [&(family as u16).to_ne_bytes()[..], &address.port().to_be_bytes(), &rest].concat();
    let [_, buffer, length, ..] = call.arguments();
    tell(call, &bytes, buffer, length)
}

/// Says that `TCP_NODELAY` is on, since a pair never holds bytes back.
pub fn tell_no_delay(call: &Call) -> io::Result<Answer> {
    let [_, _, _, buffer, length, _] = call.arguments();
    tell(call, &1_i32.to_ne_bytes(), buffer, length)
}

/// Writes as much of a result as the caller has room for, and then its whole length.
fn tell(call: &Call, bytes: &[u8], buffer: u64, length: u64) -> io::Result<Answer> {
    let mut room = [0; 4];
    call.read(length, &mut room)?;
    call.write(buffer, &bytes[..bytes.len().min(u32::from_ne_bytes(room) as usize)])?;
    call.write(length, &(bytes.len() as u32).to_ne_bytes())?;
    Ok(Answer::Done)
}
