//! References to credentials, and where each class of them may go. No value is ever here.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Name;
use super::loose::is_default;
use super::names::{is_env_name, is_http_token, is_variable_name};
use crate::base::net::Host;
use crate::base::text::serde_as_text;

/// A `[[credential]]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    pub name: Name,
    #[serde(default, skip_serializing_if = "is_default")]
    pub class: Option<Name>,
    /// Where the value comes from. With neither this nor `command`, it is in the store.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<CredentialSource>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: Vec<String>,
}

impl Credential {
    /// Where the value is kept, or `None` if `command` gives it.
    pub fn source(&self) -> Option<&CredentialSource> {
        self.command.is_empty().then(|| self.source.as_ref().unwrap_or(&CredentialSource::Store))
    }

    pub fn class(&self) -> &Name {
        self.class.as_ref().unwrap_or(&self.name)
    }

    pub(super) fn check(&self) -> Result<()> {
        let has_both = self.source.is_some() && !self.command.is_empty();
        ensure!(!has_both, "it has both `source` and `command`; keep one");
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CredentialSource {
    Store,
    Keychain,
    Env(String),
    /// A file, by the path written in the config.
    File(String),
    OAuth,
}

impl FromStr for CredentialSource {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        Ok(match written.split_once(':') {
            None if written == "store" => Self::Store,
            None if written == "keychain" => Self::Keychain,
            None if written == "oauth" => Self::OAuth,
            Some(("env", name)) if is_variable_name(name) => Self::Env(name.to_owned()),
            Some(("file", path)) if !path.is_empty() => Self::File(path.to_owned()),
            // Do not quote the value, which may be the key itself.
            _ => bail!("a credential's source is store, keychain, env:VAR, file:PATH or oauth"),
        })
    }
}

impl fmt::Display for CredentialSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Store => f.write_str("store"),
            Self::Keychain => f.write_str("keychain"),
            Self::OAuth => f.write_str("oauth"),
            Self::Env(name) => write!(f, "env:{name}"),
            Self::File(path) => write!(f, "file:{path}"),
        }
    }
}

/// Where a credential is put.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    Env(String),
    /// An HTTP header, by its lower-case name.
    Header(String),
    Bearer,
    Query(String),
    /// In a binding: a field of a request's form, or at the top of its JSON.
    Field(String),
    /// In a binding: a request's path, right after this beginning.
    Path(String),
    /// In the arguments of a call.
    Argument,
    /// Wherever the entry's `args`, `env` or `url` has `${credential:NAME}`.
    Inline,
    /// In a binding: any of the places in a request at which APIs take a key.
    Auth,
}

impl Position {
    /// Whether this is a place in an HTTP request.
    pub fn is_in_request(&self) -> bool {
        !matches!(self, Self::Env(_) | Self::Argument | Self::Inline)
    }
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        Ok(match written.split_once(':') {
            None if written == "bearer" => Self::Bearer,
            None if written == "argument" => Self::Argument,
            None if written == "inline" => Self::Inline,
            None if written == "auth" => Self::Auth,
            Some(("env", name)) if is_env_name(name) => Self::Env(name.to_owned()),
            Some(("header", name)) if is_http_token(name) => Self::Header(name.to_lowercase()),
            Some(("query", name)) if is_http_token(name) => Self::Query(name.to_owned()),
            Some(("field", name)) if is_http_token(name) => Self::Field(name.to_owned()),
            Some(("path", start)) if is_start_of_path(start) => Self::Path(start.to_owned()),
            _ => bail!(
                "a position is env:NAME, header:NAME, bearer, query:NAME, field:NAME, path:/START, \
                 auth, inline or argument"
            ),
        })
    }
}

fn is_start_of_path(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-_.:@".contains(&byte);
    text.starts_with('/') && text.len() <= 64 && text.bytes().all(is_plain)
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "env:{name}"),
            Self::Header(name) => write!(f, "header:{name}"),
            Self::Bearer => f.write_str("bearer"),
            Self::Query(name) => write!(f, "query:{name}"),
            Self::Field(name) => write!(f, "field:{name}"),
            Self::Path(start) => write!(f, "path:{start}"),
            Self::Argument => f.write_str("argument"),
            Self::Inline => f.write_str("inline"),
            Self::Auth => f.write_str("auth"),
        }
    }
}

serde_as_text!(CredentialSource, Position);

/// A `[[binding]]` table: one class of credential may go to one host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub class: Name,
    pub host: Host,
    pub positions: Vec<Position>,
    /// HTTP methods, in any case, or `*`.
    #[serde(default = "any_method")]
    pub methods: Vec<String>,
}

fn any_method() -> Vec<String> {
    vec!["*".to_owned()]
}

impl Binding {
    pub fn for_any_method(class: &Name, host: &Host, positions: Vec<Position>) -> Self {
        Self { class: class.clone(), host: host.clone(), positions, methods: any_method() }
    }

    pub fn allows_method(&self, method: &str) -> bool {
        self.methods.iter().any(|bound| bound == "*" || bound.eq_ignore_ascii_case(method))
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { class, host, .. } = self;
        if self.positions.is_empty() || self.methods.is_empty() {
            bail!("the binding of `{class}` to {host} needs a position and a method");
        }
        let is_method =
            |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphabetic());
        if !self.methods.iter().all(|method| method == "*" || is_method(method)) {
            bail!("the binding of `{class}` to {host}: a method is a word like \"POST\", or \"*\"");
        }
        Ok(())
    }
}

/// One credential that a server is given.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CredentialUse {
    pub name: Name,
    pub position: Position,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stand_in: bool,
    /// The server gets the path of a file that holds the value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub as_file: bool,
}
