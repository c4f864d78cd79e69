//! Moving servers out of a client's config and into ours.
//!
//! Import approves nothing, and wraps only what is approved and would work. So it can be run again
//! at any time, and each run takes every entry as far as it can go.

mod admit;
mod args;
mod brief;
mod clients;
mod entry;
pub(crate) mod file;
mod foreign;
pub(crate) mod locations;
mod own_pin;
mod placeholders;
mod readiness;
mod records;
mod report;
mod shared;
mod stand_ins;
mod timeouts;
mod translate;
mod wrap;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;

pub use args::{FileArgs, ImportArgs};
pub use brief::Brief;
pub use report::{Importing, Progress, Row};
pub use shared::places_for;
pub use wrap::unwrap;

use crate::base::cli;
use crate::base::files::{self, Keeper};
use crate::base::places::Places;
use crate::base::sweep::Sweep;
use crate::base::text;
use crate::policy::spec::Catalog;
use crate::tools::trust::decision::ApprovalArgs;
use crate::tools::trust::{batch, dialog};
use clients::Client;
use entry::Move;
use file::{ClientFile, Listed};
use locations::Location;

/// Imports from each file. All are read first, so that a parse error changes nothing.
pub fn import(
    places: &Places,
    args: &ImportArgs,
    mut report: impl FnMut(Importing) -> Result<()>,
) -> Result<()> {
    Catalog::open(places.clone())?;
    let mut locations = args.files.locations(places)?;
    if places.is_project {
        shared::keep_own(&mut locations, places)?;
    }
    let mut files: Vec<_> = locations.iter().map(ClientFile::read).collect::<Result<_>>()?;
    if files.iter().any(|file| !file.servers().is_empty()) {
        files.retain(|file| !file.servers().is_empty());
    }
    let entries = files.iter().flat_map(ClientFile::servers);
    args.check_names(&entries.map(|listed| listed.name().to_owned()).collect::<Vec<_>>())?;
    files.iter().try_for_each(|file| report(import_file(places, args, file)?))
}

fn import_file(places: &Places, args: &ImportArgs, file: &ClientFile) -> Result<Importing> {
    let (mut servers, mut ready) = (Vec::new(), Vec::new());
    let is_wanted = |it: &Listed| args.only.is_empty() || args.only.iter().any(|n| n == it.name());
    let entries: Vec<_> = file.servers().into_iter().filter(is_wanted).collect();
    let mut made = Vec::new();
    for (index, listed) in entries.iter().enumerate() {
        let _progress = cli::Progress::of(index, entries.len(), listed.name());
        made.push(Move { places, args, file, listed }.make());
    }
    let offers_review = args.wrap && dialog::is_possible();
    let to_review = |row: &Row| row.spec.clone().filter(|_| offers_review && row.needs_approval);
    let mut specs: Vec<_> = made.iter().filter_map(|(row, _)| to_review(row)).collect();
    // Two entries can share a server.
    let mut seen = BTreeSet::new();
    specs.retain(|spec| seen.insert(spec.name().to_string()));
    let was_reviewed = !specs.is_empty();
    if was_reviewed {
        let _ = batch::review(specs, &ApprovalArgs::default());
    }
    for (listed, (mut row, mut launch)) in entries.into_iter().zip(made) {
        if let Some(spec) = to_review(&row) {
            launch = Move { places, args, file, listed: &listed }.resume(&mut row, &spec);
        }
        if let Some(launch) = launch.filter(|_| args.wrap) {
            row.state = Progress::Wrapped;
            ready.push((listed, launch));
        }
        servers.push(row);
    }
    let location = &file.location;
    let backup = (!ready.is_empty()).then(|| wrap::wrap(places, location, &ready)).transpose();
    Ok(Importing {
        backup: backup.with_context(|| format!("{} is not wrapped", location.path.display()))?,
        file: location.path.clone(),
        dry_run: args.dry_run,
        servers,
        to_wrap: command_to_wrap(location) + if places.is_project { " --shared" } else { "" },
        was_reviewed,
    })
}

fn command_to_wrap(location: &Location) -> String {
    format!("mcp-trust import {} --wrap", text::shell_line([location.path.to_string_lossy()]))
}

/// A known client's file that starts servers by itself.
pub struct Unwrapped {
    pub file: PathBuf,
    /// The enabled entries that are not wrapped, or why the file cannot be read.
    pub servers: Result<Vec<String>>,
    pub fix: String,
}

/// Looks at every known client's own config, and at its config in the workspace.
pub fn unwrapped_servers(places: &Places) -> Vec<Unwrapped> {
    let is_bare = |listed: &Listed| !listed.is_disabled() && !listed.is_wrapped();
    let survey = |location: Location| Unwrapped {
        servers: ClientFile::read(&location).map(|file| {
            file.servers().into_iter().filter(is_bare).map(|it| it.name().to_owned()).collect()
        }),
        fix: command_to_wrap(&location),
        file: location.path,
    };
    let locations = known_files(places);
    let found = locations.filter(|location| location.path.is_file()).map(survey);
    found.filter(|found| !found.servers.as_ref().is_ok_and(Vec::is_empty)).collect()
}

fn known_files(places: &Places) -> impl Iterator<Item = Location> {
    Location::all(Client::value_variants(), &places.workspace).unwrap_or_default().into_iter()
}

/// Removes the drafts that a killed import left among the backups or beside a client's file.
pub fn remove_drafts(sweep: &mut Sweep, places: &Places) {
    let own = places.data.join("import");
    sweep.drafts(&own, Keeper::Toolkit);
    let locations = known_files(places);
    let mut folders: BTreeSet<_> =
        locations.map(|it| files::folder_of(&files::resolved(&it.path)).to_owned()).collect();
    for history in std::fs::read_dir(own).into_iter().flatten().flatten() {
        sweep.drafts(&history.path(), Keeper::Toolkit);
        folders.extend(history.path().join(records::History::PLACE).read_link());
    }
    folders.iter().for_each(|folder| sweep.drafts(folder, Keeper::Person));
}
