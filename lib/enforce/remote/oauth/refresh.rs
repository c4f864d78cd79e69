//! Trading a refresh token for the next access token.
//!
//! A refresh token may be single-use, and reusing it may end the login. So a process takes a lock,
//! and refreshes only if no other has done so meanwhile.

use std::sync::RwLock;

use anyhow::{Context, Result, anyhow, bail};
use secrecy::{ExposeSecret, SecretString};

use super::client;
use super::issued::Issued;
use super::refusal::Refusal;
use super::web::{Answer, Web};
use crate::base::net::shown;
use crate::enforce::credentials::login::{Account, Departure, Grant, Lifetime};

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
    let failure = "cannot refresh the login";
    let answer = request(&login.grant, &refresh_token).context(failure)?;
    // What the provider wrote is left out, since this error can reach the model.
    let no_token = |cause: &str, fix: &str| {
        let endpoint = shown(&login.grant.token_endpoint);
        anyhow!("{endpoint} {cause}").context(format!("{failure}; {fix}"))
    };
    let issued = match answer {
        Ok(answer) => Issued::read(&answer, &login.grant.choices)
            .map_err(|_| no_token("gave no token", &account.fix()))?,
        Err(refusal) if has_ended(&refusal) => {
            login.refresh_token = None;
            writer.write(&login)?;
            bail!("the login has expired or was revoked; {}", account.fix());
        }
        Err(refusal) => {
            let cause = format!("refused with {}", refusal.status.unwrap_or_default());
            let fix = if refusal.is_temporary() { "try again later".into() } else { account.fix() };
            return Err(no_token(&cause, &fix));
        }
    };
    login.access_token = issued.access_token;
    login.refresh_token = issued.refresh_token.or(login.refresh_token);
    login.grant.lifetime = issued.lifetime.or(login.grant.lifetime.map(Lifetime::renewed));
    writer.write(&login)
}

/// Sends the refresh. Some providers refuse `resource` here and some require `scope`, so a refused
/// request is tried in those other forms. None can yield more than the login granted.
fn request(grant: &Grant, refresh_token: &SecretString) -> Result<Answer> {
    let (web, scope) = (Web::new(&grant.reach), grant.requested_scopes().join(" "));
    let resource = (!grant.choices.tolerates(Departure::NoResource))
        .then_some(("resource", grant.resource.as_str()));
    let scope = (!scope.is_empty()).then_some(("scope", scope.as_str()));
    let send = |form: [Option<(&str, &str)>; 2]| {
        let mut fields =
            vec![("grant_type", "refresh_token"), ("refresh_token", refresh_token.expose_secret())];
        fields.extend(form.into_iter().flatten());
        client::post(&grant.client, &web, &grant.token_endpoint, &fields)
    };
    let forms = [[resource, None], [None, None], [resource, scope], [None, scope]];
    let mut answer = send(forms[0])?;
    for at in (1..forms.len()).filter(|at| !forms[..*at].contains(&forms[*at])) {
        let may_be_the_form = answer.as_ref().is_err_and(|refusal| {
            let is_blamed = refusal.mentions("resource") || refusal.mentions("scope");
            let is_final = has_ended(refusal) || refusal.code == "invalid_client";
            !refusal.is_temporary() && (is_blamed || !is_final)
        });
        if !may_be_the_form {
            break;
        }
        answer = send(forms[at])?;
    }
    Ok(answer)
}

/// Whether the refresh token is dead, in the standard's words, GitHub's or Slack's.
fn has_ended(refusal: &Refusal) -> bool {
    matches!(&*refusal.code, "invalid_grant" | "bad_refresh_token" | "invalid_refresh_token")
}
