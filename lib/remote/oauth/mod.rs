//! OAuth for MCP servers. Only `login` ever involves the person: a session refreshes tokens, and
//! otherwise says which command to run.

mod account;
mod browser;
mod challenge;
mod client;
mod discovery;
mod login;
mod store;
mod tokens;
mod web;

use anyhow::Result;
use secrecy::SecretString;

pub use account::{Account, finish_refreshes};
pub use challenge::{Challenge, needs_login};
pub use login::{LoginOptions, login};

use crate::config::{Credential, Name};
use crate::places::Places;

/// A token to hand to a server that cannot come back for another.
pub fn access_token(places: &Places, credential: &Credential) -> Result<SecretString> {
    Account::new(places, &credential.name).token_to_hand_over()
}

/// The tokens and the client secret as they are stored, with no refresh.
pub fn stored_secrets(places: &Places, credential: &Credential) -> Vec<SecretString> {
    let Ok(Some(login)) = Account::new(places, &credential.name).stored() else {
        return Vec::new();
    };
    [Some(login.access_token), login.refresh_token, login.grant.client.secret]
        .into_iter()
        .flatten()
        .collect()
}

/// Deletes a login without telling its provider. Tells whether there was one.
pub fn forget(places: &Places, credential: &Name) -> Result<bool> {
    Ok(Account::new(places, credential).forget()?.is_some())
}
