//! Pinning a draft and writing it into the config, with its credentials and bindings.

use anyhow::{Context, Result};
use secrecy::{ExposeSecret, SecretString};

use super::translate::{Draft, ImportedKey, Origin};
use crate::enforce::code::{self, Pull};
use crate::enforce::credentials;
use crate::policy::config::{
    self, Binding, Credential, CredentialSource, CredentialUse, Entry, Name, Position, Source,
    entries,
};
use crate::policy::spec::Catalog;
use crate::tools::trust::record::EditLock;
use crate::tools::trust::{hints, proposal, remove};
use crate::tools::{diagnose, images};

/// The longest generated name, leaving space for a number within the limit of 64.
const LONGEST_STEM: usize = 60;

/// An entry that has passed every check, with what must be written beside it.
pub struct Admission {
    pub entry: Entry,
    pub notes: Vec<String>,
    credentials: Vec<Credential>,
    values: Vec<(Name, SecretString)>,
}

impl Admission {
    /// Resolves the package's version or pulls the image. No code of the server runs.
    pub fn of(draft: Draft, catalog: &Catalog) -> Result<Self> {
        let Draft { entry, package, image, keys, notes } = draft;
        let mut admission = Self { entry, notes, credentials: Vec::new(), values: Vec::new() };
        let entry = &mut admission.entry;
        if entry.url.is_none() && !entry.disabled {
            diagnose::check_mounts(&catalog.spec_of(entry.clone())?)?;
        }
        entry.package = package.map(|it| code::exact_package(&catalog.places, &it)).transpose()?;
        let engine = entry.engine.unwrap_or_default();
        entry.image = image.map(|image| images::pull_image(engine, &image)).transpose()?;
        remove::check_inherits_nothing(&catalog.places, entry)?;
        let added = hints::complete(entry);
        if !added.is_empty() {
            admission.notes.extend(added);
            admission.notes.push("what it has kept beside its old code is not copied".to_owned());
        }
        keys.into_iter().try_for_each(|key| admission.add_key(key, catalog))?;
        let entry = &admission.entry;
        config::check_entry(entry, &admission.credentials)?;
        if matches!(entry.source(), Source::Folder(_) | Source::Program(_)) && !entry.disabled {
            // This records where the user's shell finds the program, for a client's bare PATH.
            proposal::pull(&catalog.spec_of(entry.clone())?, Pull::ForThisShell)?;
        }
        Ok(admission)
    }

    fn add_key(&mut self, key: ImportedKey, catalog: &Catalog) -> Result<()> {
        let ImportedKey { position, origin, stand_in } = key;
        let (source, value) = match origin {
            Origin::Literal(value) => (None, Some(value)),
            Origin::Reference(source) => (Some(source), None),
        };
        let place = match &position {
            Position::Env(name) | Position::Header(name) | Position::Query(name) => name,
            Position::Bearer | Position::Argument => "token",
        };
        let stem = format!("{}-{}", self.entry.name, place.to_lowercase().replace('_', "-"));
        let named =
            |name| Credential { name, class: None, source: source.clone(), command: vec![] };
        let name = free_name(&stem, |name| {
            let is_same = |other: &Name| other.as_str().eq_ignore_ascii_case(name.as_str());
            let mut declared = catalog.config.credentials.iter().chain(&self.credentials);
            // All configs share the store, so it may hold this name even if this config does not.
            let stored = credentials::fetch(&catalog.places, &named(name.clone())).ok();
            declared.any(|it| is_same(&it.name) || is_same(it.class()))
                || catalog.config.bindings.iter().any(|binding| is_same(&binding.class))
                || (value.is_some()
                    && credentials::readable_values(&catalog.places, &named(name.clone())).is_err())
                || stored
                    .zip(value.as_ref())
                    .is_some_and(|(old, new)| old.expose_secret() != new.expose_secret())
        })?;
        self.notes.push(match &source {
            None => format!("its key at {position} goes into the store, as `{name}`"),
            Some(CredentialSource::Env(variable)) => {
                format!("its key at {position} is read from {variable}, which approval needs too")
            }
            Some(source) => format!("its key at {position} is read from {source}"),
        });
        self.credentials.push(named(name.clone()));
        self.values.extend(value.map(|value| (name.clone(), value)));
        self.entry.credentials.push(CredentialUse { name, position, stand_in });
        Ok(())
    }

    pub fn write(&self, catalog: &Catalog) -> Result<()> {
        let (entry, places) = (&self.entry, &catalog.places);
        let _turn = EditLock::acquire(places)?;
        config::edit(&places.config, |document| {
            for credential in &self.credentials {
                credentials::declare(document, credential)?;
            }
            for CredentialUse { name, position, .. } in &entry.credentials {
                for host in entry.hosts() {
                    let (class, positions) = (name.clone(), vec![position.clone()]);
                    let methods = vec!["*".to_owned()];
                    credentials::grant(document, &Binding { class, host, positions, methods })?;
                }
            }
            entries::append(document, entry)?;
            self.values.iter().try_for_each(|(name, value)| credentials::save(places, name, value))
        })
    }
}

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
