//! The TOML that Codex keeps its servers in.

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use toml_edit::{Decor, DocumentMut, Item, Key, RawString, TableLike};

use super::launch::{Launch, is_launch_key};
use crate::base::files::line_ending;
use crate::policy::config::entries;

/// Parses the file. The parser's own message is not used, since it quotes the line, which may hold
/// a key.
pub fn parse(text: &str) -> Result<Value> {
    ::toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.split('\n').count();
        let column = 1 + before.rsplit('\n').next().unwrap_or_default().chars().count();
        anyhow!("line {line}, column {column}: {}", error.message())
    })
}

/// Replaces an entry's launch keys. The comments of the old keys go above the new ones.
pub fn set_launch(text: &str, keys: &[String], launch: &Launch) -> Result<String> {
    let mut document: DocumentMut = text.parse().map_err(|_| anyhow!("it is not TOML"))?;
    let item = keys.iter().try_fold(document.as_item_mut(), |item, key| item.get_mut(key));
    let item = item.context("the entry is gone")?;
    let takes_comments = item.is_table();
    let entry = item.as_table_like_mut().context("the entry is not a table")?;

    let mut comments = String::new();
    let old: Vec<_> = entry.iter().map(|(key, _)| key.to_owned()).collect();
    for key in old.iter().filter(|key| is_launch_key(key)) {
        entry.get_key_value(key).into_iter().for_each(|field| gather(field, &mut comments));
        entry.remove(key);
    }
    for (key, value) in launch {
        entry.insert(key, Item::Value(entries::value_of(&value.to_string())?));
    }
    if let Some(mut first) = launch.first().and_then(|(key, _)| entry.key_mut(key))
        && takes_comments
    {
        first.leaf_decor_mut().set_prefix(comments);
    }
    Ok(document.to_string().replace("\r\n", "\n").replace('\n', line_ending(text)))
}

fn gather((key, item): (&Key, &Item), comments: &mut String) {
    gather_around(key.leaf_decor(), comments);
    match item {
        Item::Table(table) => gather_around(table.decor(), comments),
        Item::Value(value) => {
            if let Some(list) = value.as_array() {
                list.iter().for_each(|item| gather_around(item.decor(), comments));
                gather_from(Some(list.trailing()), comments);
            }
            gather_around(value.decor(), comments);
        }
        _ => {}
    }
    if let Some(table) = item.as_table_like() {
        let fields = TableLike::iter(table).filter_map(|(key, _)| table.get_key_value(key));
        fields.for_each(|field| gather(field, comments));
    }
}

fn gather_around(decor: &Decor, comments: &mut String) {
    gather_from(decor.prefix(), comments);
    gather_from(decor.suffix(), comments);
}

fn gather_from(space: Option<&RawString>, comments: &mut String) {
    let lines = space.and_then(RawString::as_str).unwrap_or_default().lines().map(str::trim);
    comments.extend(lines.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]));
}
