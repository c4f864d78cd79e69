//! Whether a value that fitted a schema still does once some of its strings are changed.
//!
//! This is no validator. It follows only the changes, and says no wherever it cannot be sure.

use std::borrow::Cow;

use crate::base::json::{self, Json};

/// A `$ref` can loop, and branches can multiply.
const MOST_STEPS: usize = 1_000_000;
const DEEPEST: usize = 256;
/// Of the values that changed, and those that hold them.
const MOST_CHANGES: usize = 200_000;
/// Looking up this much of a key or a reference counts as a step.
const BYTES_OF_A_STEP: usize = 16;

/// Keywords that can depend on any string below them.
const OPAQUE: &[&str] = &[
    "$dynamicRef",
    "const",
    "contains",
    "dependentSchemas",
    "enum",
    "format",
    "if",
    "not",
    "pattern",
    "patternProperties",
    "prefixItems",
    "unevaluatedItems",
    "unevaluatedProperties",
    "uniqueItems",
];

/// Keywords that a changed key can break, as when two keys become one marker.
const ON_KEYS: &[&str] = &[
    "additionalProperties",
    "dependencies",
    "dependentRequired",
    "minProperties",
    "properties",
    "propertyNames",
    "required",
];

/// `old` and `new` are JSON texts that differ only in strings, and in numbers that became strings.
pub fn still_fits(schema: &Json, old: &str, new: &str) -> bool {
    let pairs = json::tokens(old).zip(json::tokens(new)).map(|((old, _), (new, _))| (old, new));
    let mut both = Both { pairs, changes: 0 };
    match both.pairs.next().and_then(|first| both.change(first)) {
        _ if both.changes > MOST_CHANGES => false,
        Some(change) => Walk { root: schema, steps: 0 }.fits(schema, &change, 0),
        None => true,
    }
}

/// How a value changed. What stayed the same is left out, so a large result takes no memory.
enum Change<'a> {
    /// With its new length in characters.
    Text(usize),
    Items(Vec<Change<'a>>),
    Values(Vec<(Cow<'a, str>, Change<'a>)>),
    Keys,
    /// A number became a string.
    Type,
}

/// The tokens of the old text and the new, side by side.
struct Both<I> {
    pairs: I,
    changes: usize,
}

impl<'a, I: Iterator<Item = (&'a str, &'a str)>> Both<I> {
    /// Reads the value that starts with these two tokens.
    fn change(&mut self, (old, new): (&str, &str)) -> Option<Change<'a>> {
        let change = match new {
            "[" => {
                let mut items = Vec::new();
                while let Some(first) = self.next_inside() {
                    items.extend(self.change(first));
                }
                (!items.is_empty()).then_some(Change::Items(items))
            }
            "{" => {
                let (mut values, mut has_new_key) = (Vec::new(), false);
                while let Some((old_key, key)) = self.next_inside() {
                    has_new_key |= old_key != key;
                    if let Some(change) = self.pairs.next().and_then(|first| self.change(first)) {
                        values.push((json::string(key).unwrap_or_default(), change));
                    }
                }
                match has_new_key {
                    true => Some(Change::Keys),
                    false => (!values.is_empty()).then_some(Change::Values(values)),
                }
            }
            _ if old == new => None,
            _ if !old.starts_with('"') => Some(Change::Type),
            _ => Some(Change::Text(json::string(new).unwrap_or_default().chars().count())),
        };
        self.changes += usize::from(change.is_some());
        change
    }

    fn next_inside(&mut self) -> Option<(&'a str, &'a str)> {
        let pair = self.pairs.next().filter(|_| self.changes <= MOST_CHANGES);
        pair.filter(|(_, new)| !matches!(*new, "]" | "}"))
    }
}

struct Walk<'a> {
    root: &'a Json,
    steps: usize,
}

impl<'a> Walk<'a> {
    /// Counts a step that looks up `name`, and tells whether there is room for it.
    fn step(&mut self, name: &str) -> bool {
        self.steps += 1 + name.len() / BYTES_OF_A_STEP;
        self.steps <= MOST_STEPS
    }

    fn fits(&mut self, schema: &'a Json, change: &Change, depth: usize) -> bool {
        let keywords = match schema {
            _ if !self.step("") || depth > DEEPEST => return false,
            Json::Object(keywords) => keywords,
            other => return matches!(other, Json::Bool(_)),
        };
        if OPAQUE.iter().any(|key| keywords.get(key).is_some()) {
            return false;
        }
        let mut branches =
            ["allOf", "anyOf", "oneOf"].iter().flat_map(|key| match schema.get(key) {
                Some(Json::List(branches)) => &branches[..],
                _ => &[],
            });
        branches.all(|branch| self.fits(branch, change, depth + 1))
            && schema.get("$ref").is_none_or(|reference| {
                self.resolve(reference).is_some_and(|target| self.fits(target, change, depth + 1))
            })
            && self.parts_fit(schema, change, depth + 1)
    }

    fn parts_fit(&mut self, schema: &'a Json, change: &Change, depth: usize) -> bool {
        match change {
            Change::Text(length) => {
                let bound = |key| match schema.get(key) {
                    Some(Json::Number(digits)) => digits.parse::<usize>().ok(),
                    _ => None,
                };
                (bound("minLength").unwrap_or(0)..=bound("maxLength").unwrap_or(usize::MAX))
                    .contains(length)
            }
            Change::Type => schema.get("type").is_none() && schema.get("oneOf").is_none(),
            Change::Items(changes) => schema
                .get("items")
                .is_none_or(|items| changes.iter().all(|change| self.fits(items, change, depth))),
            Change::Values(changes) => changes.iter().all(|(key, change)| {
                let named = schema.get("properties").and_then(|properties| properties.get(key));
                let inner = named.or(schema.get("additionalProperties"));
                self.step(key) && inner.is_none_or(|inner| self.fits(inner, change, depth))
            }),
            Change::Keys => ON_KEYS.iter().all(|key| match schema.get(key) {
                None | Some(Json::Bool(true)) => true,
                Some(rule) => matches!(rule, Json::Object(keywords) if keywords.is_empty()),
            }),
        }
    }

    fn resolve(&mut self, reference: &Json) -> Option<&'a Json> {
        let path = reference.as_str().filter(|path| self.step(path))?.strip_prefix('#')?;
        let mut steps = path.split('/');
        steps.next().filter(|before_slash| before_slash.is_empty())?;
        steps.try_fold(self.root, |schema, step| {
            schema.get(&step.replace("~1", "/").replace("~0", "~"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fits(schema: &str) -> bool {
        let (old, new) = (r#"{"a":[[],"key"],"b":"x"}"#, r#"{"a":[[],"[redacted]"],"b":"x"}"#);
        still_fits(&Json::parse(schema).unwrap(), old, new)
    }

    #[test]
    fn only_rules_on_the_changed_string_matter() {
        assert!(fits(r#"{"properties":{"a":{"items":{"type":"string"}},"b":{"pattern":"x"}}}"#));
        assert!(!fits(r#"{"properties":{"a":{"items":{"pattern":"^k"}}}}"#));
        assert!(!fits(r#"{"properties":{"a":{"items":{"maxLength":5}}}}"#));
    }

    #[test]
    fn a_changed_key_fits_only_a_schema_that_says_nothing_of_keys() {
        let fits = |schema| {
            let (old, new) = (r#"{"k1":{},"k2":1}"#, r#"{"[redacted]":{},"[redacted]":1}"#);
            still_fits(&Json::parse(schema).unwrap(), old, new)
        };
        assert!(fits(r#"{"type":"object","additionalProperties":{}}"#));
        assert!(!fits(r#"{"required":["k1"]}"#) && !fits(r#"{"minProperties":2}"#));
    }

    #[test]
    fn countless_changes_are_not_followed() {
        let fits = |length| {
            let [old, new] = ["\"a\"", "\"b\""].map(|item| json::join(vec![item; length]));
            still_fits(&Json::Bool(true), &old, &new)
        };
        assert!(fits(1_000) && !fits(MOST_CHANGES + 1));
    }

    #[test]
    fn references_are_followed_and_a_loop_ends() {
        assert!(fits(r##"{"$ref":"#/$defs/A","$defs":{"A":{"type":"object"}}}"##));
        assert!(!fits(
            r##"{"properties":{"a":{"items":{"$ref":"#/$defs/A"}}},"$defs":{"A":{"format":"uri"}}}"##
        ));
        assert!(!fits(r##"{"anyOf":[{"$ref":"#"},{"$ref":"#"}]}"##));
    }
}
