//! Server-sent events, as the HTML standard defines them, with a cap on the size of one event.

use std::io::{self, BufRead};
use std::mem;
use std::time::Duration;

use super::memory_budget::MemoryBudget;
use crate::base::input_limits::KIB;

/// Extra bytes allowed on a line for its field name.
const FIELD_NAME_BYTES: usize = 16;
/// The longest event id that is kept, since it must go back to the server in a header.
const ID_BYTES: usize = 4 * KIB;

#[derive(Debug, PartialEq, Eq)]
pub struct Event {
    /// `message` if the event named none.
    pub kind: String,
    pub data: Vec<u8>,
}

/// What is needed to resume a stream on a new connection: its last event id and retry delay.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResumePoint {
    pub last_id: Option<Vec<u8>>,
    pub retry: Option<Duration>,
}

pub struct EventReader<'a, R> {
    source: R,
    limit: usize,
    budget: MemoryBudget,
    resume: &'a mut ResumePoint,
    at_start: bool,
    /// The last line ended in a carriage return, so a line feed that follows is part of it.
    after_return: bool,
}

impl<'a, R: BufRead> EventReader<'a, R> {
    pub fn new(source: R, limit: usize, resume: &'a mut ResumePoint) -> Self {
        Self {
            source,
            limit,
            budget: MemoryBudget::default(),
            resume,
            at_start: true,
            after_return: false,
        }
    }

    /// The next event that has data, or `None` at the end of the stream. An event that the end
    /// cuts short is dropped, and its id with it.
    ///
    /// An event over the limit is an error of kind `FileTooLarge`.
    pub fn next(&mut self) -> io::Result<Option<Event>> {
        let (mut kind, mut id, mut data) = (None, None, None::<Vec<u8>>);
        while let Some(mut line) = self.line(data.as_ref().map_or(0, Vec::len))? {
            if line.is_empty() {
                if let Some(id) = id.take() {
                    self.resume.last_id = Some(id).filter(|id: &Vec<u8>| !id.is_empty());
                }
                let kind = kind.take().unwrap_or_else(|| "message".to_owned());
                match data.take().filter(|data| !data.trim_ascii().is_empty()) {
                    Some(data) => return Ok(Some(Event { kind, data })),
                    None => continue,
                }
            }
            let (name, value) = split_field(&line);
            match name {
                b"data" => {
                    line.drain(..line.len() - value.len());
                    let joined = match data.take() {
                        Some(mut earlier) => {
                            earlier.push(b'\n');
                            earlier.extend(line);
                            earlier
                        }
                        None => line,
                    };
                    self.budget.hold(joined.len(), self.limit)?;
                    data = Some(joined);
                }
                b"event" if value.is_empty() => kind = None,
                b"event" => kind = Some(String::from_utf8_lossy(value).chars().take(64).collect()),
                b"id" if value.len() <= ID_BYTES && !value.contains(&0) => id = Some(value.into()),
                b"retry" => self.resume.retry = milliseconds(value).or(self.resume.retry),
                _ => {}
            }
        }
        Ok(None)
    }

    /// The next whole line, given that the present event already holds `held` bytes.
    fn line(&mut self, held: usize) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        self.budget.hold(held, self.limit)?;
        loop {
            let buffered = match self.source.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok([]) => return Ok(None),
                other => other?,
            };
            if mem::take(&mut self.after_return) && buffered[0] == b'\n' {
                self.source.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\r', b'\n', buffered);
            let length = end.unwrap_or(buffered.len());
            let data = (held + line.len() + length).saturating_sub(FIELD_NAME_BYTES);
            self.budget.hold(data, self.limit)?;
            line.extend_from_slice(&buffered[..length]);
            self.after_return = end.is_some_and(|end| buffered[end] == b'\r');
            self.source.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                if mem::take(&mut self.at_start) && line.starts_with(b"\xef\xbb\xbf") {
                    line.drain(..3);
                }
                return Ok(Some(line));
            }
        }
    }
}

/// Splits a line into name and value. A comment has an empty name.
fn split_field(line: &[u8]) -> (&[u8], &[u8]) {
    let Some(colon) = memchr::memchr(b':', line) else { return (line, &[]) };
    let value = &line[colon + 1..];
    (&line[..colon], value.strip_prefix(b" ").unwrap_or(value))
}

fn milliseconds(digits: &[u8]) -> Option<Duration> {
    let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
    digits.parse().ok().map(Duration::from_millis)
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, Read};

    use proptest::prelude::*;

    use super::*;

    fn read(
        stream: impl Read,
        chunk: usize,
        limit: usize,
    ) -> io::Result<(Vec<Event>, ResumePoint)> {
        let mut resume = ResumePoint::default();
        let source = BufReader::with_capacity(chunk, stream);
        let mut reader = EventReader::new(source, limit, &mut resume);
        let events = std::iter::from_fn(|| reader.next().transpose()).collect::<Result<_, _>>()?;
        Ok((events, resume))
    }

    fn event(kind: &str, data: &str) -> Event {
        Event { kind: kind.to_owned(), data: data.into() }
    }

    #[test]
    fn comments_marks_and_empty_data_are_skipped() {
        let stream = "\u{feff}id: 1\nretry: 250\ndata:\n\n: hi\revent: endpoint\rdata:  /a\r\r";
        let (events, resume) = read(stream.as_bytes(), 1, 99).unwrap();
        assert_eq!(events, [event("endpoint", " /a")]);
        assert_eq!(resume.last_id.unwrap(), b"1");
        assert_eq!(resume.retry, Some(Duration::from_millis(250)));
    }

    #[test]
    fn an_event_that_is_cut_short_does_not_move_the_bookmark() {
        let (events, resume) = read(&b"id: 1\ndata: a\n\nid: 2\ndata: b\n"[..], 64, 99).unwrap();
        assert_eq!(events, [event("message", "a")]);
        assert_eq!(resume.last_id.unwrap(), b"1");
    }

    #[test]
    fn the_limit_counts_data_on_one_line_or_many() {
        assert!(read(&b"data: 12345\n\n"[..], 64, 5).is_ok());
        assert!(read(&b"data: 123\ndata: 45\n\n"[..], 64, 5).is_err());
        let endless = read(b"data: ".chain(io::repeat(b'a')), 64, 1000).unwrap_err();
        assert_eq!(endless.kind(), io::ErrorKind::FileTooLarge);
    }

    proptest! {
        #![proptest_config(crate::base::testing::seeded())]

        #[test]
        fn what_is_written_is_read_back_in_chunks_of_any_size(
            sent in prop::collection::vec(
                ("[a-z]{1,8}", prop::collection::vec("[ :a-zé{}]{0,12}x", 1..4), any::<bool>()),
                0..6,
            ),
            ending in prop::sample::select(vec!["\n", "\r", "\r\n"]),
            chunk in 1..40_usize,
        ) {
            let mut stream = String::new();
            for (kind, lines, with_comment) in &sent {
                stream += &format!("event:{kind}{ending}");
                for line in lines {
                    stream += &format!("data: {line}{ending}");
                    if *with_comment {
                        stream += &format!(":{line}{ending}");
                    }
                }
                stream += ending;
            }
            let expected: Vec<_> =
                sent.iter().map(|(kind, lines, _)| event(kind, &lines.join("\n"))).collect();
            prop_assert_eq!(read(stream.as_bytes(), chunk, 999).unwrap().0, expected);
        }

        #[test]
        fn any_bytes_give_one_answer_however_they_are_cut(
            pieces in prop::collection::vec(
                prop::sample::select(vec![
                    &b"data"[..], b"id", b"event", b"retry", b":", b" ", b"\r", b"\n", b"\n\n",
                    b"7", b"\0", b"\xff", b"\xef\xbb\xbf", b"data: 0123456789",
                ]),
                0..60,
            ),
            chunk in 1..9_usize,
        ) {
            let stream = pieces.concat();
            let whole = read(&stream[..], 4096, 24).ok();
            prop_assert!(whole.iter().flat_map(|(events, _)| events).all(|e| e.data.len() <= 24));
            prop_assert_eq!(read(&stream[..], chunk, 24).ok(), whole);
        }
    }
}
