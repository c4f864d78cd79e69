//! The names of servers, credentials and classes.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail};

use crate::base::text::{excerpt, serde_as_text};

/// A validated name, safe as a file name, a label, an argument and a word in a shell.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let fits = written.len() <= 64
            && written.starts_with(|c: char| c.is_ascii_alphanumeric())
            && written.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !fits {
            bail!(
                "`{}` is not a name: use up to 64 letters, digits, `-`, `_` and `.`, \
                 starting with a letter or digit",
                excerpt(written)
            );
        }
        Ok(Self(written.to_owned()))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

serde_as_text!(Name);

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether a server can be given a variable of this name. Unlike a shell's, it may be `app.mode`.
pub fn is_env_name(name: &str) -> bool {
    is_variable_name(&name.replace(['.', '-'], "_")) && !name.starts_with(['.', '-'])
}

pub fn is_http_token(name: &str) -> bool {
    !name.is_empty()
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
}
