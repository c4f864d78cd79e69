//! What an entry's placeholders and relative paths stand for.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::base::secrets::{looks_like_key, names_a_secret};
use crate::base::text::excerpt;
use crate::tools::import::placeholders::{self, Piece};

/// How `mcp.toml` spells the workspace in arguments and variables.
pub const WORKSPACE: &str = "${workspace}";

#[derive(Clone)]
pub struct Scope {
    pub workspace: PathBuf,
    /// Whether the entry always starts in this workspace, wherever the client is.
    pub is_fixed: bool,
    /// Whether the client's file is part of a project or a plugin, which a stranger may have written.
    pub may_be_anyones: bool,
    pub home: PathBuf,
    pub plugin: PathBuf,
    /// The folder of the client's file, at which the path of a `{file:…}` starts.
    pub config_folder: PathBuf,
    /// Whether the client expands `$V` as well as `${V}`.
    pub has_bare_variables: bool,
}

impl Scope {
    pub fn pieces<'a>(&self, text: &'a str) -> Vec<(Piece<'a>, &'a str)> {
        placeholders::pieces(text, self.has_bare_variables)
    }

    /// Whether a placeholder in the text seems to stand for a key.
    pub fn refers_to_a_secret(&self, text: &str) -> bool {
        self.pieces(text).iter().any(|(piece, _)| match piece {
            Piece::Variable { name, .. } => {
                names_a_secret(name)
                    || env::var(name).is_ok_and(|value| looks_like_key(name, &value))
            }
            Piece::Input(_) | Piece::File(_) => true,
            _ => false,
        })
    }

    /// Expands text that goes into the config, and so must hold no key.
    pub fn expand_plain(&self, text: &str, notes: &mut Vec<String>) -> Result<String> {
        ensure!(
            !self.refers_to_a_secret(text),
            "a key is part of its command or of a path, where it cannot be kept secret; \
             pass it in a variable, an argument or a header"
        );
        self.expand(text, notes)
    }

    /// Expands placeholders. Variables take their current values, since a sandbox inherits none.
    pub fn expand(&self, text: &str, notes: &mut Vec<String>) -> Result<String> {
        let mut expanded = String::new();
        for (piece, written) in self.pieces(text) {
            match piece {
                Piece::Text(text) => expanded += text,
                Piece::Workspace => expanded += WORKSPACE,
                Piece::Home => expanded += &self.home.to_string_lossy(),
                Piece::Plugin => expanded += &self.plugin.to_string_lossy(),
                Piece::Variable { name, default } => {
                    let value = env::var(name).ok().filter(|value| !value.is_empty());
                    expanded += value.as_deref().or(default).with_context(|| {
                        format!("it uses {name}, which is not set; set it, and import it again")
                    })?;
                    notes.push(format!("{name} was taken at its present value"));
                }
                Piece::Input(_) | Piece::File(_) | Piece::Unknown => bail!(
                    "only the client can fill in {} there; write the value in its place",
                    excerpt(written)
                ),
            }
        }
        Ok(expanded)
    }

    /// The absolute path that a word of the client's entry names.
    pub fn path(&self, written: &str, notes: &mut Vec<String>) -> Result<PathBuf> {
        Ok(self.locate(&self.expand_plain(written, notes)?))
    }

    /// The absolute path for a word that is already expanded.
    pub fn locate(&self, word: &str) -> PathBuf {
        let inside = |base: &Path, rest: &str| base.join(rest.trim_start_matches('/'));
        let path = match (word.strip_prefix(WORKSPACE), word.strip_prefix('~')) {
            (Some(rest), _) => inside(&self.workspace, rest),
            (_, Some(rest)) if rest.is_empty() || rest.starts_with('/') => inside(&self.home, rest),
            _ => self.workspace.join(word),
        };
        let climbs = path.iter().any(|part| part == "..");
        climbs.then(|| path.canonicalize().ok()).flatten().unwrap_or(path.components().collect())
    }
}
