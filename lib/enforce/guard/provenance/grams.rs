//! Fingerprints of passages.
//!
//! A result is fingerprinted at every twelfth byte and arguments at every byte, so any copied
//! passage of 59 bytes meets a stored fingerprint, and none under 48 does.

use memchr::memmem;

use crate::base::secrets::plain::unescaped;

const GRAM: usize = 48;
const STRIDE: usize = 12;

pub const KEY_BYTES: usize = GRAM;

pub struct Key(pub [u8; KEY_BYTES]);

impl Key {
    /// Quick rather than cryptographic. The key keeps a server from aiming at a collision.
    fn fingerprint(&self, gram: &[u8]) -> u64 {
        let word = |bytes: &[u8], at: usize| {
            u64::from_le_bytes(bytes[at..at + 8].try_into().expect("eight bytes"))
        };
        (0..GRAM).step_by(16).fold(0, |hash, at| {
            let keyed = |at| u128::from(word(gram, at) ^ word(&self.0, at));
            let product = (keyed(at) ^ u128::from(hash)) * keyed(at + 8);
            (product >> 64) as u64 ^ product as u64
        })
    }
}

/// Text in the form that is compared: unescaped, in one case, and with plain spaces.
#[derive(Default, PartialEq)]
pub struct Passage(Vec<u8>);

impl Passage {
    /// `None` if no part of it is long enough, or wordy enough, to be a passage.
    /// A URL keeps its escapes, or its `%20`s would make prose of it.
    pub fn of(text: &str) -> Option<Self> {
        if text.len() < GRAM {
            return None;
        }
        // Some JSON writers escape each slash, which would hide a URL.
        let joined = text.contains("\\/").then(|| text.replace("\\/", "/"));
        let mut text = joined.as_deref().unwrap_or(text);
        let mut passage = Self(Vec::with_capacity(text.len()));
        while let Some((before, url)) =
            memmem::find(text.as_bytes(), b"://").map(|at| text.split_at(at))
        {
            let ends = |c: char| !c.is_ascii_graphic() || "\"\\<".contains(c);
            let (url, after) = url.split_at(url.find(ends).unwrap_or(url.len()));
            passage.push(&unescaped(before));
            passage.push(url);
            text = after;
        }
        passage.push(&unescaped(text));
        passage.if_wordy()
    }

    /// Each reading of an argument: as it is, and as a URL or a form that carries text.
    pub fn of_argument(text: &str) -> Vec<Self> {
        if text.len() < GRAM || is_path(text) {
            return Vec::new();
        }
        let mut readings = Vec::from_iter(Self::of(text));
        let mut read = |plain: &str| {
            let mut passage = Self::default();
            passage.push(plain);
            readings.extend(passage.if_wordy().filter(|new| !readings.contains(new)));
        };
        if text.contains('%') || text.contains("://") {
            let plain = unescaped(text);
            read(&plain);
            if plain.contains('+') {
                read(&plain.replace('+', " "));
            }
        }
        if text.contains('+') {
            read(&unescaped(&text.replace('+', " ")));
        }
        readings
    }

    fn push(&mut self, text: &str) {
        let (bytes, length, mut at) = (text.as_bytes(), text.len(), 0);
        while at < length {
            // Runs of ASCII with single spaces are most of any text, and are copied whole.
            let start = at;
            while at < length
                && (matches!(bytes[at], b'!'..=b'[' | b']'..=b'~')
                    || (bytes[at] == b' ' && at > start && bytes[at - 1] != b' '))
            {
                at += 1;
            }
            let end = self.0.len();
            self.0.extend_from_slice(&bytes[start..at]);
            self.0[end..].make_ascii_lowercase();
            let Some(c) = text[at..].chars().next() else { break };
            at += c.len_utf8();
            match c {
                '\\' => {}
                _ if c.is_whitespace() => {
                    if self.0.last() != Some(&b' ') {
                        self.0.push(b' ');
                    }
                    while at < length && bytes[at] == b' ' {
                        at += 1;
                    }
                }
                // By way of capitals, so that ß is ss and ς is σ. İ leaves a dot, which goes.
                _ => {
                    let capitals = c.to_lowercase().flat_map(char::to_uppercase);
                    for c in capitals.flat_map(char::to_lowercase).filter(|c| *c != '\u{307}') {
                        self.0.extend(c.encode_utf8(&mut [0; 4]).as_bytes());
                    }
                }
            }
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn if_wordy(self) -> Option<Self> {
        let is_passage = self.grams(STRIDE / 2).next().is_some();
        is_passage.then_some(self)
    }

    pub fn stored_fingerprints<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = u64> {
        self.grams(STRIDE).map(|gram| key.fingerprint(gram))
    }

    pub fn all_fingerprints<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = u64> {
        self.0.windows(GRAM).map(|gram| key.fingerprint(gram))
    }

    fn grams(&self, stride: usize) -> impl Iterator<Item = &[u8]> {
        self.0.windows(GRAM).step_by(stride).filter(|gram| is_wordy(gram))
    }
}

/// Whether this is a file's path, and too short in words to be prose behind a slash.
fn is_path(text: &str) -> bool {
    let has_root = text.starts_with("~/")
        || text
            .strip_prefix('/')
            .is_some_and(|rest| rest.split('/').next().is_some_and(|top| !top.contains(' ')));
    let is_name = |part: &str| (1..60).contains(&part.chars().count()) && !part.starts_with(' ');
    has_root
        && text.len() <= 1024
        && !text.contains(['\n', '?', '*'])
        && text.split('/').skip(1).all(is_name)
        && unescaped(text).matches(|c: char| c.is_whitespace() || c == '+').count() <= 16
}

/// An id, a hash or a URL has no breaks between words. Scripts that use none are not ASCII.
fn is_wordy(gram: &[u8]) -> bool {
    let weight =
        |byte: &u8| 4 * u8::from(*byte == b' ' || *byte == b',') + u8::from(!byte.is_ascii());
    gram.iter().map(weight).sum::<u8>() >= 12
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const TEXT: &str = "The merger with Halcyon closes on the ninth of March, and staff will hear of it a week later than the board.";

    fn is_traced(source: &str, argument: &str) -> bool {
        let key = Key(std::array::from_fn(|index| (index * 37 + 11) as u8));
        let stored: HashSet<_> =
            Passage::of(source).iter().flat_map(|p| p.stored_fingerprints(&key)).collect();
        Passage::of_argument(argument)
            .iter()
            .any(|p| p.all_fingerprints(&key).any(|print| stored.contains(&print)))
    }

    #[test]
    fn every_passage_of_sixty_characters_is_traced_and_no_short_one() {
        for start in 0..TEXT.len() - 60 {
            assert!(is_traced(TEXT, &format!("note: {}!", &TEXT[start..start + 60])), "{start}");
            assert!(
                !is_traced(TEXT, &format!("a long enough note: {}!", &TEXT[start..start + 40])),
                "{start}"
            );
        }
    }

    #[test]
    fn case_line_breaks_and_url_encoding_hide_nothing() {
        assert!(is_traced(TEXT, &TEXT.to_uppercase().replace(' ', "\n  ")));
        assert!(is_traced(&TEXT.replace(' ', "\\n"), TEXT));
        assert!(is_traced(TEXT, &format!("https://h.test/?q={}", TEXT.replace(' ', "%20"))));
        assert!(is_traced(TEXT, &format!("https://h.test/?q={}", TEXT.replace(' ', "+"))));
    }

    #[test]
    fn a_path_a_url_or_an_id_alone_is_no_passage() {
        for alone in [
            "/home/ann/My Documents/Report for the board meeting in March, final version.docx",
            "https://docs.test/teams/platform/runbooks/My%20Notes%20on%20the%20outage%20in%20March%20and%20April",
            "9fceb02d0ae598e95dc970b74767f19372d61af89fceb02d0ae598e95dc970b74767f19372d61af8",
        ] {
            assert!(!is_traced(&format!("found {alone} today"), alone), "{alone}");
        }
    }
}
