//! How a line is tied to the one before it.
//!
//! Each line ends in `,"hash":"sha256:…"}`. The hash covers the last line's hash and this line's
//! own text up to there, so it shows damage and edits, though not a rewrite of the whole file.

use crate::base::digest;

const FIELD: &str = ",\"hash\":\"";

/// The hash of the last line so far.
#[derive(Default)]
pub struct Chain(String);

impl Chain {
    /// Closes `open_object`, which lacks its final brace, into a line.
    pub fn seal(&self, open_object: &str) -> (String, Self) {
        let hash = self.hash_of(open_object);
        ([open_object, FIELD, &hash, "\"}\n"].concat(), Self(hash))
    }

    /// The chain after `line`, if the line belongs here.
    pub fn follow(&self, line: &str) -> Option<Self> {
        let (open_object, hash) = line.strip_suffix("\"}")?.rsplit_once(FIELD)?;
        (self.hash_of(open_object) == hash).then(|| Self(hash.to_owned()))
    }

    fn hash_of(&self, open_object: &str) -> String {
        digest::sha256([&self.0, open_object].concat())
    }
}
