//! One key, which is read again as it is used, so that a new value takes effect at once.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::shape;
use super::swaps::Swaps;
use crate::base::places::Places;
use crate::base::{digest, files};
use crate::enforce::egress::policy::KeyUse;
use crate::enforce::{consent, credentials};
use crate::os::Locked;
use crate::policy::config::{Credential, CredentialSource, Position};

/// How long a value is kept when reading it starts a program, which may ask the person.
const PROGRAM_INTERVAL: Duration = Duration::from_secs(60);
/// How long it is kept after a 401. It is not zero, since a server can provoke a 401 at will.
const DOUBTED_INTERVAL: Duration = Duration::from_secs(1);
const PAST_VALUES: usize = 16;
const SEED_BYTES: usize = 32;

pub struct Key {
    pub credential: Credential,
    pub position: Position,
    /// The stand-in in the server's environment.
    pub given: String,
    /// A hash of the scripts that its `command` names, from when consent was checked.
    scripts: String,
    history: Mutex<History>,
    /// Whether any request has got the key, or been signed with it.
    pub was_used: AtomicBool,
}

struct History {
    /// The newest is last. Each has a stand-in of its own length, to take its place in replies.
    values: Vec<(SecretString, String)>,
    read_at: Instant,
    keep_for: Duration,
    /// A failed read is cached too, so that a server cannot raise prompt after prompt.
    failure: Option<Error>,
}

impl Key {
    pub fn load(
        places: &Places,
        seed: &str,
        KeyUse { credential, position }: KeyUse,
    ) -> Result<Self> {
        let scripts = consent::script_hashes(places, &credential.command)?;
        let value = credentials::fetch(places, &credential)?;
        let given = stand_in_for(&credential, &value, seed)?;
        let values = vec![(value, given.clone())];
        let history =
            History { values, read_at: Instant::now(), keep_for: PROGRAM_INTERVAL, failure: None };
        Ok(Self {
            credential,
            position,
            given,
            scripts,
            history: Mutex::new(history),
            was_used: false.into(),
        })
    }

    /// Every text that stands for this key.
    pub fn stand_ins(&self) -> Vec<String> {
        let history = self.history.locked();
        let later =
            history.values.iter().map(|(_, stand_in)| stand_in).filter(|s| **s != self.given);
        [&self.given].into_iter().chain(later).cloned().collect()
    }

    pub fn value(&self, places: &Places) -> Result<SecretString> {
        let credential = &self.credential;
        let starts_program =
            !credential.command.is_empty() || credential.source == Some(CredentialSource::Keychain);
        let mut history = self.history.locked();
        if !starts_program || history.read_at.elapsed() >= history.keep_for {
            history.failure = self.read_again(places, &mut history.values).err();
            (history.read_at, history.keep_for) = (Instant::now(), PROGRAM_INTERVAL);
        }
        match &history.failure {
            Some(error) => bail!("{error:#}"),
            None => history.values.last().map(|(value, _)| value.clone()).context("no value"),
        }
    }

    fn read_again(&self, places: &Places, values: &mut Vec<(SecretString, String)>) -> Result<()> {
        let credential = &self.credential;
        ensure!(
            consent::script_hashes(places, &credential.command)? == self.scripts,
            "the script of the credential `{}` has changed, so it is not run; \
             approve the server again, and start a new session",
            credential.name
        );
        let value = credentials::fetch(places, credential)?;
        let known = values.iter().position(|(old, _)| old.expose_secret() == value.expose_secret());
        let stand_in = match known {
            Some(index) => values.remove(index).1,
            None => stand_in_for(credential, &value, &digest::random_hex::<SEED_BYTES>()?)?,
        };
        values.drain(..values.len().saturating_sub(PAST_VALUES));
        values.push((value, stand_in));
        Ok(())
    }

    /// Has the value read again soon.
    pub fn expire_soon(&self) {
        let mut history = self.history.locked();
        if history.failure.is_none() {
            history.keep_for = DOUBTED_INTERVAL;
        }
    }

    pub fn add_to(&self, swaps: &mut Swaps) {
        for (value, stand_in) in &self.history.locked().values {
            swaps.add_in_all_forms(value.expose_secret(), stand_in);
        }
    }
}

fn stand_in_for(credential: &Credential, value: &SecretString, seed: &str) -> Result<String> {
    shape::imitate(value.expose_secret(), &format!("{seed} {}", credential.name))
        .with_context(|| format!("credential `{}`", credential.name))
}

/// What makes a stand-in the same at each start. Some servers save their key when they first run,
/// and use the saved one from then on.
pub fn seed(places: &Places) -> Result<String> {
    // Where no seed can be kept, the stand-ins last for this start alone.
    let seed = saved_seed(places).or_else(|_| digest::random_hex::<SEED_BYTES>())?;
    Ok(seed + &places.config_id())
}

fn saved_seed(places: &Places) -> Result<String> {
    let folder = places.data_folder("stand-ins")?;
    let (_others_wait, file) = (files::lock_folder(&folder)?, folder.join("seed"));
    let saved = files::read_text(&file, 2 * SEED_BYTES)?;
    if let Some(seed) = saved.filter(|it| it.len() == 2 * SEED_BYTES) {
        return Ok(seed);
    }
    let seed = digest::random_hex::<SEED_BYTES>()?;
    files::replace(&file, seed.as_bytes(), 0o600).map(|()| seed)
}
