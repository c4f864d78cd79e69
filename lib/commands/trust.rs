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

pub use crate::trust::tools::ToolArgs;

pub fn approve(places: &PlaceArgs, name: &str, tools: &ToolArgs) -> Result<Exit> {
    use crate::{code, lock};
    let mut spec = Catalog::open(places.find()?)?.spec(name)?;
    let old = spec.entry.clone();
    let code =
        code::pull(&spec, code::Pull::IfNeeded, &|_, _| anyhow::bail!("no sandbox for jobs"))?;
    let live = crate::guard::read_live(&spec, "review")?;
    tools.apply(&mut spec.entry.tools, &live.manifest)?;
    let approval = lock::Approval {
        code,
        grants: lock::Grants::of(&spec),
        manifest: live.manifest.pin()?,
        protocol: live.protocol,
        features: live.features,
    };
    crate::trust::record::Turn::take(&spec.places)?.approve(Some(&old), &spec.entry, &approval)?;
    lock::workspaces::approve(&spec)?;
    Ok(Exit::Yes)
}
