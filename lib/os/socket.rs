//! Sockets: connecting, waiting and relaying.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::select::{FdSet, select};
use nix::sys::socket::{
    self, AddressFamily, MsgFlags, Shutdown, SockFlag, SockType, SockaddrStorage, sockopt,
};

use super::fd::{poll, set_nonblocking};
use super::{IS_MACOS, Locked};

/// How long an address has before the next one is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
const BUFFER_BYTES: usize = 128 * 1024;
const SPARE_BUFFERS: usize = 8;

/// The addresses of this machine's interfaces.
pub fn own_addresses() -> anyhow::Result<Vec<IpAddr>> {
    let interfaces = nix::ifaddrs::getifaddrs().context("cannot list this machine's addresses")?;
    let address_of = |address: SockaddrStorage| {
        let v4 = address.as_sockaddr_in().map(|address| address.ip().into());
        v4.or(address.as_sockaddr_in6().map(|address| address.ip().into()))
    };
    Ok(interfaces.filter_map(|interface| address_of(interface.address?)).collect())
}

/// Lets this process open `wanted` descriptors, as far as its hard limit goes.
pub fn allow_descriptors(wanted: usize) -> io::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, soft.max(wanted as _).min(hard), hard)?)
}

/// How many descriptors this process may have open.
pub fn descriptor_limit() -> usize {
    getrlimit(Resource::RLIMIT_NOFILE).map_or(usize::MAX, |(soft, _)| soft as usize)
}

/// Connects to a Unix socket, whose path may be of any length.
pub fn connect_unix(socket: &Path) -> io::Result<UnixStream> {
    by_short_path(socket, |short| UnixStream::connect(short))
}

/// Listens on a Unix socket, whose path may be of any length.
pub fn bind_unix(socket: &Path) -> io::Result<UnixListener> {
    by_short_path(socket, |short| UnixListener::bind(short))
}

/// A socket's path may be about 100 bytes long. Its folder's descriptor, or a link to the folder,
/// gives a shorter one.
fn by_short_path<T>(socket: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (socket.parent(), socket.file_name()) {
        #[cfg(target_os = "linux")]
        (Some(folder), Some(name)) if socket.as_os_str().len() > 100 => {
            use super::linux::descriptors::{alias_of, open_path};
            let folder = open_path(folder)?;
            act(&alias_of(&folder).join(name))
        }
        #[cfg(target_os = "macos")]
        (Some(folder), Some(name)) if socket.as_os_str().len() > 100 => {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let holder = tempfile::Builder::new().permissions(private).tempdir_in("/tmp")?;
            let link = holder.path().join("to");
            std::os::unix::fs::symlink(std::path::absolute(folder)?, &link)?;
            act(&link.join(name))
        }
        _ => act(socket),
    }
}

/// Lets a burst of connections wait to be accepted, where the usual queue would drop some.
pub fn lengthen_queue(listener: &impl AsFd) -> io::Result<()> {
    Ok(socket::listen(listener, socket::Backlog::MAXCONN)?)
}

/// Connects to the first of `addresses` that answers. A silent one does not hold up the others.
pub fn connect_to_any(addresses: &[SocketAddr], timeout: Duration) -> io::Result<TcpStream> {
    let deadline = Instant::now() + timeout;
    let mut untried = addresses.iter();
    let mut pending = Vec::new();
    let mut failure = io::Error::from(io::ErrorKind::AddrNotAvailable);
    loop {
        match untried.next().map(start_connecting) {
            Some(Ok(stream)) => pending.push(stream),
            Some(Err(error)) => {
                failure = error;
                continue;
            }
            None if pending.is_empty() => return Err(failure),
            None => {}
        }
        let left = deadline.saturating_duration_since(Instant::now());
        let timeout = if untried.len() == 0 { left } else { left.min(HEAD_START) };
        let mut waits: Vec<_> =
            pending.iter().map(|stream| PollFd::new(stream.as_fd(), PollFlags::POLLOUT)).collect();
        poll(&mut waits, Some(timeout))?;
        match waits.iter().position(is_ready).map(|index| pending.remove(index)) {
            Some(stream) => match stream.take_error()? {
                Some(error) => failure = error,
                None => return stream.set_nonblocking(false).map(|()| stream),
            },
            None if timeout == left => return Err(io::ErrorKind::TimedOut.into()),
            None => {}
        }
    }
}

fn start_connecting(address: &SocketAddr) -> io::Result<TcpStream> {
    let family = if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
    #[cfg(target_os = "linux")]
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    #[cfg(not(target_os = "linux"))]
    let flags = SockFlag::empty();
    let stream = TcpStream::from(socket::socket(family, SockType::Stream, flags, None)?);
    #[cfg(not(target_os = "linux"))]
    {
        nix::fcntl::fcntl(&stream, nix::fcntl::F_SETFD(nix::fcntl::FdFlag::FD_CLOEXEC))?;
        stream.set_nonblocking(true)?;
    }
    stream.set_nodelay(true)?;
    // Nothing limits how long a connection may idle, so this is what finds a peer that is gone.
    socket::setsockopt(&stream, sockopt::KeepAlive, &true)?;
    match socket::connect(stream.as_raw_fd(), &SockaddrStorage::from(*address)) {
        Ok(()) | Err(Errno::EINPROGRESS) => Ok(stream),
        Err(error) => Err(error.into()),
    }
}

/// Waits until one of two sockets can be read, and tells whether the first can.
pub fn first_is_readable(first: impl AsFd, second: impl AsFd) -> io::Result<bool> {
    let mut waits = [first.as_fd(), second.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
    poll(&mut waits, None)?;
    // On macOS `poll` refuses a terminal, which only `select` can wait for.
    if IS_MACOS && waits[1].revents() == Some(PollFlags::POLLNVAL) {
        let mut ready = FdSet::new();
        ready.insert(first.as_fd());
        ready.insert(second.as_fd());
        select(None, &mut ready, None, None, None)?;
        return Ok(ready.contains(first.as_fd()));
    }
    Ok(is_ready(&waits[0]))
}

/// Tells the peer that nothing more will be written.
pub fn finish_writing(socket: impl AsFd) {
    // It fails only if the peer has gone, and then there is nobody to tell.
    let _ = socket::shutdown(socket.as_fd().as_raw_fd(), Shutdown::Write);
}

/// Makes the peer's further writes fail.
pub fn finish_reading(socket: impl AsFd) {
    let _ = socket::shutdown(socket.as_fd().as_raw_fd(), Shutdown::Read);
}

/// Ends both directions, which wakes any thread that waits on the socket.
pub fn hang_up(socket: impl AsFd) {
    let _ = socket::shutdown(socket.as_fd().as_raw_fd(), Shutdown::Both);
}

/// Copies between two stream sockets, both ways, until neither has more to say.
///
/// The end of one direction is passed on and leaves the other open. There is no time limit.
pub fn relay(a: impl AsFd, b: impl AsFd) {
    let (a, b) = (a.as_fd(), b.as_fd());
    // On macOS `send` blocks in spite of `MSG_DONTWAIT`.
    if IS_MACOS && set_nonblocking(a).and(set_nonblocking(b)).is_err() {
        return;
    }
    let mut flows = [Flow::new(a, b), Flow::new(b, a)];
    while flows.iter().any(|flow| flow.is_open) {
        let interest = |reader: &Flow, writer: &Flow| {
            let mut flags = PollFlags::empty();
            flags.set(PollFlags::POLLIN, reader.is_open && reader.unsent.is_none());
            flags.set(PollFlags::POLLOUT, writer.unsent.is_some());
            flags
        };
        // A socket that has hung up is always ready, so one that is not waited for is left out.
        let wanted = [(a, interest(&flows[0], &flows[1])), (b, interest(&flows[1], &flows[0]))];
        let mut waits = match wanted {
            [(_, none), only] | [only, (_, none)] if none.is_empty() => [only, only],
            both => both,
        }
        .map(|(socket, flags)| PollFd::new(socket, flags));
        if poll(&mut waits, None).is_err() {
            return;
        }
        let can_move = |flow: &&mut Flow| {
            let (socket, needed) = match flow.unsent {
                Some(_) => (flow.to, PollFlags::POLLOUT),
                None => (flow.from, PollFlags::POLLIN),
            };
            let needed = needed | PollFlags::POLLERR | PollFlags::POLLHUP | PollFlags::POLLNVAL;
            flow.is_open
                && waits.iter().any(|wait| {
                    wait.as_fd().as_raw_fd() == socket.as_raw_fd()
                        && wait.revents().is_none_or(|events| events.intersects(needed))
                })
        };
        for flow in flows.iter_mut().filter(can_move) {
            if flow.advance().is_err_and(|error| !matches!(error, Errno::EAGAIN | Errno::EINTR)) {
                flow.close();
            }
        }
    }
}

/// Buffers that no flow is using. An idle relay holds none.
static SPARES: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// One direction of a relay.
struct Flow<'a> {
    from: BorrowedFd<'a>,
    to: BorrowedFd<'a>,
    /// A buffer, and the part of it that `to` has not taken yet.
    unsent: Option<(Vec<u8>, std::ops::Range<usize>)>,
    is_open: bool,
}

impl<'a> Flow<'a> {
    fn new(from: BorrowedFd<'a>, to: BorrowedFd<'a>) -> Self {
        Self { from, to, unsent: None, is_open: true }
    }

    /// Moves what can be moved without waiting.
    fn advance(&mut self) -> nix::Result<()> {
        let (buffer, range) = match &mut self.unsent {
            Some(unsent) => unsent,
            None => {
                let mut buffer = SPARES.locked().pop().unwrap_or_else(|| vec![0; BUFFER_BYTES]);
                match socket::recv(self.from.as_raw_fd(), &mut buffer, MsgFlags::MSG_DONTWAIT) {
                    Ok(length @ 1..) => self.unsent.insert((buffer, 0..length)),
                    nothing => {
                        keep_spare(buffer);
                        return nothing.map(|_| self.close());
                    }
                }
            }
        };
        range.start +=
            socket::send(self.to.as_raw_fd(), &buffer[range.clone()], MsgFlags::MSG_DONTWAIT)?;
        if let Some((buffer, _)) = self.unsent.take_if(|(_, range)| range.start == range.end) {
            keep_spare(buffer);
        }
        Ok(())
    }

    fn close(&mut self) {
        (self.is_open, self.unsent) = (false, None);
        finish_writing(self.to);
    }
}

fn keep_spare(buffer: Vec<u8>) {
    let mut spares = SPARES.locked();
    if spares.len() < SPARE_BUFFERS {
        spares.push(buffer);
    }
}

fn is_ready(wait: &PollFd) -> bool {
    wait.any().unwrap_or(true)
}
