//! What an entry grants, in plain words.

use std::path::PathBuf;
use std::{fmt, iter};

use serde::Serialize;

use crate::base::json::Json;
use crate::base::places::from_home;
use crate::base::{layout, text};
use crate::enforce::credentials::login::Account;
use crate::enforce::sandbox::arguments;
use crate::enforce::{code, consent};
use crate::policy::config::{
    Access, Binding, CredentialUse, Entry, Network, Position, PrivateNetwork, Transport,
};
use crate::policy::spec::Spec;
use crate::tools::diagnose;
use crate::tools::trust::env_files::EnvFiles;

/// Keys that are described in words. Every other key is listed verbatim, so none is hidden.
const WORDED: [&str; 16] = [
    "name",
    "transport",
    "image",
    "package",
    "path",
    "url",
    "command",
    "args",
    "env",
    "mounts",
    "host_mounts",
    "network",
    "private_network",
    "credentials",
    "runtime",
    "tools",
];

/// Labels whose lines are short, and are shown as one.
const JOINED: [&str; 4] = ["Also", "Settings", "Consent", "Pinned"];

#[derive(Serialize)]
pub struct Granted {
    grants: Vec<GrantLine>,
    pub warnings: Vec<String>,
    /// Where the user finds the server's private home.
    #[serde(skip)]
    saved: Option<String>,
}

#[derive(PartialEq, Serialize)]
struct GrantLine {
    about: &'static str,
    text: String,
}

impl Granted {
    pub fn of(spec: &Spec) -> Self {
        let entry = &spec.entry;
        let mut granted = Self { grants: Vec::new(), warnings: Vec::new(), saved: None };
        granted.add("Source", entry.source().to_string());
        if !entry.command.is_empty() {
            granted.add("Command", text::shell_line(&entry.command));
        }
        if !entry.args.is_empty() {
            granted.add("Args", text::shell_line(&entry.args));
        }
        entry.env.iter().for_each(|(name, value)| granted.add("Env", format!("{name}={value}")));
        if entry.transport() == Transport::Http {
            let host = entry.destination();
            granted.add("Runs", format!("at {host}, which gets the arguments of every call"));
            granted.add_private_network(entry);
        } else {
            granted.add_local(spec);
        }
        let uses = entry.credential_uses();
        uses.iter().for_each(|used| granted.add("Keys", describe_key(spec, used)));
        uses.iter().for_each(|used| granted.add_login(spec, used));
        if uses.is_empty() {
            granted.add("Keys", "none");
        }
        granted.add_the_rest(spec);
        granted
    }

    pub fn add(&mut self, about: &'static str, text: impl AsRef<str>) {
        self.grants.push(GrantLine { about, text: text::one_line(text.as_ref()).into_owned() });
    }

    pub(super) fn remove(&mut self, shown: &Self) {
        self.grants.retain(|line| !shown.grants.contains(line));
        self.warnings.retain(|line| !shown.warnings.contains(line));
        self.saved = None;
    }

    fn add_local(&mut self, spec: &Spec) {
        let entry = &spec.entry;
        self.saved = from_home(&spec.places.saved(entry.name.as_str()).to_string_lossy()).ok();
        let assessment = diagnose::assess(spec);
        self.warnings = assessment.warnings;
        self.warn_of_arguments(spec);
        if entry.transport() == Transport::HostProcess {
            return self.add("Runs", "UNCONFINED, with all your files and your whole network");
        }
        self.warnings.extend(entry.dev.then(|| Entry::DEV_MODE.to_owned()));
        self.warnings.extend(EnvFiles::seen_by(spec).map(|seen| seen.warning(spec)));
        match assessment.runtime {
            Ok(runtime) => self.add("Runs", format!("confined by {runtime}")),
            Err(error) => self.add("Runs", format!("nowhere: {error:#}")),
        }
        let in_workspace = entry.mounts.iter().map(|mount| {
            let path: PathBuf = spec.places.workspace.join(&mount.path).components().collect();
            (path.display().to_string(), mount.access)
        });
        let outside = entry.host_mounts.iter().map(|mount| (mount.path.clone(), mount.access));
        let mounts: Vec<_> = in_workspace.chain(outside).collect();
        for (path, access) in &mounts {
            let verb = if *access == Access::Write { "reads and WRITES" } else { "reads" };
            self.add("Files", format!("{verb} {path}"));
        }
        let mut own_code = code::launch(spec).map(|launch| launch.read_only).unwrap_or_default();
        own_code.retain(|path| !path.starts_with(&spec.places.data));
        let own_code = text::joined(own_code.iter().map(|path| path.display()), ", ");
        if !own_code.is_empty() {
            self.add("Files", format!("reads its code and interpreter: {own_code}"));
        }
        let others = if mounts.is_empty() && own_code.is_empty() { "none" } else { "no others" };
        self.add("Files", format!("{others} of yours; it has a private home and scratch space"));
        if entry.network.is_public() {
            self.add("Network", "ANY public host");
        }
        if !entry.network.is_public() || !entry.network.listed().is_empty() {
            self.add("Network", Network::Hosts(entry.network.listed().to_vec()).to_string());
        }
        for host in entry.hosts().iter().filter(|host| host.is_wildcard()) {
            self.add("Network", format!("{host} is EVERY name below it, whoever runs that host"));
        }
        self.add_private_network(entry);
    }

    /// Shows each check that the user relaxed for a credential's login.
    fn add_login(&mut self, spec: &Spec, used: &CredentialUse) {
        let Ok(Some(login)) = Account::new(&spec.places, &used.name).stored() else { return };
        for departure in &login.grant.choices.tolerated {
            self.add("Login", format!("{} tolerates {departure}: {}", used.name, departure.risk()));
        }
    }

    fn warn_of_arguments(&mut self, spec: &Spec) {
        for name in spec.entry.keys_in_arguments() {
            let argv = code::launch(spec).map(|launch| launch.argv).unwrap_or_default();
            let unless =
                if argv.is_empty() { ", unless its program is node or python" } else { "" };
            if !arguments::can_hide(&[argv, spec.entry.args.clone()].concat()) {
                self.warnings.push(format!(
                    "`{name}` is in its arguments, where EVERY user of this machine can read it \
                     with ps{unless}; pass it in a variable, if the server takes one"
                ));
            }
        }
    }

    fn add_private_network(&mut self, entry: &Entry) {
        let hosts = match &entry.private_network {
            PrivateNetwork::All(false) => return,
            PrivateNetwork::All(true) => text::joined(entry.hosts(), ", "),
            PrivateNetwork::Hosts(named) => text::joined(named, ", "),
        };
        self.add("Network", format!("{hosts} may be on your private network"));
    }

    fn add_the_rest(&mut self, spec: &Spec) {
        let grants = spec.grants();
        let in_arguments = |binding: &&Binding| binding.positions.contains(&Position::Argument);
        for binding in grants.bindings.iter().filter(in_arguments) {
            let (class, host) = (&binding.class, &binding.host);
            self.add("Keys", format!("{class} may be in the arguments of calls, for {host}"));
        }
        if let Ok(Json::Object(keys)) = Json::of(&grants.entry) {
            for (key, value) in keys.iter().filter(|(key, _)| !WORDED.contains(&key.as_str())) {
                self.add("Also", format!("{key} = {value}"));
            }
        }
        for (key, value) in grants.settings.iter().flatten() {
            self.add("Settings", format!("{key} = {value}"));
        }
        match consent::missing(spec) {
            Ok(missing) => missing.iter().for_each(|ask| self.add("Consent", format!("to {ask}"))),
            Err(error) => self.warnings.push(format!("{error:#}")),
        }
    }
}

fn describe_key(spec: &Spec, used: &CredentialUse) -> String {
    let grants = spec.grants();
    let credential = spec.credential(&used.name).ok();
    let from = match credential {
        Some(it) if !it.command.is_empty() => {
            format!("running `{}` on this machine", text::shell_line(&it.command))
        }
        Some(it) if it.source.is_some() => it.source.iter().map(ToString::to_string).collect(),
        _ => "the store".to_owned(),
    };
    let class = credential.map_or(&used.name, |credential| credential.class());
    let bound = grants.bindings.iter().filter(|binding| binding.class == *class);
    let mut hosts: Vec<_> = bound.map(|binding| binding.host.to_string()).collect();
    hosts.dedup();
    let hosts = if hosts.is_empty() { "no host".to_owned() } else { hosts.join(", ") };
    let name = &used.name;
    let position = format!("{}{}", used.position, if used.as_file { " as a file" } else { "" });
    let how = match (spec.entry.transport(), used.stand_in) {
        (Transport::Http, _) => format!("is sent to {hosts} as {position}"),
        (_, true) => format!("goes to {hosts}; the server holds only a stand-in, at {position}"),
        (Transport::HostProcess, _) => format!("is HELD by the server, at {position}"),
        (_, false) => format!("is HELD by the server, at {position}, and is bound for {hosts}"),
    };
    format!("{name}, from {from}, {how}")
}

impl fmt::Display for Granted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for run in self.grants.chunk_by(|a, b| a.about == b.about) {
            let mut texts: Vec<_> = run.iter().map(|line| line.text.clone()).collect();
            if JOINED.contains(&run[0].about) {
                texts = vec![texts.join("; ")];
            }
            for (label, text) in [run[0].about].into_iter().chain(iter::repeat("")).zip(texts) {
                f.write_str(&layout::hanging(&format!("  {label:9}"), &text))?;
            }
        }
        if let Some(saved) = &self.saved {
            writeln!(f, "  Home     {}", text::one_line(saved))?;
        }
        let warn = |warning: &String| layout::hanging("  ! ", &text::one_line(warning));
        layout::merge_similar(&self.warnings).iter().try_for_each(|it| f.write_str(&warn(it)))
    }
}
