//! `mcp-bind list`.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::base::cli::{Exit, output};
use crate::base::places::Places;
use crate::base::text::joined;
use crate::enforce::credentials;
use crate::policy::config::{Binding, Config, Credential, CredentialSource, Name};
use crate::policy::flags::{FormatArgs, PlaceArgs};

#[derive(Serialize)]
struct Listing<'a> {
    credentials: Vec<Listed<'a>>,
    bindings: &'a [Binding],
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a Name,
    class: &'a Name,
    source: String,
    /// Whether it has a value. `None` if finding out would run a program.
    set: Option<bool>,
    servers: Vec<&'a str>,
}

pub fn list(places: &PlaceArgs, format: &FormatArgs) -> Result<Exit> {
    let places = places.find()?;
    let config = Config::load(&places.config)?;
    let credentials = config.credentials.iter().map(|c| listed(&places, &config, c)).collect();
    output::report(format.choose(), &Listing { credentials, bindings: &config.bindings })?;
    Ok(Exit::Yes)
}

fn listed<'a>(places: &Places, config: &'a Config, credential: &'a Credential) -> Listed<'a> {
    let source = credential.source();
    let is_set = || {
        let values = credentials::readable_values(places, credential);
        values
            .inspect_err(|error| output::say(format_args!("{error:#}")))
            .is_ok_and(|v| !v.is_empty())
    };
    Listed {
        name: &credential.name,
        class: credential.class(),
        source: source.map_or("command".to_owned(), ToString::to_string),
        set: source.is_some_and(|it| *it != CredentialSource::Keychain).then(is_set),
        servers: users_of(config, &credential.name),
    }
}

/// The servers that are given a credential.
pub fn users_of<'a>(config: &'a Config, name: &Name) -> Vec<&'a str> {
    let servers = config.servers.iter();
    let users = servers.filter(|entry| entry.credential_uses().iter().any(|u| u.name == *name));
    users.map(|entry| entry.name.as_str()).collect()
}

/// Formats a binding, as in `api.example.com at bearer, for GET and POST`.
pub fn describe(binding: &Binding) -> String {
    let methods = match binding.allows_method("*") {
        true => String::new(),
        false => format!(", for {}", binding.methods.join(" and ")),
    };
    format!("{} at {}{methods}", binding.host, joined(&binding.positions, " and "))
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.credentials.is_empty() && self.bindings.is_empty() {
            return f.write_str("There are no credentials. `mcp-bind set NAME` adds one.");
        }
        for Listed { name, class, source, set, servers } in &self.credentials {
            let of_class = if name == class { String::new() } else { format!("class {class}, ") };
            let state = if *set == Some(false) { ", NO VALUE" } else { "" };
            writeln!(f, "{name} ({of_class}from {source}{state})")?;
            if !servers.is_empty() {
                writeln!(f, "  used by {}", servers.join(", "))?;
            }
            let mut bindings = self.bindings.iter().filter(|b| b.class == **class).peekable();
            if bindings.peek().is_none() {
                writeln!(f, "  bound to no host")?;
            }
            bindings.try_for_each(|binding| writeln!(f, "  bound to {}", describe(binding)))?;
        }
        for binding in self.bindings {
            if !self.credentials.iter().any(|credential| *credential.class == binding.class) {
                writeln!(f, "{} (a class only)\n  bound to {}", binding.class, describe(binding))?;
            }
        }
        Ok(())
    }
}
