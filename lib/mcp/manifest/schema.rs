//! Normalising a tool's JSON Schemas: for the pin, by sorting the lists whose order means nothing,
//! and for the client, by respelling what it would reject.
//!
//! Only schema positions are visited. A property that happens to be called `enum`, or a `required`
//! inside a `default`, is data, and keeps its order.

use crate::base::json::Json;

const HOLD_SCHEMAS: &[&str] = &[
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];

const HOLD_NAMED_SCHEMAS: &[&str] =
    &["$defs", "definitions", "dependentSchemas", "patternProperties", "properties"];

pub fn sort_sets_of_tool(tool: &mut Json) {
    let Json::Object(fields) = tool else { return };
    for (key, schema) in fields.iter_mut() {
        if matches!(key, "inputSchema" | "outputSchema") {
            sort_sets(schema);
        }
    }
}

fn sort_sets(schema: &mut Json) {
    let keywords = match schema {
        Json::Object(keywords) => keywords,
        Json::List(schemas) => return schemas.iter_mut().for_each(sort_sets),
        _ => return,
    };
    // `enumNames` and similar keywords label the values by position, so their order matters.
    let enum_is_labelled =
        keywords.keys().any(|key| key != "enum" && key.to_ascii_lowercase().contains("enum"));
    for (keyword, value) in keywords.iter_mut() {
        match (keyword, value) {
            ("enum", _) if enum_is_labelled => {}
            ("required" | "type" | "enum", Json::List(set)) => {
                set.sort();
                set.dedup();
            }
            (keyword, Json::Object(named)) if HOLD_NAMED_SCHEMAS.contains(&keyword) => {
                named.iter_mut().for_each(|(_, schema)| sort_sets(schema));
            }
            (keyword, inner) if HOLD_SCHEMAS.contains(&keyword) => sort_sets(inner),
            _ => {}
        }
    }
}

/// Drops keywords that are `null`, as an unset field of a struct is written. Clients reject a whole
/// list of tools over one.
pub fn respell(schema: &mut Json) {
    let keywords = match schema {
        Json::Object(keywords) => keywords,
        Json::List(schemas) => return schemas.iter_mut().for_each(respell),
        _ => return,
    };
    keywords.retain(|key, value| match (key, value) {
        ("default" | "const", _) => true,
        // PHP writes an empty map as a list.
        ("properties", Json::List(items)) => !items.is_empty(),
        _ => *value != Json::Null,
    });
    for (keyword, value) in keywords.iter_mut() {
        match value {
            Json::Object(named) if HOLD_NAMED_SCHEMAS.contains(&keyword) => {
                named.iter_mut().for_each(|(_, schema)| respell(schema));
            }
            inner if HOLD_SCHEMAS.contains(&keyword) => respell(inner),
            _ => {}
        }
    }
}
