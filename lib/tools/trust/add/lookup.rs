//! Finding the profile for `mcp-trust add`, and asking for what it leaves to the user.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::args::AddArgs;
use super::basis::{Basis, Extent};
use crate::base::cli::output;
use crate::base::{files, input_limits};
use crate::policy::config::Network;
use crate::tools::catalog::{self, Profile};
use crate::tools::trust::prompt;

/// Finds the profile that the flags name or imply, and fills in the flags that it calls for.
pub(super) fn find(args: &mut AddArgs) -> Result<Option<Basis>> {
    let is_from_file =
        args.source.profile.as_ref().is_some_and(|it| it.contains('/') || it.ends_with(".toml"));
    let profile = match &args.source.profile {
        Some(file) if is_from_file => {
            let text = files::read_existing(Path::new(file), input_limits::CONFIG_BYTES)?;
            Profile::parse(&text).with_context(|| file.clone())?
        }
        Some(name) => catalog::named(name)?.clone(),
        None if args.names_a_source() => return Ok(recognise(args)),
        None => match catalog::named(args.name()) {
            Ok(profile) => profile.clone(),
            Err(unknown) => bail!(
                "{unknown}\nFor any other server, give one of --package, --image, --path, \
                     --command or --url"
            ),
        },
    };
    let named = &args.grants.network;
    ensure!(
        named.is_empty() || !Network::from_words(named)?.is_none(),
        "a profile brings its own hosts; for no network, give only `--package {}`",
        profile.package()
    );
    args.source.package.get_or_insert_with(|| profile.package());
    ask_for_the_rest(&profile, args)?;
    Ok(Some(Basis { profile, extent: Extent::Whole, is_from_file, is_wanted: true }))
}

fn recognise(args: &AddArgs) -> Option<Basis> {
    let profile = catalog::recognise(args.source.package.as_deref()?)?.clone();
    // With --yes nobody sees a proposal, so a server stays offline unless it is given a key.
    let is_wanted = !args.approval.yes || args.keys.names_a_key();
    let takes_hosts = is_wanted && args.grants.network.is_empty();
    let extent = if takes_hosts { Extent::Hosts } else { Extent::Settings };
    output::say(format_args!(
        "the catalog knows this package; `mcp-trust add {} --profile {}` takes all of its profile",
        args.name(),
        profile.name()
    ));
    Some(Basis { profile, extent, is_from_file: false, is_wanted: !args.approval.yes })
}

/// Asks for the folder and the settings that the profile needs and no flag gives.
fn ask_for_the_rest(profile: &Profile, args: &mut AddArgs) -> Result<()> {
    let (name, can_ask) = (args.name().to_owned(), !args.approval.yes && prompt::is_possible());
    let ask = |what: &str, flag: &str, example: &str| {
        let question = format!("{name} needs {what}, as in {example}:");
        match if can_ask { prompt::ask(&question)? } else { String::new() } {
            answer if answer.is_empty() => {
                bail!("{name} needs {what}; give it as in {flag}{example}")
            }
            answer => Ok(answer),
        }
    };
    let grants = &mut args.grants;
    if profile.folders.is_some() && grants.mount.is_empty() && grants.host_mount.is_empty() {
        let example = if profile.writes { "docs, or docs:write to let it write" } else { "docs" };
        grants.mount.push(ask("a folder of the workspace", "--mount ", example)?);
    }
    for (variable, example) in &profile.settings {
        if !grants.env.iter().any(|pair| pair.split('=').next() == Some(variable)) {
            let value = ask(variable, &format!("--env {variable}="), example)?;
            grants.env.push(format!("{variable}={value}"));
        }
    }
    Ok(())
}
