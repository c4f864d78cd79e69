//! A token endpoint's answer.

use anyhow::{Result, ensure};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::Value;

use super::challenge::add_scopes;
use super::web::Answer;
use crate::enforce::credentials::login::Lifetime;

pub struct Issued {
    pub access_token: SecretString,
    pub refresh_token: Option<SecretString>,
    pub lifetime: Option<Lifetime>,
    /// The granted scopes. Empty means those that were requested.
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
        let mut scopes = Vec::new();
        add_scopes(&mut scopes, &scope.as_str().map(str::to_owned));
        Ok(Self {
            scopes,
            access_token: access_token.into(),
            refresh_token: refresh_token.filter(|token| !token.is_empty()).map(Into::into),
            lifetime: (seconds.filter(|seconds| *seconds > 0.0))
                .map(|seconds| Lifetime::from_now(seconds as u64)),
        })
    }
}
