//! What a login leaves in the store: tokens, and where to get the next ones.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::challenge::add_scopes;
use super::client::Client;
use super::web::Answer;
use crate::remote::reach::Reach;

/// Where a login was made. A refresh goes there, whatever the server has said since.
#[derive(Serialize, Deserialize)]
pub struct Grant {
    /// The URL that was logged in to.
    pub server: Url,
    pub reach: Reach,
    pub resource: String,
    pub issuer: String,
    /// The person named the issuer; the server did not.
    pub is_issuer_given: bool,
    pub token_endpoint: Url,
    pub revocation_endpoint: Option<Url>,
    pub client: Client,
    /// What was granted at the login.
    pub scopes: Vec<String>,
    /// What the server has asked for since. The next login asks for these too.
    pub wanted_scopes: Vec<String>,
    pub lifetime: Option<Lifetime>,
}

/// In seconds since 1970.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Lifetime {
    from: u64,
    until: u64,
}

impl Lifetime {
    pub fn total(self) -> u64 {
        self.until.saturating_sub(self.from)
    }

    pub fn left(self) -> u64 {
        self.until.saturating_sub(now())
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

pub struct Login {
    pub grant: Grant,
    pub access_token: SecretString,
    pub refresh_token: Option<SecretString>,
}

/// A token endpoint's answer.
pub struct Issued {
    pub access_token: SecretString,
    pub refresh_token: Option<SecretString>,
    pub lifetime: Option<Lifetime>,
    /// Empty when they are the ones asked for.
    pub scopes: Vec<String>,
}

impl Issued {
    pub fn read(answer: &Answer) -> Result<Self> {
        #[derive(Deserialize)]
        struct Written {
            access_token: String,
            token_type: Option<String>,
            refresh_token: Option<String>,
            /// A number, which some servers put in quotes.
            #[serde(default)]
            expires_in: Value,
            /// Text, which some servers send as a list.
            #[serde(default)]
            scope: Value,
        }
        let Written { access_token, token_type, refresh_token, expires_in, scope } =
            answer.read()?;
        ensure!(
            !token_type.is_some_and(|kind| kind.eq_ignore_ascii_case("dpop")),
            "it issued a DPoP token, and only bearer tokens are supported"
        );
        ensure!(
            !access_token.is_empty() && !access_token.contains(char::is_control),
            "its token is empty or has a control character"
        );
        let seconds = expires_in.as_f64().or_else(|| expires_in.as_str()?.parse().ok());
        let (from, mut scopes) = (now(), Vec::new());
        add_scopes(&mut scopes, &scope.as_str().map(str::to_owned));
        Ok(Self {
            scopes,
            access_token: access_token.into(),
            refresh_token: refresh_token.filter(|token| !token.is_empty()).map(Into::into),
            lifetime: (seconds.filter(|seconds| *seconds > 0.0))
                .map(|seconds| Lifetime { from, until: from.saturating_add(seconds as u64) }),
        })
    }
}

impl Login {
    /// Whether no more than `margin` of its lifetime is left. An unknown one never runs low.
    pub fn runs_low(&self, margin: impl Fn(u64) -> u64) -> bool {
        self.grant.lifetime.is_some_and(|lifetime| lifetime.left() <= margin(lifetime.total()))
    }
}
