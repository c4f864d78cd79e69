//! `mcp-session`.

use anyhow::Result;

use crate::base::cli::{Exit, output};
use crate::enforce::guard::Follower;
use crate::policy::flags::{CallerArgs, PlaceArgs};
use crate::tools::session::{self, Chain};

pub fn serve(
    names: &[String],
    explain: bool,
    caller: &CallerArgs,
    places: &PlaceArgs,
) -> Result<Exit> {
    let places = places.find()?;
    let chain = Chain::new(places.clone(), caller)?;
    if let ([name], false) = (names, explain)
        && let Ok(name) = name.parse()
    {
        return session::serve_one(&chain, &name);
    }
    // Start watching the files before reading them, so that no change is missed.
    let follower = names.is_empty().then(|| Follower::new(&places));
    let servers = chain.servers(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
    let servers: Vec<_> = servers.iter().map(String::as_str).collect();
    if servers.is_empty() {
        output::say(format_args!(
            "{} offers no server here; `mcp-trust add` adds one",
            places.config.display()
        ));
    }
    if !explain {
        return session::serve_many(&chain, &servers, follower);
    }
    let specs = chain.specs(&servers)?;
    let scripts = specs.iter().map(|spec| chain.explain(spec)).collect::<Result<Vec<_>>>()?;
    output::print_text(scripts.join("\n")).map(|()| Exit::Yes)
}
