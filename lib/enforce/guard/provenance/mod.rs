//! Whose text is in a call's arguments.
//!
//! Guards share fingerprints of their results, never the text, through the user's run folder. Each
//! server has files of its own there, so one that floods pushes out only its own fingerprints.

mod grams;
mod index;
mod store;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasherDefault, Hasher};
use std::mem::take;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::base::input_limits::{KIB, MIB};
use crate::os::Locked;
use crate::policy::spec::Spec;
use grams::Passage;
pub use store::Source;
use store::Store;

/// How much of one result is fingerprinted.
const PRIVATE_RESULT_BYTES: usize = 8 * MIB;
const RESULT_BYTES: usize = 256 * KIB;
/// Past this, it pays to see first whether any other server has stored anything.
const SHORT_ARGUMENT_BYTES: usize = 16 * KIB;
/// Arguments are compared this many fingerprints at a time, which bounds the memory.
const BATCH: usize = 1 << 20;
/// This many are looked up in the index together.
const LOOKUPS: usize = 256;

pub struct Provenance {
    own: Source,
    /// Opened at the first passage, which many sessions never see.
    store: Mutex<Option<Arc<Store>>>,
}

/// The passages of one result.
pub struct Recording {
    passages: Vec<Passage>,
    room: usize,
}

impl Recording {
    pub fn add(&mut self, text: &str) {
        let end = (0..=text.len().min(self.room)).rfind(|end| text.is_char_boundary(*end));
        let taken = &text[..end.unwrap_or(0)];
        if let Some(passage) = Passage::of(taken) {
            self.room -= taken.len();
            self.passages.push(passage);
        }
    }
}

impl Provenance {
    pub fn new(spec: &Spec) -> Self {
        let own = Source {
            server: spec.name().to_string(),
            config: spec.places.config_id(),
            is_private: spec.entry.private,
        };
        Self { own, store: Mutex::default() }
    }

    fn store(&self) -> Result<Arc<Store>> {
        let mut kept = self.store.locked();
        match kept.as_ref().filter(|store| store.index.is_current()) {
            Some(store) => Ok(Arc::clone(store)),
            None => Ok(Arc::clone(kept.insert(Arc::new(Store::open()?)))),
        }
    }

    pub fn recording(&self) -> Recording {
        Recording {
            passages: Vec::new(),
            room: if self.own.is_private { PRIVATE_RESULT_BYTES } else { RESULT_BYTES },
        }
    }

    pub fn record(&self, recording: &Recording) -> Result<()> {
        if recording.passages.is_empty() {
            return Ok(());
        }
        loop {
            let store = self.store()?;
            let passages = recording.passages.iter();
            let fingerprints: Vec<_> =
                passages.flat_map(|passage| passage.stored_fingerprints(&store.key)).collect();
            if store.append(&self.own, &fingerprints)? {
                return Ok(());
            }
        }
    }

    /// The other servers that any of these strings was copied from.
    pub fn trace<'a>(&self, strings: impl Iterator<Item = Cow<'a, str>>) -> Result<Vec<Source>> {
        let mut passages = strings.flat_map(|text| Passage::of_argument(&text)).peekable();
        if passages.peek().is_none() {
            return Ok(Vec::new());
        }
        let store = self.store()?;
        let mut sources = Vec::new();
        let (mut batch, mut owners) = (Batch::default(), BTreeSet::new());
        // The index only narrows the search: the segments of the owners that it names decide.
        let mut confirm = |batch: Batch, owners: BTreeSet<_>| -> Result<()> {
            let is_suspect = |source: &Source| {
                owners.contains(&source.owner()) && !source.is_same_server(&self.own)
            };
            for segment in store.segments(is_suspect)? {
                if !sources.contains(&segment.source)
                    && segment.fingerprints()?.any(|stored| batch.contains(&stored))
                {
                    sources.push(segment.source);
                }
            }
            Ok(())
        };
        let (mut bytes, mut has_others) = (0, false);
        for passage in passages {
            bytes += passage.len();
            if bytes > SHORT_ARGUMENT_BYTES && !has_others {
                has_others =
                    !store.segments(|source| !source.is_same_server(&self.own))?.is_empty();
                if !has_others {
                    return Ok(Vec::new());
                }
            }
            let mut fingerprints = passage.all_fingerprints(&store.key).peekable();
            while fingerprints.peek().is_some() {
                let some = Vec::from_iter(fingerprints.by_ref().take(LOOKUPS));
                for (fingerprint, owner) in store.index.owners(&some) {
                    owners.insert(owner);
                    batch.insert(fingerprint);
                }
                if batch.len() >= BATCH {
                    confirm(take(&mut batch), take(&mut owners))?;
                }
            }
        }
        if !batch.is_empty() {
            confirm(batch, owners)?;
        }
        sources.sort_by(|a, b| a.server.cmp(&b.server));
        Ok(sources)
    }

    pub fn issue_marker(&self, class: &str) -> Result<()> {
        self.store()?.issue_marker(class)
    }

    /// Their classes, from any session of this user: text that one server gave may be written by
    /// another.
    pub fn issued_markers(&self) -> Result<Vec<String>> {
        self.store()?.issued_markers()
    }
}

type Batch = HashSet<u64, BuildHasherDefault<Identity>>;

/// A fingerprint is a hash already.
#[derive(Default)]
struct Identity(u64);

impl Hasher for Identity {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, byte| hash << 8 | u64::from(*byte));
    }

    fn write_u64(&mut self, fingerprint: u64) {
        self.0 = fingerprint;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
