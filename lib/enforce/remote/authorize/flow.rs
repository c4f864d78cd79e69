//! The authorization code flow, with PKCE.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use clap::Args;
use secrecy::SecretString;
use sha2::{Digest, Sha256};
use url::Url;

use super::browser::Callback;
use super::probe::probe;
use crate::base::cli::output;
use crate::base::digest::random_hex;
use crate::base::files;
use crate::base::input_limits::KIB;
use crate::base::net::shown;
use crate::base::places::Places;
use crate::base::text::excerpt;
use crate::enforce::credentials::login::{Account, Client, Given, Grant, Login};
use crate::enforce::remote::endpoint::reach_of;
use crate::enforce::remote::oauth::challenge::{Challenge, add_scopes};
use crate::enforce::remote::oauth::client;
use crate::enforce::remote::oauth::discovery::{Provider, discover};
use crate::enforce::remote::oauth::issued::Issued;
use crate::enforce::remote::oauth::web::{ErrorResponse, Web};
use crate::policy::config::{Entry, Name};

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Logging in")]
pub struct LoginOptions {
    /// Ask for this scope instead of those that the server suggests; may be repeated
    #[arg(long, value_name = "SCOPE")]
    scope: Vec<String>,

    /// Print the address to open on any machine, and take the one that the browser ends at
    #[arg(long)]
    no_browser: bool,

    /// The id of an OAuth client that you registered yourself
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,

    /// A file that holds that client's secret
    #[arg(long, value_name = "FILE", requires = "client_id")]
    client_secret_file: Option<PathBuf>,

    /// The https address of a client metadata document, used as the id where that is supported
    #[arg(long, value_name = "URL", conflicts_with = "client_id")]
    client_metadata_url: Option<Url>,

    /// Where the browser comes back to [default: a free port of 127.0.0.1]
    #[arg(long, value_name = "URL")]
    redirect_uri: Option<Url>,

    /// The authorization server [default: the one that the server names]
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,

    /// How long to wait for the browser [default: 300]
    #[arg(long, value_name = "SECONDS")]
    login_timeout: Option<u32>,
}

/// Logs in to the server of `entry`, and stores the tokens as `credential`. The config is neither
/// read nor changed, and a login that fails leaves the earlier one as it was.
pub fn login(
    places: &Places,
    credential: &Name,
    entry: &Entry,
    options: &LoginOptions,
) -> Result<()> {
    let account = Account::new(places, credential);
    let earlier = account.stored().unwrap_or_default().map(|login| login.grant);
    let earlier = earlier.filter(|grant| Some(&grant.server) == entry.url.as_ref());
    let login = obtain(places, entry, options, earlier)
        .with_context(|| format!("cannot log in to {}", entry.name))?;
    account.lock()?.write(&login)?;
    output::tell(format_args!("Logged in to {}.", shown(&login.grant.server)));
    Ok(())
}

fn obtain(
    places: &Places,
    entry: &Entry,
    options: &LoginOptions,
    earlier: Option<Grant>,
) -> Result<Login> {
    let (server, reach) = (entry.url.clone().context("it has no `url`")?, reach_of(entry)?);
    let web = Web::new(&reach);
    let challenge = probe(entry)?.unwrap_or_default();
    let given_before = earlier.as_ref().filter(|grant| grant.is_issuer_given);
    let issuer = options.issuer.clone().or(given_before.map(|grant| grant.issuer.clone()));
    let provider = discover(&web, &server, &challenge, issuer.as_deref())?;
    // Never reuse one issuer's client identity with another.
    let earlier = earlier.filter(|grant| grant.issuer == provider.issuer);

    let scopes = choose_scopes(options, &challenge, &provider, earlier.as_ref());
    let scope = scopes.join(" ");
    let known = known_client(options, &provider, earlier)?;
    let redirect = known.as_ref().and_then(|client| client.given.as_ref()?.redirect_uri.as_ref());
    let callback = Callback::open(options.redirect_uri.as_ref().or(redirect))?;
    let client = match known {
        Some(client) => client,
        None => client::register(&web, &provider, &callback.uri, &scope)?,
    };

    let (state, verifier) = (random_hex::<16>()?, random_hex::<32>()?);
    let mut page = provider.authorize.clone();
    page.query_pairs_mut()
        .append_pair("response_type", "code")
        .append_pair("client_id", &client.id)
        .append_pair("redirect_uri", callback.uri.as_str())
        .append_pair("state", &state)
        .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)))
        .append_pair("code_challenge_method", "S256")
        .append_pair("resource", &provider.resource)
        .extend_pairs((!scope.is_empty()).then_some(("scope", &scope)));
    output::tell(format_args!(
        "{} logs in at {}, for {}.",
        shown(&server),
        provider.authorize.authority(),
        if scope.is_empty() {
            "its default access".to_owned()
        } else {
            format!("the scopes {scope}")
        }
    ));
    let time = Duration::from_secs(options.login_timeout.unwrap_or(300).into());
    let code =
        code_in(&callback.visit(places, &page, &state, !options.no_browser, time)?, &provider)?;

    let fields = [
        ("grant_type", "authorization_code"),
        ("code", &code),
        ("redirect_uri", callback.uri.as_str()),
        ("code_verifier", &verifier),
        ("resource", &provider.resource),
    ];
    let answer = client::post(&client, &web, &provider.token, &fields)?;
    let issued = Issued::read(&answer).with_context(|| shown(&provider.token))?;
    let grant = Grant {
        server,
        reach,
        resource: provider.resource,
        issuer: provider.issuer,
        is_issuer_given: issuer.is_some(),
        token_endpoint: provider.token,
        revocation_endpoint: provider.revoke,
        client,
        scopes: if issued.scopes.is_empty() { scopes } else { issued.scopes },
        wanted_scopes: Vec::new(),
        lifetime: issued.lifetime,
    };
    Ok(Login { grant, access_token: issued.access_token, refresh_token: issued.refresh_token })
}

/// Picks the scopes to request: the user's, else the last login's plus those it lacked, else the
/// server's suggestion.
fn choose_scopes(
    options: &LoginOptions,
    challenge: &Challenge,
    provider: &Provider,
    earlier: Option<&Grant>,
) -> Vec<String> {
    let mut scopes = Vec::new();
    add_scopes(&mut scopes, &options.scope);
    if scopes.is_empty() {
        add_scopes(
            &mut scopes,
            earlier.iter().flat_map(|g| g.scopes.iter().chain(&g.wanted_scopes)),
        );
    }
    if scopes.is_empty() {
        add_scopes(&mut scopes, &challenge.scopes);
    }
    if scopes.is_empty() {
        add_scopes(&mut scopes, &provider.resource_scopes);
    }
    // Requested alone, `offline_access` would replace the provider's default scopes.
    if provider.offers_offline_access && !scopes.is_empty() {
        add_scopes(&mut scopes, &["offline_access".to_owned()]);
    }
    scopes
}

/// An identity that needs no registration: one given now, or at the last login.
fn known_client(
    options: &LoginOptions,
    provider: &Provider,
    earlier: Option<Grant>,
) -> Result<Option<Client>> {
    let how = Given { redirect_uri: options.redirect_uri.clone() };
    if let Some(id) = &options.client_id {
        let read = |file| files::read_input(file, 64 * KIB).map(|s| SecretString::from(s.trim()));
        let secret = options.client_secret_file.as_deref().map(read).transpose()?;
        return Ok(Some(client::given(provider, id, secret, how)));
    }
    if let Some(url) = &options.client_metadata_url {
        ensure!(
            url.scheme() == "https" && url.path() != "/",
            "--client-metadata-url must be an https address with a path"
        );
        if provider.takes_metadata_urls {
            return Ok(Some(client::given(provider, url.as_str(), None, how)));
        }
        output::tell("This server does not take client metadata documents; registering instead.");
    }
    Ok(earlier.map(|grant| grant.client).filter(|client| client.given.is_some()))
}

/// Extracts the authorization code from the redirect, after checking its issuer (RFC 9207). Even an
/// error in the redirect is ignored until that check passes.
fn code_in(address: &Url, provider: &Provider) -> Result<String> {
    let mut fields: HashMap<_, _> = address.query_pairs().into_owned().collect();
    match fields.get("iss") {
        Some(issuer) if *issuer != provider.issuer => bail!(
            "the answer came from the issuer `{}`, not from `{}`",
            excerpt(issuer),
            excerpt(&provider.issuer)
        ),
        None if provider.promises_iss => bail!("the answer does not name its issuer, as it must"),
        _ => {}
    }
    if let Some(error) = fields.remove("error") {
        let error_description = fields.remove("error_description");
        bail!("the login was refused: {}", ErrorResponse { error, error_description });
    }
    fields.remove("code").context("the answer holds no code")
}
