//! What differs between two manifests, or two other JSON values, by item and path.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::{Kind, Manifest, words};
use crate::base::json::{Json, quote};
use crate::base::text::{excerpt, one_line};

/// How many characters of an added or removed value the text report shows. JSON shows all.
const SHOWN_CHARACTERS: usize = 1200;
const SHOWN_ITEMS: usize = 5;
/// Limits on a diff's size. Each change copies its item's name and path, so a server could make a
/// diff far larger than both manifests. Past these limits, a value is shown whole.
const MOST_STEPS: usize = 100_000;
const LONGEST_PLACE: usize = 400;
/// The time allowed for word-by-word comparison: in total, and for one change.
const TIME_BUDGET: Duration = Duration::from_secs(1);
const PATIENCE_FOR_ONE: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// `added`, `removed` or `changed`.
    pub change: &'static str,
    /// Every item that changed in just this way.
    pub items: Vec<String>,
    /// The path inside the item, or empty for the whole item.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Json>,
    #[serde(skip)]
    timeout: Duration,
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
        walk.finish()
    }

    pub fn of_values(item: &str, old: &Json, new: &Json) -> Self {
        let mut walk = Walk::default();
        walk.compare(item, String::new(), Some(old), Some(new));
        walk.finish()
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
    seen: BTreeMap<Part<'a>, usize>,
    steps: usize,
}

/// A path, with what each side has there.
type Part<'a> = (String, Option<&'a Json>, Option<&'a Json>);

impl<'a> Walk<'a> {
    fn finish(mut self) -> Diff {
        let share = PATIENCE_FOR_ONE.min(TIME_BUDGET / self.changes.len().max(1) as u32);
        self.changes.iter_mut().for_each(|change| change.timeout = share);
        Diff(self.changes)
    }

    fn compare(&mut self, item: &str, path: String, old: Option<&'a Json>, new: Option<&'a Json>) {
        if old == new {
            return;
        }
        let is_near = item.len() + path.len() <= LONGEST_PLACE;
        let sides = old.zip(new).filter(|_| is_near);
        let room = MOST_STEPS - self.steps;
        match sides.and_then(|(old, new)| differing_parts(&path, old, new, room)) {
            Some(parts) => {
                self.steps += parts.len();
                parts.into_iter().for_each(|(path, old, new)| self.compare(item, path, old, new));
            }
            None => self.record(item, (path, old, new)),
        }
    }

    fn record(&mut self, item: &str, part: Part<'a>) {
        let next = self.changes.len();
        let index = *self.seen.entry(part.clone()).or_insert(next);
        if index == next {
            let (path, old, new) = part;
            let change = match (old, new) {
                (None, _) => "added",
                (_, None) => "removed",
                _ => "changed",
            };
            let (old, new) = (old.cloned(), new.cloned());
            self.changes.push(Change {
                change,
                items: Vec::new(),
                path,
                old,
                new,
                timeout: Duration::ZERO,
            });
        }
        self.changes[index].items.push(item.to_owned());
    }
}

/// The children in which two values differ. `None` means compare them whole, as when more than
/// `most` differ.
fn differing_parts<'a>(
    path: &str,
    old: &'a Json,
    new: &'a Json,
    most: usize,
) -> Option<Vec<Part<'a>>> {
    let has_objects = |items: &[Json]| items.iter().any(|item| matches!(item, Json::Object(_)));
    let parts: Vec<_> = match (old, new) {
        (Json::Object(old), Json::Object(new)) => {
            let added = new.keys().filter(|key| old.get(key).is_none());
            let differing = old.keys().filter(|key| old.get(key) != new.get(key)).chain(added);
            let keys: BTreeSet<_> = differing.take(most + 1).collect();
            keys.into_iter().map(|key| (step_into(path, key), old.get(key), new.get(key))).collect()
        }
        (Json::List(old), Json::List(new)) if has_objects(old) || has_objects(new) => {
            (0..old.len().max(new.len()))
                .filter(|index| old.get(*index) != new.get(*index))
                .take(most + 1)
                .map(|index| (format!("{path}[{index}]"), old.get(index), new.get(index)))
                .collect()
        }
        _ => return None,
    };
    (parts.len() <= most).then_some(parts)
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
            (Some(Json::String(old)), Some(Json::String(new))) => {
                Some(words::compare(old, new, self.timeout))
            }
            (Some(old), Some(new)) => {
                Some(words::compare(&spaced(old), &spaced(new), self.timeout))
            }
            (Some(_), None) if self.path.is_empty() => None,
            (Some(old), None) => Some(format!("[-{}-]", shortened(old))),
            (None, new) => new.as_ref().map(|new| format!("{{+{}+}}", shortened(new))),
        }
    }
}

/// Renders a value, with spaces between a list's items so that each is compared as a word.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_changes_share_the_time_for_comparing_words() {
        let texts = |word: &str| {
            let items: Vec<_> = (0..500).map(|n| format!(r#"{{"a": "{word} {n}"}}"#)).collect();
            Json::parse(&format!("[{}]", items.join(","))).unwrap()
        };
        let diff = Diff::of_values("item", &texts("ebb"), &texts("flood"));
        assert_eq!(diff.0.iter().map(|change| change.timeout).sum::<Duration>(), TIME_BUDGET);
    }

    #[test]
    fn a_long_key_is_not_copied_into_a_change_for_each_part_below_it() {
        let below_long_key = |inner: &str| {
            Json::parse(&format!(r#"{{"{}": [{{}}{inner}]}}"#, "k".repeat(10_000))).unwrap()
        };
        let (old, new) = (below_long_key(""), below_long_key(&",0".repeat(1_000)));
        assert_eq!(Diff::of_values("item", &old, &new).0.len(), 1);
    }

    #[test]
    fn a_list_that_changed_in_countless_places_is_one_change() {
        let list = |length| Json::List(vec![Json::Object(Default::default()); length]);
        assert_eq!(Diff::of_values("item", &list(1), &list(3)).0.len(), 2);
        assert_eq!(Diff::of_values("item", &list(1), &list(MOST_STEPS + 2)).0.len(), 1);
    }
}
