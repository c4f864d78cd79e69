//! The hash chain that links each log line to the one before.
//!
//! Each line ends in `,"hash":"sha256:…"}`. The hash covers the previous hash and this line's own
//! text up to there, so it reveals damage and edits, though not a rewrite of the whole file.

use crate::base::digest;

const FIELD: &str = ",\"hash\":\"";

/// The hash of the last line so far.
#[derive(Default)]
pub struct Chain(String);

impl Chain {
    /// Appends the hash and closing brace to an open object. Returns the chain after that line.
    pub fn seal(&self, line: &mut Vec<u8>) -> Self {
        let hash = self.hash_of(line);
        [FIELD, &hash, "\"}\n"].iter().for_each(|part| line.extend_from_slice(part.as_bytes()));
        Self(hash)
    }

    /// Verifies `line`, and returns the chain after it if its hash is right.
    pub fn follow(&self, line: &str) -> Option<Self> {
        let (open_object, hash) = line.strip_suffix("\"}")?.rsplit_once(FIELD)?;
        (self.hash_of(open_object.as_bytes()) == hash).then(|| Self(hash.to_owned()))
    }

    fn hash_of(&self, open_object: &[u8]) -> String {
        digest::sha256_of_parts(&[self.0.as_bytes(), open_object])
    }
}
