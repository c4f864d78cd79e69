//! What a server's grants ask of this machine, beyond the workspace.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::project::project_of;
use crate::base::net::{Host, HostRule};
use crate::base::places::Places;
use crate::base::{digest, files, input_limits, text};
use crate::enforce::code;
use crate::policy::config::{
    Access, CredentialSource, Entry, Network, Position, PrivateNetwork, Source, Transport,
};
use crate::policy::lock::{Code, Grants};

/// What ends a command or a word in a line of shell, beside white space.
const SHELL_OPERATORS: [char; 8] = [';', '|', '&', '(', ')', '<', '>', '`'];

/// One thing that needs the user's consent. Paths have their links resolved, so retargeting a link
/// needs new consent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ask {
    pub kind: Kind,
    pub what: String,
    /// A hash of what else the consent depends on, such as a script's content.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub content: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    HostProcess,
    Confirm,
    KeyProgram,
    Read,
    Write,
    Relabel,
    Workspaces,
    Code,
    /// A folder whose code runs however it changes.
    Dev,
    PrivateHost,
    Key,
    KeyVariable,
    /// A host to which files of a host mount could be sent.
    Outlet,
    /// The code that receives the files, keys and ports, so that consent does not pass to another
    /// server.
    Recipient,
    /// Running at all, for a server whose config was found in a project.
    Project,
}

impl Ask {
    pub(super) fn new(kind: Kind, what: impl fmt::Display) -> Self {
        Self { kind, what: what.to_string(), content: String::new() }
    }
}

/// Lists what these grants need consent for. `confirm` is passed separately, since a lock of format
/// 1 lacks it.
pub fn of(
    places: &Places,
    grants: &Grants,
    confirm: &[String],
    code: Option<&Code>,
) -> Result<BTreeSet<Ask>> {
    let entry = &grants.entry;
    let real = |written: &str| places.configured_path(written).map(|path| files::resolved(&path));
    let mut asks = BTreeSet::new();
    for mount in &entry.host_mounts {
        let folder = real(&mount.path)?;
        asks.insert(Ask::new(Kind::Read, folder.display()));
        if mount.access == Access::Write {
            asks.insert(Ask::new(Kind::Write, folder.display()));
        }
        if entry.relabel {
            asks.insert(Ask::new(Kind::Relabel, folder.display()));
        }
    }
    if !entry.host_mounts.is_empty() {
        asks.extend(entry.hosts().iter().map(|host| Ask::new(Kind::Outlet, host)));
        if entry.network.is_public() {
            asks.insert(Ask::new(Kind::Outlet, Network::Public(Vec::new())));
        }
    }
    asks.extend(private_hosts(entry));
    add_keys(places, grants, &mut asks)?;
    if !asks.is_empty() {
        asks.insert(Ask::new(Kind::Recipient, recipient(entry)));
    }

    if places.is_project {
        let what = format!("{} for the project {}", recipient(entry), places.workspace.display());
        asks.insert(Ask::new(Kind::Project, what));
    }
    for folder in entry.workspaces.iter().flatten() {
        let folder = real(folder)?;
        for mount in &entry.mounts {
            let verbs = &["read", "write"][..=usize::from(mount.access == Access::Write)];
            let what = |verb| format!("{verb} `{}` in and below {}", mount.path, folder.display());
            asks.extend(verbs.iter().map(|verb| Ask::new(Kind::Workspaces, what(verb))));
        }
    }
    if let Some(folder) = entry.path.as_deref().map(real).transpose()?
        && !folder.starts_with(project_of(places))
    {
        asks.insert(Ask::new(Kind::Code, folder.display()));
    }
    if let Some(folder) = entry.path.as_deref().filter(|_| entry.dev) {
        asks.insert(Ask::new(Kind::Dev, real(folder)?.display()));
    }
    if entry.transport() == Transport::HostProcess {
        let words = [&entry.command[..], &entry.args].concat();
        let mut ask = program(places, Kind::HostProcess, &words)?;
        if !matches!(entry.source(), Source::Program(_)) {
            ask.what = format!("{} {}", entry.source(), ask.what);
        }
        ask.content = digest::sha256(serde_json::to_vec(&(&ask.content, &entry.env, code))?);
        asks.insert(ask);
    }
    if !confirm.is_empty() {
        asks.insert(program(places, Kind::Confirm, confirm)?);
    }
    Ok(asks)
}

/// Whether `host` may be this machine, or one on its private network.
pub fn is_private(entry: &Entry, host: &Host) -> bool {
    let is_named = match &entry.private_network {
        PrivateNetwork::All(all) => *all,
        PrivateNetwork::Hosts(private) => private.iter().any(|it| it.overlaps(host)),
    };
    host.is_this_machine() || matches!(host, Host::Address(_)) || is_named
}

/// Leaves the entry only the hosts that need no consent.
pub fn drop_private_hosts(entry: &mut Entry) {
    let written = entry.clone();
    entry.network.listed_mut().retain(|rule| !is_private(&written, &rule.host));
    entry.private_network = PrivateNetwork::default();
    entry.proxy_only &= !entry.network.is_none();
}

fn private_hosts(entry: &Entry) -> Vec<Ask> {
    let remote = entry.url.as_ref().and_then(HostRule::of_url);
    let rules = entry.network.listed().iter().chain(&remote);
    let private = rules.filter(|rule| is_private(entry, &rule.host));
    let ask = |host, ports| Ask::new(Kind::PrivateHost, format!("{host}:{ports}"));
    private.flat_map(|rule| rule.ranges().into_iter().map(move |it| ask(&rule.host, it))).collect()
}

/// Adds an ask for each credential. Stored keys need consent too, since all configs share the
/// store.
fn add_keys(places: &Places, grants: &Grants, asks: &mut BTreeSet<Ask>) -> Result<()> {
    let entry = &grants.entry;
    for used in &entry.credentials {
        let Some(credential) = grants.credentials.iter().find(|it| it.name == used.name) else {
            continue;
        };
        let name = &credential.name;
        let (kind, from) = match credential.source() {
            None => {
                asks.insert(program(places, Kind::KeyProgram, &credential.command)?);
                (Kind::Key, format!("`{}`", text::shell_line(&credential.command)))
            }
            Some(CredentialSource::File(path)) => {
                (Kind::Key, files::resolved(&places.configured_path(path)?).display().to_string())
            }
            Some(source @ CredentialSource::Env(_)) => (Kind::KeyVariable, source.to_string()),
            Some(source) => (Kind::Key, source.to_string()),
        };
        let key = format!("`{name}` from {from}");
        if !used.stand_in && entry.url.is_none() {
            asks.insert(Ask::new(kind, format!("{key} to the server itself")));
        }
        // A stand-in's key goes only where it is bound. Any other goes wherever the server can.
        let bound = grants.bindings.iter().filter(|it| it.class == *credential.class());
        let hosts = match used.stand_in {
            true => bound.map(|binding| binding.host.clone()).collect(),
            false => entry.hosts(),
        };
        asks.extend(hosts.iter().map(|host| Ask::new(kind, format!("{key} to {host}"))));
    }
    for binding in grants.bindings.iter().filter(|it| it.positions.contains(&Position::Argument)) {
        for credential in grants.credentials.iter().filter(|it| *it.class() == binding.class) {
            let what = format!("`{}`, in a call's arguments, to {}", credential.name, binding.host);
            asks.insert(Ask::new(Kind::Key, what));
        }
    }
    Ok(())
}

/// Identifies a server's code without its version, so that an update keeps its consent.
fn recipient(entry: &Entry) -> String {
    match entry.source() {
        Source::Package(package) => {
            format!("{:?}:{}", package.registry, package.name).to_lowercase()
        }
        Source::Image(image) => image.name.clone(),
        Source::Program(_) => text::shell_line(&entry.command),
        other => other.to_string(),
    }
}

/// The ask for a command that runs on the host, which covers the content of the scripts that it
/// names. Other files, such as a rotated key or a log, may change.
pub(super) fn program(places: &Places, kind: Kind, words: &[String]) -> Result<Ask> {
    let mut hashes = String::new();
    let in_shell_lines = words
        .iter()
        .filter(|word| word.contains(char::is_whitespace) || word.contains(SHELL_OPERATORS));
    let in_shell_lines = in_shell_lines.map(|line| {
        let line = line.replace(SHELL_OPERATORS, " ");
        shlex::split(&line).unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect())
    });
    for command in [words.to_vec()].into_iter().chain(in_shell_lines) {
        let mut follows_interpreter = false;
        for word in &command {
            let word =
                word.strip_prefix('-').and_then(|it| it.split_once('=')).map_or(&**word, |it| it.1);
            if let Some(hash) = script_hash(places, word, follows_interpreter)? {
                hashes += &hash;
            }
            follows_interpreter = code::is_interpreter(Path::new(word))
                || [".", "source"].contains(&word)
                || follows_interpreter && word.starts_with('-');
        }
    }
    let content = if hashes.is_empty() { hashes } else { digest::sha256(hashes) };
    Ok(Ask { kind, what: text::shell_line(words), content })
}

fn script_hash(places: &Places, word: &str, is_run: bool) -> Result<Option<String>> {
    let path = places.configured_path(word)?;
    let Some(status) = path.metadata().ok().filter(|status| status.is_file()) else {
        return Ok(None);
    };
    let is_named_so = code::has_code_ending(&path) || path.extension().is_some_and(|it| it == "jq");
    if !is_run && !is_named_so && status.mode() & 0o111 == 0 {
        return Ok(None);
    }
    // A compiled program outside the project is the system's, and changes with its updates.
    let mut magic = [0; 4];
    let is_compiled = File::open(&path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF";
    if is_compiled && !files::resolved(&path).starts_with(project_of(places)) {
        return Ok(None);
    }
    Ok(files::read_bytes(&path, 256 * input_limits::MIB)?.map(digest::sha256))
}

impl fmt::Display for Ask {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let what = text::one_line(&self.what);
        let as_it_is = if self.content.is_empty() { "" } else { ", as its code is now," };
        match self.kind {
            Kind::HostProcess => write!(f, "run `{what}`{as_it_is} UNCONFINED"),
            Kind::Confirm => write!(f, "run `{what}`{as_it_is} to answer confirms"),
            Kind::KeyProgram => write!(f, "run `{what}`{as_it_is} to get a key"),
            Kind::Read => write!(f, "read {what}"),
            Kind::Write => write!(f, "write {what}"),
            Kind::Relabel => write!(f, "relabel {what}"),
            Kind::Workspaces => write!(f, "{what}"),
            Kind::Code => write!(f, "read and run the code in {what}"),
            Kind::Dev => write!(f, "run any new code in {what} unasked (dev mode)"),
            Kind::PrivateHost => write!(f, "connect to {what}"),
            Kind::Key | Kind::KeyVariable => write!(f, "give the key {what}"),
            Kind::Outlet => write!(f, "send what it reads to {what}"),
            Kind::Recipient => write!(f, "trust {what} with such access"),
            Kind::Project => write!(f, "run {what}"),
        }
    }
}
