//! Reading the text of a failure.

use super::fix::Fix;
use crate::base::net::HostRule;
use crate::policy::config::{Entry, Registry};

/// What is known of a failure.
pub struct Evidence<'a> {
    pub entry: &'a Entry,
    /// The whole error, with the end of the server's stderr and without secrets.
    pub text: &'a str,
    /// The last host that the proxy refused as unlisted.
    pub refused: Option<&'a HostRule>,
}

/// The short runs of characters that are safe to repeat in a command.
pub fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"._-+".contains(c));
    words.filter(|word| word.len() <= 100 && word.starts_with(|c: char| c.is_ascii_alphanumeric()))
}

impl Evidence<'_> {
    /// Whether one line has a word of each list, in any case.
    pub(super) fn has_line_with(&self, first: &[&str], second: &[&str]) -> bool {
        let has_both = |line: &str| {
            [first, second].iter().all(|words| words.iter().any(|it| line.contains(it)))
        };
        self.text.to_lowercase().lines().any(has_both)
    }

    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        words_of(self.text)
    }

    pub(super) fn word_after(&self, sign: &str) -> Option<&str> {
        words_of(self.text.rsplit_once(sign)?.1).next()
    }

    pub(super) fn is_pypi(&self) -> bool {
        self.entry.package.as_ref().is_some_and(|it| it.registry == Registry::Pypi)
    }

    pub(super) fn pypi_flag(&self, cause: String, flag: &str) -> Option<(String, Fix)> {
        self.is_pypi().then(|| (cause, Fix::Flag(flag.to_owned())))
    }
}
