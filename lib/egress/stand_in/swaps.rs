//! Searching streams for keys and stand-ins, however the bytes are split.

use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use memchr::memmem;

use super::place::percent_encoded;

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

    /// As it is, and as it looks inside a URL, JSON or base64.
    pub fn add_in_all_forms(&mut self, key: &str, stand_in: &str) {
        forms(key).iter().zip(forms(stand_in)).for_each(|(key, stand_in)| self.add(key, &stand_in));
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

    /// How much of the end of `bytes` could begin a key. The keys' content plays no part in this,
    /// or the pauses in a reply would spell them out.
    fn unsettled(&self, bytes: &[u8]) -> usize {
        let longest = self.0.iter().map(|(secret, _)| secret.len() - 1).max().unwrap_or(0);
        bytes.iter().rev().take(longest).take_while(|byte| byte.is_ascii_graphic()).count()
    }
}

fn forms(text: &str) -> Vec<String> {
    let in_json = text.replace('\\', "\\\\").replace('"', "\\\"");
    let mut forms =
        vec![text.to_owned(), percent_encoded(text), in_json.replace('/', "\\/"), in_json];
    for offset in 0..3 {
        // The whole groups of three bytes, which do not depend on what stands around them.
        let groups = text.as_bytes().get(offset..).unwrap_or_default().as_chunks::<3>().0;
        let engines = [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD];
        forms.extend(engines.map(|engine| engine.encode(groups.as_flattened())));
    }
    forms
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
