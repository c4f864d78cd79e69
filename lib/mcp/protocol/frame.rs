//! One message per line, with a cap on its size.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, Read, Write};
use std::os::fd::AsFd;
use std::sync::Mutex;

use crate::base::input_limits::{KIB, describe_bytes};
use crate::base::json;
use crate::os::{self, Locked};

pub enum Frame {
    /// Valid UTF-8 without its line ending, in which every JSON string can be decoded.
    Line(String),
    /// A line that exceeds a limit. The outline is its top level with nested values emptied, which
    /// is enough to find its id.
    Refused { reason: String, outline: String },
}

pub struct FrameReader<R> {
    source: BufReader<R>,
    limit: usize,
    /// The rest of the present line belongs to a frame that was already refused.
    skipping: bool,
}

impl<R: Read> FrameReader<R> {
    pub fn new(source: R, limit: usize) -> Self {
        Self { source: BufReader::with_capacity(64 * KIB, source), limit, skipping: false }
    }

    /// Hands `take` the line piece by piece, until it ends or `take` says to stop.
    /// Returns whether the line ended, or `None` if the stream did.
    fn read_line(&mut self, mut take: impl FnMut(&[u8]) -> bool) -> Option<bool> {
        loop {
            let buffered = match self.source.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok([]) | Err(_) => return None,
                Ok(buffered) => buffered,
            };
            let end = memchr::memchr(b'\n', buffered);
            let length = end.unwrap_or(buffered.len());
            let more = take(&buffered[..length]);
            self.source.consume(length + usize::from(end.is_some()));
            if end.is_some() || !more {
                return Some(end.is_some());
            }
        }
    }

    fn refuse_long_line(&mut self, head: Vec<u8>, mut ended: bool) -> Frame {
        let mut outline = Outline::default();
        outline.add(&head);
        drop(head);
        // Some servers write the id last, and then the refusal has to wait for it.
        if !ended && !outline.has_id() {
            self.read_line(|piece| {
                outline.add(piece);
                true
            });
            ended = true;
        }
        self.skipping = !ended;
        let reason = format!("larger than the limit of {}", describe_bytes(self.limit));
        Frame::Refused { reason, outline: outline.text() }
    }
}

impl<R: Read> Iterator for FrameReader<R> {
    type Item = Frame;

    fn next(&mut self) -> Option<Frame> {
        if std::mem::take(&mut self.skipping) {
            self.read_line(|_| true)?;
        }
        let (mut line, limit) = (Vec::new(), self.limit);
        let ended = self.read_line(|piece| {
            line.extend_from_slice(piece);
            line.len() <= limit
        });
        if line.len() > limit {
            return Some(self.refuse_long_line(line, ended != Some(false)));
        }
        if ended.is_none() && line.is_empty() {
            return None;
        }
        let line = repair(line);
        // Check again, since each invalid byte became a three-byte U+FFFD.
        if line.len() > limit {
            return Some(self.refuse_long_line(line.into_bytes(), true));
        }
        Some(match json::check_depth(&line) {
            Ok(()) => Frame::Line(line),
            Err(reason) => {
                let mut outline = Outline::default();
                outline.add(line.as_bytes());
                Frame::Refused { reason: reason.to_string(), outline: outline.text() }
            }
        })
    }
}

/// Makes a message's bytes into one line of text: no byte-order mark, no line break, and U+FFFD
/// for bad UTF-8 and for half a surrogate pair.
pub fn repair(mut bytes: Vec<u8>) -> String {
    if bytes.starts_with(b"\xef\xbb\xbf") {
        bytes.drain(..3);
    }
    bytes.truncate(bytes.trim_ascii_end().len());
    // A carriage return is white space to JSON, but some readers split at it, and would see a
    // message that was smuggled inside this one.
    let mut at = 0;
    while let Some(found) = memchr::memchr2(b'\r', b'\n', &bytes[at..]) {
        at += found;
        bytes[at] = b' ';
    }
    json::repair_surrogates(&mut bytes);
    String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into())
}

#[derive(Default)]
struct Outline {
    top_level: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    fn add(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let before = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = self.in_string,
                b'"' => self.in_string = !self.in_string,
                b'{' | b'[' if !self.in_string => self.depth += 1,
                b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if self.top_level.len() < 4 * KIB {
                match (before, self.depth) {
                    (1, 2) => self.top_level.extend(b"{}"),
                    (0 | 1, _) => self.top_level.push(byte),
                    _ => {}
                }
            }
        }
    }

    fn text(&self) -> String {
        let mut text = self.top_level.clone();
        if self.depth > 0 {
            text.push(b'}');
        }
        repair(text)
    }

    fn has_id(&self) -> bool {
        json::Object::parse(&self.text()).is_ok_and(|outline| outline.get("id").is_some())
    }
}

/// Writes whole lines from many threads to one stream. It blocks on a slow reader, so memory use
/// stays flat.
pub struct LineWriter(Mutex<File>);

impl LineWriter {
    pub fn stdout() -> io::Result<Self> {
        Ok(Self(Mutex::new(io::stdout().as_fd().try_clone_to_owned()?.into())))
    }

    pub fn send(&self, line: &str) -> io::Result<()> {
        self.send_parts(&[line])
    }

    /// Writes the parts as one line, without first copying them into one.
    pub fn send_parts(&self, parts: &[&str]) -> io::Result<()> {
        let mut slices: Vec<_> =
            parts.iter().chain(&["\n"]).map(|part| IoSlice::new(part.as_bytes())).collect();
        let mut rest = &mut slices[..];
        let mut stream = self.0.locked();
        while !rest.is_empty() {
            match stream.write_vectored(rest) {
                Ok(written) => IoSlice::advance_slices(&mut rest, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    os::fd::wait_writable(stream.as_fd(), None);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(input: &[u8], limit: usize) -> Vec<String> {
        FrameReader::new(input, limit)
            .map(|frame| match frame {
                Frame::Line(line) => line,
                Frame::Refused { outline, .. } => format!("refused {outline}"),
            })
            .collect()
    }

    #[test]
    fn marks_line_endings_and_bad_bytes_are_repaired() {
        assert_eq!(frames(b"\xef\xbb\xbf1\r\n\"\xff\"\n[\r2]", 99), ["1", "\"\u{fffd}\"", "[ 2]"]);
    }

    #[test]
    fn a_line_cannot_grow_past_the_limit_by_being_repaired() {
        let line = [&br#"{"id":1,"result":[""#[..], &[0xff; 50], b"\"]}\n2"].concat();
        assert_eq!(frames(&line, 99), [r#"refused {"id":1,"result":{}}"#, "2"]);
    }

    #[test]
    fn a_long_line_is_outlined_wherever_its_id_stands() {
        let filler = "}\\\"".repeat(100_000);
        let input = format!(
            "{{\"id\":1,\"result\":{{\"id\":\"{filler}\"}}}}\n{{\"result\":[\"{filler}\"],\"id\":2}}\n3\n"
        );
        assert_eq!(
            frames(input.as_bytes(), 1000),
            [r#"refused {"id":1,"result":{}}"#, r#"refused {"result":{},"id":2}"#, "3"]
        );
    }

    #[test]
    fn an_endless_line_with_its_id_first_is_refused_at_once() {
        let endless = br#"{"id":1,"result":{"a":""#.chain(io::repeat(b'a'));
        assert!(matches!(FrameReader::new(endless, 1000).next(), Some(Frame::Refused { .. })));
    }
}
