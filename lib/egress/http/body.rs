//! Bodies: where one ends, and writing it on.

use std::io::{self, BufRead, ErrorKind, Read};

use crate::egress::stream::Stream;
use crate::limits::KIB;

const LINE_BYTES: u64 = 8 * KIB as u64;
const TRAILERS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Length(u64),
    Chunked,
    UntilClose,
}

/// The content of one body. It reads nothing past the body's end, and drops any trailers.
pub struct Body<R> {
    from: R,
    /// Of the whole body, or of this chunk.
    left: u64,
    then: Next,
}

#[derive(PartialEq)]
enum Next {
    End,
    Close,
    FirstChunk,
    AnotherChunk,
}

impl<R: BufRead> Body<R> {
    pub fn new(from: R, framing: Framing) -> Self {
        let (left, then) = match framing {
            Framing::Length(bytes) => (bytes, Next::End),
            Framing::Chunked => (0, Next::FirstChunk),
            Framing::UntilClose => (u64::MAX, Next::Close),
        };
        Self { from, left, then }
    }

    fn start_chunk(&mut self) -> io::Result<()> {
        if self.then == Next::AnotherChunk && self.line()? != b"\r\n" {
            return Err(ErrorKind::InvalidData.into());
        }
        let line = self.line()?;
        match httparse::parse_chunk_size(&line) {
            Ok(httparse::Status::Complete((_, size))) if line[0].is_ascii_hexdigit() => {
                (self.left, self.then) = (size, Next::AnotherChunk);
            }
            _ => return Err(ErrorKind::InvalidData.into()),
        }
        if self.left > 0 {
            return Ok(());
        }
        self.then = Next::End;
        for _ in 0..=TRAILERS {
            if self.line()? == b"\r\n" {
                return Ok(());
            }
        }
        Err(ErrorKind::InvalidData.into())
    }

    fn line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        self.from.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line)?;
        if line.ends_with(b"\r\n") { Ok(line) } else { Err(ErrorKind::InvalidData.into()) }
    }
}

impl<R: BufRead> Read for Body<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 && self.then != Next::End {
            self.start_chunk()?;
        }
        if self.left == 0 || buffer.is_empty() {
            return Ok(0);
        }
        let length = self.from.by_ref().take(self.left).read(buffer)?;
        if length == 0 && self.then != Next::Close {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.left -= length as u64;
        Ok(length)
    }
}

/// Sends each piece of `content` as soon as it comes.
pub fn copy_body(mut content: impl Read, to: &Stream, framing: Framing) -> io::Result<()> {
    let most = match framing {
        Framing::Length(0) => return Ok(()),
        Framing::Length(bytes) => bytes.min(32 * KIB as u64) as usize,
        _ => 32 * KIB,
    };
    let mut buffer = vec![0; most];
    loop {
        let length = content.read(&mut buffer)?;
        let piece = &buffer[..length];
        match framing {
            Framing::Chunked => {
                to.send(&[format!("{length:x}\r\n").as_bytes(), piece, b"\r\n"].concat())?;
            }
            _ => to.send(piece)?,
        }
        if length == 0 {
            return Ok(());
        }
    }
}
