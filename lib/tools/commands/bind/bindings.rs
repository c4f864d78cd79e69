//! `mcp-bind grant` and `revoke`.

use anyhow::{Result, bail, ensure};
use clap::Args;

use crate::base::cli::{Exit, Refusal, output};
use crate::base::net::{Host, HostRule};
use crate::base::text;
use crate::enforce::credentials;
use crate::policy::config::{self, Binding, Config, Entry, Name, Position};
use crate::policy::flags::PlaceArgs;

#[derive(Args, Debug)]
pub struct GrantArgs {
    /// The class of credential, which is usually its name
    class: Name,

    /// The host that it may go to, on any port
    #[arg(value_parser = host_without_port)]
    host: Host,

    /// Where it may be put: env:NAME, header:NAME, bearer, query:NAME, field:NAME, path:/START or
    /// argument; repeatable
    /// [default: where the config's servers take it]
    #[arg(long = "position", value_name = "POSITION")]
    positions: Vec<Position>,

    /// An HTTP method that may carry it; repeatable
    #[arg(long = "method", value_name = "METHOD", default_value = "*", value_delimiter = ',')]
    methods: Vec<String>,
}

#[derive(Args, Debug)]
pub struct RevokeArgs {
    /// The class of credential, which is usually its name
    class: Name,

    /// The host that it may no longer go to [default: every host]
    #[arg(value_parser = host_without_port)]
    host: Option<Host>,

    /// Revoke this position only; repeatable
    #[arg(long = "position", value_name = "POSITION")]
    positions: Vec<Position>,
}

/// Parses a host, dropping any port, so that an item of `network` can be given as it is.
fn host_without_port(written: &str) -> Result<Host> {
    Ok(written.parse::<HostRule>()?.host)
}

pub fn grant(places: &PlaceArgs, args: &GrantArgs) -> Result<Exit> {
    let GrantArgs { class, host, .. } = args;
    let places = places.find()?;
    let config = Config::load(&places.config)?;
    let uses = uses_of(&config, class);
    let reaching: Vec<_> =
        uses.iter().filter(|(entry, _)| entry.hosts().iter().any(|it| it.overlaps(host))).collect();

    let mut positions = args.positions.clone();
    if positions.is_empty() {
        positions.extend(reaching.iter().map(|(_, position)| position.clone()));
    }
    if positions.is_empty() {
        positions.extend(uses.iter().map(|(_, position)| position.clone()));
    }
    positions.sort();
    positions.dedup();
    // At `argument` a class may also be that of a well-known key shape.
    if positions != [Position::Argument] {
        check_class(&config, class)?;
    }
    ensure!(
        !positions.is_empty(),
        "no server uses `{class}` yet, so say where it goes, as in --position env:API_TOKEN"
    );

    let methods = args.methods.iter().map(|method| method.to_ascii_uppercase()).collect();
    let binding = Binding { class: class.clone(), host: host.clone(), positions, methods };
    let described = super::list::describe(&binding);
    if !config::edit(&places.config, |document| credentials::grant(document, &binding))? {
        output::tell(format_args!("`{class}` was already bound to {described}."));
        return Ok(Exit::Yes);
    }
    output::tell(format_args!("Bound `{class}` to {described}."));
    let mut servers: Vec<_> = reaching.iter().map(|(entry, _)| &entry.name).collect();
    servers.dedup();
    for server in servers {
        let named = places.in_a_command(server);
        output::tell(format_args!("{server} has it once you run `mcp-trust approve {named}`."));
    }
    Ok(Exit::Yes)
}

pub fn revoke(places: &PlaceArgs, args: &RevokeArgs) -> Result<Exit> {
    let RevokeArgs { class, host, positions } = args;
    let revoked = config::edit(&places.find()?.config, |document| {
        credentials::revoke(document, class, host.as_ref(), positions)
    })?;
    let host = host.as_ref().map_or("any host".to_owned(), Host::to_string);
    let places: Vec<_> = positions.iter().map(|position| format!(" at {position}")).collect();
    let binding = format!("{host}{}", places.join(" or"));
    if !revoked {
        bail!(Refusal(format!("`{class}` is not bound to {binding}; see `mcp-bind list`")));
    }
    output::tell(format_args!("`{class}` is no longer bound to {binding}."));
    Ok(Exit::Yes)
}

/// Each server that is given a credential of this class, with the position.
fn uses_of<'a>(config: &'a Config, class: &Name) -> Vec<(&'a Entry, Position)> {
    let is_of_class =
        |name: &Name| config.credentials.iter().any(|c| c.name == *name && c.class() == class);
    let mut uses = Vec::new();
    for entry in &config.servers {
        let of_class = entry.credential_uses().into_iter().filter(|used| is_of_class(&used.name));
        uses.extend(of_class.map(|used| (entry, used.position)));
    }
    uses
}

fn check_class(config: &Config, class: &Name) -> Result<()> {
    let classes = || config.credentials.iter().map(|credential| credential.class().as_str());
    if classes().any(|known| known == class.as_str()) {
        return Ok(());
    }
    let named = config.credentials.iter().find(|credential| credential.name == *class);
    let meant = named.map(|credential| credential.class().as_str());
    match meant.or_else(|| text::nearest(class.as_str(), classes())) {
        Some(meant) => bail!("no credential has the class `{class}`; did you mean `{meant}`?"),
        None => bail!("no credential has the class `{class}`; `mcp-bind set {class}` adds one"),
    }
}
