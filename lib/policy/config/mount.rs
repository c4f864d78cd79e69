//! A folder that a server may see.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail};

use super::choices::Access;
use crate::base::text::{excerpt, serde_as_text};

/// `PATH`, `PATH:read` or `PATH:write`. The path is as written, less `./` and final slashes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mount {
    pub path: String,
    pub access: Access,
}

impl Mount {
    /// Whether this grants nothing that `approved` does not.
    pub fn is_within(&self, approved: &[Self]) -> bool {
        approved.iter().any(|mount| mount.path == self.path && mount.access >= self.access)
    }
}

impl FromStr for Mount {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let is_slip = |word: &str| {
            ["ro", "rw", "r", "w", "read", "write", "readonly"].contains(&&*word.to_lowercase())
        };
        let (path, access) = match written.rsplit_once(':') {
            Some((path, "read")) => (path, Access::Read),
            Some((path, "write")) => (path, Access::Write),
            Some((_, word)) if is_slip(word) => {
                bail!("the mount `{}` must end in `:read` or `:write`", excerpt(written))
            }
            _ => (written, Access::Read),
        };
        if path.is_empty() || path.contains(char::is_control) {
            bail!("the mount `{}` names no folder", excerpt(written));
        }
        let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let path = match (path.starts_with('/'), parts.join("/")) {
            (true, rest) => format!("/{rest}"),
            (false, rest) if rest.is_empty() => ".".to_owned(),
            (false, rest) => rest,
        };
        Ok(Self { path, access })
    }
}

impl fmt::Display for Mount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.access)
    }
}

serde_as_text!(Mount);
