//! Adding and removing `[[key]]` tables so that the user's comments stay where they were.

use anyhow::{Context, Result};
use toml_edit::{ArrayOfTables, Decor, DocumentMut, Item, Table};

pub fn all<'a>(document: &'a mut DocumentMut, key: &str) -> Result<&'a mut ArrayOfTables> {
    let tables = document.entry(key).or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
    tables
        .as_array_of_tables_mut()
        .with_context(|| format!("`{key}` can be edited only when written as [[{key}]] tables"))
}

/// Adds a table at the end of the file, below any comments there.
pub fn append(document: &mut DocumentMut, key: &str, mut table: Table) -> Result<()> {
    let last = headers(document).iter().filter_map(|(position, _)| *position).max();
    table.set_position(Some(last.unwrap_or(0) + 1));
    let above = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
    if !above.is_empty() {
        table.decor_mut().set_prefix(above + "\n\n");
        document.set_trailing("");
    }
    all(document, key)?.push(table);
    Ok(())
}

/// Removes a table and the comment directly above it. Comments set apart by a blank line stay.
pub fn remove(document: &mut DocumentMut, key: &str, is_it: impl Fn(&Table) -> bool) -> Result<()> {
    loop {
        let tables = all(document, key)?;
        let Some(index) = tables.iter().position(&is_it) else { return Ok(()) };
        let table = tables.remove(index);
        let above = prefix_of(table.decor()).unwrap_or_default().replace("\r\n", "\n");
        let kept = above.rfind("\n\n").map_or("", |end| &above[..=end]);
        if kept.trim().is_empty() {
            continue;
        }
        let later = headers(document).into_iter().filter(|(at, _)| *at > table.position());
        match later.min_by_key(|(at, _)| *at) {
            Some((_, next)) => next.set_prefix(kept.to_owned() + prefix_of(next).unwrap_or("\n")),
            None => {
                let own = document.trailing().as_str().unwrap_or_default();
                document.set_trailing(format!("{kept}{own}"));
            }
        }
    }
}

fn prefix_of(decor: &Decor) -> Option<&str> {
    decor.prefix()?.as_str()
}

/// Where each top-level table ends in the file, and the text around its header.
fn headers(document: &mut DocumentMut) -> Vec<(Option<isize>, &mut Decor)> {
    let tables = document.iter_mut().flat_map(|(_, item)| match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
        _ => Vec::new(),
    });
    tables.map(|table| (last_position(table), table.decor_mut())).collect()
}

fn last_position(table: &Table) -> Option<isize> {
    let inner = table.iter().flat_map(|(_, item)| match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter().collect(),
        _ => Vec::new(),
    });
    inner.map(last_position).max().flatten().max(table.position())
}
