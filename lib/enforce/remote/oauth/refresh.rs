//! Trading a refresh token for the next access token.
//!
//! A refresh token may be single-use, and reusing it may end the login. So a process takes a lock,
//! and refreshes only if no other has done so meanwhile.

use std::sync::RwLock;

use anyhow::{Context, Result, anyhow, bail};
use secrecy::{ExposeSecret, SecretString};

use super::client;
use super::issued::Issued;
use super::web::Web;
use crate::enforce::credentials::login::Account;

/// Read-locked from when a refresh token is spent until its replacement is stored.
static REFRESHING: RwLock<()> = RwLock::new(());

/// Waits for refreshes under way. A process that ended during one would lose the login.
pub fn finish_refreshes() {
    // Kept until the process ends, so that no other begins.
    std::mem::forget(REFRESHING.write());
}

pub fn token_for_one_request(account: &Account) -> Result<SecretString> {
    account.token(|lifetime| (lifetime / 10).min(60), |old| refresh(account, old))
}

/// Makes sure that the store holds a newer token than `old`.
pub fn refresh(account: &Account, old: &SecretString) -> Result<()> {
    let writer = account.lock()?;
    let mut login = account.load()?;
    if login.access_token.expose_secret() != old.expose_secret() {
        return Ok(());
    }
    let refresh_token = account.refresh_token(&login)?;
    let _until_stored = REFRESHING.read();
    let grant = &login.grant;
    let fields = [
        ("grant_type", "refresh_token"),
        ("refresh_token", refresh_token.expose_secret()),
        ("resource", &grant.resource),
    ];
    let failure = "cannot refresh the login";
    let web = Web::new(&grant.reach);
    let answer =
        client::post(&grant.client, &web, &grant.token_endpoint, &fields).context(failure)?;
    // What the provider wrote is left out, since this error can reach the model.
    let issued = match (answer.complaint(), answer.status.as_u16()) {
        (Some(complaint), _) if complaint.error == "invalid_grant" => {
            login.refresh_token = None;
            writer.write(&login)?;
            bail!("the login has expired or was revoked; {}", account.fix());
        }
        (_, 429 | 500..) => {
            bail!("{failure}: its provider answered {}; try again later", answer.status)
        }
        _ => Issued::read(&answer)
            .map_err(|_| anyhow!("{failure}: its provider gave no token; {}", account.fix()))?,
    };
    login.access_token = issued.access_token;
    login.refresh_token = issued.refresh_token.or(login.refresh_token);
    login.grant.lifetime = issued.lifetime;
    writer.write(&login)
}
