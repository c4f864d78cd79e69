//! The result of checking code against its pin, and how thorough that check is.

/// How many changed files are named before the rest are counted.
pub const MOST_LINES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Reads only the files whose status has changed since they were last read.
    Cached,
    Full,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Integrity {
    Same,
    /// The differences, in words.
    Differs(Vec<String>),
    /// It is not on this machine. The text says what is missing and how to get it.
    Missing(String),
}
