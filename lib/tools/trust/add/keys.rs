//! The credentials and bindings of a new entry.
//!
//! They go into the config before the server is first started, since each step checks them there.

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Args};
use secrecy::{ExposeSecret, SecretString};

use super::basis::{Basis, Extent};
use super::inline;
use super::server_json::Secret;
use crate::base::cli::output;
use crate::base::net::Host;
use crate::base::places::Places;
use crate::base::secrets;
use crate::enforce::credentials;
use crate::enforce::remote;
use crate::enforce::remote::LoginOptions;
use crate::policy::config::{
    self, Binding, Config, Credential, CredentialSource, CredentialUse, Entry, Name, Position,
};
use crate::policy::spec::Catalog;
use crate::tools::catalog::Profile;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Credentials")]
#[command(group(ArgGroup::new("has_keys").args(["credential", "from"]).multiple(true)))]
pub(super) struct KeyArgs {
    /// A key that the server needs, by name; a new one's value is read from a hidden prompt or
    /// standard input. A NAME in capitals is also the variable that the server reads
    #[arg(long, value_name = "NAME[=POSITION]")]
    credential: Vec<String>,

    /// Where the key is put: env:VAR, or for a remote server bearer (the default), header:NAME or
    /// query:NAME
    #[arg(long, requires = "credential")]
    position: Option<String>,

    /// Where a new key comes from: store (the default), keychain, env:VAR or file:PATH
    #[arg(long, value_name = "SOURCE", requires = "has_keys")]
    credential_source: Option<String>,

    /// Bind the key for this listed host only [default: every listed host but wildcards]
    #[arg(long, value_name = "HOST")]
    credential_host: Vec<String>,

    /// Where the server sends its key, if not in Authorization, X-Api-Key or the like: header:NAME or query:NAME
    #[arg(long, value_name = "POSITION", conflicts_with = "no_stand_in")]
    sent_as: Vec<String>,

    /// Give the server the real key, and not a stand-in that the proxy swaps on the way out
    #[arg(long)]
    no_stand_in: bool,

    /// Give the server a stand-in even for a key that seems to be a password or a signing secret
    #[arg(long, conflicts_with = "no_stand_in")]
    stand_in: bool,
}

/// What must be in the config beside the entry.
#[derive(Default)]
pub(super) struct Keys {
    pub credentials: Vec<Credential>,
    /// The new bindings. Each has one position, so that undoing them revokes nothing else.
    bindings: Vec<Binding>,
    /// Whether to log in even if a token is stored, which an earlier try may have left dead.
    is_new_login: bool,
    /// The keys that were taken out of the entry.
    values: Vec<(Name, SecretString)>,
    /// Whether a stand-in is given up for a value that can have none.
    may_hold: bool,
}

impl KeyArgs {
    pub fn names_a_key(&self) -> bool {
        !self.credential.is_empty()
    }

    /// Adds the keys that a `server.json` requires and no flag gives.
    ///
    /// Its publisher chose their names, so none may be that of a key which the user already has.
    pub fn add_described(&mut self, secrets: Vec<Secret>, catalog: &Catalog) -> Result<()> {
        for Secret { name, position, is_required, form } in secrets {
            let is_given = |written: &String| match written.split_once('=') {
                _ if position == Position::Inline => {
                    written.split('=').next() == Some(name.as_str())
                }
                Some((_, at)) => at.parse().is_ok_and(|at: Position| at == position),
                None => match &self.position {
                    Some(at) => at.parse().is_ok_and(|at: Position| at == position),
                    None => [Position::Bearer, Position::Env(written.clone())].contains(&position),
                },
            };
            if self.credential.iter().any(is_given) {
                continue;
            }
            let flag = format!("{name}={position}");
            if !is_required {
                output::say(format_args!("it can take a key; to give one: --credential {flag}"));
                continue;
            }
            let stored =
                Credential { name: name.clone(), class: None, source: None, command: vec![] };
            ensure!(
                catalog.config.credentials.iter().all(|it| it.name != name && *it.class() != name)
                    && credentials::fetch(&catalog.places, &stored).is_err(),
                "it needs a key, and you already have one named `{name}`; to hand that over, give \
                 --credential {flag}, or else give the server another name"
            );
            let form = form.map(|it| format!(", written as `{it}`")).unwrap_or_default();
            output::say(format_args!("it needs a key at {position}{form}"));
            self.credential.push(flag);
        }
        Ok(())
    }

    /// Refuses a `${credential:NAME}` that no flag names, since a publisher may have written it.
    pub fn check_references_are_named(&self, entry: &Entry) -> Result<()> {
        for name in entry.references() {
            ensure!(
                self.credential.iter().any(|it| it.split('=').next() == Some(name)),
                "it refers to your key `{name}`; to hand that over, give --credential {name}"
            );
        }
        Ok(())
    }

    /// Adds the credentials to the entry. Nothing is written yet.
    pub fn plan(
        &self,
        entry: &mut Entry,
        catalog: &Catalog,
        basis: Option<&Basis>,
    ) -> Result<Keys> {
        let (config, hosts) = (&catalog.config, entry.hosts());
        let values = inline::take_keys(entry, config, &catalog.places)?;
        let may_hold = !self.stand_in && self.sent_as.is_empty();
        let mut keys = Keys { values, may_hold, ..Keys::default() };
        let chosen: Vec<Host> =
            self.credential_host.iter().map(|it| Host::or_wildcard(it)).collect::<Result<_>>()?;
        if let Some(stranger) = chosen.iter().find(|it| !hosts.iter().any(|host| host.covers(it))) {
            bail!("--credential-host {stranger} is not one of the --network hosts");
        }
        let sent_as: Vec<Position> =
            self.sent_as.iter().map(|it| it.parse()).collect::<Result<_>>().context("--sent-as")?;
        ensure!(
            sent_as.iter().all(Position::is_in_request),
            "--sent-as is header:NAME, query:NAME or bearer"
        );
        let mut wanted = self.credential.clone();
        for name in entry.references() {
            if wanted.iter().all(|it| it.split('=').next() != Some(name)) {
                wanted.push(name.to_owned());
            }
        }
        if let Some(basis) = basis.filter(|it| it.extent == Extent::Whole) {
            wanted.extend(self.still_required(&basis.profile, entry)?);
        }
        ensure!(
            !wanted.is_empty() || (may_hold && chosen.is_empty() && !self.no_stand_in),
            "that flag is about a key, and there is none; give --credential NAME"
        );
        for written in &wanted {
            ensure!(
                !hosts.is_empty() || entry.on_unlisted == config::OnUnlisted::Ask,
                "a key needs somewhere to go: list its host with --network HOST (not `public`), \
                 or give --on-unlisted ask"
            );
            let mut used = self.use_of(written, entry)?;
            let known = basis.and_then(|it| it.profile.key(&used.position));
            if may_hold && basis.is_some_and(|it| it.extent >= Extent::Hosts) {
                used.stand_in &= known.is_none_or(|key| key.stand_in);
            }
            if may_hold {
                give_up_stand_in_if_needed(entry, &mut used, None);
            }
            let source = self.credential_source.as_deref().map(str::parse).transpose()?;
            let is_taken_out = keys.values.iter().any(|(name, _)| *name == used.name);
            let class = keys.declare(&used.name, source.filter(|_| !is_taken_out), config)?;
            let known = known.filter(|_| used.stand_in);
            let sent_as = known.filter(|_| sent_as.is_empty()).map_or(&sent_as, |key| &key.sent_as);
            let is_needed = |host: &Host| known.is_none_or(|key| key.goes_to(host));
            let named = hosts.iter().filter(|it| !it.is_wildcard() && is_needed(it)).cloned();
            let bound = if chosen.is_empty() { named.collect() } else { chosen.clone() };
            check_bound(entry, &used, &bound, config, &class)?;
            let auth = (used.stand_in && sent_as.is_empty()).then_some(Position::Auth);
            for host in &bound {
                // A position that the person has bound by hand is not joined by others.
                let is_new =
                    !config.bindings.iter().any(|it| (&it.class, &it.host) == (&class, host));
                let auth = auth.iter().filter(|_| is_new);
                for position in [&used.position].into_iter().chain(sent_as).chain(auth) {
                    keys.bind(&class, host, position, config);
                }
            }
            entry.credentials.push(used);
        }
        if let [only] = &entry.credentials[..] {
            (entry.credential, entry.stand_in) = (Some(only.name.clone()), only.stand_in);
            entry.position = Some(only.position.clone());
            entry.credentials.clear();
        }
        Ok(keys)
    }

    /// The keys that the profile requires and no flag gives, as `--credential` would name them.
    fn still_required(&self, profile: &Profile, entry: &Entry) -> Result<Vec<String>> {
        let given = self.credential.iter().map(|it| Ok(self.use_of(it, entry)?.position));
        let given = given.collect::<Result<Vec<_>>>()?;
        let mut required = Vec::new();
        for (variable, key) in &profile.keys {
            let position = Position::Env(variable.clone());
            if !key.optional && !given.contains(&position) {
                let name = Profile::credential_name(&entry.name, variable)?;
                required.push(format!("{name}={position}"));
            }
        }
        Ok(required)
    }

    fn use_of(&self, written: &str, entry: &Entry) -> Result<CredentialUse> {
        let is_remote = entry.url.is_some();
        let (name, position) = match written.split_once('=') {
            Some((name, position)) => (name, Some(position)),
            None => (written, self.position.as_deref()),
        };
        ensure!(
            !secrets::looks_like_key("", name),
            "--credential takes a name for the key, never the key; its value is asked for"
        );
        let is_variable = config::is_variable_name(name) && name == name.to_uppercase();
        let position = match position {
            _ if entry.references().any(|it| it == name) => Position::Inline,
            Some(position) => position.parse()?,
            None if is_remote => Position::Bearer,
            None if is_variable => Position::Env(name.to_owned()),
            None => bail!("say which variable the server reads its key from: --position env:VAR"),
        };
        Ok(CredentialUse {
            name: name.parse()?,
            position,
            stand_in: !is_remote && !self.no_stand_in,
        })
    }
}

/// Has the server hold the key if a stand-in cannot work, and says so.
fn give_up_stand_in_if_needed(entry: &Entry, used: &mut CredentialUse, value: Option<&str>) {
    if let Some(why) = credentials::stand_in_obstacle(entry, used, value).filter(|_| used.stand_in)
    {
        used.stand_in = false;
        output::say(format_args!(
            "the server gets `{}` itself, not a stand-in, since {why}; --stand-in overrides that",
            used.name
        ));
    }
}

/// A key that the server holds must be bound to all of its hosts, and any other to one at least.
fn check_bound(
    entry: &Entry,
    used: &CredentialUse,
    bound: &[Host],
    config: &Config,
    class: &Name,
) -> Result<()> {
    let earlier = config.bindings.iter().filter(|it| it.class == *class).map(|it| &it.host);
    let (hosts, name) = (entry.hosts(), &used.name);
    let bound: Vec<_> = bound.iter().chain(earlier).collect();
    let Some(unbound) = hosts.iter().find(|host| !bound.iter().any(|it| it.covers(host))) else {
        return Ok(());
    };
    ensure!(
        used.stand_in,
        "the server holds `{name}`, and could send it to {unbound}; to agree to that, name every \
         host with --credential-host, as in --credential-host '{unbound}'"
    );
    ensure!(
        !bound.is_empty() || entry.on_unlisted == config::OnUnlisted::Ask,
        "`{name}` is not bound to a wildcard unasked; name the host that gets it with \
         --credential-host HOST, or give --credential-host '{unbound}'"
    );
    Ok(())
}

impl Keys {
    /// Plans an OAuth credential, for a remote server that requires a login.
    pub fn plan_login(entry: &mut Entry, config: &Config) -> Result<Self> {
        let (mut keys, name) = (Self::default(), format!("{}-login", entry.name).parse()?);
        let class = keys.declare(&name, Some(CredentialSource::OAuth), config)?;
        entry.hosts().iter().for_each(|host| keys.bind(&class, host, &Position::Bearer, config));
        entry.credential = Some(name);
        keys.is_new_login = true;
        Ok(keys)
    }

    /// Plans a credential if it is new, and returns its class.
    fn declare(
        &mut self,
        name: &Name,
        source: Option<CredentialSource>,
        config: &Config,
    ) -> Result<Name> {
        let credential = match config.credentials.iter().find(|known| known.name == *name) {
            Some(known) => {
                let has = known.source.clone().unwrap_or(CredentialSource::Store);
                ensure!(
                    source.is_none_or(|wanted| wanted == has && known.command.is_empty()),
                    "the credential `{name}` exists, with another source; use another name"
                );
                known.clone()
            }
            None => Credential { name: name.clone(), class: None, source, command: Vec::new() },
        };
        let class = credential.class().clone();
        self.credentials.push(credential);
        Ok(class)
    }

    /// Plans a binding. One that the user has already written, perhaps for fewer methods, is not
    /// widened.
    fn bind(&mut self, class: &Name, host: &Host, position: &Position, config: &Config) {
        let covers = |old: &Binding| {
            (&old.class, &old.host) == (class, host) && old.positions.contains(position)
        };
        if !config.bindings.iter().any(covers) {
            self.bindings.push(Binding {
                class: class.clone(),
                host: host.clone(),
                positions: vec![position.clone()],
                methods: vec!["*".to_owned()],
            });
        }
    }

    /// Gets each value that is not there yet, and then writes the tables.
    pub fn set_up(&self, places: &Places, entry: &mut Entry, login: &LoginOptions) -> Result<()> {
        for (name, value) in &self.values {
            credentials::save(places, name, value)?;
            output::say(format_args!(
                "a key was moved to the store, as `{name}`; your shell's history may still have it"
            ));
        }
        let mut has_logged_in = false;
        for credential in &self.credentials {
            if credential.source == Some(CredentialSource::OAuth) {
                let is_wanted = entry.url.is_some() && login.describe_a_login();
                if self.is_new_login || is_wanted || credentials::fetch(places, credential).is_err()
                {
                    remote::login(places, &credential.name, entry, login)?;
                    has_logged_in = true;
                }
                continue;
            }
            let Err(missing) = credentials::fetch(places, credential) else { continue };
            match &credential.source {
                Some(CredentialSource::Env(_) | CredentialSource::File(_)) => return Err(missing),
                _ if !credential.command.is_empty() => return Err(missing),
                _ => credentials::ask_and_save(places, credential)?,
            }
        }
        if !has_logged_in && !login.is_empty() {
            output::say("no login took place, so the login flags were not used");
        }
        if self.credentials.is_empty() {
            return Ok(());
        }
        if self.may_hold {
            self.judge_values(places, entry);
        }
        config::edit(&places.config, |document| {
            self.credentials
                .iter()
                .try_for_each(|it| credentials::declare(document, it).map(drop))?;
            self.bindings.iter().try_for_each(|it| credentials::grant(document, it).map(drop))
        })
    }

    /// Gives up each stand-in whose key turns out to be no token.
    fn judge_values(&self, places: &Places, entry: &mut Entry) {
        let mut uses = entry.credential_uses();
        for (used, credential) in uses.iter_mut().zip(&self.credentials) {
            for value in credentials::readable_values(places, credential).unwrap_or_default() {
                give_up_stand_in_if_needed(entry, used, Some(value.expose_secret()));
            }
        }
        match (&entry.credential, &uses[..]) {
            (Some(_), [only]) => entry.stand_in = only.stand_in,
            _ => entry.credentials = uses,
        }
    }

    /// Removes the new bindings after a failure. The values stay, so that they need not be typed
    /// again, but can go nowhere.
    pub fn unbind(&self, places: &Places) {
        if self.credentials.is_empty() {
            return;
        }
        let revoked = config::edit(&places.config, |document| {
            self.bindings.iter().try_for_each(|Binding { class, host, positions, .. }| {
                credentials::revoke(document, class, Some(host), positions).map(drop)
            })
        });
        if let Err(error) = revoked {
            output::say(format_args!("its bindings are still in the config: {error:#}"));
        }
        for Credential { name, .. } in &self.credentials {
            output::say(format_args!("`{name}` is kept; `mcp-bind remove {name}` removes it"));
        }
    }
}
