//! `mcp-trust`: the person's front door.

use anyhow::Result;

use crate::cli::{Exit, Format, FormatArgs, PlaceArgs, output};
use crate::spec::Catalog;

pub fn show(places: &PlaceArgs, format: &FormatArgs, names: &[String]) -> Result<Exit> {
    let catalog = Catalog::open(places.find()?)?;
    for name in names {
        let spec = catalog.spec(name)?;
        output::print_json_text(match format.choose() {
            Format::Json => serde_json::to_string(&spec)?,
            Format::Text => serde_json::to_string_pretty(&spec)?,
        })?;
    }
    Ok(Exit::Yes)
}
