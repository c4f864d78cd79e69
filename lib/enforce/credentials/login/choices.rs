//! What the user chose at a login, kept for the next one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use url::Url;

/// The login flags, except the client and the issuer, which have their own fields in `Grant`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub scopes: Vec<String>,
    pub params: BTreeMap<String, String>,
    pub tolerated: BTreeSet<Departure>,
    /// As typed, since providers compare it letter by letter.
    pub redirect_uri: Option<String>,
    pub client_metadata_url: Option<Url>,
    pub no_browser: bool,
    pub timeout: Option<u32>,
}

/// A provider's departure from the specification that weakens a check, and so needs consent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Departure {
    /// The provider's metadata names another issuer than the one that it was fetched for
    IssuerMismatch,
    /// The provider's metadata does not list PKCE with S256, which is sent all the same
    UnlistedPkce,
    /// The provider promises `iss` in its answer, and leaves it out
    MissingIss,
    /// The provider refuses the `resource` parameter, so it is not sent
    NoResource,
    /// The token is for a resource that the server's URL is not under
    OtherResource,
    /// The server takes the ID token in place of the access token
    IdToken,
}

impl Departure {
    pub fn risk(self) -> &'static str {
        match self {
            Self::IssuerMismatch => {
                "a false provider could pose as the one it names, and get your login there"
            }
            Self::UnlistedPkce => "if the provider ignores PKCE, a stolen code gives a login",
            Self::MissingIss => "a code from another provider could be handed to this one",
            Self::NoResource => {
                "the token is not tied to this server, which could use it at other services"
            }
            Self::OtherResource => "the server could use the token as you at that other service",
            Self::IdToken => "the server could pose as you wherever that ID token is accepted",
        }
    }

    /// Names the flag that accepts all of `departures`, and their risks.
    pub fn advice(departures: &[Self]) -> String {
        let names: Vec<_> = departures.iter().map(Self::to_string).collect();
        let risks: Vec<_> = departures.iter().map(|departure| departure.risk()).collect();
        format!("`--tolerate {}` accepts that (the risk: {})", names.join(","), risks.join("; "))
    }
}

impl fmt::Display for Departure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

impl Choices {
    pub fn tolerates(&self, departure: Departure) -> bool {
        self.tolerated.contains(&departure)
    }

    /// The choices as flags. Parameters are shown by name only, since a value may be private.
    pub fn flags(&self) -> Vec<String> {
        let scopes = self.scopes.iter().map(|scope| format!("--scope {scope}"));
        scopes
            .chain(self.params.keys().map(|name| format!("--login-param {name}=…")))
            .chain(self.tolerated.iter().map(|what| format!("--tolerate {what}")))
            .chain(self.redirect_uri.iter().map(|uri| format!("--redirect-uri {uri}")))
            .chain(self.client_metadata_url.iter().map(|it| format!("--client-metadata-url {it}")))
            .chain(self.no_browser.then(|| "--no-browser".to_owned()))
            .chain(self.timeout.map(|seconds| format!("--login-timeout {seconds}")))
            .collect()
    }
}
