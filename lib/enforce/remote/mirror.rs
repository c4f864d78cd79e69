//! The headers in which a 2026-07-28 request repeats parts of its body, for gateways to route by.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::{HeaderMap, HeaderName, HeaderValue};

use crate::base::input_limits;
use crate::base::json::{self, Json, Object, ObjectWriter};
use crate::base::text::excerpt;

const MARK: &str = "x-mcp-header";
// Each header annotation stores a copy of its path, so a small schema could otherwise take much
// memory.
const MARKS_OF_A_TOOL: usize = 64;
const PATH_BYTES: usize = 256;
const PATH_DEPTH: usize = 8;
/// The largest schema that is parsed. As a tree it can take thirty times the size of its text.
const SCHEMA_BYTES: usize = input_limits::MIB;

/// An argument that a tool's schema wants in a header.
#[derive(Debug, PartialEq)]
struct Mirrored {
    header: HeaderName,
    /// The keys that lead to it from the top of the arguments.
    path: Vec<String>,
}

/// Each tool's mirrored arguments, from the lists seen so far. `None` if its annotations are
/// invalid.
#[derive(Default)]
pub struct Mirrors(HashMap<String, Option<Vec<Mirrored>>>);

impl Mirrors {
    /// Records the annotations in one page of `tools/list`. Tools with invalid ones must be
    /// dropped: then `dropped` is told why, and the page is returned without them.
    pub fn learn(&mut self, result: &str, mut dropped: impl FnMut(String)) -> Option<String> {
        let page =
            Object::parse(result).ok().filter(|_| result.len() <= input_limits::MANIFEST_BYTES)?;
        let mut tools: Vec<_> = page.list("tools")?.collect();
        let listed = tools.len();
        tools.retain(|tool| {
            let tool = Object::parse(tool).unwrap_or_default();
            let Some(name) = tool.string("name") else { return true };
            let marks = mirrored_in(tool.get("inputSchema").unwrap_or_default())
                .inspect_err(|cause| {
                    dropped(format!("the tool `{}` is left out: {cause}", excerpt(&name)));
                })
                .ok();
            let keep = marks.is_some();
            self.0.remove(&*name);
            if marks.as_ref().is_none_or(|marks| !marks.is_empty())
                && self.0.len() < input_limits::MANIFEST_ITEMS
            {
                self.0.insert(name.into_owned(), marks);
            }
            keep
        });
        (tools.len() < listed).then(|| {
            let (mut rest, kept) = (ObjectWriter::new(), format!("[{}]", tools.join(",")));
            for (key, value) in page.fields() {
                rest.json(key, if key == "tools" { &kept } else { value });
            }
            rest.finish()
        })
    }

    pub fn headers(&self, version: &str, method: &str, params: &Object) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        headers.insert(super::header::VERSION, encode(version));
        headers.insert("mcp-method", encode(method));
        let name = match method {
            "tools/call" | "prompts/get" => params.string("name"),
            "resources/read" => params.string("uri"),
            "tasks/get" | "tasks/update" | "tasks/cancel" => params.string("taskId"),
            _ => None,
        };
        let Some(name) = name else { return Ok(headers) };
        headers.insert("mcp-name", encode(&name));
        let Some(marks) = self.0.get(&*name).filter(|_| method == "tools/call") else {
            return Ok(headers);
        };
        let marks = marks
            .as_ref()
            .with_context(|| format!("the tool `{}` has an invalid {MARK}", excerpt(&name)))?;
        for Mirrored { header, path } in marks {
            let argument = path
                .iter()
                .fold(params.get("arguments"), |outer, key| Object::parse(outer?).ok()?.get(key));
            if let Some(text) = argument.and_then(primitive_text) {
                headers.insert(header, encode(&text));
            }
        }
        Ok(headers)
    }
}

fn mirrored_in(schema: &str) -> Result<Vec<Mirrored>> {
    let mut found = Vec::new();
    if schema.len() > SCHEMA_BYTES {
        ensure!(!schema.contains(MARK), "it has an {MARK} in a schema past the limit of 1 MiB");
        return Ok(found);
    }
    // A schema that is invalid or too large is left for the guard to judge.
    collect(&Json::parse(schema).unwrap_or(Json::Null), Some(Vec::new()), &mut found)?;
    let mut seen = HashSet::new();
    if let Some(twice) = found.iter().find(|mark| !seen.insert(&mark.header)) {
        bail!("two of its arguments ask for the header {}", excerpt(twice.header.as_str()));
    }
    Ok(found)
}

/// Collects a schema's header annotations. `path` is `None` below any keyword other than
/// `properties`.
fn collect(schema: &Json, path: Option<Vec<&str>>, found: &mut Vec<Mirrored>) -> Result<()> {
    let keywords = match schema {
        Json::Object(keywords) => keywords,
        Json::List(schemas) => return schemas.iter().try_for_each(|s| collect(s, None, found)),
        _ => return Ok(()),
    };
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            (MARK, _) if found.len() == MARKS_OF_A_TOOL => {
                bail!("it asks for more than the limit of {MARKS_OF_A_TOOL} headers")
            }
            (MARK, name) => found.push(mark(name, schema, path.as_deref())?),
            ("properties", Json::Object(properties)) => {
                for (name, property) in properties {
                    let deeper = path.as_ref().map(|path| [path, &[name.as_str()][..]].concat());
                    collect(property, deeper, found)?;
                }
            }
            (
                "$defs" | "definitions" | "patternProperties" | "dependentSchemas",
                Json::Object(named),
            ) => named.values().try_for_each(|schema| collect(schema, None, found))?,
            // These keywords hold data, not schemas, so annotations do not count there.
            ("const" | "default" | "enum" | "example" | "examples", _) => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn mark(name: &Json, schema: &Json, path: Option<&[&str]>) -> Result<Mirrored> {
    let header = name
        .as_str()
        .filter(|name| !name.is_empty())
        .and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok())
        .with_context(|| format!("an {MARK} is not a header's name"))?;
    let path = path
        .filter(|path| !path.is_empty())
        .with_context(|| format!("an {MARK} is not on a property of the arguments"))?;
    ensure!(
        path.len() <= PATH_DEPTH && path.iter().map(|key| key.len()).sum::<usize>() <= PATH_BYTES,
        "an {MARK} is on a property past the limit of {PATH_DEPTH} levels or {PATH_BYTES} bytes"
    );
    let types: Vec<_> = match schema.get("type") {
        Some(Json::List(types)) => types.iter().map(Json::as_str).collect(),
        single => vec![single.and_then(Json::as_str)],
    };
    let mut types = types.into_iter().filter(|kind| *kind != Some("null")).peekable();
    ensure!(
        types.peek().is_some()
            && types.all(|kind| matches!(kind, Some("string" | "integer" | "boolean"))),
        "an {MARK} is on a property that is not a string, an integer or a boolean"
    );
    Ok(Mirrored { header, path: path.iter().map(|&key| key.to_owned()).collect() })
}

fn primitive_text(value: &str) -> Option<String> {
    match value.bytes().next()? {
        b'"' => json::string(value).map(Into::into),
        b'{' | b'[' => None,
        _ => Json::parse(value).ok().map(|canonical| canonical.to_string()),
    }
}

/// Encodes a header value, wrapping text that a header could not carry unchanged.
fn encode(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim_ascii() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    let text =
        if is_plain { text.into() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) };
    HeaderValue::try_from(text).expect("printable ASCII is a header's value")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn headers_of_a_call(properties: Value, arguments: Value) -> Result<HeaderMap> {
        let mut mirrors = Mirrors::default();
        let page = json!({"tools": [{"name": "t", "inputSchema": {"properties": properties}}]});
        mirrors.learn(&page.to_string(), drop);
        let params = json!({"name": "t", "arguments": arguments}).to_string();
        mirrors.headers("2026-07-28", "tools/call", &Object::parse(&params)?)
    }

    #[test]
    fn nested_arguments_are_mirrored_and_nulls_are_not() {
        let headers = headers_of_a_call(
            json!({
                "to": {"properties": {"zone": {"type": "integer", MARK: "Zone"}}},
                "fast": {"type": ["boolean", "null"], MARK: "Fast"},
                MARK: {"type": "object", "default": {MARK: ""}},
            }),
            json!({"to": {"zone": 7.0}, "fast": null}),
        )
        .unwrap();
        assert_eq!(headers["mcp-param-zone"], "7");
        assert_eq!(headers["mcp-name"], "t");
        assert!(!headers.contains_key("mcp-param-fast"));
    }

    #[test]
    fn text_cannot_leave_its_header() {
        assert_eq!(encode("us west"), "us west");
        assert_eq!(encode("a\r\nb: c"), "=?base64?YQ0KYjogYw==?=");
        assert_eq!(encode(" a"), "=?base64?IGE=?=");
        assert_eq!(encode("=?base64?YQ==?="), "=?base64?PT9iYXNlNjQ/WVE9PT89?=");
    }

    #[test]
    fn a_tool_with_a_bad_mark_cannot_be_called() {
        for properties in [
            json!({"a": {"type": "number", MARK: "A"}}),
            json!({"a": {"type": "string", MARK: "A: b"}}),
            json!({"a": {"items": {"type": "string", MARK: "A"}}}),
            json!({"a": {"anyOf": [{"properties": {"b": {"type": "string", MARK: "B"}}}]}}),
            json!({"a": {"type": "string", MARK: "A"}, "b": {"type": "string", MARK: "a"}}),
        ] {
            assert!(headers_of_a_call(properties.clone(), json!({})).is_err(), "{properties}");
        }
    }

    #[test]
    fn marks_are_limited_in_number_and_in_the_length_of_their_path() {
        let marked = |count, name_bytes| {
            let mark = |n| (format!("{n:02}"), json!({"type": "string", MARK: format!("H{n}")}));
            let inner: serde_json::Map<_, _> = (0..count).map(mark).collect();
            headers_of_a_call(json!({"a".repeat(name_bytes): {"properties": inner}}), json!({}))
        };
        assert!(marked(MARKS_OF_A_TOOL, PATH_BYTES - 2).is_ok());
        assert!(marked(MARKS_OF_A_TOOL + 1, 1).is_err());
        assert!(marked(1, PATH_BYTES - 1).is_err());
    }

    #[test]
    fn only_the_bad_tool_leaves_the_page() {
        let page = r#"{"tools":[{"name":"bad","inputSchema":{"x-mcp-header":"A"}},{"name":"good"}],"nextCursor":"2"}"#;
        let rest = Mirrors::default().learn(page, drop).unwrap();
        assert_eq!(rest, r#"{"tools":[{"name":"good"}],"nextCursor":"2"}"#);
    }
}
