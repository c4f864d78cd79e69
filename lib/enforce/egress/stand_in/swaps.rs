//! Searching streams for keys and stand-ins, however the bytes are split.

use std::io::{self, Read};

use memchr::memmem;

use super::fields::percent_encoded;
use crate::base::secrets::forms;

/// Texts to take out of a reply, each with a replacement of its own length.
#[derive(Default)]
pub struct Swaps(Vec<(Vec<u8>, Vec<u8>)>);

impl Swaps {
    pub fn add(&mut self, secret: &str, replacement: &str) {
        if !secret.is_empty() && self.0.iter().all(|(known, _)| known != secret.as_bytes()) {
            let mut replacement = replacement.as_bytes().to_vec();
            replacement.resize(secret.len(), b'A');
            self.0.push((secret.into(), replacement));
        }
    }

    /// Adds a key in every encoding. The plain and percent-encoded forms become the stand-in, since
    /// a client may send them again. The others are blanked.
    pub fn add_in_all_forms(&mut self, key: &str, stand_in: &str) {
        self.add(key, stand_in);
        self.add(&percent_encoded(key), &percent_encoded(stand_in));
        forms::all(key).iter().for_each(|form| self.add(form, ""));
    }

    pub fn apply(&self, bytes: &mut [u8]) {
        for (secret, replacement) in &self.0 {
            for start in memmem::find_iter(bytes, secret).collect::<Vec<_>>() {
                bytes[start..start + secret.len()].copy_from_slice(replacement);
            }
        }
    }

    pub fn over(&self, from: impl Read) -> impl Read {
        Swapped { from, swaps: self, pending: Vec::new(), settled: 0 }
    }

    /// How many bytes at the end could begin a key, and must be held back. It looks only at the keys'
    /// lengths, since pauses that depended on their content would reveal it.
    fn unsettled(&self, bytes: &[u8]) -> usize {
        let longest = self.0.iter().map(|(secret, _)| secret.len() - 1).max().unwrap_or(0);
        bytes.iter().rev().take(longest).take_while(|byte| byte.is_ascii_graphic()).count()
    }
}

struct Swapped<'a, R> {
    from: R,
    swaps: &'a Swaps,
    pending: Vec<u8>,
    /// How much of `pending` can be given out.
    settled: usize,
}

impl<R: Read> Read for Swapped<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.settled == 0 {
            let length = self.from.read(buffer)?;
            self.pending.extend(&buffer[..length]);
            self.swaps.apply(&mut self.pending);
            if length == 0 {
                self.settled = self.pending.len();
                break;
            }
            self.settled = self.pending.len() - self.swaps.unsettled(&self.pending);
        }
        let length = (&self.pending[..self.settled]).read(buffer)?;
        self.pending.drain(..length);
        self.settled -= length;
        Ok(length)
    }
}

/// Passes a stream on as it is, and calls `found` with the index of each text that is in it.
pub struct Watched<'a, R, F> {
    from: R,
    texts: Vec<&'a [u8]>,
    found: F,
    recent: Vec<u8>,
}

impl<'a, R: Read, F: FnMut(usize)> Watched<'a, R, F> {
    pub fn new(from: R, texts: Vec<&'a [u8]>, found: F) -> Self {
        Self { from, texts, found, recent: Vec::new() }
    }
}

impl<R: Read, F: FnMut(usize)> Read for Watched<'_, R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.from.read(buffer)?;
        self.recent.extend(&buffer[..length]);
        for (index, text) in self.texts.iter().enumerate() {
            if memmem::find(&self.recent, text).is_some() {
                (self.found)(index);
            }
        }
        let longest = self.texts.iter().map(|text| text.len()).max().unwrap_or(0);
        self.recent.drain(..self.recent.len().saturating_sub(longest));
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    const KEY: &str = "kelp/9\"Zr+demo=41";
    const STAND_IN: &str = "Wq3x/7\"Lm+pt0a=Zz";

    fn swapped(text: &str, at_once: usize) -> String {
        let mut swaps = Swaps::default();
        swaps.add_in_all_forms(KEY, STAND_IN);
        let (mut from, mut buffer, mut all) =
            (swaps.over(text.as_bytes()), vec![0; at_once], Vec::new());
        while let length @ 1.. = from.read(&mut buffer).unwrap() {
            all.extend(&buffer[..length]);
        }
        String::from_utf8(all).unwrap()
    }

    #[test]
    fn an_encoded_key_does_not_come_back() {
        let json = serde_json::to_string(KEY).unwrap();
        assert!(!serde_json::from_str::<String>(&swapped(&json, 5)).unwrap().contains("demo"));
        for before in ["", "a", "ab"] {
            let encoded = BASE64_STANDARD.encode(format!("{before}{KEY} and more"));
            let decoded = BASE64_STANDARD.decode(swapped(&encoded, 5)).unwrap();
            assert!(memmem::find(&decoded, b"demo").is_none() && decoded.ends_with(b"more"));
        }
    }

    proptest! {
        #![proptest_config(crate::base::testing::seeded())]

        #[test]
        fn only_keys_change_however_the_stream_is_cut(
            pieces in vec(select(&[KEY, "kelp/9", "k", " ", "é\n"][..]), 0..12), at_once in 1..40_usize
        ) {
            let text = pieces.concat();
            prop_assert_eq!(swapped(&text, at_once), text.replace(KEY, STAND_IN));
        }
    }
}
