//! A connection, plain or TLS, that one thread can read while another writes.

use std::fs::File;
use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, recv};
use rustls::Connection;

use crate::base::input_limits::KIB;
use crate::os::{Locked, fd, socket};

const READ_BYTES: usize = 16 * KIB;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
const LINGER: Duration = Duration::from_secs(1);

pub struct Stream {
    socket: File,
    tls: OnceLock<Mutex<Tls>>,
    /// Keeps TLS records in order. The TLS state itself is never locked across a wait.
    sending: Mutex<()>,
}

struct Tls {
    connection: Connection,
    received: Vec<u8>,
}

impl Stream {
    pub fn send(&self, bytes: &[u8]) -> io::Result<()> {
        if self.tls.get().is_none() {
            return (&self.socket).write_all(bytes);
        }
        bytes
            .chunks(32 * KIB)
            .try_for_each(|part| self.send_records(|c| c.writer().write_all(part)))
    }

    pub fn finish_writing(&self) {
        // It fails only if the peer has gone, and then there is nobody to tell.
        let _ = self.send_records(|connection| {
            connection.send_close_notify();
            Ok(())
        });
        socket::finish_writing(self);
    }

    pub fn hang_up(&self) {
        socket::hang_up(self);
    }

    fn send_records(
        &self,
        write: impl FnOnce(&mut Connection) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(tls) = self.tls.get() else { return Ok(()) };
        let _in_order = self.sending.locked();
        let mut records = Vec::new();
        {
            let connection = &mut tls.locked().connection;
            write(connection)?;
            while connection.wants_write() {
                connection.write_tls(&mut records)?;
            }
        }
        (&self.socket).write_all(&records)
    }

    fn receive(&self, buffer: &mut [u8], deadline: Option<Instant>) -> io::Result<usize> {
        let Some(tls) = self.tls.get() else { return self.receive_raw(buffer, deadline) };
        loop {
            if let Some(length) = tls.locked().decrypt(buffer)? {
                return Ok(length);
            }
            match self.receive_raw(buffer, deadline)? {
                0 => return Ok(0),
                length => tls.locked().received.extend(&buffer[..length]),
            }
        }
    }

    fn receive_raw(&self, buffer: &mut [u8], deadline: Option<Instant>) -> io::Result<usize> {
        let Some(deadline) = deadline else { return (&self.socket).read(buffer) };
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Err(ErrorKind::TimedOut.into());
            }
            // Most often the bytes are there already.
            match recv(self.socket.as_raw_fd(), buffer, MsgFlags::MSG_DONTWAIT) {
                Err(Errno::EAGAIN) if fd::wait_readable(self.as_fd(), Some(left)) => {}
                Err(Errno::EAGAIN) => return Err(ErrorKind::TimedOut.into()),
                outcome => return Ok(outcome?),
            }
        }
    }
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Tls {
    /// `None` if more must be received first.
    fn decrypt(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        loop {
            match self.connection.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return outcome.map(Some),
            }
            if self.received.is_empty() {
                return Ok(None);
            }
            let taken = self.connection.read_tls(&mut &self.received[..])?;
            self.received.drain(..taken);
            self.connection.process_new_packets().map_err(io::Error::other)?;
        }
    }
}

/// The reading side of a stream, which can look ahead.
pub struct Reader {
    pub stream: Arc<Stream>,
    buffer: Vec<u8>,
    consumed: usize,
    deadline: Option<Instant>,
}

impl Reader {
    pub fn new(socket: impl Into<OwnedFd>) -> Self {
        let socket = File::from(socket.into());
        let stream = Arc::new(Stream { socket, tls: OnceLock::new(), sending: Mutex::new(()) });
        Self { stream, buffer: Vec::new(), consumed: 0, deadline: None }
    }

    /// What has been received and not consumed.
    pub fn ahead(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    /// Adds to what is ahead. False at the end of the stream.
    pub fn look_further(&mut self) -> io::Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        let length = self.buffer.len();
        self.buffer.extend_from_slice(&[0; READ_BYTES]);
        let received = self.stream.receive(&mut self.buffer[length..], self.deadline);
        self.buffer.truncate(length + received.as_ref().map_or(0, |more| *more));
        Ok(received? > 0)
    }

    /// Runs `work` with one deadline for all its reads, so that a slow sender cannot extend it.
    pub fn within<T>(&mut self, time: Duration, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.deadline;
        self.deadline = outer.or(Some(Instant::now() + time));
        let outcome = work(self);
        self.deadline = outer;
        outcome
    }

    /// Gives back the buffer's memory, which is most of what an idle connection costs.
    pub fn shrink(&mut self) {
        self.buffer = self.ahead().to_vec();
        self.consumed = 0;
    }

    /// Whether nothing has come, not even the end of the stream.
    pub fn is_silent(&self) -> bool {
        self.ahead().is_empty() && !fd::wait_readable(self.stream.as_fd(), Some(Duration::ZERO))
    }

    pub fn has_tls(&self) -> bool {
        self.stream.tls.get().is_some()
    }

    /// Completes a handshake. From then on the stream carries the plain text inside it.
    pub fn start_tls(&mut self, connection: impl Into<Connection>) -> io::Result<()> {
        let mut connection = connection.into();
        self.within(HANDSHAKE_TIMEOUT, |reader| connection.complete_io(reader))?;
        let tls = Tls { connection, received: self.ahead().to_vec() };
        self.consumed = self.buffer.len();
        self.stream.tls.set(Mutex::new(tls)).map_err(|_| ErrorKind::AlreadyExists.into())
    }

    /// Ends the connection so that the peer gets what was sent: closing on unread input resets it.
    pub fn close(mut self) {
        self.stream.finish_writing();
        let _ = self.within(LINGER, |reader| io::copy(reader, &mut io::sink()));
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.ahead().is_empty() {
            self.look_further()?;
        }
        Ok(self.ahead())
    }

    fn consume(&mut self, length: usize) {
        self.consumed += length;
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead().is_empty() && buffer.len() >= READ_BYTES {
            return self.stream.receive(buffer, self.deadline);
        }
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

impl Write for Reader {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.send(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
