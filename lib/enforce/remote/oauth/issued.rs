//! A token endpoint's answer.

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;

use super::challenge::add_scopes;
use super::document::Document;
use crate::enforce::credentials::login::{Choices, Departure, Lifetime};

pub struct Issued {
    /// The token that the server is sent.
    pub access_token: SecretString,
    pub refresh_token: Option<SecretString>,
    pub lifetime: Option<Lifetime>,
    /// The granted scopes. Empty means those that were requested.
    pub scopes: Vec<String>,
}

impl Issued {
    pub fn read(answer: &Document, choices: &Choices) -> Result<Self> {
        // Slack puts a user's token one level down.
        let nested = answer.inner("authed_user").filter(|_| answer.text("access_token").is_none());
        let fields = nested.as_ref().unwrap_or(answer);
        let key = if choices.tolerates(Departure::IdToken) { "id_token" } else { "access_token" };
        let token = fields.text(key).with_context(|| format!("its answer has no `{key}`"))?;
        ensure!(
            !fields.text("token_type").is_some_and(|kind| kind.eq_ignore_ascii_case("dpop")),
            "it issued a DPoP token, and only bearer tokens are supported"
        );
        ensure!(!token.contains(char::is_control), "its token has a control character");
        let seconds = fields.text("expires_in").and_then(|text| text.parse::<f64>().ok());
        // GitHub and Slack put commas between scopes.
        let granted: Vec<_> = fields.list("scope").iter().map(|it| it.replace(',', " ")).collect();
        let mut scopes = Vec::new();
        add_scopes(&mut scopes, &granted);
        Ok(Self {
            scopes,
            access_token: token.into(),
            refresh_token: fields.text("refresh_token").map(Into::into),
            lifetime: (seconds.filter(|seconds| *seconds > 0.0))
                .map(|seconds| Lifetime::from_now(seconds as u64)),
        })
    }
}
