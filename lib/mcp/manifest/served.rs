//! What a client is given of an approved item.

use super::{Kind, schema};
use crate::base::json::Json;

/// Some clients cut a description at 2 KB, and some model APIs at 1 KB.
const UNCUT_BYTES: usize = 1000;

/// Whether a `_meta` key is kept from the client: our own, the protocol's, and those that make a
/// client load a page outside the sandbox.
pub fn is_private_meta(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    key == "ui"
        || [
            "ui/",
            "mcp-confine",
            "io.modelcontextprotocol/",
            "openai/outputtemplate",
            "openai/widget",
        ]
        .iter()
        .any(|prefix| key.starts_with(prefix))
}

/// Whether a resource is an app page, which a client would run outside the sandbox.
pub fn is_app_page(uri: &str) -> bool {
    uri.trim_start().get(..3).is_some_and(|scheme| scheme.eq_ignore_ascii_case("ui:"))
}

/// Why an item is not served: a client would reject it and with it the whole list, or it cannot
/// work through a guard.
pub fn why_unusable(kind: Kind, item: &Json) -> Option<&'static str> {
    let is_text = |key| matches!(item.get(key), None | Some(Json::Null | Json::String(_)));
    let at = |path: &[&str]| path.iter().try_fold(item, |value, key| value.get(key));
    let text_at = |path: &[&str]| at(path)?.as_str();
    let is_only_for_apps = matches!(at(&["_meta", "ui", "visibility"]), Some(Json::List(users)) if users.iter().all(|it| it.as_str() != Some("model")));
    if !is_text("description") || !is_text("title") {
        Some("its description or title is not text")
    } else if kind == Kind::Tool && !takes_an_object(item) {
        Some("its inputSchema is not of type object")
    } else if kind == Kind::Template && item.get("name").and_then(Json::as_str).is_none() {
        Some("it has no name")
    } else if text_at(&["execution", "taskSupport"]) == Some("required") {
        Some("it runs only as a task, and tasks are not passed on")
    } else if text_at(&["uriTemplate"]).is_some_and(is_app_page) || is_only_for_apps {
        Some("it belongs to an app, whose pages would run outside the sandbox")
    } else {
        None
    }
}

/// Whether a tool's arguments are an object. A tool with none may have no type in its schema.
fn takes_an_object(tool: &Json) -> bool {
    match tool.get("inputSchema") {
        Some(schema @ Json::Object(_)) => schema
            .get("type")
            .is_none_or(|it| *it == Json::Null || matches!(it.as_str(), Some("object" | ""))),
        _ => false,
    }
}

/// The item as a client gets it: in the spelling that clients accept, without URLs that they would
/// fetch, and with `note` in its description.
pub fn served(kind: Kind, item: &Json, note: &str) -> Json {
    let Json::Object(mut fields) = item.clone() else { return item.clone() };
    // Tasks are not passed on, so a tool must not advertise them.
    fields.retain(|key, value| *value != Json::Null && key != "execution");
    for (key, value) in fields.iter_mut() {
        match key {
            "inputSchema" | "outputSchema" => schema::respell(value),
            "annotations" | "arguments" | "icons" => drop_nulls(value),
            _ => {}
        }
    }
    if kind == Kind::Tool
        && let Some(Json::Object(mut schema)) = fields.remove("inputSchema")
    {
        schema.insert("type".into(), Json::String("object".into()));
        fields.insert("inputSchema".into(), Json::Object(schema));
    }
    if let Some(Json::List(mut icons)) = fields.remove("icons") {
        icons.retain(is_inline_bitmap);
        if !icons.is_empty() {
            fields.insert("icons".into(), Json::List(icons));
        }
    }
    if let Some(Json::Object(mut meta)) = fields.remove("_meta") {
        meta.retain(|key, _| !is_private_meta(key));
        if !meta.is_empty() {
            fields.insert("_meta".into(), Json::Object(meta));
        }
    }
    let description = match item.get("description").and_then(Json::as_str) {
        Some(own) if own.len() + note.len() < UNCUT_BYTES => format!("{own} {note}"),
        Some(own) => format!("{note} {own}"),
        None => note.to_owned(),
    };
    fields.insert("description".into(), Json::String(description));
    Json::Object(fields)
}

/// Drops the fields that are `null` from an object, or from each object of a list.
fn drop_nulls(value: &mut Json) {
    match value {
        Json::Object(fields) => fields.retain(|_, value| *value != Json::Null),
        Json::List(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Whether an icon is an inline bitmap. An SVG never counts, since it can hold script and links.
fn is_inline_bitmap(icon: &Json) -> bool {
    let source = icon.get("src").and_then(Json::as_str).unwrap_or_default();
    ["png", "jpeg", "gif", "webp"]
        .iter()
        .any(|format| source.starts_with(&format!("data:image/{format};")))
}
