//! Pinning a draft and writing it into the config, with its credentials and bindings.

use anyhow::Result;
use secrecy::SecretString;

use super::stand_ins::Judge;
use super::translate::{Draft, ImportedKey, Origin};
use crate::enforce::code::{self, Pull};
use crate::enforce::credentials;
pub use crate::enforce::credentials::free_name;
use crate::policy::config::{
    self, Credential, CredentialSource, CredentialUse, Entry, Name, Position, Source, entries,
    references,
};
use crate::policy::spec::Catalog;
use crate::tools::trust::record::EditLock;
use crate::tools::trust::{defaults, hints, proposal, remove, repair};
use crate::tools::{catalog, diagnose, images};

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
        let judge = Judge::of(&draft);
        let Draft { entry, package, image, keys, notes } = draft;
        let mut admission = Self { entry, notes, credentials: Vec::new(), values: Vec::new() };
        let entry = &mut admission.entry;
        if entry.url.is_none() && !entry.disabled {
            diagnose::check_mounts(&catalog.spec_of(entry.clone())?)?;
        }
        if let Some(package) = package {
            admission.notes.extend(code::fit_package(&catalog.places, entry, &package)?);
        }
        repair::fix_hash_seed(entry);
        let engine = entry.engine.unwrap_or_default();
        entry.image = image.map(|image| images::pull_image(engine, &image)).transpose()?;
        remove::check_inherits_nothing(&catalog.places, entry)?;
        keys.into_iter().try_for_each(|key| admission.add_key(key, &judge, catalog))?;
        if let Some(profile) = catalog::recognise(&admission.entry.source().to_string()) {
            admission.notes.extend(profile.equip(&mut admission.entry, true));
            admission.entry.tools.extend(profile.tools_for_import());
        }
        let added = hints::complete(&mut admission.entry);
        let profile = catalog::recognise(&admission.entry.source().to_string());
        let has_moved_data =
            profile.is_some_and(|it| it.writes) && added.iter().any(|it| it.contains("${home}"));
        admission.notes.extend(added);
        if has_moved_data {
            admission.notes.push("what it has kept beside its old code is not copied".to_owned());
        }
        defaults::fit_to_user(&mut admission.entry, &catalog.places);
        let entry = &admission.entry;
        config::check_entry(entry, &admission.credentials)?;
        crate::policy::suffixes::check(&catalog.spec_of(entry.clone())?)?;
        if matches!(entry.source(), Source::Folder(_) | Source::Program(_)) && !entry.disabled {
            // This records where the user's shell finds the program, for a client's bare PATH.
            proposal::pull(&catalog.spec_of(entry.clone())?, Pull::ForThisShell)?;
        }
        Ok(admission)
    }

    fn add_key(&mut self, key: ImportedKey, judge: &Judge, catalog: &Catalog) -> Result<()> {
        let ImportedKey { position, origin } = key;
        let is_offered = matches!(origin, Origin::Offered(_));
        let as_file = matches!(origin, Origin::File(_));
        let (source, value) = match origin {
            Origin::Literal(value) | Origin::Offered(value) => (None, Some(value)),
            Origin::Reference(source) => (Some(source), None),
            Origin::File(path) => (Some(CredentialSource::File(path)), None),
        };
        let place = match &position {
            Position::Env(name) | Position::Header(name) | Position::Query(name) => name,
            Position::Inline => "key",
            _ => "token",
        };
        let stem = format!("{}-{}", self.entry.name, place.to_lowercase().replace(['_', '.'], "-"));
        let named =
            |name| Credential { name, class: None, source: source.clone(), command: vec![] };
        let name = free_name(&stem, |name| {
            self.credentials.iter().any(|it| it.name.as_str().eq_ignore_ascii_case(name.as_str()))
                || credentials::is_taken(&catalog.places, &catalog.config, name, value.as_ref())
        })?;
        let note = match &source {
            None => format!("its key at {position} goes into the store, as `{name}`"),
            Some(CredentialSource::Env(variable)) => {
                format!("its key at {position} is read from {variable}, which approval needs too")
            }
            Some(source) if as_file => {
                format!("it gets a copy of the key in {source}, and none of the files beside it")
            }
            Some(source) => format!("its key at {position} is read from {source}"),
        };
        let index = references::to(self.entry.credentials.len());
        self.entry.rewrite_references(|word| word.replace(&index, &references::to(&name)));
        let mut used = CredentialUse { name: name.clone(), position, stand_in: false, as_file };
        let current = match &source {
            Some(CredentialSource::Env(variable)) => std::env::var(variable).ok().map(Into::into),
            _ => value.clone(),
        };
        let current = current.as_ref().map(secrecy::ExposeSecret::expose_secret);
        let obstacle = judge.obstacle(&self.entry, &used, current);
        if let Some(why) = obstacle.filter(|_| is_offered) {
            let position = used.position;
            self.notes.push(format!("it gets no key at {position} after all, since {why}"));
            return Ok(());
        }
        self.notes.push(note);
        match obstacle {
            _ if self.entry.url.is_some() || as_file => {}
            Some(why) => {
                self.notes.push(format!("it gets `{name}` itself, not a stand-in, since {why}"));
            }
            None => used.stand_in = true,
        }
        self.credentials.push(named(name.clone()));
        self.values.extend(value.map(|value| (name.clone(), value)));
        self.entry.credentials.push(used);
        Ok(())
    }

    pub fn write(&self, catalog: &Catalog) -> Result<()> {
        let (entry, places) = (&self.entry, &catalog.places);
        let _turn = EditLock::acquire(places)?;
        config::edit(&places.config, |document| {
            for credential in &self.credentials {
                credentials::declare(document, credential)?;
            }
            let profile = catalog::recognise(&entry.source().to_string());
            for used in &entry.credentials {
                let mut bindings = credentials::default_bindings(&used.name, used, &entry.hosts());
                if let Some(key) = profile.and_then(|it| it.key(&used.position)) {
                    key.fit(&mut bindings);
                }
                for binding in bindings {
                    credentials::grant(document, &binding)?;
                }
            }
            entries::append(document, entry)?;
            self.values.iter().try_for_each(|(name, value)| credentials::save(places, name, value))
        })
    }
}
