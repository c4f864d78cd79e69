//! What the first bytes in a tunnel say about where they are meant to go.

use crate::limits::KIB;
use crate::net::Host;

pub const OPENING_BYTES: usize = 64 * KIB;

const HANDSHAKE_RECORD: u8 = 22;
const CLIENT_HELLO: usize = 1;
const SERVER_NAME: usize = 0;
const METHODS: [&str; 9] =
    ["GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS ", "TRACE ", "CONNECT "];

#[derive(Debug, PartialEq)]
pub enum Opening {
    /// More bytes are needed to tell.
    Incomplete,
    /// A TLS hello, with the server's name if it has one.
    Tls(Option<Host>),
    DamagedTls,
    Http,
    Other,
}

impl Opening {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [] | [HANDSHAKE_RECORD] => Self::Incomplete,
            [HANDSHAKE_RECORD, 3, ..] => Self::of_tls(bytes),
            _ => Self::of_text(bytes),
        }
    }

    fn of_text(bytes: &[u8]) -> Self {
        if !METHODS.iter().any(|method| method.bytes().zip(bytes).all(|(a, b)| a == *b)) {
            return Self::Other;
        }
        // Redis and others have a `GET` too.
        match memchr::memchr(b'\n', bytes).map(|end| bytes[..end].trim_ascii_end()) {
            None => Self::Incomplete,
            Some([.., b'H', b'T', b'T', b'P', b'/', _, b'.', _]) => Self::Http,
            Some(_) => Self::Other,
        }
    }

    /// A hello may be spread over any number of records.
    fn of_tls(bytes: &[u8]) -> Self {
        let (mut records, mut handshake) = (Fields(bytes), Vec::new());
        loop {
            let Some(header) = records.take(3) else { return Self::Incomplete };
            let Some(Fields(fragment)) = records.block(2) else { return Self::Incomplete };
            if header[0] != HANDSHAKE_RECORD || fragment.is_empty() {
                return Self::DamagedTls;
            }
            handshake.extend(fragment);
            let mut message = Fields(&handshake);
            if message.number(1) != Some(CLIENT_HELLO) {
                return Self::DamagedTls;
            }
            if let Some(hello) = message.block(3) {
                return server_name(hello).map_or(Self::DamagedTls, Self::Tls);
            }
        }
    }
}

/// `None` if the hello is damaged or has two names, of which the host might read the other.
fn server_name(mut hello: Fields) -> Option<Option<Host>> {
    // The version and the random, then the session id, cipher suites and compression methods.
    hello.take(2 + 32)?;
    for length_bytes in [1, 2, 1] {
        hello.block(length_bytes)?;
    }
    if hello.0.is_empty() {
        return Some(None);
    }
    let (mut extensions, mut found) = (hello.block(2)?, None);
    while !extensions.0.is_empty() {
        let (kind, mut extension) = (extensions.number(2)?, extensions.block(2)?);
        if kind == SERVER_NAME {
            let mut names = extension.block(2)?;
            names.take(1)?;
            let name = names.block(2)?.0;
            let is_plain = name.is_ascii() && !name.contains(&b'%');
            if found.is_some() || !names.0.is_empty() || !is_plain {
                return None;
            }
            found = Some(str::from_utf8(name).ok()?.parse().ok()?);
        }
    }
    Some(found)
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn number(&mut self, length: usize) -> Option<usize> {
        Some(self.take(length)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    /// Bytes that follow their own length.
    fn block(&mut self, length_bytes: usize) -> Option<Self> {
        let length = self.number(length_bytes)?;
        self.take(length).map(Self)
    }
}
