//! Getting a new entry's keys, and writing its credentials and bindings.
//!
//! They go into the config before the server is first started, since each step checks them there.

use anyhow::{Result, ensure};
use secrecy::{ExposeSecret, SecretString};

use crate::base::cli::output;
use crate::base::net::Host;
use crate::base::places::Places;
use crate::enforce::remote::LoginOptions;
use crate::enforce::{credentials, remote};
use crate::policy::config::{
    self, Binding, Config, Credential, CredentialSource, CredentialUse, Entry, Name, Position,
};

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

impl Keys {
    pub fn new(values: Vec<(Name, SecretString)>, may_hold: bool) -> Self {
        Self { values, may_hold, ..Self::default() }
    }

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
    pub fn declare(
        &mut self,
        name: &Name,
        source: Option<CredentialSource>,
        config: &Config,
    ) -> Result<Name> {
        // A key that was taken out of the entry goes into the store.
        let source = source.filter(|_| self.values.iter().all(|(taken, _)| taken != name));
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
    pub fn bind(&mut self, class: &Name, host: &Host, position: &Position, config: &Config) {
        let covers = |old: &Binding| {
            (&old.class, &old.host) == (class, host) && old.positions.contains(position)
        };
        if !config.bindings.iter().any(covers) {
            self.bindings.push(Binding::for_any_method(class, host, vec![position.clone()]));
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

/// Has the server hold the key if a stand-in cannot work, and says so.
pub fn give_up_stand_in_if_needed(entry: &Entry, used: &mut CredentialUse, value: Option<&str>) {
    if let Some(why) = credentials::stand_in_obstacle(entry, used, value).filter(|_| used.stand_in)
    {
        used.stand_in = false;
        output::say(format_args!(
            "the server gets `{}` itself, not a stand-in, since {why}; --stand-in overrides that",
            used.name
        ));
    }
}
