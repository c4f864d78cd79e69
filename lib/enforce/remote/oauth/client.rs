//! Registering as an OAuth client, and authenticating as one.

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use url::Url;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::discovery::Provider;
use super::refusal::Refusal;
use super::web::{Answer, Web};
use crate::base::net::shown;
use crate::enforce::credentials::login::{Client, Given, Proof};

const METHODS: &str = "token_endpoint_auth_methods_supported";

fn proof_named(name: &str) -> Option<Proof> {
    serde_json::from_value(name.into()).ok()
}

/// Picks an authentication method: the first of `wishes` that the provider supports, or else the
/// first.
fn choose_proof(provider: &Provider, wishes: &[Proof]) -> Proof {
    let offered: Vec<_> = provider.metadata.list(METHODS).iter().map(|m| proof_named(m)).collect();
    *wishes.iter().find(|wish| offered.contains(&Some(**wish))).unwrap_or(&wishes[0])
}

fn proof_for(provider: &Provider, secret: Option<&SecretString>) -> Proof {
    secret.map_or(Proof::None, |_| choose_proof(provider, &[Proof::Basic, Proof::Post]))
}

pub fn given(provider: &Provider, id: &str, secret: Option<SecretString>) -> Client {
    let proof = proof_for(provider, secret.as_ref());
    Client { id: id.to_owned(), secret, proof, given: Some(Given::default()) }
}

/// Dynamic registration (RFC 7591). Each login registers anew: its port differs, and a server
/// that has dropped an old registration says so only in the browser.
pub fn register(web: &Web, provider: &Provider, redirect: &str, scope: &str) -> Result<Client> {
    let endpoint = provider.metadata.text("registration_endpoint").context(
        "its authorization server does not register clients; create an OAuth client \
         there, then give --client-id and the --redirect-uri that you registered",
    )?;
    let endpoint = web.accept("registration endpoint", &endpoint)?;
    let registered = send_registration(web, provider, &endpoint, redirect, scope)?;
    let registered = registered.map_err(|refusal| {
        anyhow!(
            "cannot register at {}: {refusal}. If it refuses the address {redirect}, give another, \
             as in --redirect-uri http://localhost:8765/callback. If it admits only known clients, \
             give --client-id. If the server takes a key, not a login, give its entry a `credential`",
            shown(&endpoint)
        )
    })?;
    let id = (registered.text("client_id"))
        .with_context(|| format!("the answer of {} has no `client_id`", shown(&endpoint)))?;
    let secret = registered.text("client_secret").map(Into::into);
    let stated = registered.text("token_endpoint_auth_method").as_deref().and_then(proof_named);
    let proof = match stated.filter(|_| secret.is_some()) {
        Some(stated) => stated,
        // Use an unrequested secret only if the provider lists methods, since some accept only
        // public clients.
        None if secret.is_some() && provider.metadata.has(METHODS) => {
            choose_proof(provider, &[Proof::Basic, Proof::Post, Proof::None])
        }
        None => proof_for(provider, secret.as_ref()),
    };
    Ok(Client { id, secret, proof, given: None })
}

/// Sends the registration. Some providers refuse an optional field that they should ignore, so a
/// refused request is sent again with fewer, the least useful going first.
fn send_registration(
    web: &Web,
    provider: &Provider,
    endpoint: &Url,
    redirect: &str,
    scope: &str,
) -> Result<Answer> {
    let wish = choose_proof(provider, &[Proof::None, Proof::Basic, Proof::Post]);
    let mut optional = vec![
        ("grant_types", json!(["authorization_code", "refresh_token"])),
        ("token_endpoint_auth_method", json!(wish)),
        ("application_type", json!("native")),
    ];
    optional.extend((!scope.is_empty()).then(|| ("scope", json!(scope))));
    loop {
        let mut request = json!({
            "client_name": "mcp-confine",
            "redirect_uris": [redirect],
            "response_types": ["code"],
            "grant_types": ["authorization_code"],
        });
        optional.iter().for_each(|(key, value)| request[key] = value.clone());
        let answer = web.post(endpoint, "application/json", None, &request.to_string())?;
        let status = answer.as_ref().err().and_then(|refusal| refusal.status);
        let may_be_a_field = status.is_some_and(|it| matches!(it.as_u16(), 400 | 403 | 422));
        if !may_be_a_field || optional.pop().is_none() {
            return Ok(answer);
        }
    }
}

/// Posts a form as a client. Metadata often misstates how a client must authenticate, so if the
/// client is refused, the other ways are tried at the same endpoint.
pub fn post(client: &Client, web: &Web, endpoint: &Url, fields: &[(&str, &str)]) -> Result<Answer> {
    let secret = client.secret.as_ref().map_or("", ExposeSecret::expose_secret);
    let send = |(proof, with_id)| {
        let mut form = Serializer::new(String::new());
        form.extend_pairs(fields);
        if with_id {
            form.append_pair("client_id", &client.id);
        }
        if proof == Proof::Post {
            form.append_pair("client_secret", secret);
        }
        let authorization = (proof == Proof::Basic).then(|| {
            let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
            let pair = format!("{}:{}", encoded(&client.id), encoded(secret));
            format!("Basic {}", BASE64_STANDARD.encode(pair))
        });
        web.post(endpoint, "application/x-www-form-urlencoded", authorization, &form.finish())
    };
    let is_settled = |answer: &Answer| !answer.as_ref().is_err_and(Refusal::may_concern_client);
    let usual = (client.proof, true);
    let first = send(usual)?;
    if client.secret.is_some() && !is_settled(&first) {
        // Beside Basic, some providers require the id in the form, and others refuse it there.
        let ways =
            [(Proof::Post, true), (Proof::Basic, false), (Proof::Basic, true), (Proof::None, true)];
        for way in ways.into_iter().filter(|way| *way != usual) {
            let answer = send(way)?;
            if is_settled(&answer) {
                return Ok(answer);
            }
        }
    }
    Ok(first)
}
