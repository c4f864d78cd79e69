//! Telling a new kind of attempt from a repeat, so that a flood of repeats hides nothing.

use std::collections::HashSet;
use std::hash::BuildHasher;

use crate::policy::events::Event;

/// Past this many all are forgotten, which bounds the memory and only makes more of them new.
const REMEMBERED: usize = 100_000;

#[derive(Default)]
pub struct Seen(HashSet<u64>);

impl Seen {
    /// Whether this is the first attempt with its destination and outcome.
    pub fn is_new(&mut self, event: &Event) -> bool {
        let hasher = self.0.hasher();
        let hash = match event {
            Event::Egress { host, port, allowed, reason, .. } => {
                hasher.hash_one((host, port, allowed, reason))
            }
            Event::BindingChecked { class, host, position, allowed, .. } => {
                hasher.hash_one((class, host, position, allowed))
            }
            _ => return true,
        };
        if self.0.len() == REMEMBERED {
            self.0.clear();
        }
        self.0.insert(hash)
    }
}
