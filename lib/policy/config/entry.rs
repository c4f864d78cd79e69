//! A `[[server]]` table. The same type is the entry of a spec and the grants of a lock.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use url::Url;

use super::choices::{Ask, Effect, Engine, OnDrift, OnUnlisted, Role, Runtime, Start, Transport};
use super::credential::{CredentialUse, Position};
use super::glob::Glob;
use super::loose::{Loose, is_default};
use super::references;
use super::source::{ImageRef, Package, Source};
use super::{Mount, Name, Network, PrivateNetwork, Seconds, Size};
use crate::base::net::Host;

/// Defines `Entry`. Every key but `name` is optional, and is not serialised when it has its
/// default. That keeps a lock valid when a release adds a key.
macro_rules! entry {
    ($($(#[$about:meta])* $key:ident: $kind:ty,)+) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Entry {
            pub name: Name,
            $($(#[$about])*
            #[serde(default, skip_serializing_if = "is_default")]
            pub $key: $kind,)+
        }

        impl Entry {
            /// An entry with no source yet.
            pub fn named(name: Name) -> Self {
                Self { name, $($key: Default::default(),)+ }
            }
        }
    };
}

entry! {
    disabled: bool,
    transport: Option<Transport>,

    image: Option<ImageRef>,
    package: Option<Package>,
    path: Option<String>,
    #[serde(serialize_with = "url_as_written")]
    url: Option<Url>,
    /// With a package, the first word picks one of its programs.
    #[serde(deserialize_with = "word_or_list")]
    command: Vec<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    /// Plain headers for a remote server.
    headers: BTreeMap<String, String>,
    base_image: Option<ImageRef>,
    build: bool,
    /// The code in `path` is the person's own work, so changes to it and to the manifest pass.
    dev: bool,
    /// What in `path` is neither pinned nor seen.
    ignore: Vec<Glob>,
    /// More PyPI packages to install beside `package`.
    with: Vec<String>,
    /// Limits on the versions of a PyPI package's dependencies.
    constraints: Vec<String>,
    /// The Python version, or range of versions, for a PyPI package.
    python: Option<String>,
    /// Gives it one home for all workspaces.
    shared_home: bool,

    mounts: Vec<Mount>,
    host_mounts: Vec<Mount>,
    /// What in the mounts and in `path` is not seen.
    hide: Vec<Glob>,
    /// Lets an engine give the mounts an SELinux label.
    relabel: bool,
    /// The uid that the user is mapped to inside a container.
    uid: Option<u32>,
    network: Network,
    private_network: PrivateNetwork,
    proxy_only: bool,
    on_unlisted: OnUnlisted,
    /// Asks for write access before a call that seems to need it, and not only for a `write` tool's paths.
    ask_to_write: bool,
    /// Starts it in the workspace if any mount shows that, and asks for that if a call seems to need it.
    follow_workspace: bool,
    /// Answers `roots/list` with the mounts.
    roots: bool,
    /// Lets the server put forms to the person.
    elicitation: bool,

    credential: Option<Name>,
    position: Option<Position>,
    stand_in: bool,
    credentials: Vec<CredentialUse>,

    runtime: Option<Runtime>,
    engine: Option<Engine>,
    memory: Option<Size>,
    pids: Option<NonZeroU32>,
    cpus: Option<f64>,
    tmp: Option<Size>,

    /// The workspaces in which the server is offered. Absent means all.
    workspaces: Option<Vec<String>>,
    min_role: Option<Role>,
    private: bool,
    /// False redacts only configured credentials from results, not well-known key shapes.
    redact_shapes: Option<bool>,
    on_drift: Option<OnDrift>,
    start: Option<Start>,
    start_timeout: Option<Seconds>,
    call_timeout: Option<Seconds>,
    idle_timeout: Option<Seconds>,
    ask: Ask,
    tools: BTreeMap<String, ToolPolicy>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ToolPolicy {
    pub on: bool,
    pub effect: Effect,
    #[serde(skip_serializing_if = "is_default")]
    pub min_role: Option<Role>,
    #[serde(skip_serializing_if = "is_default")]
    pub ask: Option<Ask>,
}

impl Entry {
    /// The destination of a host process.
    pub const UNCONFINED: &str = "UNCONFINED, network: any";
    /// The destination of a server with no network.
    pub const OFFLINE: &str = "contained, network: none";

    /// What is said wherever a server in dev mode is shown.
    pub const DEV_MODE: &str =
        "DEV MODE: its code and manifest are not pinned, and changes to them pass unasked";

    pub fn source(&self) -> Source<'_> {
        match self {
            Self { url: Some(url), .. } => Source::Remote(url),
            Self { image: Some(image), .. } => Source::Image(image),
            Self { package: Some(package), .. } => Source::Package(package),
            Self { path: Some(path), .. } => Source::Folder(path),
            _ => Source::Program(self.command.first().map_or("", String::as_str)),
        }
    }

    /// The configured transport, or the one that the source implies. A host process is never
    /// implied.
    pub fn transport(&self) -> Transport {
        self.transport.unwrap_or(match self.source() {
            Source::Remote(_) => Transport::Http,
            Source::Image(_) => Transport::Container,
            _ => Transport::Sandbox,
        })
    }

    /// The credentials that the server is given, from either way of writing them.
    pub fn credential_uses(&self) -> Vec<CredentialUse> {
        let single = self.credential.clone().map(|name| CredentialUse {
            position: self.position.clone().unwrap_or_else(|| {
                let is_inline = self.references().any(|it| it == name.as_str());
                if is_inline { Position::Inline } else { Position::Bearer }
            }),
            name,
            stand_in: self.stand_in,
            as_file: false,
        });
        single.into_iter().chain(self.credentials.iter().cloned()).collect()
    }

    /// Whether the server gets this variable, from `env` or as a key.
    pub fn has_variable(&self, name: &str) -> bool {
        let position = Position::Env(name.to_owned());
        self.env.contains_key(name)
            || self.credential_uses().iter().any(|it| it.position == position)
    }

    /// The credential that each `${credential:NAME}` names.
    pub fn references(&self) -> impl Iterator<Item = &str> {
        let words = self.args.iter().chain(self.env.values()).map(String::as_str);
        let words = words.chain(self.url.iter().map(Url::as_str));
        words.flat_map(references::find).map(|(_, name)| name)
    }

    /// The credentials whose real values are in its arguments.
    pub fn keys_in_arguments(&self) -> Vec<Name> {
        let names = || self.args.iter().flat_map(|word| references::find(word)).map(|it| it.1);
        let held =
            self.credential_uses().into_iter().filter(|used| !used.stand_in && !used.as_file);
        held.map(|used| used.name).filter(|name| names().any(|it| it == name.as_str())).collect()
    }

    /// Changes each text in which a reference may stand.
    pub fn rewrite_references(&mut self, change: impl Fn(&str) -> String) {
        self.args.iter_mut().chain(self.env.values_mut()).for_each(|word| *word = change(word));
        if let Some(url) = &mut self.url
            && let Ok(changed) = change(&references::as_written(url.as_str())).parse()
        {
            *url = changed;
        }
    }

    /// Those of `mounts`, and then those of `host_mounts`.
    pub fn all_mounts(&self) -> impl Iterator<Item = &Mount> {
        self.mounts.iter().chain(&self.host_mounts)
    }

    /// Whether it lists hosts, or may be granted some when the user is asked.
    pub fn may_use_network(&self) -> bool {
        !self.network.is_none() || self.on_unlisted == OnUnlisted::Ask
    }

    /// The hosts that the server can send to by name: its own if it is remote, or else its list,
    /// wildcards included.
    pub fn hosts(&self) -> Vec<Host> {
        let remote = self.url.iter().filter_map(|url| Host::of_url(url).ok());
        let listed = self.network.listed().iter().map(|rule| rule.host.clone());
        let mut hosts: Vec<_> = remote.chain(listed).collect();
        hosts.sort();
        hosts.dedup();
        hosts
    }

    /// Describes in a few words where data given to the server can go.
    pub fn destination(&self) -> String {
        match (self.transport(), self.url.as_ref().and_then(Url::host_str)) {
            (Transport::HostProcess, _) => Self::UNCONFINED.to_owned(),
            (_, Some(host)) => host.to_owned(),
            (_, None) => format!("contained, network: {}", self.network),
        }
    }

    pub fn ask_for(&self, tool: &str) -> Ask {
        self.tools.get(tool).and_then(|policy| policy.ask).unwrap_or(self.ask)
    }

    /// How often a call to this tool is confirmed, when its arguments give no other reason to.
    pub fn confirms(&self, tool: &str) -> Ask {
        match self.tools.get(tool).map(|policy| policy.effect).unwrap_or_default() {
            Effect::Read => Ask::Never,
            Effect::Write => self.ask_for(tool),
            Effect::Undeclared => Ask::Always,
        }
    }

    pub fn min_role(&self) -> Role {
        self.min_role.unwrap_or(Role::Guest)
    }

    pub fn start_timeout(&self) -> Duration {
        let usual = Duration::from_secs(if self.url.is_some() { 10 } else { 60 });
        self.start_timeout.map_or(usual, Seconds::duration)
    }

    pub fn call_timeout(&self) -> Duration {
        self.call_timeout.map_or(Duration::from_secs(600), Seconds::duration)
    }
}

fn url_as_written<S: Serializer>(url: &Option<Url>, to: S) -> Result<S::Ok, S::Error> {
    url.as_ref().map(|url| references::as_written(url.as_str())).serialize(to)
}

fn word_or_list<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    match Loose::read(from)? {
        Loose::Word(program) => Ok(vec![program]),
        Loose::List(words) => Ok(words),
        _ => Err(de::Error::custom("`command` is a list of words, as in [\"node\", \"main.js\"]")),
    }
}
