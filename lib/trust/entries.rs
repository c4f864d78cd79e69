//! Writing `[[server]]` tables, for use in `config::edit`. Only keys whose meaning changes are
//! touched, so the person's comments and spellings stay.

use anyhow::{Context, Result, bail};
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use crate::config::{self, Entry, Name};
use crate::json::{Json, Object};

/// Adds the entry at the end of the file.
pub fn append(document: &mut DocumentMut, entry: &Entry) -> Result<()> {
    let mut table = Table::new();
    patch(&mut table, "{}", &serde_json::to_string(entry)?)?;
    let last = tables(document.as_table_mut()).iter().filter_map(|table| table.0).max();
    table.set_position(Some(last.unwrap_or(0) + 1));
    // Comments at the end of the file stay above what is added.
    let above = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
    if !above.is_empty() {
        table.decor_mut().set_prefix(above + "\n\n");
        document.set_trailing("");
    }
    servers(document)?.push(table);
    Ok(())
}

/// Makes the table that says `old` say `new`.
pub fn change(document: &mut DocumentMut, old: &Entry, new: &Entry) -> Result<()> {
    let table = config::server_table(document, old.name.as_str())?;
    patch(table, &serde_json::to_string(old)?, &serde_json::to_string(new)?)
}

/// The comment right above the table goes with it. Those that a blank line sets apart stay.
pub fn remove(document: &mut DocumentMut, name: &Name) -> Result<()> {
    let table = config::server_table(document, name.as_str())?;
    let position = table.position();
    let above = table.decor().prefix().and_then(|text| text.as_str()).unwrap_or_default();
    let above = above.replace("\r\n", "\n");
    let kept = above.rfind("\n\n").map_or("", |end| &above[..=end]).to_owned();
    servers(document)?.retain(|table| table.position() != position);
    if !kept.trim().is_empty() {
        let later = tables(document.as_table_mut()).into_iter().filter(|table| table.0 > position);
        match later.min_by_key(|table| table.0) {
            Some((_, next)) => {
                let own = next.prefix().and_then(|text| text.as_str()).unwrap_or("\n");
                next.set_prefix(format!("{kept}{own}"));
            }
            None => {
                let own = document.trailing().as_str().unwrap_or_default();
                document.set_trailing(format!("{kept}{own}"));
            }
        }
    }
    Ok(())
}

fn servers(document: &mut DocumentMut) -> Result<&mut ArrayOfTables> {
    let servers = document.entry("server").or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
    servers.as_array_of_tables_mut().context("`server` can be edited only as [[server]] tables")
}

/// The place in the file, and the text around the header, of every top-level table.
fn tables(root: &mut Table) -> Vec<(Option<isize>, &mut toml_edit::Decor)> {
    let all = root.iter_mut().flat_map(|(_, item)| match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
        _ => Vec::new(),
    });
    all.map(|table| (last_position(table), table.decor_mut())).collect()
}

fn last_position(table: &Table) -> Option<isize> {
    let inner = table.iter().flat_map(|(_, item)| match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter().collect(),
        _ => Vec::new(),
    });
    inner.map(last_position).max().flatten().max(table.position())
}

/// `old` and `new` are JSON objects, whose keys are in the order that a person would write them.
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
            items.push(value_of(&item.to_string())?);
        }
        return Ok(());
    }
    let around = written.decor().clone();
    *written = value_of(new)?;
    *written.decor_mut() = around;
    Ok(())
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
    use crate::config::{Config, Effect, ToolPolicy};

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
            let read = ToolPolicy { on: true, effect: Effect::Read, min_role: None };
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
}
