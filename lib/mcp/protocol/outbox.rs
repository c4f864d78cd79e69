//! Writing to a child that may have stopped reading.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::base::input_limits::{KIB, MESSAGE_BYTES};
use crate::os::{self, Locked};

/// A non-blocking writer. A line goes straight into the pipe when it fits, which is nearly always;
/// only a backlog starts a thread.
pub struct Outbox(Arc<Mutex<Backlog>>);

struct Backlog {
    pipe: Option<Arc<File>>,
    lines: VecDeque<Vec<u8>>,
    /// How much of the first line has been written.
    written: usize,
    bytes: usize,
    /// The total bytes queued, and how many of them have been written to the pipe.
    accepted: u64,
    piped: u64,
}

/// The backlog is full, because the child is not reading.
pub struct Full;

impl Outbox {
    pub fn new(pipe: impl Into<OwnedFd>) -> io::Result<Self> {
        let pipe = File::from(pipe.into());
        os::fd::set_nonblocking(&pipe)?;
        let backlog = Backlog {
            pipe: Some(Arc::new(pipe)),
            lines: VecDeque::new(),
            written: 0,
            bytes: 0,
            accepted: 0,
            piped: 0,
        };
        Ok(Self(Arc::new(Mutex::new(backlog))))
    }

    /// Queues a line. If the child has exited the line is dropped, and the exit is noticed
    /// elsewhere.
    pub fn send(&self, mut line: String) -> Result<(), Full> {
        let mut backlog = self.0.locked();
        let Some(pipe) = backlog.pipe.clone() else { return Ok(()) };
        if backlog.bytes > MESSAGE_BYTES {
            return Err(Full);
        }
        line.push('\n');
        backlog.bytes += line.len();
        backlog.accepted += line.len() as u64;
        let was_empty = backlog.lines.is_empty();
        match backlog.lines.back_mut() {
            // Merge short lines, since millions of separate buffers would take several times their
            // size.
            Some(last) if last.len() + line.len() <= 64 * KIB => last.extend(line.as_bytes()),
            _ => backlog.lines.push_back(line.into_bytes()),
        }
        if was_empty && !backlog.flush(&pipe) {
            let backlog = Arc::clone(&self.0);
            thread::spawn(move || {
                while os::fd::wait_writable(pipe.as_fd(), None) && !backlog.locked().flush(&pipe) {}
            });
        }
        Ok(())
    }

    /// Where in the stream the next line will start, at the earliest.
    pub fn position(&self) -> u64 {
        self.0.locked().accepted
    }

    /// The position from which the child has read nothing and never will; `None` while it still could.
    pub fn unread_from(&self) -> Option<u64> {
        let backlog = self.0.locked();
        let Some(pipe) = &backlog.pipe else { return Some(backlog.accepted) };
        let has_no_reader = os::fd::is_hung_up(pipe.as_fd());
        has_no_reader.then(|| backlog.piped.saturating_sub(os::fd::bytes_in_pipe(pipe.as_fd())))
    }

    /// Closes the pipe once the backlog is written.
    pub fn close(&self) {
        self.0.locked().pipe = None;
    }
}

impl Backlog {
    /// Writes what fits, and tells whether that was all.
    fn flush(&mut self, mut pipe: &File) -> bool {
        while let Some(line) = self.lines.front() {
            match pipe.write(&line[self.written..]).inspect(|length| self.piped += *length as u64) {
                Ok(length) if self.written + length < line.len() => self.written += length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return false,
                Ok(_) | Err(_) => {
                    self.bytes -= line.len();
                    self.written = 0;
                    self.lines.pop_front();
                }
            }
        }
        true
    }
}
