//! Whose text is in a call's arguments.
//!
//! Guards share fingerprints of their results, never the text, through the user's run folder. Each
//! server has files of its own there, so one that floods pushes out only its own fingerprints.

mod grams;
mod store;

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::OnceLock;

use anyhow::Result;

use crate::base::input_limits::{KIB, MIB};
use crate::policy::spec::Spec;
use grams::Passage;
pub use store::Source;
use store::Store;

/// How much of one result is fingerprinted.
const PRIVATE_RESULT_BYTES: usize = 8 * MIB;
const RESULT_BYTES: usize = 256 * KIB;
/// Arguments are compared this many fingerprints at a time, which bounds the memory.
const BATCH: usize = 1 << 20;

pub struct Provenance {
    own: Source,
    /// Opened at the first passage, which many sessions never see.
    store: OnceLock<Store>,
}

/// The passages of one result.
pub struct Recording {
    passages: Vec<Passage>,
    room: usize,
}

impl Recording {
    pub fn add(&mut self, text: &str) {
        let taken = &text.as_bytes()[..text.len().min(self.room)];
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
        Self { own, store: OnceLock::new() }
    }

    fn store(&self) -> Result<&Store> {
        if let Some(store) = self.store.get() {
            return Ok(store);
        }
        let store = Store::open()?;
        Ok(self.store.get_or_init(|| store))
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
        let store = self.store()?;
        let fingerprints =
            recording.passages.iter().flat_map(|passage| passage.stored_fingerprints(&store.key));
        store.append(&self.own, fingerprints)
    }

    /// The other servers that any of these strings was copied from.
    pub fn trace<'a>(&self, strings: impl Iterator<Item = Cow<'a, str>>) -> Result<Vec<Source>> {
        let mut passages = strings.flat_map(|text| Passage::of_argument(&text)).peekable();
        if passages.peek().is_none() {
            return Ok(Vec::new());
        }
        let store = self.store()?;
        let mut segments = store.segments()?;
        segments.retain(|segment| !segment.source.is_same_server(&self.own));
        if segments.is_empty() {
            return Ok(Vec::new());
        }
        let passages: Vec<_> = passages.collect();
        let mut fingerprints =
            passages.iter().flat_map(|passage| passage.all_fingerprints(&store.key)).peekable();
        let mut sources = Vec::new();
        while fingerprints.peek().is_some() {
            let batch: HashSet<u64, BuildHasherDefault<Identity>> =
                fingerprints.by_ref().take(BATCH).collect();
            for segment in &segments {
                if !sources.contains(&segment.source)
                    && segment.any(|stored| batch.contains(&stored))?
                {
                    sources.push(segment.source.clone());
                }
            }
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
