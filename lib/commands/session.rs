//! `mcp-session`.

use anyhow::{Context, Result};

use crate::cli::{Exit, output};
use crate::config::{Config, Entry};
use crate::flags::{CallerArgs, PlaceArgs};
use crate::session::{self, Chain};
use crate::workspaces;

pub fn serve(
    names: &[String],
    explain: bool,
    caller: &CallerArgs,
    places: &PlaceArgs,
) -> Result<Exit> {
    let places = places.find()?;
    let config = Config::load(&places.config)?;
    for name in names {
        config.server(name).with_context(|| places.config.display().to_string())?;
    }
    // Guards enforce all of this. Leaving such servers out here only keeps them unmentioned.
    let is_wanted = |entry: &&Entry| match names {
        [] => {
            !entry.disabled
                && caller.role >= entry.min_role()
                && workspaces::is_offered(entry, &places)
        }
        names => names.iter().any(|name| name == entry.name.as_str()),
    };
    let entries: Vec<_> = config.servers.iter().filter(is_wanted).collect();
    if entries.is_empty() {
        output::say(format_args!(
            "{} offers no server here; `mcp-trust add` adds one",
            places.config.display()
        ));
    }

    let chain = Chain::new(places, caller)?;
    if explain {
        let scripts =
            entries.iter().map(|entry| chain.explain(entry)).collect::<Result<Vec<_>>>()?;
        output::print_text(scripts.join("\n"))?;
        return Ok(Exit::Yes);
    }
    match (names, &entries[..]) {
        ([_], [entry]) => session::serve_one(&chain, entry),
        _ => session::serve_many(&chain, &entries),
    }
}
