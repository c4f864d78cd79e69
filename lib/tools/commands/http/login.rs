//! `mcp-bind login`, `logout` and `refresh`.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use url::Url;

use super::entry_for;
use crate::base::cli::{Exit, output};
use crate::base::net::Host;
use crate::base::places::Places;
use crate::enforce::credentials;
use crate::enforce::credentials::login::{Account, hand_over_margin};
use crate::enforce::remote::{self, LoginOptions, oauth};
use crate::os::process;
use crate::policy::config::{
    self, Binding, Config, Credential, CredentialSource, Entry, Name, Position,
};
use crate::policy::flags::PlaceArgs;

#[derive(Args)]
pub struct LoginArgs {
    /// A remote server, or a credential whose source is oauth
    name: String,

    /// For the credential of a contained server: the service that the token is for
    #[arg(long)]
    url: Option<Url>,

    /// Let the name in --url lead to a private address
    #[arg(long, requires = "url")]
    private_network: bool,

    #[command(flatten)]
    options: LoginOptions,
}

#[derive(Args)]
pub struct LogoutArgs {
    /// A server, or a credential whose source is oauth
    name: String,
}

#[derive(Args)]
pub struct RefreshArgs {
    /// A credential whose source is oauth
    credential: Name,
}

pub fn login(places: &PlaceArgs, args: &LoginArgs) -> Result<Exit> {
    let places = places.find()?;
    let config = Config::load(&places.config)?;
    let name: Name = args.name.parse()?;
    let declared = oauth_credential(&config, &name)?;
    let server = config.servers.iter().find(|entry| entry.name == name);

    match (declared, server, &args.url) {
        (Some(credential), _, _) => {
            let service = service_of(&places, &config, credential, args)?;
            remote::login(&places, credential, &service, &args.options)?;
        }
        (None, Some(entry), None) if entry.url.is_some() => {
            add_login(&places, &config, entry, args)?
        }
        (None, Some(_), _) => bail!(
            "`{name}` has no credential whose source is oauth; \
             `mcp-bind login {name}-login --url URL` makes one to name in its entry"
        ),
        (None, None, Some(url)) => {
            let service = entry_for(name.clone(), url, args.private_network)?;
            remote::login(&places, &name, &service, &args.options)?;
            config::edit(&places.config, |file| credentials::declare(file, &of_oauth(&name)))?;
        }
        (None, None, None) => return Err(unknown(&config, &name)),
    }
    places.mark_changed().map(|()| Exit::Yes)
}

pub fn logout(places: &PlaceArgs, args: &LogoutArgs) -> Result<Exit> {
    let places = places.find()?;
    let config = Config::load(&places.config)?;
    let name: Name = args.name.parse()?;
    let credential = oauth_credential(&config, &name)?.ok_or_else(|| unknown(&config, &name))?;
    match oauth::logout(&Account::new(&places, credential))? {
        None => output::tell(format_args!("{name} was not logged in.")),
        Some(Ok(())) => output::tell(format_args!("Logged out of {name}; its tokens are revoked.")),
        Some(Err(cause)) => output::tell(format_args!(
            "Logged out of {name}. Its tokens are deleted here, but the provider did not revoke \
             them: {cause:#}."
        )),
    }
    Ok(Exit::Yes)
}

/// Refreshes a token. The config is not read, since the calling step works from its spec.
pub fn refresh(places: &PlaceArgs, args: &RefreshArgs) -> Result<Exit> {
    process::on_termination(|| {
        oauth::finish_refreshes();
        std::process::exit(2);
    })?;
    let account = Account::new(&places.find()?, &args.credential);
    let login = account.load()?;
    if login.runs_low(hand_over_margin) {
        oauth::refresh(&account, &login.access_token)?;
    }
    Ok(Exit::Yes)
}

/// The OAuth credential of the server with this name, or else the one that has the name itself.
fn oauth_credential<'a>(config: &'a Config, name: &Name) -> Result<Option<&'a Name>> {
    let is_oauth = |credential: &&Credential| credential.source == Some(CredentialSource::OAuth);
    let server = config.servers.iter().find(|entry| entry.name == *name);
    let of_server = |credential: &&Credential| server.is_some_and(|it| uses(it, &credential.name));
    let used: Vec<_> = config.credentials.iter().filter(is_oauth).filter(of_server).collect();
    ensure!(used.len() < 2, "`{name}` has several logins; name the credential instead");
    let named = |name: &str| config.credentials.iter().find(|it| it.name.as_str() == name);
    // An `mcp-trust add` that failed after its login leaves the credential and no server.
    let left_over = || named(&format!("{name}-login")).filter(|_| server.is_none());
    match used.first().copied().or_else(|| named(name.as_str())).or_else(left_over) {
        Some(credential) if is_oauth(&credential) => Ok(Some(&credential.name)),
        Some(_) if server.is_none() => bail!("the source of the credential `{name}` is not oauth"),
        _ => Ok(None),
    }
}

fn uses(entry: &Entry, credential: &Name) -> bool {
    entry.credential_uses().iter().any(|used| used.name == *credential)
}

/// What to log in to: `--url`, a remote server that uses the credential, or the same as last time.
fn service_of(
    places: &Places,
    config: &Config,
    credential: &Name,
    args: &LoginArgs,
) -> Result<Entry> {
    if let Some(url) = &args.url {
        return entry_for(credential.clone(), url, args.private_network);
    }
    let remote = config.servers.iter().filter(|it| it.url.is_some() && uses(it, credential));
    if let Some(entry) = remote.min_by_key(|entry| entry.name.as_str() != args.name) {
        return Ok(entry.clone());
    }
    let earlier = Account::new(places, credential).stored().unwrap_or_default();
    let grant = earlier.map(|login| login.grant).with_context(|| {
        format!("no remote server uses `{credential}`; say with --url what its token is for")
    })?;
    entry_for(credential.clone(), &grant.server, grant.reach.private_network)
}

/// Gives a remote server its first login. The config changes only once that has succeeded.
fn add_login(places: &Places, config: &Config, entry: &Entry, args: &LoginArgs) -> Result<()> {
    let name = &entry.name;
    if let Some(key) = entry.credential_uses().first() {
        bail!("`{name}` uses the key `{}`; remove that from its entry to log in instead", key.name);
    }
    let credential: Name = format!("{name}-login").parse()?;
    ensure!(
        !config.credentials.iter().any(|it| it.name == credential && *it != of_oauth(&credential)),
        "there is already another kind of credential named `{credential}`"
    );
    remote::login(places, &credential, entry, &args.options)?;
    let host = Host::of_url(entry.url.as_ref().context("it has no `url`")?)?;
    let binding = Binding::for_any_method(&credential, &host, vec![Position::Bearer]);
    config::edit(&places.config, |file| {
        credentials::declare(file, &of_oauth(&credential))?;
        credentials::grant(file, &binding)?;
        config::server_table(file, name.as_str())?["credential"] = credential.as_str().into();
        Ok(())
    })?;
    output::tell(format_args!(
        "{name} now has the credential `{credential}`; `mcp-trust approve {}` approves that.",
        places.in_a_command(name)
    ));
    Ok(())
}

fn of_oauth(name: &Name) -> Credential {
    let source = Some(CredentialSource::OAuth);
    Credential { name: name.clone(), class: None, source, command: Vec::new() }
}

fn unknown(config: &Config, name: &Name) -> anyhow::Error {
    match config.server(name.as_str()) {
        Ok(_) => anyhow::anyhow!("`{name}` has no credential whose source is oauth"),
        Err(error) => error,
    }
}
