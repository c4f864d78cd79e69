//! Who we are to an authorization server, and how we prove it.

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::discovery::Provider;
use super::web::{Answer, Web};
use crate::remote::reach::shown;

#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    /// `store` writes it, so that nothing else can by mistake.
    #[serde(skip)]
    pub secret: Option<SecretString>,
    proof: Proof,
    /// Set if the person gave this identity, which later logins at the same issuer then use too.
    pub given: Option<Given>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Given {
    pub redirect_uri: Option<Url>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Proof {
    #[serde(rename = "none")]
    None,
    #[serde(rename = "client_secret_basic")]
    Basic,
    #[serde(rename = "client_secret_post")]
    Post,
}

#[derive(Deserialize)]
struct Registration {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

impl Proof {
    fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }

    /// The first of `wishes` that the provider takes, or else the first.
    fn choose(provider: &Provider, wishes: &[Self]) -> Self {
        let offered = || provider.auth_methods.iter().flatten().filter_map(|m| Self::named(m));
        *wishes.iter().find(|wish| offered().any(|proof| proof == **wish)).unwrap_or(&wishes[0])
    }

    fn for_secret(provider: &Provider, secret: Option<&SecretString>) -> Self {
        secret.map_or(Self::None, |_| Self::choose(provider, &[Self::Basic, Self::Post]))
    }
}

impl Client {
    pub fn given(provider: &Provider, id: &str, secret: Option<SecretString>, how: Given) -> Self {
        let proof = Proof::for_secret(provider, secret.as_ref());
        Self { id: id.to_owned(), secret, proof, given: Some(how) }
    }

    /// Dynamic registration (RFC 7591). Each login registers anew: its port differs, and a server
    /// that has dropped an old registration says so only in the browser.
    pub fn register(web: &Web, provider: &Provider, redirect: &Url, scope: &str) -> Result<Self> {
        let Some(endpoint) = &provider.register else {
            bail!(
                "its authorization server does not register clients; create an OAuth client \
                 there, then give --client-id and the --redirect-uri that you registered"
            );
        };
        let wish = Proof::choose(provider, &[Proof::None, Proof::Basic, Proof::Post]);
        let mut request = json!({
            "client_name": "mcp-confine",
            "application_type": "native",
            "redirect_uris": [redirect],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": wish,
        });
        if !scope.is_empty() {
            request["scope"] = scope.into();
        }
        let answer = web.post(endpoint, "application/json", None, &request.to_string())?;
        let registered: Registration = answer.read().with_context(|| {
            format!(
                "cannot register at {} (if the server takes a key, not a login, \
                 give its entry a `credential`)",
                shown(endpoint)
            )
        })?;
        let secret = registered.client_secret.filter(|text| !text.is_empty()).map(Into::into);
        let stated = registered.token_endpoint_auth_method.as_deref().and_then(Proof::named);
        let proof = match stated.filter(|_| secret.is_some()) {
            Some(stated) => stated,
            // A secret that was not asked for is of no use where only public clients are taken.
            None if secret.is_some() && provider.auth_methods.is_some() => {
                Proof::choose(provider, &[Proof::Basic, Proof::Post, Proof::None])
            }
            None => Proof::for_secret(provider, secret.as_ref()),
        };
        Ok(Self { id: registered.client_id, secret, proof, given: None })
    }

    /// Posts a form as this client.
    pub fn post(&self, web: &Web, endpoint: &Url, fields: &[(&str, &str)]) -> Result<Answer> {
        let secret = self.secret.as_ref().map_or("", ExposeSecret::expose_secret);
        let mut form = Serializer::new(String::new());
        form.extend_pairs(fields).append_pair("client_id", &self.id);
        if self.proof == Proof::Post {
            form.append_pair("client_secret", secret);
        }
        let authorization = (self.proof == Proof::Basic).then(|| {
            let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
            let pair = format!("{}:{}", encoded(&self.id), encoded(secret));
            format!("Basic {}", BASE64_STANDARD.encode(pair))
        });
        web.post(endpoint, "application/x-www-form-urlencoded", authorization, &form.finish())
    }
}
