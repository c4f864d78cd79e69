//! A profile: the entry that is proposed for a well-known server, and what the user must supply.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use url::Url;

use super::program::{Program, has_option};
use crate::base::net::{Host, HostRule};
use crate::policy::config::{
    Binding, Entry, Name, Network, Package, Position, Registry, ToolPolicy, references,
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub about: String,
    /// Images of the same server, which `import` recognises.
    #[serde(default)]
    images: Vec<String>,
    /// Present if it has nothing to work on without a folder.
    pub folders: Option<Folders>,
    /// Whether its job is to change the paths that it is given.
    #[serde(default)]
    pub writes: bool,
    /// Options that it needs in a sandbox, whatever other arguments it has.
    #[serde(default)]
    options: Vec<String>,
    program: Option<Program>,
    pub server: Entry,
    /// The variables that the user must set, each with an example.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
    /// Its keys, by the variable that it reads each from.
    #[serde(default)]
    pub keys: BTreeMap<String, Key>,
    /// The call that `scripts/catalog` makes.
    #[serde(rename = "test")]
    _test: IgnoredAny,
}

/// How a server learns of its folders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Folders {
    Arguments,
    Calls,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Key {
    pub optional: bool,
    pub stand_in: bool,
    /// Where in a request it is sent, if not in one of the usual headers.
    pub sent_as: Vec<Position>,
    /// Hosts of the server that have no need of the key.
    pub not_to: Vec<Host>,
    /// An option by which a client's entry may pass it instead, such as `--api-key`.
    #[serde(skip_serializing)]
    pub option: Option<String>,
}

impl Default for Key {
    fn default() -> Self {
        Self { optional: false, stand_in: true, sent_as: vec![], not_to: vec![], option: None }
    }
}

impl Key {
    pub fn goes_to(&self, host: &Host) -> bool {
        !self.not_to.contains(host)
    }

    /// Changes the usual bindings of a key to those that this one needs.
    pub fn fit(&self, bindings: &mut Vec<Binding>) {
        bindings.retain(|binding| self.goes_to(&binding.host));
        for binding in bindings.iter_mut().filter(|_| !self.sent_as.is_empty()) {
            binding.positions.retain(|position| !position.is_in_request());
            binding.positions.extend(self.sent_as.iter().cloned());
        }
    }
}

impl Profile {
    pub fn parse(text: &str) -> Result<Self> {
        let profile: Self = toml::from_str(text)?;
        ensure!(profile.server.package.is_some(), "a profile's [server] needs a `package`");
        // `add` would hand over a stored key of that name, and bind it to the profile's hosts.
        let unescaped = toml::from_str::<serde_json::Value>(text)?.to_string();
        ensure!(
            profile.server.credential_uses().is_empty()
                && references::find(&unescaped).next().is_none(),
            "a profile cannot name a credential of yours; its keys belong in [keys]"
        );
        Ok(profile)
    }

    pub fn name(&self) -> &str {
        self.server.name.as_str()
    }

    /// The package, at the version that was tested.
    pub fn package(&self) -> String {
        self.server.source().to_string()
    }

    pub(super) fn describes(&self, source: &str) -> bool {
        match (Package::split(source), &self.server.package) {
            (Ok((registry, name, _)), Some(own)) => {
                registry == own.registry && normal(registry, name) == normal(registry, &own.name)
            }
            _ => self.images.iter().any(|it| source.split([':', '@']).next() == Some(it)),
        }
    }

    pub fn key(&self, position: &Position) -> Option<&Key> {
        match position {
            Position::Env(variable) => self.keys.get(variable),
            _ => None,
        }
    }

    /// Moves each key that is passed by its option to its variable, where no other process sees it.
    pub fn move_keys_to_variables(
        &self,
        args: &mut Vec<String>,
        env: &mut BTreeMap<String, String>,
    ) {
        for (variable, key) in &self.keys {
            let Some(option) = &key.option else { continue };
            let Some(at) = args.iter().position(|it| it.split('=').next() == Some(option)) else {
                continue;
            };
            let value = match args[at].split_once('=') {
                Some((_, value)) => value.to_owned(),
                None if at + 1 < args.len() => args.remove(at + 1),
                None => continue,
            };
            args.remove(at);
            env.insert(variable.clone(), value);
        }
    }

    /// What a server's key is stored as. The name starts with the server's, so that a variable such
    /// as `API_KEY` never picks up the key of another.
    pub fn credential_name(server: &Name, variable: &str) -> Result<Name> {
        let (prefix, words) = (format!("{server}-"), variable.to_lowercase().replace('_', "-"));
        format!("{prefix}{}", words.strip_prefix(&prefix).unwrap_or(&words)).parse()
    }

    /// The hosts that it needs, given the user's variables: those that the profile lists, and that
    /// of each URL in a variable that the profile names. So a server that is pointed at the user's
    /// own installation does not also get the vendor's host.
    pub fn network(&self, given: &BTreeMap<String, String>) -> Network {
        let Network::Hosts(mut rules) = self.server.network.clone() else {
            return self.server.network.clone();
        };
        let defaults = self.server.env.iter().map(|(name, value)| given.get(name).unwrap_or(value));
        let settings = self.settings.keys().filter_map(|name| given.get(name));
        rules.extend(defaults.chain(settings).filter_map(|value| {
            let url = Url::parse(value).ok()?;
            Some(HostRule::for_reaching(Host::of_url(&url).ok()?, url.port_or_known_default()?))
        }));
        rules.sort();
        rules.dedup();
        Network::Hosts(rules)
    }

    /// Gives an entry the profile's options and program, where it has none of its own. Returns a
    /// line for each change. `may_mount` lets it propose a mount for the program.
    pub fn equip(&self, entry: &mut Entry, may_mount: bool) -> Vec<String> {
        let missing = self.options.iter().filter(|option| !has_option(&entry.args, option));
        let missing: Vec<_> = missing.cloned().collect();
        let added = format!("added {}, as the catalog's profile does", missing.join(" "));
        let mut lines = Vec::from_iter((!missing.is_empty()).then_some(added));
        entry.args.extend(missing);
        lines.extend(self.program.as_ref().and_then(|it| it.complete(entry, may_mount)));
        lines
    }

    /// The tools that `import` proposes. Driving a program takes many small steps, which are too
    /// many to confirm one by one.
    pub fn tools_for_import(&self) -> BTreeMap<String, ToolPolicy> {
        if self.program.is_some() { self.server.tools.clone() } else { BTreeMap::new() }
    }

    /// Gives an entry the profile's variables and limits, where it has none of its own. Returns a
    /// line for each variable.
    pub fn complete(&self, entry: &mut Entry) -> Vec<String> {
        let own = &self.server;
        (entry.memory, entry.tmp) = (entry.memory.or(own.memory), entry.tmp.or(own.tmp));
        entry.pids = entry.pids.or(own.pids);
        let mut lines = Vec::new();
        for (name, value) in &own.env {
            if !entry.has_variable(name) {
                entry.env.insert(name.clone(), value.clone());
                lines.push(format!("set {name}={value}, as the catalog's profile does"));
            }
        }
        lines
    }
}

/// A package's name as its registry compares it, without PyPI's extras.
fn normal(registry: Registry, name: &str) -> String {
    match registry {
        Registry::Npm => name.to_owned(),
        Registry::Pypi => {
            name.split('[').next().unwrap_or(name).to_lowercase().replace(['_', '.'], "-")
        }
    }
}
