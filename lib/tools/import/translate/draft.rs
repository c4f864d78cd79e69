//! An imported entry while it is being translated.

use anyhow::{Context, Result};
use secrecy::SecretString;

use super::Scope;
use super::env_file::{self, Reader};
use crate::base::{files, input_limits};
use crate::policy::config::{CredentialSource, Entry, Position};
use crate::tools::import::foreign::Variables;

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
    pub stand_in: bool,
}

pub enum Origin {
    /// It was in the client's file, and goes into the store.
    Literal(SecretString),
    Reference(CredentialSource),
}

impl Draft {
    pub(super) fn read_env_file(
        &mut self,
        written: &str,
        reader: Reader,
        scope: &Scope,
    ) -> Result<Variables> {
        let path = scope.path(written, &mut self.notes)?;
        let text = files::read_existing(&path, input_limits::CONFIG_BYTES)?;
        self.notes.push(format!("the variables of {} were copied", path.display()));
        env_file::parse(&text, reader).with_context(|| path.display().to_string())
    }
}
