//! The top level of a cleaned result or error, made fit for the client's revision.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};

use super::clean::Cleaner;
use super::{blocks, schema_fit};
use crate::base::input_limits::MESSAGE_PARTS;
use crate::base::json::{self, Json, Object, ObjectWriter};
use crate::mcp::manifest::is_app_page;
use crate::mcp::protocol::{Answer, Request, code, meta};

/// Fields of the envelope, which the guard writes anew for its own client.
const NOT_PASSED_ON: [&str; 6] =
    ["resultType", "ttlMs", "cacheScope", "nextCursor", "inputRequests", "requestState"];
const LISTS_OF_PARTS: [&str; 4] = ["content", "messages", "contents", "resources"];

pub fn result<'a>(fields: &Object<'a>, cleaner: &Cleaner, request: &Request) -> Result<Answer<'a>> {
    let revision = request.client.revision;
    LISTS_OF_PARTS.iter().try_for_each(|key| check_length(fields, key))?;
    let mut answer = Answer::new();
    for (key, value) in
        fields.fields().filter(|(key, value)| !NOT_PASSED_ON.contains(key) && *value != "null")
    {
        let each = |shape: &dyn Fn(&str) -> Result<String>| -> Result<Cow<str>> {
            let items = fields.list(key).with_context(|| format!("its `{key}` is not a list"))?;
            Ok(json::join(items.map(shape).collect::<Result<Vec<_>>>()?).into())
        };
        let value = match key {
            "_meta" => {
                answer.meta = blocks::public_meta(value)?;
                continue;
            }
            "structuredContent" if !revision.is_modern() && !value.starts_with('{') => continue,
            "resources" if value.starts_with('[') => {
                let is_page = |item: &&str| {
                    Object::parse(item)
                        .is_ok_and(|it| it.string("uri").is_some_and(|uri| is_app_page(&uri)))
                };
                let listed = fields.list(key).into_iter().flatten().filter(|item| !is_page(item));
                json::join(listed.map(blocks::resource).collect::<Result<Vec<_>>>()?).into()
            }
            "completion" => blocks::completion(value)?.into(),
            "contents" => each(&blocks::contents)?,
            "structuredContent" => value.into(),
            _ if !cleaner.blocks_need_a_look && !blocks::has_unset_field(value) => value.into(),
            "content" => each(&|block| blocks::block(block, revision))?,
            "messages" => each(&|message| blocks::message(message, revision))?,
            _ => value.into(),
        };
        answer.fields.push((key.to_owned().into(), value));
    }
    // Go writes an empty list as `null` or leaves it out, and clients require it.
    let required = match &*request.method {
        "resources/list" => Some(("resources", "[]")),
        "resources/read" => Some(("contents", "[]")),
        "prompts/get" => Some(("messages", "[]")),
        "completion/complete" => Some(("completion", r#"{"values":[]}"#)),
        _ => None,
    };
    let missing = required.filter(|(key, _)| fields.get(key).is_none());
    answer.fields.extend(missing.map(|(key, empty)| (key.into(), empty.into())));
    Ok(answer)
}

/// A part can grow when it is reshaped, here or in the driver, so their number is limited.
fn check_length(fields: &Object, key: &str) -> Result<()> {
    // Only an object is a part, and counting braces spares a large text a second parse.
    let braces = memchr::memchr_iter(b'{', fields.get(key).unwrap_or_default().as_bytes()).count();
    ensure!(
        braces <= MESSAGE_PARTS
            || fields.list(key).into_iter().flatten().nth(MESSAGE_PARTS).is_none(),
        "its `{key}` has more than the limit of {MESSAGE_PARTS} items"
    );
    Ok(())
}

/// Clients throw a whole result away if its structured content breaks the tool's schema. Where a
/// marker could do that, the content goes as text in an error result, which every client accepts.
pub fn keep_schema_valid(answer: &mut Answer, schema: &Json, before: &Object, after: &Object) {
    let (Some(old), Some(new)) = (before.get("structuredContent"), after.get("structuredContent"))
    else {
        return;
    };
    if schema_fit::still_fits(schema, old, new) {
        return;
    }
    answer.fields.retain(|(key, _)| key != "structuredContent" && key != "isError");
    answer.fields.push(("isError".into(), "true".into()));
    let outcome = if before.get("isError") == Some("true") {
        "failed"
    } else {
        "succeeded, so do not repeat it"
    };
    let note = format!(
        "The call {outcome}. Its structured result no longer fits the tool's schema once secrets \
         and hidden characters are taken out, so here it is as text:\n{new}"
    );
    finish_content(answer, Some(&note));
}

/// Gives a tool's result the `content` that it must have, with our `note` as its last block.
pub fn finish_content(answer: &mut Answer, note: Option<&str>) {
    let at = answer.fields.iter().position(|(key, _)| key == "content").unwrap_or_else(|| {
        answer.fields.push(("content".into(), "[]".into()));
        answer.fields.len() - 1
    });
    if let Some(note) = note {
        let content = &mut answer.fields[at].1;
        let blocks = content
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
            .unwrap_or_default()
            .trim();
        *content = format!(
            "[{blocks}{}{}]",
            if blocks.is_empty() { "" } else { "," },
            Answer::text_block(note)
        )
        .into();
    }
}

pub fn error(fields: &Object, request: &Request, origin: &str, note: Option<&str>) -> String {
    let stated = fields.get("code").and_then(|code| code.parse().ok());
    // These codes steer a client, as -32042 does to a URL, or would pass for the guard's own.
    let is_reserved = stated.is_some_and(|code: i64| {
        (-32099..=-32020).contains(&code) || (-31099..=-31000).contains(&code)
    });
    let code = match stated {
        Some(code::LEGACY_RESOURCE_NOT_FOUND) if request.client.revision.is_modern() => {
            code::INVALID_PARAMS
        }
        Some(code) if !is_reserved => code,
        _ => code::INTERNAL_ERROR,
    };
    let message = fields.string("message").unwrap_or_default();
    let message = match note {
        Some(note) if message.ends_with(char::is_alphanumeric) => {
            format!("{message}. {note}").into()
        }
        Some(note) => format!("{message} {note}").into(),
        None => message,
    };

    let stated_data = fields.get("data").filter(|_| !is_reserved);
    let mut data = ObjectWriter::new();
    match stated_data.map(|json| (json, Object::parse(json))) {
        Some((_, Ok(object))) => {
            for (key, value) in object.fields().filter(|(key, _)| *key != "_meta") {
                data.json(key, value);
            }
        }
        Some((other, Err(_))) => _ = data.json("value", other),
        None => {}
    }
    data.json("_meta", &ObjectWriter::new().string(meta::ORIGIN, origin).finish());
    ObjectWriter::new()
        .json("code", &code.to_string())
        .string("message", &message)
        .json("data", &data.finish())
        .finish()
}
