//! Where one credential's login is kept: a file of mode 0600.
//!
//! It lies directly in the folder of secrets, whose changes running guards watch for new values.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::{Grant, Login};
use crate::base::files::{self, FolderLock};
use crate::base::input_limits::MIB;
use crate::base::json::Object;
use crate::base::places::Places;
use crate::policy::config::Name;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Written<G> {
    format: u32,
    access_token: String,
    refresh_token: Option<String>,
    client_secret: Option<String>,
    grant: G,
}

pub struct Store {
    file: PathBuf,
    /// Each credential has its own lock, so that a slow provider holds up no other.
    lock_folder: PathBuf,
}

/// Write access to a login, which holds its lock.
pub struct Writer<'a> {
    file: &'a PathBuf,
    _others_wait: FolderLock,
}

impl Store {
    pub fn of(places: &Places, credential: &Name) -> Self {
        Self {
            file: places.secrets().join(format!("{credential}.oauth")),
            lock_folder: places.secrets().join(format!("{credential}.lock")),
        }
    }

    /// Reads the login. No lock is needed, since the file is replaced atomically.
    pub fn read(&self) -> Result<Option<Login>> {
        let Some(text) = files::read_text(&self.file, 4 * MIB)? else { return Ok(None) };
        let file = self.file.display();
        // The parser's own message could quote a token.
        let written = serde_json::from_str::<Written<Grant>>(&text).ok();
        let Some(mut written) = written.filter(|written| written.format == FORMAT) else {
            match Object::parse(&text).ok().and_then(|all| all.get("format")?.parse().ok()) {
                None | Some(FORMAT) => bail!("{file} is damaged"),
                Some(other) => bail!("{file} has format {other}, and this release reads {FORMAT}"),
            }
        };
        written.grant.client.secret = written.client_secret.map(Into::into);
        Ok(Some(Login {
            grant: written.grant,
            access_token: written.access_token.into(),
            refresh_token: written.refresh_token.map(Into::into),
        }))
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.file.try_exists(), Ok(false))
    }

    pub fn lock(&self) -> Result<Writer<'_>> {
        let folder = files::private_folder(&self.lock_folder)?;
        Ok(Writer { file: &self.file, _others_wait: files::lock_folder(&folder)? })
    }
}

impl Writer<'_> {
    pub fn write(&self, login: &Login) -> Result<()> {
        let plain = |secret: &SecretString| secret.expose_secret().to_owned();
        let written = Written {
            format: FORMAT,
            access_token: plain(&login.access_token),
            refresh_token: login.refresh_token.as_ref().map(plain),
            client_secret: login.grant.client.secret.as_ref().map(plain),
            grant: &login.grant,
        };
        files::replace(self.file, &serde_json::to_vec(&written)?, 0o600)
    }

    pub fn remove(&self) -> Result<()> {
        let folder = files::folder_of(self.file);
        files::remove_drafts(folder, files::Keeper::Toolkit)
            .with_context(|| format!("cannot remove a draft in {}", folder.display()))?;
        match fs::remove_file(self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {}", self.file.display())),
        }
    }
}
