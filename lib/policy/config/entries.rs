//! Writing `[[server]]` tables, for use in `config::edit`. Only keys whose meaning changes are
//! touched, so the user's comments and spellings stay.

use anyhow::{Context, Result, bail};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::{Entry, Name, tables};
use crate::base::json::{Json, Object};
use crate::base::text;

/// Adds the entry at the end of the file.
pub fn append(document: &mut DocumentMut, entry: &Entry) -> Result<()> {
    let mut table = Table::new();
    patch(&mut table, "{}", &serde_json::to_string(entry)?)?;
    tables::append(document, "server", table)
}

/// Edits the entry's table from `old` to `new`.
pub fn change(document: &mut DocumentMut, old: &Entry, new: &Entry) -> Result<()> {
    let table = server_table(document, old.name.as_str())?;
    patch(table, &serde_json::to_string(old)?, &serde_json::to_string(new)?)
}

pub fn remove(document: &mut DocumentMut, name: &Name) -> Result<()> {
    tables::remove(document, "server", |table| {
        table.get("name").and_then(Item::as_str) == Some(name.as_str())
    })
}

/// The `[[server]]` table with this name.
pub fn server_table<'a>(document: &'a mut DocumentMut, name: &str) -> Result<&'a mut Table> {
    document
        .get_mut("server")
        .and_then(Item::as_array_of_tables_mut)
        .and_then(|servers| {
            servers.iter_mut().find(|table| table.get("name").and_then(Item::as_str) == Some(name))
        })
        .with_context(|| format!("no [[server]] table is named `{}`", text::excerpt(name)))
}

/// Applies the difference between two JSON objects to a table. New keys are added in the order of
/// `new`.
fn patch(table: &mut dyn TableLike, old: &str, new: &str) -> Result<()> {
    let (old, new) = (Object::parse(old)?, Object::parse(new)?);
    for (key, _) in old.fields().filter(|(key, _)| new.get(key).is_none()) {
        table.remove(key);
    }
    for (key, wanted) in new.fields().filter(|(key, wanted)| old.get(key) != Some(wanted)) {
        let before = old.get(key);
        if key == "tools" && !table.contains_key(key) && wanted.starts_with('{') {
            table.insert(key, Item::Table(Table::new()));
        }
        match table.get_mut(key) {
            Some(item) if wanted.starts_with('{') && item.is_table_like() => {
                let inner = item.as_table_like_mut().context("not a table")?;
                patch(inner, before.unwrap_or("{}"), wanted)?;
            }
            Some(Item::Value(written)) => rewrite(written, before, wanted)?,
            _ => drop(table.insert(key, Item::Value(value_of(wanted)?))),
        }
    }
    Ok(())
}

fn rewrite(written: &mut Value, old: Option<&str>, new: &str) -> Result<()> {
    if let (Value::Array(items), Some(Json::List(old)), Json::List(new)) =
        (&mut *written, old.map(Json::parse).transpose()?, Json::parse(new)?)
        && let Some(added) = new.strip_prefix(old.as_slice())
    {
        for item in added {
            push_in_style(items, value_of(&item.to_string())?);
        }
        return Ok(());
    }
    let around = written.decor().clone();
    *written = value_of(new)?;
    *written.decor_mut() = around;
    Ok(())
}

/// Appends to an array in its existing style. A comment after the last item stays with that item.
fn push_in_style(items: &mut Array, item: Value) {
    let after_last = items.trailing().as_str().unwrap_or_default().to_owned();
    let Some((comments, before_bracket)) = after_last.rsplit_once('\n') else {
        return items.push(item);
    };
    let above_last = items.iter().last().and_then(|last| last.decor().prefix()?.as_str());
    let indent = above_last.and_then(|text| text.rsplit('\n').next()).unwrap_or("  ").to_owned();
    items.push_formatted(item.decorated(format!("{comments}\n{indent}"), ""));
    items.set_trailing(format!("\n{before_bracket}"));
}

pub fn value_of(json: &str) -> Result<Value> {
    Ok(match Json::parse(json)? {
        Json::Bool(flag) => flag.into(),
        Json::Number(digits) => digits.parse()?,
        Json::String(text) => text.into(),
        Json::List(items) => {
            let items = items.iter().map(|item| value_of(&item.to_string()));
            items.collect::<Result<Array>>()?.into()
        }
        Json::Object(_) => {
            let mut table = InlineTable::new();
            for (key, value) in Object::parse(json)?.fields() {
                table.insert(key, value_of(value)?);
            }
            table.into()
        }
        Json::Null => bail!("TOML has no null"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::config::{Config, Effect, ToolPolicy};

    const WRITTEN: &str = "# My servers\n\n# tides\n[[server]]\nname = 'a' # first\n\
        command = 'a'\nnetwork = [\n  'A.test', # main\n]\n\
        [server.tools]\nx.on = true # needed\n\n[mcp]\nstart = 'lazy'\n# the end\n";

    fn edited(change: impl FnOnce(&mut DocumentMut, Entry) -> Result<()>) -> (String, Config) {
        let mut document = WRITTEN.parse().unwrap();
        change(&mut document, Config::parse(WRITTEN).unwrap().servers.remove(0)).unwrap();
        let text = document.to_string();
        let config = Config::parse(&text).unwrap_or_else(|error| panic!("{error:#}\n{text}"));
        (text, config)
    }

    #[test]
    fn a_change_keeps_comments_and_spellings() {
        let mut wanted = None;
        let (text, config) = edited(|document, old| {
            let mut new = old.clone();
            new.network = serde_json::from_str(r#"["a.test", "b.test"]"#)?;
            let read = ToolPolicy { on: true, effect: Effect::Read, ..ToolPolicy::default() };
            new.tools.extend(["x", "tools", "a.b\n\"]"].map(|name| (name.to_owned(), read)));
            change(document, &old, wanted.insert(new))
        });
        assert_eq!(config.servers, [wanted.unwrap()]);
        for kept in ["# tides", "# first", "'A.test', # main", "# needed", "# the end"] {
            assert!(text.contains(kept), "{kept} in {text}");
        }
    }

    #[test]
    fn an_entry_is_appended_below_everything() {
        let (text, config) =
            edited(|document, old| append(document, &Entry { name: "b".parse()?, ..old }));
        assert!(text.starts_with(WRITTEN), "{text}");
        assert_eq!(config.servers[1].tools, config.servers[0].tools);
    }

    #[test]
    fn removing_the_first_entry_keeps_the_heading_of_the_file() {
        let (text, _) = edited(|document, old| remove(document, &old.name));
        assert_eq!(text, "# My servers\n\n[mcp]\nstart = 'lazy'\n# the end\n");
    }

    proptest::proptest! {
        #![proptest_config(crate::base::testing::seeded())]

        /// A server names its tools, and each name becomes a key of the config.
        #[test]
        fn any_name_of_a_tool_stays_one_key(names in proptest::collection::vec("(?s).{0,12}", 1..4)) {
            let mut wanted = None;
            let (_, config) = edited(|document, old| {
                let mut new = old.clone();
                new.tools.extend(names.into_iter().map(|name| (name, ToolPolicy::default())));
                change(document, &old, wanted.insert(new))
            });
            assert_eq!(config.servers, [wanted.unwrap()]);
        }
    }
}
