//! The end of a server's stderr.

use crate::base::input_limits::{KIB, STDERR_TAIL_BYTES};
use crate::enforce::guard::known::Known;

/// More is kept than is shown, so that a secret is redacted before the cut could halve it.
const KEPT: usize = STDERR_TAIL_BYTES + 32 * KIB;

#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT)..]);
        if self.0.len() > 2 * KEPT {
            self.0.drain(..self.0.len() - KEPT);
        }
    }

    pub fn redacted(&self, known: &Known) -> String {
        let text = String::from_utf8_lossy(&self.0);
        let mut start = text.len().saturating_sub(STDERR_TAIL_BYTES);
        while !text.is_char_boundary(start) {
            start += 1;
        }
        known.hide_from(&text, start)
    }
}
