//! Whether a value that fitted a schema still does once some of its strings are changed.
//!
//! This is no validator. It follows only the changes, and says no wherever it cannot be sure.

use crate::json::Json;

/// A `$ref` can loop, and branches can multiply.
const MOST_STEPS: usize = 100_000;
const DEEPEST: usize = 256;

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

pub fn still_fits(schema: &Json, old: &Json, new: &Json) -> bool {
    Walk { root: schema, steps: 0 }.fits(schema, old, new, 0)
}

struct Walk<'a> {
    root: &'a Json,
    steps: usize,
}

impl<'a> Walk<'a> {
    fn fits(&mut self, schema: &'a Json, old: &Json, new: &Json, depth: usize) -> bool {
        if old == new || matches!(schema, Json::Bool(_)) {
            return true;
        }
        self.steps += 1;
        let Json::Object(keywords) = schema else { return false };
        if self.steps > MOST_STEPS
            || depth > DEEPEST
            || keywords.keys().any(|key| OPAQUE.contains(&key.as_str()))
        {
            return false;
        }
        let mut beside = Vec::new();
        for key in ["allOf", "anyOf", "oneOf"] {
            if let Some(Json::List(branches)) = schema.get(key) {
                beside.extend(branches);
            }
        }
        if let Some(reference) = schema.get("$ref") {
            let Some(target) = self.resolve(reference) else { return false };
            beside.push(target);
        }
        beside.into_iter().all(|branch| self.fits(branch, old, new, depth + 1))
            && self.parts_fit(schema, old, new, depth + 1)
    }

    fn parts_fit(&mut self, schema: &'a Json, old: &Json, new: &Json, depth: usize) -> bool {
        match (old, new) {
            (Json::String(_), Json::String(text)) => {
                let bound =
                    |key| schema.get(key).and_then(|bound| bound.to_string().parse::<usize>().ok());
                (bound("minLength").unwrap_or(0)..=bound("maxLength").unwrap_or(usize::MAX))
                    .contains(&text.chars().count())
            }
            (Json::List(old), Json::List(new)) => schema.get("items").is_none_or(|items| {
                old.iter().zip(new).all(|(old, new)| self.fits(items, old, new, depth))
            }),
            (Json::Object(old), Json::Object(new)) if old.keys().eq(new.keys()) => {
                old.iter().all(|(key, value)| {
                    let named = schema.get("properties").and_then(|properties| properties.get(key));
                    named
                        .or(schema.get("additionalProperties"))
                        .is_none_or(|inner| self.fits(inner, value, &new[key], depth))
                })
            }
            // A key changed, which is safe only where the schema says nothing of keys or values.
            _ => ["properties", "required", "propertyNames", "additionalProperties"].iter().all(
                |key| {
                    schema
                        .get(key)
                        .is_none_or(|rule| *rule == Json::Bool(true) || rule.to_string() == "{}")
                },
            ),
        }
    }

    fn resolve(&self, reference: &Json) -> Option<&'a Json> {
        let mut steps = reference
            .as_str()?
            .strip_prefix('#')
            .filter(|path| path.is_empty() || path.starts_with('/'))?
            .split('/');
        steps.next();
        steps.try_fold(self.root, |schema, step| {
            schema.get(&step.replace("~1", "/").replace("~0", "~"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fits(schema: &str) -> bool {
        let [schema, old, new] =
            [schema, r#"{"a":["key"],"b":"x"}"#, r#"{"a":["[redacted]"],"b":"x"}"#]
                .map(|json| Json::parse(json).unwrap());
        still_fits(&schema, &old, &new)
    }

    #[test]
    fn only_rules_on_the_changed_string_matter() {
        assert!(fits(r#"{"properties":{"a":{"items":{"type":"string"}},"b":{"pattern":"x"}}}"#));
        assert!(!fits(r#"{"properties":{"a":{"items":{"pattern":"^k"}}}}"#));
        assert!(!fits(r#"{"properties":{"a":{"items":{"maxLength":5}}}}"#));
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
