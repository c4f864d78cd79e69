//! Bodies: where one ends, and writing it on.

use std::io::{self, BufRead, ErrorKind, Read};

use crate::base::input_limits::KIB;
use crate::enforce::egress::stream::Stream;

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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    /// The content, and what follows the body.
    fn read_chunked(bytes: &[u8], at_once: usize) -> io::Result<(Vec<u8>, Vec<u8>)> {
        let mut from = io::BufReader::with_capacity(at_once, bytes);
        let (mut content, mut rest) = (Vec::new(), Vec::new());
        Body::new(&mut from, Framing::Chunked).read_to_end(&mut content)?;
        from.read_to_end(&mut rest)?;
        Ok((content, rest))
    }

    #[test]
    fn chunks_that_another_parser_might_read_differently_are_errors() {
        for body in [
            "\r\n\r\n",
            "1\na\r\n0\r\n\r\n",
            "1\r\nab\r\n0\r\n\r\n",
            "+1\r\na\r\n0\r\n\r\n",
            "10000000000000000\r\n\r\n",
        ] {
            assert!(read_chunked(body.as_bytes(), 64).is_err(), "{body:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::base::testing::seeded())]

        #[test]
        fn a_chunked_body_ends_exactly_where_it_says(
            chunks in vec(vec(any::<u8>(), 1..40), 0..6), at_once in 1..50_usize, cut: Index
        ) {
            let framed = |chunk: &Vec<u8>| [format!("{:X};a=b\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat();
            let body: Vec<u8> = chunks.iter().flat_map(framed).chain(*b"0\r\nA: b\r\n\r\n").collect();
            let read = read_chunked(&[&body[..], b"NEXT"].concat(), at_once)?;
            prop_assert_eq!(read, (chunks.concat(), b"NEXT".to_vec()));
            prop_assert!(read_chunked(&body[..cut.index(body.len())], at_once).is_err());
        }
    }
}
