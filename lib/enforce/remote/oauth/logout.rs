//! Ending a login, here and at its provider.

use anyhow::{Context, Result};
use secrecy::{ExposeSecret, SecretString};

use super::client;
use super::web::Web;
use crate::base::net::shown;
use crate::enforce::credentials::login::{Account, Login};

/// Deletes the login, and then asks its provider to revoke it. `None` if there was none, or else
/// whether the provider did.
pub fn logout(account: &Account) -> Result<Option<Result<()>>> {
    Ok(account.forget()?.map(|login| revoke(&login?)))
}

/// Revokes both tokens (RFC 7009), since revoking a refresh token need not revoke its access token.
fn revoke(Login { grant, access_token, refresh_token }: &Login) -> Result<()> {
    let endpoint = grant.revocation_endpoint.as_ref().context("it offers no way to")?;
    let web = Web::new(&grant.reach);
    let send = |kind, token: &SecretString| {
        let fields = [("token", token.expose_secret()), ("token_type_hint", kind)];
        let answer = client::post(&grant.client, &web, endpoint, &fields)?;
        answer.map(drop).with_context(|| shown(endpoint))
    };
    let lasting = refresh_token.as_ref().map(|token| send("refresh_token", token));
    let passing = send("access_token", access_token);
    lasting.unwrap_or(passing)
}
