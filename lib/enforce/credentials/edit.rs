//! Changes to the config's `[[credential]]` and `[[binding]]` tables, for use in `config::edit`.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::Result;
use toml_edit::{Array, DocumentMut, Item, Table, Value, value};

use crate::base::net::Host;
use crate::policy::config::{Binding, Credential, Name, Position, tables};

/// Adds a credential unless the name is taken, and returns whether it was added.
pub fn declare(document: &mut DocumentMut, credential: &Credential) -> Result<bool> {
    if tables::all(document, "credential")?.iter().any(|table| has(table, "name", &credential.name))
    {
        return Ok(false);
    }
    let mut table = Table::new();
    table["name"] = value(credential.name.as_str());
    if let Some(class) = &credential.class {
        table["class"] = value(class.as_str());
    }
    if let Some(source) = &credential.source {
        table["source"] = value(source.to_string());
    }
    if !credential.command.is_empty() {
        table["command"] = value(Array::from_iter(&credential.command));
    }
    tables::append(document, "credential", table)?;
    Ok(true)
}

/// Removes a credential's table.
pub fn forget(document: &mut DocumentMut, name: &Name) -> Result<()> {
    tables::remove(document, "credential", |table| has(table, "name", name))
}

/// Adds a binding, to the table that has its class, host and methods if there is one.
/// Tells whether anything changed.
pub fn grant(document: &mut DocumentMut, binding: &Binding) -> Result<bool> {
    let is_alike = |table: &&mut Table| {
        binds(table, &binding.class, Some(&binding.host))
            && method_set(methods_of(table)) == method_set(binding.methods.iter().map(|m| &**m))
    };
    let alike =
        tables::all(document, "binding")?.iter_mut().filter(is_alike).find_map(positions_of);
    if let Some(positions) = alike {
        let before = positions.len();
        for position in &binding.positions {
            if !positions.iter().any(|written| is(written, position)) {
                positions.push(position.to_string());
            }
        }
        return Ok(positions.len() > before);
    }
    let mut table = Table::new();
    table["class"] = value(binding.class.as_str());
    table["host"] = value(binding.host.to_string());
    table["positions"] = value(Array::from_iter(binding.positions.iter().map(Position::to_string)));
    table["methods"] = value(Array::from_iter(&binding.methods));
    tables::append(document, "binding", table)?;
    Ok(true)
}

/// Removes a class's bindings: to one host or all, at some positions or, if none is named, all.
/// Tells whether anything changed.
pub fn revoke(
    document: &mut DocumentMut,
    class: &Name,
    host: Option<&Host>,
    positions: &[Position],
) -> Result<bool> {
    let bindings = tables::all(document, "binding")?.iter_mut();
    let mut changed = false;
    for written in bindings.filter(|t| binds(t, class, host)).filter_map(positions_of) {
        let before = written.len();
        written.retain(|one| !positions.is_empty() && !positions.iter().any(|p| is(one, p)));
        changed |= written.len() < before;
    }
    let is_emptied = |table: &Table| {
        table.get("positions").and_then(Item::as_array).is_some_and(Array::is_empty)
    };
    tables::remove(document, "binding", |table| binds(table, class, host) && is_emptied(table))?;
    Ok(changed)
}

fn binds(table: &Table, class: &Name, host: Option<&Host>) -> bool {
    has(table, "class", class) && host.is_none_or(|host| has(table, "host", host))
}

fn has<T: FromStr + PartialEq>(table: &Table, key: &str, wanted: &T) -> bool {
    table.get(key).and_then(Item::as_value).is_some_and(|written| is(written, wanted))
}

/// Whether a TOML value parses to `wanted`. Hosts and headers have several spellings.
fn is<T: FromStr + PartialEq>(written: &Value, wanted: &T) -> bool {
    written.as_str().and_then(|text| text.parse::<T>().ok()).as_ref() == Some(wanted)
}

fn positions_of(table: &mut Table) -> Option<&mut Array> {
    table.get_mut("positions")?.as_array_mut()
}

fn methods_of(table: &Table) -> Vec<&str> {
    let written = table.get("methods").and_then(Item::as_array);
    written.map_or(vec!["*"], |methods| methods.iter().filter_map(Value::as_str).collect())
}

fn method_set<'a>(methods: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    methods.into_iter().map(str::to_ascii_uppercase).collect()
}
