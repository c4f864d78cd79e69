//! Choosing a name for a new credential.

use anyhow::{Context, Result};
use secrecy::{ExposeSecret, SecretString};

use super::sources::readable_values;
use crate::base::places::Places;
use crate::policy::config::{Config, Credential, Name};

/// The longest generated name, leaving space for a number within the limit of 64.
const LONGEST_STEM: usize = 60;

/// The valid, unused name that is closest to `wanted`.
pub fn free_name(wanted: &str, is_taken: impl Fn(&Name) -> bool) -> Result<Name> {
    let words = wanted.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let stem = match joined.trim_start_matches(['-', '_', '.']) {
        "" => "server",
        stem => &stem[..stem.len().min(LONGEST_STEM)],
    };
    let numbered = (2..1000).map(|number| format!("{stem}-{number}"));
    let mut names = [stem.to_owned()].into_iter().chain(numbered).flat_map(|name| name.parse());
    names.find(|name| !is_taken(name)).with_context(|| format!("too many are named like `{stem}`"))
}

/// Whether the config uses this name, or storing `value` under it would replace another.
pub fn is_taken(
    places: &Places,
    config: &Config,
    name: &Name,
    value: Option<&SecretString>,
) -> bool {
    let is_same = |other: &Name| other.as_str().eq_ignore_ascii_case(name.as_str());
    // All configs share the store, so it may hold this name even if this config does not.
    let stored = Credential { name: name.clone(), class: None, source: None, command: Vec::new() };
    let would_replace = |new: &SecretString| match readable_values(places, &stored) {
        Ok(old) => old.iter().any(|old| old.expose_secret() != new.expose_secret()),
        Err(_) => true,
    };
    config.credentials.iter().any(|it| is_same(&it.name) || is_same(it.class()))
        || config.bindings.iter().any(|binding| is_same(&binding.class))
        || value.is_some_and(would_replace)
}
