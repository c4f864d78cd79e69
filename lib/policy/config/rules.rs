//! Rules that span several keys of an entry. A key that would have no effect is an error.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use url::Url;

use super::credential::{Credential, Position};
use super::names::{is_env_name, is_http_token};
use super::requirements::{check_python, check_requirement};
use super::source::Registry;
use super::{Entry, OnUnlisted, PrivateNetwork, Runtime, Source, Transport, references};
use crate::base::net::Host;
use crate::base::secrets::{looks_like_key, with_option_names};
use crate::base::text::excerpt;

pub fn check(entry: &Entry, credentials: &[Credential]) -> Result<()> {
    check_source(entry)?;
    check_keys_apply(entry)?;
    check_pypi_options(entry)?;
    check_mounts(entry)?;
    check_network(entry)?;
    check_plain_values(entry)?;
    check_references(entry)?;
    check_credentials(entry, credentials)
}

fn check_source(entry: &Entry) -> Result<()> {
    let sources = present(&[
        ("image", entry.image.is_some()),
        ("package", entry.package.is_some()),
        ("path", entry.path.is_some()),
        ("url", entry.url.is_some()),
    ]);
    if let [first, second, ..] = sources[..] {
        bail!("it has both `{first}` and `{second}`; a server has one source");
    }
    match entry.source() {
        Source::Program("") => {
            bail!("it needs one of `package`, `image`, `path`, `command` or `url`")
        }
        Source::Folder(_) if entry.command.is_empty() => bail!("`path` needs a `command` to run"),
        Source::Remote(url) => check_url(url)?,
        _ => {}
    }
    if let Some(program) = entry.command.first()
        && program.split_once(' ').is_some_and(|(first_word, _)| !first_word.contains('/'))
    {
        bail!("`command` is a list of words, never a shell line: write [\"node\", \"main.js\"]");
    }
    let fits = match (entry.transport(), entry.source()) {
        (Transport::Http, source) => matches!(source, Source::Remote(_)),
        (_, Source::Remote(_)) => false,
        (transport, Source::Image(_)) => transport == Transport::Container,
        (Transport::Container, _) => entry.base_image.is_some(),
        _ => true,
    };
    ensure!(fits, "transport = \"{}\" does not fit its source; leave it out", entry.transport());
    if let Some(engine @ (Runtime::Podman | Runtime::Docker)) = entry.runtime {
        ensure!(entry.base_image.is_some(), "runtime = \"{engine}\" needs a `base_image`");
    }
    Ok(())
}

fn check_pypi_options(entry: &Entry) -> Result<()> {
    ensure!(
        entry.python.is_none() || entry.base_image.is_none(),
        "`python` has no effect with a `base_image`, which brings its own"
    );
    entry.with.iter().chain(&entry.constraints).try_for_each(|it| check_requirement(it))?;
    entry.python.as_deref().map_or(Ok(()), check_python)
}

fn check_url(url: &Url) -> Result<()> {
    match url.scheme() {
        "https" => drop(Host::of_url(url)?),
        "http" if Host::of_url(url)?.is_this_machine() => {}
        "http" => bail!("plain http is only for this machine; use https"),
        _ => bail!("`url` must start with https://"),
    }
    let fix = "`url` seems to hold a key; store it with `mcp-bind set NAME` instead";
    ensure!(
        url.password().is_none() && url.username().is_empty(),
        "{fix}, as `Basic ` and the base64 of USER:PASSWORD, with the position header:Authorization"
    );
    ensure!(!url.query_pairs().any(|(name, value)| is_key(&name, &value)), fix);
    Ok(())
}

fn check_keys_apply(entry: &Entry) -> Result<()> {
    let of_a_sandbox = [
        ("mounts", !entry.mounts.is_empty()),
        ("host_mounts", !entry.host_mounts.is_empty()),
        ("hide", !entry.hide.is_empty()),
        ("ignore", !entry.ignore.is_empty()),
        ("relabel", entry.relabel),
        ("network", !entry.network.is_none()),
        ("proxy_only", entry.proxy_only),
        ("roots", entry.roots),
        ("on_unlisted", entry.on_unlisted == OnUnlisted::Ask),
        ("ask_to_write", entry.ask_to_write),
        ("follow_workspace", entry.follow_workspace),
        ("base_image", entry.base_image.is_some()),
        ("stand_in", entry.credential_uses().iter().any(|used| used.stand_in)),
        ("runtime", entry.runtime.is_some()),
        ("engine", entry.engine.is_some()),
        ("memory", entry.memory.is_some()),
        ("pids", entry.pids.is_some()),
        ("cpus", entry.cpus.is_some()),
        ("tmp", entry.tmp.is_some()),
    ];
    let of_a_process = [
        ("command", !entry.command.is_empty()),
        ("args", !entry.args.is_empty()),
        ("env", !entry.env.is_empty()),
        ("shared_home", entry.shared_home),
    ];
    let of_an_image =
        [("runtime", entry.runtime.is_some()), ("base_image", entry.base_image.is_some())];
    let (idle, kind) = match entry.transport() {
        Transport::Http => ([&of_a_sandbox[..], &of_a_process].concat(), "a remote server"),
        Transport::HostProcess => (of_a_sandbox.into(), "a host process, which nothing confines"),
        _ if entry.image.is_some() => (of_an_image.into(), "an image; `engine` picks its runtime"),
        _ => (Vec::new(), ""),
    };
    if let Some(key) = present(&idle).first() {
        bail!("`{key}` has no effect on {kind}");
    }
    let has_image = entry.image.is_some() || entry.base_image.is_some();
    let is_pypi = entry.package.as_ref().is_some_and(|it| it.registry == Registry::Pypi);
    let (image, pypi) = ("an `image` or a `base_image`", "a PyPI `package`");
    let (has_path, has_package) = (entry.path.is_some(), entry.package.is_some());
    for (key, is_set, is_met, need) in [
        ("headers", !entry.headers.is_empty(), entry.url.is_some(), "a `url`"),
        ("engine", entry.engine.is_some(), has_image, image),
        ("uid", entry.uid.is_some(), has_image, image),
        ("dev", entry.dev, has_path, "a `path`, whose code you write"),
        (
            "ignore",
            !entry.ignore.is_empty(),
            has_path,
            "a `path`; for files in a mount, use `hide`",
        ),
        (
            "follow_workspace",
            entry.follow_workspace,
            entry.image.is_none(),
            "code other than an `image`",
        ),
        ("build", entry.build, has_package, "a `package`"),
        ("with", !entry.with.is_empty(), is_pypi, pypi),
        ("constraints", !entry.constraints.is_empty(), is_pypi, pypi),
        ("python", entry.python.is_some(), is_pypi, pypi),
        ("proxy_only", entry.proxy_only, entry.may_use_network(), "a `network`"),
    ] {
        ensure!(!is_set || is_met, "`{key}` needs {need}");
    }
    ensure!(
        !entry.dev || entry.transport() != Transport::HostProcess,
        "`dev` needs a sandbox, since a host process would run any new code UNCONFINED"
    );
    ensure!(
        entry.cpus.is_none_or(|cpus| (0.01..=4096.0).contains(&cpus)),
        "`cpus` is a number from 0.01 to 4096"
    );
    Ok(())
}

fn check_mounts(entry: &Entry) -> Result<()> {
    let is_rooted = |path: &str| path.starts_with('/') || path.starts_with("~/") || path == "~";
    for mount in &entry.mounts {
        ensure!(
            !is_rooted(&mount.path) && mount.path.split('/').all(|part| part != ".."),
            "the mount `{}` is not inside the workspace; list it in `host_mounts`",
            excerpt(&mount.path)
        );
    }
    for mount in &entry.host_mounts {
        ensure!(
            is_rooted(&mount.path),
            "the host mount `{}` must start with / or ~/; list it in `mounts`",
            excerpt(&mount.path)
        );
    }
    let mut seen = HashSet::new();
    for mount in entry.all_mounts() {
        ensure!(seen.insert(&mount.path), "the mount `{}` is listed twice", excerpt(&mount.path));
    }
    Ok(())
}

fn check_network(entry: &Entry) -> Result<()> {
    for rule in entry.network.listed() {
        ensure!(
            !rule.host.is_this_machine() || rule.port.is_some(),
            "`{rule}` needs the one port to grant, as in \"{rule}:5432\""
        );
    }
    let hosts = entry.hosts();
    match &entry.private_network {
        PrivateNetwork::All(true) if hosts.is_empty() => {
            bail!("`private_network` applies to listed hosts, and `network` lists none")
        }
        PrivateNetwork::Hosts(private) => {
            for host in private {
                let is_listed = hosts.iter().any(|it| it.covers(host));
                ensure!(is_listed, "`private_network` names {host}, which `network` does not list");
            }
        }
        PrivateNetwork::All(_) => {}
    }
    Ok(())
}

fn check_plain_values(entry: &Entry) -> Result<()> {
    for name in entry.env.keys() {
        ensure!(is_env_name(name), "`{}` in `env` is not a variable's name", excerpt(name));
    }
    for (name, value) in &entry.headers {
        ensure!(
            is_http_token(name) && !value.contains(char::is_control),
            "`{}` in `headers` is not a header's name with a one-line value",
            excerpt(name)
        );
    }
    for (position, values) in [("env", &entry.env), ("header", &entry.headers)] {
        if let Some((name, _)) = values.iter().find(|(name, value)| is_key(name, value)) {
            bail!(
                "the value of {name} looks like a key, which must not be in the config; store it \
                 with `mcp-bind set {0}-key`, then write credential = \"{0}-key\" and \
                 position = \"{position}:{name}\"",
                entry.name
            );
        }
    }
    for word in entry.command.iter().chain(&entry.args).chain(entry.env.values()) {
        ensure!(!word.contains('\0'), "an argument or variable holds a NUL character");
    }
    let words = entry.command.iter().chain(&entry.args).map(|word| ("", word.as_str()));
    let mut arguments =
        words.chain(with_option_names(&entry.command)).chain(with_option_names(&entry.args));
    ensure!(
        !arguments.any(|(option, value)| is_key(option, value)),
        "an argument looks like a key, which every process could read; store it with \
         `mcp-bind set {0}-key`, then write credential = \"{0}-key\" and \
         `${{credential:{0}-key}}` in its place",
        entry.name
    );
    Ok(())
}

fn is_key(name: &str, value: &str) -> bool {
    looks_like_key(name, &references::without(value))
}

fn check_references(entry: &Entry) -> Result<()> {
    let mut inline = entry.credential_uses();
    inline.retain(|used| used.position == Position::Inline);
    for name in entry.references() {
        ensure!(
            inline.iter().filter(|used| used.name.as_str() == name).count() == 1,
            "`{}` needs one {{ name = \"{name}\", position = \"inline\" }} in `credentials`",
            references::to(name)
        );
    }
    for name in inline.iter().map(|used| used.name.as_str()) {
        ensure!(
            entry.references().any(|it| it == name),
            "`{name}` is inline, and no argument, variable or `url` has `{}`",
            references::to(name)
        );
    }
    let mut elsewhere = entry.command.iter().chain(entry.headers.values());
    ensure!(
        elsewhere.all(|word| references::find(word).next().is_none()),
        "`${{credential:NAME}}` works only in `args`, `env` and `url`"
    );
    Ok(())
}

fn check_credentials(entry: &Entry, credentials: &[Credential]) -> Result<()> {
    ensure!(
        entry.credential.is_some() || (entry.position.is_none() && !entry.stand_in),
        "`position` and `stand_in` need a `credential`"
    );
    let mut positions = HashSet::new();
    for used in entry.credential_uses() {
        let (name, position) = (&used.name, &used.position);
        ensure!(
            credentials.iter().any(|credential| credential.name == *name),
            "no [[credential]] is named `{name}`; `mcp-bind set {name}` adds it"
        );
        ensure!(
            *position == Position::Inline || positions.insert(position.to_string()),
            "two credentials are at {position}"
        );
        ensure!(
            !entry.network.is_public(),
            "network = \"public\" cannot be combined with a credential; list the hosts"
        );
        ensure!(
            !used.as_file || (!used.stand_in && entry.url.is_none()),
            "`as_file` gives a local server `{name}` itself, so it cannot go with `stand_in` or `url`"
        );
        match (position, entry.url.is_some()) {
            (Position::Inline, _) => {}
            (Position::Env(variable), false) => ensure!(
                !entry.env.contains_key(variable),
                "{variable} is both in `env` and the position of `{name}`"
            ),
            (_, false) => {
                bail!("`{name}` needs position = \"env:VARIABLE\" to reach a local server")
            }
            (Position::Bearer | Position::Header(_) | Position::Query(_), true) => {}
            (_, true) => {
                bail!("`{name}` reaches a remote server at bearer, header:NAME or query:NAME")
            }
        }
    }
    Ok(())
}

fn present(keys: &[(&'static str, bool)]) -> Vec<&'static str> {
    keys.iter().filter(|(_, is_set)| *is_set).map(|(key, _)| *key).collect()
}
