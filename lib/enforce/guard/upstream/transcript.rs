//! Writes one of a server's streams to its `.stderr` file as it comes, redacted.
//!
//! The stream's reader only copies bytes, so the server never waits for the search or the disk.
//! A writer's thread exists only while there is something to write.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{mem, thread};

use crate::base::input_limits::KIB;
use crate::base::text;
use crate::enforce::guard::reporter::Reporter;
use crate::os::Locked;

/// How much text on either side of a cut is searched, so that the cut cannot hide a key.
const MARGIN: usize = 32 * KIB;
/// The pause before each write. With `BACKLOG`, it bounds what a flood can cost.
const PACE: Duration = Duration::from_millis(50);
const BACKLOG: usize = 256 * KIB;

pub struct Transcript {
    reporter: Arc<Reporter>,
    inbox: Mutex<Inbox>,
    window: Mutex<Window>,
}

#[derive(Default)]
struct Inbox {
    bytes: Vec<u8>,
    has_gap: bool,
    has_writer: bool,
}

/// The end of what was written, followed by what is held back.
#[derive(Default)]
struct Window {
    bytes: Vec<u8>,
    written: usize,
}

impl Transcript {
    pub fn new(reporter: &Arc<Reporter>) -> Arc<Self> {
        let (inbox, window) = Default::default();
        Arc::new(Self { reporter: Arc::clone(reporter), inbox, window })
    }

    pub fn add(self: &Arc<Self>, bytes: &[u8]) {
        let mut inbox = self.inbox.locked();
        inbox.bytes.extend_from_slice(bytes);
        if inbox.bytes.len() > BACKLOG {
            let surplus = inbox.bytes.len() - BACKLOG / 2;
            inbox.bytes.drain(..surplus);
            inbox.has_gap = true;
        }
        if !mem::replace(&mut inbox.has_writer, true) {
            let this = Arc::clone(self);
            thread::spawn(move || this.write_while_busy());
        }
    }

    /// Writes all that is left, once the stream has ended.
    pub fn finish(&self) {
        self.write(true);
    }

    fn write_while_busy(&self) {
        loop {
            thread::sleep(PACE);
            self.write(false);
            let mut inbox = self.inbox.locked();
            if inbox.bytes.is_empty() {
                return inbox.has_writer = false;
            }
        }
    }

    fn write(&self, is_last: bool) {
        let (window, mut inbox) = (&mut *self.window.locked(), self.inbox.locked());
        let (mut new, has_gap) = (mem::take(&mut inbox.bytes), mem::take(&mut inbox.has_gap));
        drop(inbox);
        if has_gap {
            // What follows a gap may be the rest of a key, so it is searched but not shown.
            *window = Window { bytes: Vec::new(), written: boundary(&new, MARGIN) };
            self.append("[some output is left out, since it came too fast]\n");
        }
        window.bytes.append(&mut new);
        let Window { bytes, written } = window;
        if bytes.len() == *written {
            return;
        }
        let scanner = match self.reporter.secrets.scanner() {
            Ok(scanner) => scanner,
            Err(_) => return *window = Window::default(),
        };
        let lossy = String::from_utf8_lossy;
        let last_line =
            bytes.iter().rposition(|byte| b"\n\r".contains(byte)).map_or(0, |it| it + 1);
        let end = match last_line {
            _ if is_last => bytes.len(),
            end if end > *written && !scanner.may_end_in_key(&lossy(&bytes[..end])) => end,
            _ if bytes.len() - *written > 2 * MARGIN => boundary(bytes, bytes.len() - MARGIN),
            _ => return,
        };
        let parts = [&bytes[..*written], &bytes[*written..end], &bytes[end..]].map(lossy);
        let shown = parts[0].len()..parts[0].len() + parts[1].len();
        let mut clean = String::new();
        for line in scanner.hide_within(&parts.concat(), shown).split(['\n', '\r']) {
            if !line.is_empty() {
                clean.extend([&text::visible(line), "\n"]);
            }
        }
        self.append(&clean);
        let forgotten = end.saturating_sub(MARGIN);
        bytes.drain(..forgotten);
        *written = end - forgotten;
    }

    fn append(&self, lines: &str) {
        if let Err(error) = self.reporter.log.append_stderr(lines) {
            self.reporter.warn(format_args!("{error:#}"));
        }
    }
}

/// The first place from `at` on that is not inside a UTF-8 character.
fn boundary(bytes: &[u8], at: usize) -> usize {
    at + bytes[at..].iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count()
}
