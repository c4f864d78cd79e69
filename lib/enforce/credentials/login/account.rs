//! One credential's login, shared through the store by every session of the user.

use anyhow::{Context, Result, anyhow, ensure};
use secrecy::SecretString;
use url::Url;

use super::Login;
use super::store::{Store, Writer};
use crate::base::net::shown;
use crate::base::places::Places;
use crate::policy::config::Name;

pub struct Account {
    store: Store,
    credential: Name,
    /// The remote server that the token is about to be sent to, with its name.
    audience: Option<(Name, Url)>,
}

impl Account {
    pub fn new(places: &Places, credential: &Name) -> Self {
        Self {
            store: Store::of(places, credential),
            credential: credential.clone(),
            audience: None,
        }
    }

    /// Restricts the account to one server: a token issued for another is refused.
    pub fn for_server(self, name: &Name, url: &Url) -> Self {
        Self { audience: Some((name.clone(), url.clone())), ..self }
    }

    pub fn fix(&self) -> String {
        let name = self.audience.as_ref().map_or(&self.credential, |(server, _)| server);
        format!("run `mcp-bind login {name}`")
    }

    pub fn stored(&self) -> Result<Option<Login>> {
        self.store.read().map_err(|cause| anyhow!("{cause:#}; {}", self.fix()))
    }

    /// Reads the login from the store each time, so that a login, refresh or logout elsewhere
    /// applies at once.
    pub fn load(&self) -> Result<Login> {
        let login = self.stored()?.with_context(|| format!("not logged in; {}", self.fix()))?;
        if let Some((_, url)) = &self.audience {
            ensure!(
                login.grant.is_for(url),
                "the login in `{}` is for {}, and is not passed on to another server; {}",
                self.credential,
                shown(&login.grant.server),
                self.fix()
            );
        }
        Ok(login)
    }

    /// The access token. When it is within `margin` of expiry, `refresh` is called to store a newer
    /// one. If that fails, the old token is used until it expires.
    pub fn token(
        &self,
        margin: fn(u64) -> u64,
        refresh: impl FnOnce(&SecretString) -> Result<()>,
    ) -> Result<SecretString> {
        let login = self.load()?;
        if !login.runs_low(margin) {
            return Ok(login.access_token);
        }
        match self.refresh_token(&login).and_then(|_| refresh(&login.access_token)) {
            Ok(()) => Ok(self.load()?.access_token),
            Err(error) if login.runs_low(|_| 0) => Err(error),
            Err(_) => Ok(login.access_token),
        }
    }

    pub fn refresh_token(&self, login: &Login) -> Result<SecretString> {
        (login.refresh_token.clone())
            .with_context(|| format!("the login has expired; {}", self.fix()))
    }

    /// Locks the login for writing. Load it only afterwards, or the write could undo another
    /// process's.
    pub fn lock(&self) -> Result<Writer<'_>> {
        self.store.lock()
    }

    /// Deletes the login, and gives what it was if there was one.
    pub fn forget(&self) -> Result<Option<Result<Login>>> {
        if self.store.is_empty() {
            return Ok(None);
        }
        let writer = self.store.lock()?;
        let login = self.store.read().transpose();
        writer.remove().map(|()| login)
    }
}
