//! One credential's login, shared through the store by every session of the person.
//!
//! A refresh token may be good for one use, and using it twice may end the login. So a refresh
//! happens under a lock, by whoever finds there that nobody else has done it.

use std::sync::RwLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::challenge::add_scopes;
use super::discovery::covers;
use super::store::Store;
use super::tokens::{Issued, Login};
use super::web::Web;
use crate::config::Name;
use crate::places::Places;
use crate::remote::reach::shown;

/// Shared from the moment a refresh token is spent until its successor is stored.
static REFRESHING: RwLock<()> = RwLock::new(());

/// Waits for refreshes under way. A process that ended during one would lose the login.
pub fn finish_refreshes() {
    // Kept until the process ends, so that no other begins.
    std::mem::forget(REFRESHING.write());
}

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

    /// Refuses from then on to give out a token that was issued for another server.
    pub fn for_server(self, name: &Name, url: &Url) -> Self {
        Self { audience: Some((name.clone(), url.clone())), ..self }
    }

    fn fix(&self) -> String {
        let name = self.audience.as_ref().map_or(&self.credential, |(server, _)| server);
        format!("run `mcp-bind login {name}`")
    }

    pub fn stored(&self) -> Result<Option<Login>> {
        self.store.read().map_err(|cause| anyhow!("{cause:#}; {}", self.fix()))
    }

    /// Read anew each time, so that a login, a refresh or a logout elsewhere takes effect at once.
    pub fn load(&self) -> Result<Login> {
        let login = self.stored()?.with_context(|| format!("not logged in; {}", self.fix()))?;
        if let Some((_, url)) = &self.audience {
            ensure!(
                covers(&login.grant.resource, url),
                "the login in `{}` is for {}, and is not passed on to another server; {}",
                self.credential,
                shown(&login.grant.server),
                self.fix()
            );
        }
        Ok(login)
    }

    pub fn token_for_one_request(&self) -> Result<SecretString> {
        self.token(|lifetime| (lifetime / 10).min(60))
    }

    pub fn token_to_hand_over(&self) -> Result<SecretString> {
        self.token(|lifetime| lifetime / 2)
    }

    fn token(&self, margin: fn(u64) -> u64) -> Result<SecretString> {
        let login = self.load()?;
        if !login.runs_low(margin) {
            return Ok(login.access_token);
        }
        match self.replace(&login.access_token) {
            Ok(()) => Ok(self.load()?.access_token),
            Err(error) if login.runs_low(|_| 0) => Err(error),
            Err(_) => Ok(login.access_token),
        }
    }

    /// Makes sure that the store holds a newer token than `old`.
    pub fn replace(&self, old: &SecretString) -> Result<()> {
        let writer = self.store.lock()?;
        let mut login = self.load()?;
        if login.access_token.expose_secret() != old.expose_secret() {
            return Ok(());
        }
        let Some(refresh_token) = login.refresh_token.clone() else {
            bail!("the login has expired; {}", self.fix());
        };
        let _until_stored = REFRESHING.read();
        let grant = &login.grant;
        let fields = [
            ("grant_type", "refresh_token"),
            ("refresh_token", refresh_token.expose_secret()),
            ("resource", &grant.resource),
        ];
        let failure = "cannot refresh the login";
        let answer = (grant.client.post(&Web::new(&grant.reach), &grant.token_endpoint, &fields))
            .context(failure)?;
        // What the provider wrote is left out, since this error can reach the model.
        let issued = match (answer.complaint(), answer.status.as_u16()) {
            (Some(complaint), _) if complaint.error == "invalid_grant" => {
                login.refresh_token = None;
                writer.write(&login)?;
                bail!("the login has expired or was revoked; {}", self.fix());
            }
            (_, 429 | 500..) => {
                bail!("{failure}: its provider answered {}; try again later", answer.status)
            }
            _ => Issued::read(&answer)
                .map_err(|_| anyhow!("{failure}: its provider gave no token; {}", self.fix()))?,
        };
        login.access_token = issued.access_token;
        login.refresh_token = issued.refresh_token.or(login.refresh_token);
        login.grant.lifetime = issued.lifetime;
        writer.write(&login)
    }

    /// Remembers scopes that the server asks for. Tells whether a new login could help.
    pub fn note_wanted(&self, scopes: &[String]) -> Result<bool> {
        let writer = self.store.lock()?;
        let mut login = self.load()?;
        let grant = &mut login.grant;
        let lacking: Vec<_> = scopes.iter().filter(|scope| !grant.scopes.contains(scope)).collect();
        if lacking.is_empty() {
            return Ok(scopes.is_empty());
        }
        add_scopes(&mut grant.wanted_scopes, lacking);
        writer.write(&login).map(|()| true)
    }

    pub fn save(&self, login: &Login) -> Result<()> {
        self.store.lock()?.write(login)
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

    /// Deletes the login, and then asks its provider to revoke it. `None` if there was none, or
    /// else whether the provider did.
    pub fn log_out(&self) -> Result<Option<Result<()>>> {
        Ok(self.forget()?.map(|login| revoke(&login?)))
    }
}

/// RFC 7009. Revoking a refresh token need not revoke its access token, so both are sent.
fn revoke(Login { grant, access_token, refresh_token }: &Login) -> Result<()> {
    let endpoint = grant.revocation_endpoint.as_ref().context("it offers no way to")?;
    let web = Web::new(&grant.reach);
    let send = |kind, token: &SecretString| {
        let fields = [("token", token.expose_secret()), ("token_type_hint", kind)];
        let status = grant.client.post(&web, endpoint, &fields)?.status;
        ensure!(status.is_success(), "{} answered {status}", shown(endpoint));
        Ok(())
    };
    let lasting = refresh_token.as_ref().map(|token| send("refresh_token", token));
    let passing = send("access_token", access_token);
    lasting.unwrap_or(passing)
}
