//! The secrets that a guard watches for.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use secrecy::{ExposeSecret, SecretString};

use crate::base::files::Stamp;
use crate::base::places::Places;
use crate::base::secrets::{SHORTEST_VALUE, Scanner};
use crate::enforce::credentials;
use crate::os::Locked;
use crate::policy::config::{Credential, CredentialSource, Name};
use crate::policy::spec::Spec;

/// Every configured credential that can be read without running a program, and this server's own
/// wherever they come from. A value that is rotated during the session is added, and the old one kept.
pub struct SecretIndex {
    places: Places,
    learned: Mutex<Learned>,
}

#[derive(Default)]
struct Learned {
    credentials: Vec<Credential>,
    /// The files and folders that change when a value does.
    watched: Vec<PathBuf>,
    values: Vec<(Name, SecretString)>,
    scanner: Option<Arc<Scanner>>,
    /// Of the watched paths, when the values were last read.
    stamps: Option<Vec<Option<Stamp>>>,
    /// What could not be read then, and why.
    gaps: Vec<String>,
}

impl SecretIndex {
    pub fn new(spec: &Spec) -> Self {
        let known = Self { places: spec.places.clone(), learned: Mutex::default() };
        known.follow(spec);
        known
    }

    /// Watches for the credentials of `spec` from now on. Values that were learned are kept.
    pub fn follow(&self, spec: &Spec) {
        let changes_with = |credential: &Credential| match &credential.source {
            Some(CredentialSource::File(path)) => spec.places.configured_path(path).ok(),
            Some(CredentialSource::Env(_) | CredentialSource::Keychain) => None,
            None | Some(CredentialSource::Store | CredentialSource::OAuth) => {
                Some(spec.places.secrets())
            }
        };
        let mut watched: Vec<_> = spec.credentials.iter().filter_map(changes_with).collect();
        watched.sort();
        watched.dedup();
        let mut learned = self.learned.locked();
        (learned.credentials, learned.watched, learned.stamps) =
            (spec.credentials.clone(), watched, None);
    }

    /// Fetches the credentials that this server is given, and names those too short to search for.
    pub fn learn_own(&self, spec: &Spec) -> Result<Vec<Name>> {
        let mut too_short = Vec::new();
        for used in spec.entry.credential_uses() {
            let credential = spec.credential(&used.name)?;
            // A login is read from the store, which the step that uses it keeps fresh.
            if credential.source == Some(CredentialSource::OAuth) {
                continue;
            }
            let value = credentials::fetch(&self.places, credential)?;
            if value.expose_secret().len() < SHORTEST_VALUE {
                too_short.push(used.name);
            }
            self.learned.locked().add(credential.class().clone(), value);
        }
        Ok(too_short)
    }

    pub fn scanner(&self) -> Result<Arc<Scanner>> {
        let mut learned = self.learned.locked();
        let stamps: Vec<_> = learned.watched.iter().map(|path| Stamp::of(path)).collect();
        // A cause such as a file's mode can be mended without any change to what is watched.
        if learned.stamps.as_ref() != Some(&stamps) || !learned.gaps.is_empty() {
            (learned.stamps, learned.gaps) = (Some(stamps), Vec::new());
            for credential in &learned.credentials.clone() {
                match credentials::readable_values(&self.places, credential) {
                    Ok(values) => {
                        values
                            .into_iter()
                            .for_each(|it| learned.add(credential.class().clone(), it));
                    }
                    Err(error) => learned.gaps.push(format!("{error:#}")),
                }
            }
        }
        if let Some(scanner) = &learned.scanner {
            return Ok(Arc::clone(scanner));
        }
        let values =
            learned.values.iter().map(|(class, value)| (class.as_str(), value.expose_secret()));
        let scanner = Arc::new(Scanner::new(values)?);
        learned.scanner = Some(Arc::clone(&scanner));
        Ok(scanner)
    }

    /// What the last scanner lacks. That stops no call: the server that is given such a credential
    /// fails when it asks for it, and no other is given it.
    pub fn gaps(&self) -> Vec<String> {
        self.learned.locked().gaps.clone()
    }

    /// For text that goes to the person or the log.
    pub fn hide(&self, text: &str) -> String {
        self.hide_from(text, 0)
    }

    /// The same for the text from `start` on, where the cut may go through a secret.
    pub fn hide_from(&self, text: &str, start: usize) -> String {
        self.scanner().map_or_else(
            |error| format!("[not shown: {error}]"),
            |scanner| scanner.hide_from(text, start),
        )
    }
}

impl Learned {
    fn add(&mut self, class: Name, value: SecretString) {
        if self.values.iter().all(|(_, known)| known.expose_secret() != value.expose_secret()) {
            self.values.push((class, value));
            self.scanner = None;
        }
    }
}
