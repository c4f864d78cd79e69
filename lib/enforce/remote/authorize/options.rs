//! The login flags, and how they combine with those of the last login.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use url::Url;

use crate::enforce::credentials::login::{Choices, Departure, Grant};

/// Parameters of the authorization request that the login's checks depend on.
const OWN_PARAMS: [&str; 8] = [
    "code_challenge",
    "code_challenge_method",
    "request",
    "request_uri",
    "response_mode",
    "response_type",
    "state",
    "client_secret",
];

#[derive(Args, Clone, Debug, Default, PartialEq)]
#[command(next_help_heading = "Logging in")]
pub struct LoginOptions {
    /// Ask for this scope instead of those that the server suggests; may be repeated
    #[arg(long, value_name = "SCOPE")]
    pub(super) scope: Vec<String>,

    /// Print the address to open on any machine, and take the one that the browser ends at
    #[arg(long)]
    no_browser: bool,

    /// The id of an OAuth client that you registered yourself
    #[arg(long, value_name = "ID")]
    pub(super) client_id: Option<String>,

    /// A file that holds that client's secret
    #[arg(long, value_name = "FILE", requires = "client_id")]
    pub(super) client_secret_file: Option<PathBuf>,

    /// The https address of a client metadata document, used as the id where that is supported
    #[arg(long, value_name = "URL", conflicts_with = "client_id")]
    client_metadata_url: Option<Url>,

    /// Where the browser comes back to [default: a free port of 127.0.0.1]
    #[arg(long, value_name = "URL")]
    redirect_uri: Option<String>,

    /// The authorization server [default: the one that the server names]
    #[arg(long, value_name = "URL")]
    pub(super) issuer: Option<String>,

    /// Add a provider's own parameter to the login page's address; NAME= leaves one out
    #[arg(long, value_name = "NAME=VALUE")]
    login_param: Vec<String>,

    /// Accept a departure that weakens a check, for this credential alone; an error names the one
    /// that is needed, and its risk
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    tolerate: Vec<Departure>,

    /// How long to wait for the browser [default: 300]
    #[arg(long, value_name = "SECONDS")]
    login_timeout: Option<u32>,

    /// Forget the flags and scopes of the last login, which are otherwise used again
    #[arg(long)]
    pub(super) reset_login: bool,
}

impl LoginOptions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether a flag describes the login itself, and not only how to wait for the browser.
    pub fn describe_a_login(&self) -> bool {
        !Self { no_browser: false, login_timeout: None, ..self.clone() }.is_empty()
    }

    /// These flags, laid over the `earlier` ones.
    pub(super) fn over(&self, mut earlier: Choices) -> Result<Choices> {
        for pair in &self.login_param {
            let (name, value) = parse_param(pair)?;
            earlier.params.insert(name.to_owned(), value.to_owned());
        }
        earlier.tolerated.extend(&self.tolerate);
        let resource = earlier.params.get("resource").filter(|it| !it.is_empty());
        ensure!(
            resource.is_none() || !earlier.tolerates(Departure::NoResource),
            "--login-param resource=… and --tolerate no-resource contradict each other; \
             --reset-login forgets earlier flags"
        );
        let metadata_url = earlier.client_metadata_url.filter(|_| self.client_id.is_none());
        Ok(Choices {
            scopes: if self.scope.is_empty() { earlier.scopes } else { self.scope.clone() },
            redirect_uri: self.redirect_uri.clone().or(earlier.redirect_uri),
            client_metadata_url: self.client_metadata_url.clone().or(metadata_url),
            no_browser: self.no_browser || earlier.no_browser,
            timeout: self.login_timeout.or(earlier.timeout),
            ..earlier
        })
    }
}

/// The choices of a stored login. An older one kept its redirect URI with its client.
pub(super) fn remembered(grant: &Grant) -> Choices {
    let with_client = grant.client.given.as_ref().and_then(|given| given.redirect_uri.clone());
    let mut choices = grant.choices.clone();
    choices.redirect_uri = choices.redirect_uri.or(with_client.map(String::from));
    choices
}

fn parse_param(pair: &str) -> Result<(&str, &str)> {
    let (name, value) = (pair.split_once('=').filter(|(name, _)| !name.is_empty()))
        .context("--login-param takes NAME=VALUE")?;
    match name.to_ascii_lowercase().as_str() {
        own @ ("scope" | "client_id" | "redirect_uri") => {
            bail!("--login-param cannot set `{own}`; --{} does", own.replace('_', "-"))
        }
        own if OWN_PARAMS.contains(&own) => {
            bail!("--login-param cannot set `{own}`, since the login's safety depends on it")
        }
        _ => Ok((name, value)),
    }
}
