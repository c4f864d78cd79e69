//! What a login leaves in the store: tokens, and where to get the next ones.

use std::time::{SystemTime, UNIX_EPOCH};

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use url::Url;

use super::choices::{Choices, Departure};
use crate::base::net::Reach;

/// The endpoints and scopes of a login. A refresh uses these, whatever the server advertises later.
#[derive(Serialize, Deserialize)]
pub struct Grant {
    /// The URL that was logged in to.
    pub server: Url,
    pub reach: Reach,
    pub resource: String,
    pub issuer: String,
    /// Whether the user, and not the server, named the issuer.
    pub is_issuer_given: bool,
    pub token_endpoint: Url,
    pub revocation_endpoint: Option<Url>,
    pub client: Client,
    /// What was granted at the login.
    pub scopes: Vec<String>,
    /// What was requested at the login.
    #[serde(default)]
    pub asked_scopes: Vec<String>,
    /// What the server has asked for since. The next login asks for these too.
    pub wanted_scopes: Vec<String>,
    pub lifetime: Option<Lifetime>,
    #[serde(default)]
    pub choices: Choices,
}

impl Grant {
    /// The scopes to request again. Those that were granted serve only if none were asked for,
    /// since a provider may refuse its own spelling of them.
    pub fn requested_scopes(&self) -> &[String] {
        if self.asked_scopes.is_empty() { &self.scopes } else { &self.asked_scopes }
    }

    /// Whether the provider issues an ID token that the server is not sent.
    pub fn has_unused_id_token(&self) -> bool {
        self.scopes.iter().any(|it| it == "openid") && !self.choices.tolerates(Departure::IdToken)
    }

    /// Whether the token may be sent to the server at `url`.
    pub fn is_for(&self, url: &Url) -> bool {
        covers(&self.resource, url)
            || (self.choices.tolerates(Departure::OtherResource) && *url == self.server)
    }
}

/// Our OAuth client identity at the authorization server.
#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    /// The client secret. Only `store` serialises it, so that nothing else can by mistake.
    #[serde(skip)]
    pub secret: Option<SecretString>,
    pub proof: Proof,
    /// Set if the user gave this identity, which later logins at the same issuer then use too.
    pub given: Option<Given>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Given {
    /// Only older logins have it here, and not in `Choices`.
    pub redirect_uri: Option<Url>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Proof {
    #[serde(rename = "none")]
    None,
    #[serde(rename = "client_secret_basic")]
    Basic,
    #[serde(rename = "client_secret_post")]
    Post,
}

/// A token's period of validity, in Unix seconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Lifetime {
    from: u64,
    until: u64,
}

impl Lifetime {
    pub fn from_now(seconds: u64) -> Self {
        let from = now();
        Self { from, until: from.saturating_add(seconds) }
    }

    /// A lifetime as long as this one, from now.
    pub fn renewed(self) -> Self {
        Self::from_now(self.total())
    }

    fn total(self) -> u64 {
        self.until.saturating_sub(self.from)
    }

    fn left(self) -> u64 {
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

impl Login {
    pub fn into_secrets(self) -> Vec<SecretString> {
        let secrets = [Some(self.access_token), self.refresh_token, self.grant.client.secret];
        secrets.into_iter().flatten().collect()
    }

    /// Whether the token is within `margin` of expiry. One with an unknown lifetime never is.
    pub fn runs_low(&self, margin: impl Fn(u64) -> u64) -> bool {
        self.grant.lifetime.is_some_and(|lifetime| lifetime.left() <= margin(lifetime.total()))
    }
}

/// Whether a token for `resource` is meant for the server at `url`.
pub fn covers(resource: &str, url: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    Url::parse(resource).is_ok_and(|resource| {
        resource.origin() == url.origin()
            && resource.fragment().is_none()
            && folder(url).starts_with(&folder(&resource))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_covers_its_own_origin_and_the_paths_below_it() {
        let server = "https://a.test/team/mcp?v=2".parse().unwrap();
        for resource in ["https://A.test", "https://a.test:443/team/", "https://a.test/team/mcp/"] {
            assert!(covers(resource, &server), "{resource}");
        }
        for resource in ["https://b.test", "https://a.test:8", "https://a.test/te", "a.test"] {
            assert!(!covers(resource, &server), "{resource}");
        }
    }
}
