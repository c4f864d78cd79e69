//! Fingerprints of passages.
//!
//! A result is fingerprinted at every twelfth byte and arguments at every byte, so any copied
//! passage of 59 bytes meets a stored fingerprint, and none under 48 does.

use std::borrow::Cow;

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

/// Text in the form that is compared: in one case, with plain spaces, and without JSON's escapes.
pub struct Passage(Vec<u8>);

impl Passage {
    /// `None` if no part of it is long enough, or wordy enough, to be a passage.
    pub fn of(text: &[u8]) -> Option<Self> {
        if text.len() < GRAM {
            return None;
        }
        let (mut plain, mut after_backslash) = (Vec::with_capacity(text.len()), false);
        for &byte in text {
            let is_escaped_space = after_backslash && b"nrt".contains(&byte);
            after_backslash = byte == b'\\';
            if byte.is_ascii_whitespace() || is_escaped_space {
                if plain.last() != Some(&b' ') {
                    plain.push(b' ');
                }
            } else if !after_backslash {
                plain.push(byte.to_ascii_lowercase());
            }
        }
        let passage = Self(plain);
        let is_passage = passage.grams(STRIDE / 2).next().is_some();
        is_passage.then_some(passage)
    }

    /// An argument as it is, and decoded if it is a URL that carries text. A path is no passage.
    pub fn of_argument(text: &str) -> Vec<Self> {
        let is_path = (text.starts_with('/') || text.starts_with("~/"))
            && text.len() <= 1024
            && !text.contains(['\n', '?', '*'])
            && text
                .split('/')
                .skip(1)
                .all(|part| !part.is_empty() && !part.starts_with(' ') && part.len() <= 120);
        if text.len() < GRAM || is_path {
            return Vec::new();
        }
        let decoded =
            (text.contains('%') || (text.contains('+') && text.contains('='))).then(|| {
                Cow::from(percent_encoding::percent_decode_str(&text.replace('+', " ")))
                    .into_owned()
            });
        [Some(text.as_bytes()), decoded.as_deref()]
            .into_iter()
            .flatten()
            .filter_map(Self::of)
            .collect()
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
        let stored: HashSet<_> = Passage::of(source.as_bytes())
            .iter()
            .flat_map(|p| p.stored_fingerprints(&key))
            .collect();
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
