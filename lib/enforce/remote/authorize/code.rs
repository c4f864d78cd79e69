//! The authorization request, from the login page to the tokens. PKCE is always sent.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use url::Url;

use super::browser::Callback;
use crate::base::digest::random_hex;
use crate::base::net::shown;
use crate::base::places::Places;
use crate::base::text::excerpt;
use crate::enforce::credentials::login::{Choices, Client, Departure};
use crate::enforce::remote::oauth::client;
use crate::enforce::remote::oauth::discovery::Provider;
use crate::enforce::remote::oauth::document::Document;
use crate::enforce::remote::oauth::issued::Issued;
use crate::enforce::remote::oauth::refusal::Refusal;
use crate::enforce::remote::oauth::web::Web;

pub const OFFLINE: &str = "offline_access";

/// Providers that issue a refresh token only for a parameter of their own, by their login page's
/// host.
const OFFLINE_PARAMS: [(&str, &str, &str); 3] = [
    ("accounts.google.com", "access_type", "offline"),
    ("accounts.google.com", "prompt", "consent"),
    ("www.dropbox.com", "token_access_type", "offline"),
];

pub struct Authorization<'a> {
    pub places: &'a Places,
    pub web: &'a Web,
    pub provider: &'a Provider,
    pub choices: &'a Choices,
    pub client: &'a Client,
    pub callback: &'a Callback,
}

impl Authorization<'_> {
    /// Sends the user to the login page, and trades the code that comes back for tokens.
    pub fn obtain(&self, scopes: &[String]) -> Result<Issued> {
        let Self { provider, choices, callback, .. } = self;
        let (state, verifier) = (random_hex::<16>()?, random_hex::<32>()?);
        let resource = (!choices.tolerates(Departure::NoResource))
            .then_some(("resource", provider.resource.as_str()));
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier));
        let mut page = provider.authorize.clone();
        page.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &self.client.id)
            .append_pair("redirect_uri", &callback.written)
            .append_pair("state", &state)
            .append_pair("code_challenge", &challenge)
            .append_pair("code_challenge_method", "S256")
            .extend_pairs(resource)
            .extend_pairs((!scopes.is_empty()).then(|| ("scope", scopes.join(" "))))
            .extend_pairs(self.further_params(scopes));

        let time = Duration::from_secs(choices.timeout.unwrap_or(300).into());
        let address = (callback.visit(self.places, &page, &state, !choices.no_browser, time))
            .map_err(|error| self.with_advice(&error, "its page complained of"))?;
        let code = self.code_in(&address)?;
        let mut fields = vec![
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("redirect_uri", &callback.written),
            ("code_verifier", &verifier),
        ];
        fields.extend(resource);
        let answer = client::post(self.client, self.web, &provider.token, &fields)?;
        (answer.map_err(|refusal| self.explain(refusal)))
            .and_then(|answer| Issued::read(&answer, choices))
            .with_context(|| shown(&provider.token))
    }

    /// The parameters that make the login last, and over them the user's own.
    fn further_params(&self, scopes: &[String]) -> BTreeMap<&str, &str> {
        let host = self.provider.authorize.host_str();
        let known = OFFLINE_PARAMS.iter().filter(|(known, ..)| host == Some(known));
        let mut params: BTreeMap<_, _> = known.map(|(_, name, value)| (*name, *value)).collect();
        // OpenID Connect grants offline access only after a consent page. A new client gets one
        // anyway; for a client that an administrator approved, forcing one can fail the login.
        if self.client.given.is_none() && scopes.iter().any(|scope| scope == OFFLINE) {
            params.insert("prompt", "consent");
        }
        params.extend(self.choices.params.iter().map(|(name, value)| (&**name, &**value)));
        params.retain(|name, value| !value.is_empty() && *name != "resource");
        params
    }

    /// Extracts the authorization code from the redirect, after checking its issuer (RFC 9207).
    /// Even an error in the redirect is ignored until that check passes.
    fn code_in(&self, address: &Url) -> Result<String> {
        let Provider { issuer, stated_issuer, metadata, authorize, .. } = self.provider;
        let fields = Document::of_form(address.query().unwrap_or_default().as_bytes());
        let is_named =
            |iss: &str| self.choices.tolerates(Departure::IssuerMismatch) && iss == issuer;
        match fields.text("iss") {
            Some(iss) if iss != *stated_issuer && !is_named(&iss) => bail!(
                "the answer came from the issuer `{}`, not from `{}`",
                excerpt(&iss),
                excerpt(stated_issuer)
            ),
            None if metadata.is_true("authorization_response_iss_parameter_supported")
                && !self.choices.tolerates(Departure::MissingIss) =>
            {
                let advice = Departure::advice(&[Departure::MissingIss]);
                bail!("the answer does not name its issuer, as it must; {advice}")
            }
            _ => {}
        }
        match Refusal::of(None, &fields) {
            Some(refusal) => Err(self.explain(refusal).context(shown(authorize))),
            None => fields.text("code").context("the answer holds no code"),
        }
    }

    fn explain(&self, refusal: Refusal) -> Error {
        if refusal.code != "invalid_scope" && refusal.may_concern_resource() {
            return self.with_advice(&refusal.into(), "the provider refuses");
        }
        refusal.into()
    }

    fn with_advice(&self, error: &Error, condition: &str) -> Error {
        if self.choices.tolerates(Departure::NoResource) {
            return anyhow::anyhow!("{error:#}");
        }
        let advice = Departure::advice(&[Departure::NoResource]);
        anyhow::anyhow!("{error:#}; if {condition} the `resource` parameter, {advice}")
    }
}
