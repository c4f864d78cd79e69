//! Proposing hosts from a server's arguments and variables.

use anyhow::Result;
use secrecy::ExposeSecret;
use url::Url;

use super::mounts::split_option;
use super::{Draft, Origin};
use crate::base::net::HostRule;
use crate::policy::config::{CredentialSource, Network};
use crate::tools::catalog::Profile;

#[rustfmt::skip]
const PORTS: [(&str, u16); 9] = [
    ("postgres", 5432), ("postgresql", 5432), ("mysql", 3306), ("mariadb", 3306), ("redis", 6379),
    ("rediss", 6379), ("mongodb", 27017), ("amqp", 5672), ("ssh", 22),
];

pub fn propose(draft: &mut Draft, known: Option<&Profile>) -> Result<()> {
    let entry = &draft.entry;
    let needed = known.map(|profile| profile.network(&entry.env)).unwrap_or_default();
    let mut rules = needed.listed().to_vec();
    let words = entry.args.iter().chain(entry.env.values());
    rules.extend(words.filter_map(|word| host_of_url(split_option(word).1)));
    rules.extend(draft.keys.iter().filter_map(|key| match &key.origin {
        Origin::Literal(value) => host_of_url(value.expose_secret()),
        Origin::Reference(CredentialSource::Env(name)) => host_of_url(&std::env::var(name).ok()?),
        _ => None,
    }));
    // A bare HOST says where a server listens, not what it reaches.
    for (name, host) in entry.env.iter().filter(|(name, _)| *name != "HOST") {
        let Some(stem) = name.strip_suffix("HOST") else { continue };
        let port = entry.env.get(&format!("{stem}PORT"));
        match port.map_or(host.clone(), |port| format!("{host}:{port}")).parse::<HostRule>() {
            Ok(rule) if rule.port.is_some() || !rule.host.is_this_machine() => rules.push(rule),
            Ok(rule) => draft.notes.push(format!("to reach {rule}, list it with its port")),
            Err(_) => {}
        }
    }
    rules.sort();
    rules.dedup();
    draft.entry.network = if needed.is_public() { needed } else { Network::Hosts(rules) };
    Ok(())
}

fn host_of_url(text: &str) -> Option<HostRule> {
    let url = Url::parse(text.strip_prefix("jdbc:").unwrap_or(text)).ok()?;
    let scheme = url.scheme().split('+').next()?;
    let usual = PORTS.iter().find(|(name, _)| *name == scheme).map(|(_, port)| *port);
    let port = url.port_or_known_default().or(usual)?;
    Some(HostRule::for_reaching(url.host_str()?.parse().ok()?, port))
}
