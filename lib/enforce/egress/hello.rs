//! What the first bytes in a tunnel say about where they are meant to go.

use crate::base::input_limits::KIB;
use crate::base::net::Host;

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
    /// An unfinished line. It may be the whole first message of another protocol, so it cannot be
    /// held back, or the start of a request with a rare method.
    MaybeHttp,
    Other,
}

impl Opening {
    /// Classifies the bytes. On port 443 any TLS record counts as TLS, since some hosts skip alerts
    /// before a hello and ignore a record's version. Elsewhere that may be another protocol.
    pub fn of(bytes: &[u8], port: u16) -> Self {
        match bytes {
            [] | [HANDSHAKE_RECORD] => Self::Incomplete,
            [20..=24, ..] if port == 443 => Self::of_tls(bytes),
            [HANDSHAKE_RECORD, 3, ..] => Self::of_tls(bytes),
            _ => Self::of_text(bytes),
        }
    }

    fn of_text(bytes: &[u8]) -> Self {
        // Hosts skip empty lines before a request.
        let text = &bytes[bytes.iter().take_while(|byte| is_space(byte)).count()..];
        // Hosts differ in what they take for a method, so only a control character rules one out.
        let mut method = text.iter().take(256).take_while(|byte| !is_space(byte));
        if method.clone().any(u8::is_ascii_control) {
            return Self::Other;
        }
        let is_token =
            method.all(|byte| byte.is_ascii_graphic() && !b"\"(),/:;<=>?@[\\]{}".contains(byte));
        let is_common =
            || METHODS.iter().any(|known| known.bytes().zip(text).all(|(a, b)| a == *b));
        match memchr::memchr(b'\n', text).map(|end| &text[..end]) {
            Some(line) if is_request_line(line) => Self::Http,
            // Redis and others have a `GET` too.
            Some(_) => Self::Other,
            None if !is_token && bytes.len() > OPENING_BYTES => Self::Other,
            None if !text.is_empty() && is_common() => Self::Incomplete,
            None => Self::MaybeHttp,
        }
    }

    /// Reads a TLS hello, which may be spread over any number of records.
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

/// Shortens an unfinished line to what decides whether it ends as a request: the beginnings of its
/// first two words and of its last. `None` if it is a request already.
pub fn abbreviate(line: &[u8]) -> Option<Vec<u8>> {
    let words = line.split(is_space).filter(|word| !word.is_empty());
    let mut words = words.map(|word| &word[..word.len().min("HTTP/".len())]);
    let mut kept: Vec<_> = words.by_ref().take(2).collect();
    kept.extend(words.next_back());
    kept.extend(line.last().is_some_and(is_space).then_some(&b""[..]));
    (!is_request_line(line)).then(|| kept.join(&b' '))
}

/// What a lenient host may take for the space between the words of a request (RFC 9112, section 3).
fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Whether the line has an HTTP version in any case, or is a `GET /` of HTTP/0.9.
fn is_request_line(line: &[u8]) -> bool {
    let mut words = line.split(is_space).filter(|word| !word.is_empty());
    let is_version =
        |word: &[u8]| word.get(..5).is_some_and(|it| it.eq_ignore_ascii_case(b"HTTP/"));
    let is_get = words.next() == Some(b"GET");
    (is_get && words.clone().next().is_some_and(|path| path[0] == b'/')) || words.any(is_version)
}

/// The hello's server name, if it has one. The outer `None` means that the hello is damaged or has
/// two names, of which the host might read the other.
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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use rustls::ClientConnection;

    use super::*;

    fn real_hello(name: &str) -> Vec<u8> {
        let config = rustls::ClientConfig::builder_with_provider(crate::base::net::tls::provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(rustls::RootCertStore::empty())
            .with_no_client_auth();
        let name = name.to_owned().try_into().unwrap();
        let mut hello = Vec::new();
        ClientConnection::new(config.into(), name).unwrap().write_tls(&mut hello).unwrap();
        hello
    }

    fn block(length_bytes: usize, content: &[u8]) -> Vec<u8> {
        [&(content.len() as u32).to_be_bytes()[4 - length_bytes..], content].concat()
    }

    fn record(fragment: &[u8]) -> Vec<u8> {
        [vec![22, 3, 1], block(2, fragment)].concat()
    }

    fn opening_of(bytes: &[u8]) -> Opening {
        Opening::of(bytes, 8443)
    }

    #[test]
    fn on_the_tls_port_an_odd_record_does_not_hide_the_name() {
        let mut hello = real_hello("twin.test");
        let after_an_alert = [&[21, 3, 1, 0, 2, 1, 90], &hello[..]].concat();
        assert_eq!(Opening::of(&after_an_alert, 443), Opening::DamagedTls);
        hello[1] = 2;
        assert_eq!(Opening::of(&hello, 443), Opening::Tls("twin.test".parse().ok()));
        assert_eq!(opening_of(&hello), Opening::Other);
    }

    #[test]
    fn a_hello_may_have_no_name_but_not_two() {
        assert_eq!(opening_of(&real_hello("203.0.113.10")), Opening::Tls(None));
        let name = |name: &[u8]| [vec![0], block(2, name)].concat();
        let extension = |names: &[u8]| [vec![0, 0], block(2, &block(2, names))].concat();
        let opening = |extensions: Vec<u8>| {
            let hello = [vec![0; 34 + 4], block(2, &extensions)].concat();
            opening_of(&record(&[vec![1], block(3, &hello)].concat()))
        };
        let (a, b) = (name(b"a.test"), name(b"b.test"));
        assert_eq!(opening(extension(&a)), Opening::Tls("a.test".parse().ok()));
        assert_eq!(opening([extension(&a), extension(&b)].concat()), Opening::DamagedTls);
        assert_eq!(opening(extension(&[a, b].concat())), Opening::DamagedTls);
    }

    proptest! {
        #![proptest_config(crate::base::testing::seeded())]

        #[test]
        fn the_name_is_found_however_the_hello_is_cut(
            name in "[a-w]{1,20}\\.test", size in 1..300_usize, cut: Index
        ) {
            let bytes: Vec<u8> = real_hello(&name)[5..].chunks(size).flat_map(record).collect();
            prop_assert_eq!(opening_of(&bytes), Opening::Tls(name.parse().ok()));
            prop_assert_eq!(opening_of(&bytes[..cut.index(bytes.len())]), Opening::Incomplete);
        }

        #[test]
        fn a_damaged_hello_is_never_taken_for_another_protocol(damage in vec(any::<(Index, u8)>(), 1..8)) {
            let mut hello = real_hello("api.tides.test");
            damage.into_iter().for_each(|(place, byte)| *place.get_mut(&mut hello[2..]) = byte);
            prop_assert!(!matches!(opening_of(&hello), Opening::Other | Opening::Http | Opening::MaybeHttp));
        }
    }
}
