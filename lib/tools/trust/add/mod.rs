//! `mcp-trust add`: pull, review, approve. The entry is written last, whole or not at all.

mod args;
mod basis;
mod inline;
mod key_plan;
mod keys;
mod lookup;
mod server_json;

use anyhow::{Context, Result, bail};

pub use args::AddArgs;
use key_plan::Keys;

use super::client::ClientEntry;
use super::decision::Outcome;
use super::proposal::Proposal;
use super::record::EditLock;
use super::{defaults, dialog, hints, remove, repair, set};
use crate::base::cli::output;
use crate::base::places::Places;
use crate::enforce::code::{self, Pull};
use crate::enforce::consent::{self, Kind};
use crate::enforce::{managed, remote};
use crate::policy::config::{self, Entry, Name};
use crate::policy::managed::Policies;
use crate::policy::spec::Catalog;
use crate::policy::suffixes;
use crate::tools::{diagnose, images};

pub fn add(places: &Places, args: &AddArgs) -> Result<Outcome> {
    let catalog = Catalog::open(places.clone())?;
    let args = &mut args.with_file(&catalog)?;
    let name: Name = args.name().parse()?;
    if catalog.config.servers.iter().any(|it| it.name.as_str().eq_ignore_ascii_case(args.name())) {
        bail!(
            "there is already a server named `{name}`; `mcp-trust update {0}` gets a newer \
             version, and `mcp-trust remove {0}` makes room",
            places.in_a_command(&name)
        );
    }
    let basis = lookup::find(args)?;
    let mut entry = args.entry(places)?;
    basis.iter().try_for_each(|basis| basis.apply(&mut entry, places))?;
    suffixes::check(&catalog.spec_of(entry.clone())?)?;
    let mut keys = args.keys.plan(&mut entry, &catalog, basis.as_ref())?;
    pin_source(&mut entry, args, &catalog)?;
    Policies::read()?.require(&managed::of_entry(&entry))?;
    remove::check_inherits_nothing(places, &entry)?;
    hints::complete(&mut entry).iter().for_each(output::say);
    match args.spells_out_grants() {
        true => defaults::correct(&mut entry, places),
        false => defaults::fit_to_user(&mut entry, places),
    }

    config::check_entry(&entry, &keys.credentials).with_context(|| format!("server `{name}`"))?;
    if entry.url.is_none() {
        diagnose::check_mounts(&catalog.spec_of(entry.clone())?)?;
    } else if keys.credentials.is_empty() && args.login.describe_a_login() {
        keys = Keys::plan_login(&mut entry, &catalog.config)?;
    } else if keys.credentials.is_empty() && remote::needs_login(&entry)? {
        output::say(format_args!("{name} asks for a login; for a key, give --credential NAME"));
        keys = Keys::plan_login(&mut entry, &catalog.config)?;
    }
    if basis.is_some_and(|it| it.is_from_file) && !args.approval.yes {
        dialog::confirm_start(&catalog.spec_of(entry.clone())?, false)?;
    }
    confirm_key_sources(&entry, &catalog, args)?;
    keys.set_up(places, &mut entry, &args.login)?;
    review_and_write(places, entry, args).inspect_err(|_| keys.unbind(places))
}

/// Asks before using existing credentials. The user typed their names, but someone else may have
/// written their sources.
fn confirm_key_sources(entry: &Entry, catalog: &Catalog, args: &AddArgs) -> Result<()> {
    let mut asks: Vec<_> = consent::asked(&catalog.spec_of(entry.clone())?)?.into_iter().collect();
    asks.retain(|ask| matches!(ask.kind, Kind::KeyProgram | Kind::Key | Kind::KeyVariable));
    if asks.is_empty() || !consent::is_shared(&catalog.places) {
        return Ok(());
    }
    dialog::confirm(&format!("Do you agree to {}?", consent::in_words(&asks)), args.approval.yes)
}

fn pin_source(entry: &mut Entry, args: &AddArgs, catalog: &Catalog) -> Result<()> {
    let engine = images::engine_for(&catalog.spec_of(entry.clone())?);
    let pull = |image: &Option<String>| {
        image.as_deref().map(|image| images::pull_image(engine, image)).transpose()
    };
    entry.image = pull(&args.source.image)?;
    entry.base_image = pull(&args.source.base_image)?;
    let package = args.source.package.as_deref();
    if package.is_some_and(|it| it.starts_with("pypi:")) {
        set::adopt_shell_constraints(entry)?;
    }
    entry.package =
        package.map(|it| code::exact_package(&catalog.places, entry, it)).transpose()?;
    repair::fix_hash_seed(entry);
    Ok(())
}

fn review_and_write(places: &Places, entry: Entry, args: &AddArgs) -> Result<Outcome> {
    let spec = Catalog::open(places.clone())?.spec_of(entry)?;
    let client = ClientEntry::of(places, &spec.entry)?;
    let mut proposal = Proposal::read(spec, None, Pull::IfNeeded)?;
    let mut outcome = proposal.decide(&args.approval)?;
    if outcome.approved {
        outcome.client = Some(client);
    } else {
        EditLock::acquire(places)?.write_entry(None, &proposal.spec.entry)?;
    }
    Ok(outcome)
}
