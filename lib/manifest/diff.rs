//! What differs between two manifests, or two other JSON values, by item and path.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::{Kind, Manifest, words};
use crate::json::{Json, quote};
use crate::text::{excerpt, one_line};

/// Of a value that was added or removed, text shows this many characters. JSON shows all.
const SHOWN_CHARACTERS: usize = 1200;
const SHOWN_ITEMS: usize = 5;

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// `added`, `removed` or `changed`.
    pub change: &'static str,
    /// Every item that changed in just this way.
    pub items: Vec<String>,
    /// Inside the item; empty for the whole of it.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Json>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Diff(pub Vec<Change>);

impl Diff {
    pub fn of_manifests(old: &Manifest, new: &Manifest) -> Self {
        let instructions = [old, new].map(|side| side.instructions.clone().map(Json::String));
        let mut walk = Walk::default();
        walk.compare(
            "instructions",
            String::new(),
            instructions[0].as_ref(),
            instructions[1].as_ref(),
        );
        for kind in Kind::ALL {
            let names: BTreeSet<_> =
                old.items(kind).chain(new.items(kind)).map(|(name, _)| name).collect();
            for name in names {
                walk.compare(
                    &kind.label(name),
                    String::new(),
                    old.item(kind, name),
                    new.item(kind, name),
                );
            }
        }
        Self(walk.changes)
    }

    pub fn of_values(item: &str, old: &Json, new: &Json) -> Self {
        let mut walk = Walk::default();
        walk.compare(item, String::new(), Some(old), Some(new));
        Self(walk.changes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The items that changed, each once.
    pub fn items(&self) -> BTreeSet<&str> {
        self.0.iter().flat_map(|change| &change.items).map(String::as_str).collect()
    }
}

#[derive(Default)]
struct Walk<'a> {
    changes: Vec<Change>,
    seen: BTreeMap<(String, Option<&'a Json>, Option<&'a Json>), usize>,
}

impl<'a> Walk<'a> {
    fn compare(&mut self, item: &str, path: String, old: Option<&'a Json>, new: Option<&'a Json>) {
        let has_objects = |items: &[Json]| items.iter().any(|item| matches!(item, Json::Object(_)));
        match (old, new) {
            _ if old == new => {}
            (Some(Json::Object(old)), Some(Json::Object(new))) => {
                for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                    self.compare(item, step_into(&path, key), old.get(key), new.get(key));
                }
            }
            (Some(Json::List(old)), Some(Json::List(new)))
                if has_objects(old) || has_objects(new) =>
            {
                for index in 0..old.len().max(new.len()) {
                    self.compare(item, format!("{path}[{index}]"), old.get(index), new.get(index));
                }
            }
            _ => {
                let next = self.changes.len();
                let index = *self.seen.entry((path.clone(), old, new)).or_insert(next);
                if index == next {
                    let change = match (old, new) {
                        (None, _) => "added",
                        (_, None) => "removed",
                        _ => "changed",
                    };
                    let (old, new) = (old.cloned(), new.cloned());
                    self.changes.push(Change { change, items: Vec::new(), path, old, new });
                }
                self.changes[index].items.push(item.to_owned());
            }
        }
    }
}

fn step_into(path: &str, key: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "$_-".contains(c);
    match path {
        _ if key.is_empty() || !key.chars().all(is_plain) => format!("{path}[{}]", quote(key)),
        "" => key.to_owned(),
        _ => format!("{path}.{key}"),
    }
}

impl Change {
    /// Which items changed where, on one line.
    pub fn heading(&self) -> String {
        let names: Vec<_> = self.items.iter().take(SHOWN_ITEMS).map(|item| excerpt(item)).collect();
        let items = match self.items.len() {
            1 => names.concat(),
            all @ ..=SHOWN_ITEMS => format!("{all} items ({})", names.join(", ")),
            all => format!("{all} items ({}, …)", names.join(", ")),
        };
        format!("{} {items} {}", self.change, one_line(&self.path)).trim_end().to_owned()
    }

    /// How it changed, on one line. A whole item that was removed needs no more words.
    pub fn detail(&self) -> Option<String> {
        match (&self.old, &self.new) {
            (Some(Json::String(old)), Some(Json::String(new))) => Some(words::compare(old, new)),
            (Some(old), Some(new)) => Some(words::compare(&spaced(old), &spaced(new))),
            (Some(_), None) if self.path.is_empty() => None,
            (Some(old), None) => Some(format!("[-{}-]", shortened(old))),
            (None, new) => new.as_ref().map(|new| format!("{{+{}+}}", shortened(new))),
        }
    }
}

/// A list with each item a word of its own.
fn spaced(value: &Json) -> String {
    match value {
        Json::List(items) => {
            format!("[ {} ]", items.iter().map(Json::to_string).collect::<Vec<_>>().join(" "))
        }
        other => other.to_string(),
    }
}

fn shortened(value: &Json) -> String {
    let text = value.to_string();
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!(
            "{} … and {} more bytes, which --format json shows",
            one_line(&text[..end]),
            text.len() - end
        ),
        None => one_line(&text).into_owned(),
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for change in &self.0 {
            writeln!(f, "  {}", change.heading())?;
            if let Some(detail) = change.detail() {
                writeln!(f, "      {detail}")?;
            }
        }
        Ok(())
    }
}
