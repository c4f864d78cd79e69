//! The fields of an object, sorted by key.
//!
//! A `BTreeMap` takes over 600 bytes for a single field, and a schema is mostly small objects.

use std::{iter, slice};

use anyhow::{Result, bail};

use super::Json;
use crate::base::text::excerpt;

type Field = (String, Json);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fields(Vec<Field>);

impl Fields {
    pub(super) fn new(mut fields: Vec<Field>) -> Result<Self> {
        fields.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        if let Some(twins) = fields.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            bail!("the key `{}` stands twice in one object", excerpt(&twins[0].0));
        }
        Ok(Self(fields))
    }

    fn find(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(known, _)| known.as_str().cmp(key))
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.find(key).ok().map(|at| &self.0[at].1)
    }

    pub fn insert(&mut self, key: String, value: Json) {
        match self.find(&key) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (key, value)),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        self.find(key).ok().map(|at| self.0.remove(at).1)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &Json) -> bool) {
        self.0.retain(|(key, value)| keep(key, value));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut Json)> {
        self.0.iter_mut().map(|(key, value)| (key.as_str(), value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Json> {
        self.0.iter().map(|(_, value)| value)
    }
}

impl<'a> IntoIterator for &'a Fields {
    type Item = (&'a String, &'a Json);
    type IntoIter = iter::Map<slice::Iter<'a, Field>, fn(&'a Field) -> Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter().map(|(key, value)| (key, value))
    }
}
