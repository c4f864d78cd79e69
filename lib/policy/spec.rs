//! The spec: one server's entry with everything that a step needs beside it.
//!
//! It names credentials and never holds their values. It is policy, so unknown fields are errors.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use crate::base::places::Places;
use crate::base::{files, input_limits, json};
use crate::policy::config::{
    self, Binding, Config, Credential, Engine, Entry, Name, OnDrift, Policy, Runtime, Settings,
    Start,
};
use crate::policy::events::Event;
use crate::policy::lock::{Approval, Grants, Lock};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    format: u32,
    pub entry: Entry,
    pub places: Places,
    pub settings: Settings,
    pub policy: Policy,
    /// All of the config's credentials, since each is hidden from this server and redacted from its
    /// results.
    pub credentials: Vec<Credential>,
    pub bindings: Vec<Binding>,
    /// Those of `bindings` that the person has allowed for one session. They are in no config.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub session_bindings: Vec<Binding>,
    /// The local code and the `confirm` program of the config, which no server may change.
    pub host_code: Vec<PathBuf>,
    /// What the lock holds for this server.
    pub approval: Option<Approval>,
    /// The `egress.check` events that `mcp-bind resolve` adds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<Event>,
    /// The user has agreed to this one start, as for a review. A guard ignores it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub agreed: bool,
}

impl Spec {
    /// Reads a spec from a file, or from stdin for `-`.
    pub fn read(file: &Path) -> Result<Self> {
        Self::parse(&files::read_input(file, input_limits::LOCK_BYTES)?)
            .with_context(|| format!("the spec in {}", file.display()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let spec = serde_json::from_str::<Self>(text);
        if !spec.as_ref().is_ok_and(|spec| spec.format == FORMAT) {
            match json::Object::parse(text).ok().and_then(|fields| fields.get("format")) {
                None => bail!("it is not what `mcp-trust show NAME` prints"),
                Some(format) if format != FORMAT.to_string() => {
                    bail!("it has format {format}, and this release reads format {FORMAT}")
                }
                Some(_) => {}
            }
        }
        let spec = spec?;
        config::check_entry(&spec.entry, &spec.credentials)?;
        Ok(spec)
    }

    pub fn name(&self) -> &Name {
        &self.entry.name
    }

    /// The words that name this server in a command that a message suggests.
    pub fn in_a_command(&self) -> String {
        self.places.in_a_command(self.name())
    }

    pub fn grants(&self) -> Grants {
        Grants::of(&self.entry, &self.settings, &self.policy, &self.credentials, &self.bindings)
    }

    pub fn has_approval_of_format_1(&self) -> bool {
        self.approval.as_ref().is_some_and(|approval| approval.grants.is_of_format_1())
    }

    pub fn credential(&self, name: &Name) -> Result<&Credential> {
        self.credentials
            .iter()
            .find(|credential| credential.name == *name)
            .with_context(|| format!("no [[credential]] is named `{name}`"))
    }

    pub fn runtime(&self) -> Runtime {
        self.entry.runtime.unwrap_or(self.settings.runtime)
    }

    pub fn engine(&self) -> Engine {
        self.entry.engine.unwrap_or(self.settings.engine)
    }

    pub fn on_drift(&self) -> OnDrift {
        self.entry.on_drift.unwrap_or(self.settings.on_drift)
    }

    pub fn start(&self) -> Start {
        self.entry.start.unwrap_or(self.settings.start)
    }

    pub fn idle_timeout(&self) -> Option<Duration> {
        self.entry.idle_timeout.or(self.settings.idle_timeout).map(config::Seconds::duration)
    }
}

/// The config and the lock, read once, from which specs are made.
pub struct Catalog {
    pub places: Places,
    pub config: Config,
    pub lock: Lock,
}

impl Catalog {
    pub fn open(places: Places) -> Result<Self> {
        Ok(Self {
            config: Config::load(&places.config)?,
            lock: Lock::load(&places.lock())?,
            places,
        })
    }

    pub fn spec(&self, name: &str) -> Result<Spec> {
        let add_hint = |error| match self.places.of_nearest_project() {
            Ok(Places { config, .. }) if config != self.places.config => {
                anyhow!("{error:#}; for a server of {}, add --project", config.display())
            }
            _ => error,
        };
        let entry = self.config.server(name).map_err(add_hint);
        self.spec_of(entry.with_context(|| self.places.config.display().to_string())?.clone())
    }

    /// The specs of these servers or, with no name, of all that are not disabled.
    pub fn named_or_enabled(&self, names: &[String]) -> Result<Vec<Spec>> {
        let enabled = self.config.servers.iter().filter(|entry| !entry.disabled);
        match names {
            [] => enabled.map(|entry| self.spec_of(entry.clone())).collect(),
            names => names.iter().map(|name| self.spec(name)).collect(),
        }
    }

    /// The spec that `entry` would have, whether or not it is in the config yet.
    pub fn spec_of(&self, entry: Entry) -> Result<Spec> {
        let Config { settings, policy, credentials, bindings, .. } = &self.config;
        Ok(Spec {
            format: FORMAT,
            approval: self.lock.approval(&entry.name)?,
            host_code: self.host_code(&entry)?,
            entry,
            places: self.places.clone(),
            settings: settings.clone(),
            policy: policy.clone(),
            credentials: credentials.clone(),
            bindings: bindings.clone(),
            session_bindings: Vec::new(),
            verdicts: Vec::new(),
            agreed: false,
        })
    }

    fn host_code(&self, entry: &Entry) -> Result<Vec<PathBuf>> {
        let config = &self.config;
        let entries = || config.servers.iter().chain([entry]);
        let local = entries().filter(|entry| entry.image.is_none() && entry.path.is_none());
        let for_keys = config.credentials.iter().map(|credential| &credential.command);
        let on_host = for_keys.chain([&config.settings.confirm]);
        // A command that runs unconfined may name its script in any argument.
        let is_file =
            |word: &&String| self.places.configured_path(word).is_ok_and(|path| path.is_file());
        let scripts = on_host.clone().flat_map(|command| command.iter().skip(1).filter(is_file));
        let programs = local
            .map(|entry| &entry.command)
            .chain(on_host)
            .filter_map(|command| command.first().filter(|program| program.contains('/')))
            .chain(scripts);
        let mut paths = entries()
            .filter_map(|entry| entry.path.as_ref())
            .chain(programs)
            .map(|path| self.places.configured_path(path))
            .collect::<Result<Vec<_>>>()?;
        paths.sort();
        paths.dedup();
        Ok(paths)
    }
}
