//! Registering as an OAuth client, and authenticating as one.

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use url::Url;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::discovery::Provider;
use super::web::{Answer, Web};
use crate::base::net::shown;
use crate::enforce::credentials::login::{Client, Given, Proof};

#[derive(Deserialize)]
struct Registration {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

fn proof_named(name: &str) -> Option<Proof> {
    serde_json::from_value(name.into()).ok()
}

/// Picks an authentication method: the first of `wishes` that the provider supports, or else the
/// first.
fn choose_proof(provider: &Provider, wishes: &[Proof]) -> Proof {
    let offered = || provider.auth_methods.iter().flatten().filter_map(|m| proof_named(m));
    *wishes.iter().find(|wish| offered().any(|proof| proof == **wish)).unwrap_or(&wishes[0])
}

fn proof_for(provider: &Provider, secret: Option<&SecretString>) -> Proof {
    secret.map_or(Proof::None, |_| choose_proof(provider, &[Proof::Basic, Proof::Post]))
}

pub fn given(provider: &Provider, id: &str, secret: Option<SecretString>, how: Given) -> Client {
    let proof = proof_for(provider, secret.as_ref());
    Client { id: id.to_owned(), secret, proof, given: Some(how) }
}

/// Dynamic registration (RFC 7591). Each login registers anew: its port differs, and a server
/// that has dropped an old registration says so only in the browser.
pub fn register(web: &Web, provider: &Provider, redirect: &Url, scope: &str) -> Result<Client> {
    let Some(endpoint) = &provider.register else {
        bail!(
            "its authorization server does not register clients; create an OAuth client \
                 there, then give --client-id and the --redirect-uri that you registered"
        );
    };
    let wish = choose_proof(provider, &[Proof::None, Proof::Basic, Proof::Post]);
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
    let stated = registered.token_endpoint_auth_method.as_deref().and_then(proof_named);
    let proof = match stated.filter(|_| secret.is_some()) {
        Some(stated) => stated,
        // Use an unrequested secret only if the provider lists methods, since some accept only
        // public clients.
        None if secret.is_some() && provider.auth_methods.is_some() => {
            choose_proof(provider, &[Proof::Basic, Proof::Post, Proof::None])
        }
        None => proof_for(provider, secret.as_ref()),
    };
    Ok(Client { id: registered.client_id, secret, proof, given: None })
}

/// Posts a form as a client.
pub fn post(client: &Client, web: &Web, endpoint: &Url, fields: &[(&str, &str)]) -> Result<Answer> {
    let secret = client.secret.as_ref().map_or("", ExposeSecret::expose_secret);
    let mut form = Serializer::new(String::new());
    form.extend_pairs(fields).append_pair("client_id", &client.id);
    if client.proof == Proof::Post {
        form.append_pair("client_secret", secret);
    }
    let authorization = (client.proof == Proof::Basic).then(|| {
        let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let pair = format!("{}:{}", encoded(&client.id), encoded(secret));
        format!("Basic {}", BASE64_STANDARD.encode(pair))
    });
    web.post(endpoint, "application/x-www-form-urlencoded", authorization, &form.finish())
}
