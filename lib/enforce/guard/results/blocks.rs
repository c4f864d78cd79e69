//! Content blocks and resources, after their strings have been cleaned.

use anyhow::Result;
use memchr::memmem;

use crate::base::json::{Object, ObjectWriter};
use crate::base::secrets::MARKER_START;
use crate::mcp::manifest::{is_app_page, is_private_meta};
use crate::mcp::protocol::{Answer, Revision};

const DROPPED: &str = "[binary data was dropped, because it held a secret]";

/// A reply in which no string is one of these has no block that this file would change.
pub fn may_need_reshaping(text: &str) -> bool {
    matches!(text, "icons" | "_meta" | "resource_link" | "audio" | "resource")
}

/// Whether JSON text may have a field that is `null`, or a text block with no text. Some SDKs write
/// an unset field so, and clients reject the whole result over it.
pub fn has_unset_field(json: &str) -> bool {
    let follows_key = |at: usize| {
        let key = json[..at].trim_end().strip_suffix(':').map(str::trim_end);
        // JSON inside a string has its quotes escaped.
        key.is_some_and(|key| key.ends_with('"') && !key.ends_with("\\\""))
    };
    (json.contains("null") && memmem::find_iter(json.as_bytes(), "null").any(follows_key))
        || json.contains(r#"{"type":"text"}"#)
}

pub fn block(json: &str, revision: Revision) -> Result<String> {
    let block = Object::parse(json)?;
    let text = |key| block.string(key).unwrap_or_default();
    Ok(match &*text("type") {
        "image" | "audio" if was_redacted(&block, "data") => Answer::text_block(DROPPED),
        "resource"
            if block
                .object("resource")
                .and_then(|inner| inner.string("uri"))
                .is_some_and(|uri| is_app_page(&uri)) =>
        {
            Answer::text_block(
                "[an app's page was dropped, because it would run outside the sandbox]",
            )
        }
        // A client rejects a whole result over a kind of block that its revision lacks.
        "audio" if revision < Revision::March2025 => {
            Answer::text_block("[audio, which this client cannot take]")
        }
        "resource_link" if revision < Revision::June2025 => Answer::text_block(
            format!("Resource {}: {} {}", text("uri"), text("name"), text("description"))
                .trim_end(),
        ),
        "text" if block.get("text").is_none() => Answer::text_block(""),
        _ => rebuilt(&block, |key, value| (key == "resource").then(|| contents(value)))?.finish(),
    })
}

/// A resource's entry in a list.
pub fn resource(json: &str) -> Result<String> {
    Ok(rebuilt(&Object::parse(json)?, |_, _| None)?.finish())
}

/// A resource's contents. Those of an empty one get the `text` that Go leaves out.
pub fn contents(json: &str) -> Result<String> {
    let resource = Object::parse(json)?;
    if was_redacted(&resource, "blob") {
        let mut note = ObjectWriter::new();
        return Ok(note
            .optional("uri", resource.get("uri"))
            .string("mimeType", "text/plain")
            .string("text", DROPPED)
            .finish());
    }
    let mut kept = rebuilt(&resource, |_, _| None)?;
    let is_empty = resource.get("text").or(resource.get("blob")).is_none();
    Ok(kept.optional("text", is_empty.then_some("\"\"")).finish())
}

pub fn completion(json: &str) -> Result<String> {
    let completion = Object::parse(json)?;
    let empty = completion.get("values").is_none().then_some("[]");
    Ok(rebuilt(&completion, |_, _| None)?.optional("values", empty).finish())
}

/// One message of a prompt.
pub fn message(json: &str, revision: Revision) -> Result<String> {
    Ok(rebuilt(&Object::parse(json)?, |key, value| {
        (key == "content").then(|| block(value, revision))
    })?
    .finish())
}

pub fn public_meta(json: &str) -> Result<ObjectWriter> {
    let mut kept = ObjectWriter::new();
    for (key, value) in Object::parse(json)?.fields().filter(|(key, _)| !is_private_meta(key)) {
        kept.json(key, value);
    }
    Ok(kept)
}

/// Base64 has no brackets, so a marker in it is one that the cleaning put there.
fn was_redacted(block: &Object, key: &str) -> bool {
    block.get(key).is_some_and(|data| data.contains(MARKER_START))
}

/// Without icons, which a client would fetch outside the sandbox, without private `_meta`, and
/// without fields that are `null`.
fn rebuilt(
    object: &Object,
    inner: impl Fn(&str, &str) -> Option<Result<String>>,
) -> Result<ObjectWriter> {
    let mut kept = ObjectWriter::new();
    for (key, value) in object.fields().filter(|(_, value)| *value != "null") {
        match (key, inner(key, value)) {
            ("icons", _) => &mut kept,
            ("annotations", _) if value.starts_with('{') => {
                kept.json(key, &without_nulls(&Object::parse(value)?))
            }
            ("_meta", _) => kept.json(key, &public_meta(value)?.finish()),
            (_, Some(changed)) => kept.json(key, &changed?),
            (_, None) => kept.json(key, value),
        };
    }
    Ok(kept)
}

fn without_nulls(object: &Object) -> String {
    let mut kept = ObjectWriter::new();
    for (key, value) in object.fields().filter(|(_, value)| *value != "null") {
        kept.json(key, value);
    }
    kept.finish()
}
