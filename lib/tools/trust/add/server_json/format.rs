//! The parts of the official registry's `server.json` that say how a server is started.
//!
//! Schemas before 2025-09-16 spell their keys with underscores.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Server {
    pub name: String,
    #[serde(default)]
    pub packages: Vec<Package>,
    #[serde(default)]
    pub remotes: Vec<Transport>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Package {
    #[serde(alias = "registry_type")]
    pub registry_type: String,
    #[serde(alias = "registry_base_url")]
    pub registry_base_url: Option<String>,
    pub identifier: String,
    pub version: Option<String>,
    pub transport: Option<Transport>,
    #[serde(alias = "runtime_arguments")]
    pub runtime_arguments: Vec<Input>,
    #[serde(alias = "package_arguments")]
    pub package_arguments: Vec<Input>,
    #[serde(alias = "environment_variables")]
    pub environment_variables: Vec<Input>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Transport {
    #[serde(rename = "type", alias = "transport_type")]
    pub kind: String,
    pub url: String,
    pub headers: Vec<Input>,
    pub variables: BTreeMap<String, Input>,
}

/// A variable, a header, an argument, or a `{name}` inside the value of one.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Input {
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    #[serde(alias = "value_hint")]
    pub value_hint: String,
    pub value: Option<String>,
    pub default: Option<String>,
    pub format: String,
    pub choices: Vec<String>,
    #[serde(alias = "is_required")]
    pub is_required: bool,
    #[serde(alias = "is_secret")]
    pub is_secret: bool,
    pub variables: BTreeMap<String, Input>,
}

impl Package {
    /// Whether it is of a registry that can be pinned, and speaks over standard input.
    pub fn is_usable(&self) -> bool {
        ["npm", "pypi", "oci"].contains(&self.registry_type.as_str())
            && self.transport.as_ref().is_none_or(|transport| transport.kind == "stdio")
    }
}

impl Input {
    /// What the user calls it, in `--input`.
    pub fn label(&self) -> &str {
        if self.name.is_empty() { &self.value_hint } else { self.name.trim_start_matches('-') }
    }

    /// The variables that its value uses, each with its name.
    pub fn used_variables(&self) -> impl Iterator<Item = (&String, &Self)> {
        let value = self.value.as_deref().unwrap_or_default();
        self.variables.iter().filter(move |(name, _)| value.contains(&format!("{{{name}}}")))
    }

    /// Whether the user must supply a secret for it, or for a part of it.
    pub fn holds_a_secret(&self) -> bool {
        (self.is_secret && self.value.as_ref().is_none_or(|value| value.contains('{')))
            || self.used_variables().any(|(_, variable)| variable.is_secret)
    }

    pub fn is_needed(&self) -> bool {
        self.is_required || self.used_variables().any(|(_, variable)| variable.is_required)
    }
}
