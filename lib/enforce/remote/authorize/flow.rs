//! A login, from finding the provider to storing the tokens.

use anyhow::{Context, Result, bail, ensure};
use secrecy::SecretString;
use url::Url;

use super::browser::Callback;
use super::code::{Authorization, OFFLINE};
use super::options::{LoginOptions, remembered};
use super::probe::find_challenge;
use crate::base::cli::output;
use crate::base::files;
use crate::base::input_limits::KIB;
use crate::base::net::shown;
use crate::base::places::Places;
use crate::base::text::excerpt;
use crate::enforce::credentials::login::{
    Account, Choices, Client, Departure, Grant, Login, covers,
};
use crate::enforce::remote::endpoint::reach_of;
use crate::enforce::remote::oauth::challenge::{Challenge, add_scopes};
use crate::enforce::remote::oauth::client;
use crate::enforce::remote::oauth::discovery::{Provider, discover, is_same_issuer};
use crate::enforce::remote::oauth::refusal::Refusal;
use crate::enforce::remote::oauth::web::Web;
use crate::policy::config::{Entry, Name};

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
    let earlier = earlier.filter(|_| !options.reset_login);
    let earlier = earlier.filter(|grant| Some(&grant.server) == entry.url.as_ref());
    let login = obtain(places, entry, options, earlier)
        .with_context(|| format!("cannot log in to {}", entry.name))?;
    account.lock()?.write(&login)?;
    output::tell(format_args!("Logged in to {}.", shown(&login.grant.server)));
    if login.refresh_token.is_none() && login.grant.lifetime.is_some() {
        output::tell(
            "The provider gave no refresh token, so this login ends when its token expires. \
             Some give one for `--login-param access_type=offline`, or for a further --scope.",
        );
    }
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
    let challenge = find_challenge(entry)?;
    let given_before = earlier.as_ref().filter(|grant| grant.is_issuer_given);
    let issuer = options.issuer.clone().or(given_before.map(|grant| grant.issuer.clone()));
    let mut provider = discover(&web, &server, &challenge, issuer.as_deref())?;
    // One issuer's client identity and tolerated departures never carry over to another.
    let earlier = earlier.filter(|grant| {
        let is_same = is_same_issuer(&grant.issuer, &provider.issuer);
        if !is_same {
            output::tell("Its provider has changed, so the flags of the last login are not used.");
        }
        is_same
    });
    let choices = options.over(earlier_choices(earlier.as_ref(), &provider))?;
    if let Some(resource) = choices.params.get("resource").filter(|it| !it.is_empty()) {
        provider.resource.clone_from(resource);
    }
    check_departures(&server, &provider, &choices)?;

    let mut scopes = choose_scopes(options, &choices, &challenge, &provider, earlier.as_ref());
    let chosen = scopes.len();
    // Requested alone, `offline_access` would replace the provider's default scopes.
    if provider.metadata.lists("scopes_supported", OFFLINE) && !scopes.is_empty() {
        add_scopes(&mut scopes, &[OFFLINE.to_owned()]);
    }
    let callback = Callback::open(choices.redirect_uri.as_deref())?;
    let client = match known_client(options, &choices, &provider, earlier)? {
        Some(client) => client,
        None => client::register(&web, &provider, &callback.written, &scopes.join(" "))?,
    };
    let authorization = Authorization {
        places,
        web: &web,
        provider: &provider,
        choices: &choices,
        client: &client,
        callback: &callback,
    };
    let issued = loop {
        announce(&server, &provider, &scopes);
        match authorization.obtain(&scopes) {
            Err(error) if scopes.len() > chosen && refuses_scope(&error) => {
                output::tell("The provider refused a scope; trying without offline_access.");
                scopes.truncate(chosen);
            }
            outcome => break outcome?,
        }
    };
    let grant = Grant {
        server,
        reach,
        resource: provider.resource,
        issuer: provider.issuer,
        is_issuer_given: issuer.is_some(),
        token_endpoint: provider.token,
        revocation_endpoint: provider.revoke,
        client,
        scopes: if issued.scopes.is_empty() { scopes.clone() } else { issued.scopes },
        asked_scopes: scopes,
        wanted_scopes: Vec::new(),
        lifetime: issued.lifetime,
        choices,
    };
    Ok(Login { grant, access_token: issued.access_token, refresh_token: issued.refresh_token })
}

fn earlier_choices(earlier: Option<&Grant>, provider: &Provider) -> Choices {
    let Some(grant) = earlier else { return Choices::default() };
    let mut choices = remembered(grant);
    // The user accepted one other resource, not any that the server may name later.
    if grant.resource != provider.resource
        && choices.params.get("resource") != Some(&grant.resource)
    {
        choices.tolerated.remove(&Departure::OtherResource);
    }
    if choices != Choices::default() {
        output::tell(format_args!(
            "The last login had {}. Those flags hold unless you give others, or --reset-login.",
            choices.flags().join(" ")
        ));
    }
    choices
}

/// Refuses what the metadata shows of departures, unless they are tolerated. One error names all.
fn check_departures(server: &Url, provider: &Provider, choices: &Choices) -> Result<()> {
    let Provider { resource, issuer, stated_issuer, .. } = provider;
    let mut found = Vec::new();
    if !covers(resource, server) {
        let (resource, server) = (excerpt(resource), shown(server));
        let cause = format!("it asks for a token for `{resource}`, which is not {server}");
        found.push((Departure::OtherResource, cause));
    }
    if !is_same_issuer(issuer, stated_issuer) {
        let (issuer, stated) = (excerpt(issuer), excerpt(stated_issuer));
        let cause = format!("the metadata of {issuer} names another issuer, `{stated}`");
        found.push((Departure::IssuerMismatch, cause));
    }
    if !provider.lists_pkce {
        let cause = format!("the metadata of {} does not offer PKCE with S256", excerpt(issuer));
        found.push((Departure::UnlistedPkce, cause));
    }
    found.retain(|(departure, _)| !choices.tolerates(*departure));
    let (departures, causes): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    if !departures.is_empty() {
        bail!("{}; {}", causes.join(", and "), Departure::advice(&departures));
    }
    Ok(())
}

/// Picks the scopes to request. The user's replace the server's suggestion. Unless they were given
/// just now, those of the last login and those that calls have lacked since are added.
fn choose_scopes(
    options: &LoginOptions,
    choices: &Choices,
    challenge: &Challenge,
    provider: &Provider,
    earlier: Option<&Grant>,
) -> Vec<String> {
    let mut scopes = Vec::new();
    add_scopes(&mut scopes, &choices.scopes);
    if let Some(grant) = earlier.filter(|_| options.scope.is_empty()) {
        add_scopes(&mut scopes, grant.requested_scopes().iter().chain(&grant.wanted_scopes));
    }
    if choices.scopes.is_empty() {
        add_scopes(&mut scopes, &challenge.scopes);
    } else if let Some(lacking) = challenge.scopes.iter().find(|it| !scopes.contains(it)) {
        output::tell(format_args!("The server asks for {lacking}, which --scope leaves out."));
    }
    if scopes.is_empty() {
        add_scopes(&mut scopes, &provider.resource_scopes);
    }
    scopes
}

fn announce(server: &Url, provider: &Provider, scopes: &[String]) {
    let access = match scopes {
        [] => "its default access".to_owned(),
        _ => format!("the scopes {}", scopes.join(" ")),
    };
    let (server, host) = (shown(server), provider.authorize.authority());
    output::tell(format_args!("{server} logs in at {host}, for {access}."));
}

fn refuses_scope(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.code == "invalid_scope")
}

/// An identity that needs no registration: one given now, or at the last login.
fn known_client(
    options: &LoginOptions,
    choices: &Choices,
    provider: &Provider,
    earlier: Option<Grant>,
) -> Result<Option<Client>> {
    let earlier = earlier.map(|grant| grant.client).filter(|client| client.given.is_some());
    if let Some(id) = &options.client_id {
        let read = |file| files::read_input(file, 64 * KIB).map(|s| SecretString::from(s.trim()));
        let secret = options.client_secret_file.as_deref().map(read).transpose()?;
        let secret = secret.or_else(|| earlier.filter(|client| client.id == *id)?.secret);
        return Ok(Some(client::given(provider, id, secret)));
    }
    if let Some(url) = &choices.client_metadata_url {
        ensure!(
            url.scheme() == "https" && url.path() != "/",
            "--client-metadata-url must be an https address with a path"
        );
        if provider.metadata.is_true("client_id_metadata_document_supported") {
            return Ok(Some(client::given(provider, url.as_str(), None)));
        }
        output::tell("This server does not take client metadata documents; registering instead.");
        return Ok(None);
    }
    Ok(earlier)
}
