//! An imported entry while it is being translated.

use anyhow::{Context, Result};
use secrecy::SecretString;

use super::Scope;
use super::env_file::{self, Reader};
use crate::base::{files, input_limits};
use crate::policy::config::{CredentialSource, Entry, Position};
use crate::tools::catalog::{self, Profile};
use crate::tools::import::foreign::Variables;

/// The variables that `mcp-session` reads to reach the network. In the server's own `env` they would
/// replace the sandbox's proxy and CA bundle.
#[rustfmt::skip]
const PROXY_VARIABLES: [&str; 9] = [
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
];
/// These would replace the bundle too, and `mcp-session` does not read them.
const OTHER_CA_VARIABLES: [&str; 3] = ["GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT"];

pub fn is_for_the_proxy(variable: &str) -> bool {
    PROXY_VARIABLES.contains(&variable.to_uppercase().as_str())
}

/// An entry whose package or image is not pinned yet.
pub struct Draft {
    pub entry: Entry,
    /// The package as `mcp-trust add` takes it, perhaps with no version.
    pub package: Option<String>,
    /// The image, perhaps by tag.
    pub image: Option<String>,
    pub keys: Vec<ImportedKey>,
    pub notes: Vec<String>,
}

pub struct ImportedKey {
    pub position: Position,
    pub origin: Origin,
}

pub enum Origin {
    /// It was in the client's file, and goes into the store.
    Literal(SecretString),
    /// The entry does not name it. It goes into the store only if the server can have a stand-in.
    Offered(SecretString),
    Reference(CredentialSource),
    /// The entry has the path of this file, and the server gets the path of a copy.
    File(String),
}

impl Draft {
    /// The catalog's profile for its package or image.
    pub fn profile(&self) -> Option<&'static Profile> {
        self.package.as_deref().or(self.image.as_deref()).and_then(catalog::recognise)
    }

    /// The variables that hold its keys.
    pub fn key_variables(&self) -> impl Iterator<Item = &String> {
        self.keys.iter().filter_map(|key| match &key.position {
            Position::Env(variable) => Some(variable),
            _ => None,
        })
    }

    pub(super) fn read_env_file(
        &mut self,
        written: &str,
        reader: Reader,
        scope: &Scope,
    ) -> Result<Variables> {
        let path = scope.path(written, &mut self.notes)?;
        let text = files::read_existing(&path, input_limits::CONFIG_BYTES)?;
        self.notes.push(format!("the variables of {} were copied", path.display()));
        env_file::parse(&text, reader, &mut self.notes).with_context(|| path.display().to_string())
    }

    /// Says what becomes of a variable that names a proxy or a CA, and returns false for any other.
    /// Wrapping keeps those that are `in_entry`, the entry's own `env`.
    pub(super) fn note_proxy_variable(&mut self, name: &str, in_entry: bool) -> bool {
        self.notes.push(match (is_for_the_proxy(name), in_entry) {
            (true, true) => format!(
                "{name} stays in the client's entry, and applies to all that the server sends; \
                 set it in your shell too, for the review"
            ),
            (true, false) => {
                format!("{name} is left out; set it in the `env` of the client's entry")
            }
            _ if OTHER_CA_VARIABLES.contains(&name) => {
                format!("{name} is left out; name its file in SSL_CERT_FILE in the client's entry")
            }
            _ => return false,
        });
        true
    }
}
