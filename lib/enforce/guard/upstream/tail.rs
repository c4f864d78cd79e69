//! The end of a server's stderr.

use crate::base::input_limits::{KIB, STDERR_TAIL_BYTES};
use crate::enforce::guard::secret_index::SecretIndex;

/// More is kept than is shown, so that a secret is redacted before the cut could halve it.
const KEPT: usize = STDERR_TAIL_BYTES + 32 * KIB;

/// The two streams are kept apart, since a line of one could otherwise split a key in the other.
#[derive(Default)]
pub struct Tail {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Tail {
    pub fn add_stderr(&mut self, bytes: &[u8]) {
        append(&mut self.stderr, bytes);
    }

    /// For a line that is not protocol.
    pub fn add_stdout_line(&mut self, line: &str) {
        append(&mut self.stdout, line.as_bytes());
        append(&mut self.stdout, b"\n");
    }

    pub fn redacted(&self, known: &SecretIndex) -> String {
        let bytes = [&self.stdout[..], &self.stderr].concat();
        let text = String::from_utf8_lossy(&bytes);
        let mut start = text.len().saturating_sub(STDERR_TAIL_BYTES);
        while !text.is_char_boundary(start) {
            start += 1;
        }
        known.hide_from(&text, start)
    }
}

fn append(kept: &mut Vec<u8>, bytes: &[u8]) {
    kept.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT)..]);
    if kept.len() > 2 * KEPT {
        kept.drain(..kept.len() - KEPT);
    }
}
