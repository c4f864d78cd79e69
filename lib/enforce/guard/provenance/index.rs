//! A hash table, shared by all guards, that says which servers may have stored a fingerprint.
//!
//! It never misses one, and seldom names a server wrongly. The segments have the last word, so
//! nothing is ever removed from it: when it is full or old, a new one is built from them.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::os::shared_words::SharedWords;

/// The words before the slots: the number of slots, how many are used, and the hour of building.
const SLOTS: usize = 0;
const USED: usize = 1;
const HOUR: usize = 2;
const HEADER: usize = 3;
const FEWEST_SLOTS: usize = 1 << 14;
/// A slot holds an owner in these bits, and part of a fingerprint in the others. Zero is empty.
const OWNER_BITS: u32 = 0xfff;

/// A short hash of a server's name. Two servers may share one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner(u32);

impl Owner {
    pub fn of(server: &str, config: &str) -> Self {
        let bytes = server.bytes().chain(config.bytes());
        Self(bytes.fold(0, |hash, byte| (hash * 251 + u32::from(byte)) % OWNER_BITS) + 1)
    }
}

/// Anyone may read it at any time. A writer holds the lock on its folder.
pub struct Index {
    file: File,
    map: SharedWords,
}

impl Index {
    /// `None` if it is missing or damaged.
    pub fn open(path: &Path) -> Option<Self> {
        let file = File::options().read(true).write(true).open(path).ok()?;
        let map = SharedWords::map(&file).ok()?;
        let slots = map.words().len().checked_sub(HEADER).filter(|it| *it >= FEWEST_SLOTS)?;
        (map.words()[SLOTS].load(Relaxed) as usize == slots).then_some(Self { file, map })
    }

    /// Replaces the index at `path` with one that `fill` gives up to `entries` entries.
    pub fn build(
        path: &Path,
        entries: usize,
        hour: u32,
        fill: impl FnOnce(&Self) -> io::Result<()>,
    ) -> io::Result<Self> {
        let (draft, slots) = (path.with_extension("new"), FEWEST_SLOTS.max(2 * entries));
        let build = || {
            let mut options = File::options();
            options.read(true).write(true).create(true).truncate(true).mode(0o600);
            let mut file = options.open(&draft)?;
            io::copy(&mut io::repeat(0).take(4 * (HEADER + slots) as u64), &mut file)?;
            let index = Self { map: SharedWords::map(&file)?, file };
            index.map.words()[SLOTS].store(slots as u32, Relaxed);
            index.map.words()[HOUR].store(hour, Relaxed);
            fill(&index)?;
            fs::rename(&draft, path).map(|()| index)
        };
        build().inspect_err(|_| _ = fs::remove_file(&draft))
    }

    /// False once it has been replaced, removed or cut short.
    pub fn is_current(&self) -> bool {
        let bytes = 4 * self.map.words().len() as u64;
        self.file.metadata().is_ok_and(|status| status.nlink() > 0 && status.len() >= bytes)
    }

    /// A fuller table is slow to search, and one from yesterday is mostly expired entries.
    pub fn can_take(&self, entries: usize, hour: u32) -> bool {
        let [slots, used, built] = [SLOTS, USED, HOUR].map(|at| self.map.words()[at].load(Relaxed));
        used as usize + entries <= slots as usize / 4 * 3 && hour.abs_diff(built) <= 24
    }

    pub fn add(&self, owner: Owner, fingerprints: impl Iterator<Item = u64>) -> io::Result<()> {
        let used = &self.map.words()[USED];
        for fingerprint in fingerprints {
            let entry = fingerprint as u32 & !OWNER_BITS | owner.0;
            let is_place = |slot: &&AtomicU32| [0, entry].contains(&slot.load(Relaxed));
            let slot = self.probe(fingerprint).find(is_place);
            let slot = slot.ok_or_else(|| io::Error::other("the index is damaged"))?;
            if slot.load(Relaxed) == 0 {
                used.store(used.load(Relaxed) + 1, Relaxed);
                slot.store(entry, Release);
            }
        }
        Ok(())
    }

    /// Each of these fingerprints that may have been stored, with a server that may have stored it.
    pub fn owners<'a>(&'a self, fingerprints: &'a [u64]) -> impl Iterator<Item = (u64, Owner)> {
        // A large table is not in the processor's cache. Here the waits for it overlap.
        let slots = self.slots();
        let homes: Vec<_> = fingerprints.iter().map(|it| &slots[self.home(*it)]).collect();
        black_box(homes.iter().fold(0, |all, slot| all | slot.load(Relaxed)));
        fingerprints.iter().flat_map(|&fingerprint| {
            self.probe(fingerprint)
                .map(|slot| slot.load(Acquire))
                .take_while(|entry| *entry != 0)
                .filter(move |entry| (entry ^ fingerprint as u32) & !OWNER_BITS == 0)
                .map(move |entry| (fingerprint, Owner(entry & OWNER_BITS)))
        })
    }

    /// Every slot, starting at the fingerprint's own.
    fn probe(&self, fingerprint: u64) -> impl Iterator<Item = &AtomicU32> {
        let (before, after) = self.slots().split_at(self.home(fingerprint));
        after.iter().chain(before)
    }

    fn home(&self, fingerprint: u64) -> usize {
        (((fingerprint >> 32) * self.slots().len() as u64) >> 32) as usize
    }

    fn slots(&self) -> &[AtomicU32] {
        &self.map.words()[HEADER..]
    }
}
