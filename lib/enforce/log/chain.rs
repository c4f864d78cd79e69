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
    /// Appends the hash and closing brace to `open_object`. Returns the line and the chain after
    /// it.
    pub fn seal(&self, open_object: &str) -> (String, Self) {
        let hash = self.hash_of(open_object);
        ([open_object, FIELD, &hash, "\"}\n"].concat(), Self(hash))
    }

    /// Verifies `line`, and returns the chain after it if its hash is right.
    pub fn follow(&self, line: &str) -> Option<Self> {
        let (open_object, hash) = line.strip_suffix("\"}")?.rsplit_once(FIELD)?;
        (self.hash_of(open_object) == hash).then(|| Self(hash.to_owned()))
    }

    fn hash_of(&self, open_object: &str) -> String {
        digest::sha256([&self.0, open_object].concat())
    }
}
