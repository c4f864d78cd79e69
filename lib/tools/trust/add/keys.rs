//! The flags of `add` that are about keys, and the credentials and bindings that they call for.

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Args};

use super::basis::{Basis, Extent};
use super::inline;
use super::key_plan::{Keys, give_up_stand_in_if_needed};
use super::server_json::Secret;
use crate::base::cli::output;
use crate::base::net::Host;
use crate::base::secrets;
use crate::enforce::credentials;
use crate::policy::config::{self, Config, Credential, CredentialUse, Entry, Name, Position};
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

    /// Where the server sends its key, if not in Authorization, X-Api-Key or the like: header:NAME, query:NAME,
    /// field:NAME or path:/START
    #[arg(long, value_name = "POSITION", conflicts_with = "no_stand_in")]
    sent_as: Vec<String>,

    /// Give the server the real key, and not a stand-in that the proxy swaps on the way out
    #[arg(long)]
    no_stand_in: bool,

    /// Give the server a stand-in even for a key that seems to be a password or a signing secret
    #[arg(long, conflicts_with = "no_stand_in")]
    stand_in: bool,

    /// Give the server the path of a file that holds the key, as for a service account or a kubeconfig
    #[arg(long, requires = "credential", conflicts_with_all = ["stand_in", "sent_as"])]
    as_file: bool,
}

impl KeyArgs {
    pub fn names_a_key(&self) -> bool {
        !self.credential.is_empty()
    }

    /// Adds the keys that a `server.json` requires and no flag gives.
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
            check_is_new(&name, &flag, catalog)?;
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
        let mut keys = Keys::new(values, may_hold);
        let chosen: Vec<Host> =
            self.credential_host.iter().map(|it| Host::or_wildcard(it)).collect::<Result<_>>()?;
        if let Some(stranger) = chosen.iter().find(|it| !hosts.iter().any(|host| host.covers(it))) {
            bail!("--credential-host {stranger} is not one of the --network hosts");
        }
        let sent_as: Vec<Position> =
            self.sent_as.iter().map(|it| it.parse()).collect::<Result<_>>().context("--sent-as")?;
        ensure!(
            sent_as.iter().all(Position::is_in_request),
            "--sent-as is header:NAME, query:NAME, field:NAME, path:/START or bearer"
        );
        let mut wanted = self.credential.clone();
        for name in entry.references() {
            if wanted.iter().all(|it| it.split('=').next() != Some(name)) {
                wanted.push(name.to_owned());
            }
        }
        if let Some(basis) = basis.filter(|it| it.extent == Extent::Whole) {
            wanted.extend(self.still_required(basis, entry, catalog)?);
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
            let class = keys.declare(&used.name, source, config)?;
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
        if let [only] = &entry.credentials[..]
            && !only.as_file
        {
            (entry.credential, entry.stand_in) = (Some(only.name.clone()), only.stand_in);
            entry.position = Some(only.position.clone());
            entry.credentials.clear();
        }
        Ok(keys)
    }

    /// The keys that the profile requires and no flag gives, as `--credential` would name them.
    fn still_required(
        &self,
        basis: &Basis,
        entry: &Entry,
        catalog: &Catalog,
    ) -> Result<Vec<String>> {
        let given = self.credential.iter().map(|it| Ok(self.use_of(it, entry)?.position));
        let given = given.collect::<Result<Vec<_>>>()?;
        let mut required = Vec::new();
        for (variable, key) in &basis.profile.keys {
            let position = Position::Env(variable.clone());
            if !key.optional && !given.contains(&position) {
                let name = Profile::credential_name(&entry.name, variable)?;
                let flag = format!("{name}={position}");
                if basis.is_from_file {
                    check_is_new(&name, &flag, catalog)?;
                }
                required.push(flag);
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
            stand_in: !is_remote && !self.no_stand_in && !self.as_file,
            as_file: self.as_file,
        })
    }
}

/// Refuses a name that a publisher chose, if it is that of a key which the user already has.
fn check_is_new(name: &Name, flag: &str, catalog: &Catalog) -> Result<()> {
    let stored = Credential { name: name.clone(), class: None, source: None, command: vec![] };
    ensure!(
        catalog.config.credentials.iter().all(|it| it.name != *name && it.class() != name)
            && credentials::fetch(&catalog.places, &stored).is_err(),
        "it needs a key, and you already have one named `{name}`; to hand that over, give \
         --credential {flag}, or else give the server another name"
    );
    Ok(())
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
