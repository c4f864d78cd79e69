//! `mcp-sweep`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;

use crate::base::cli::{Exit, output};
use crate::base::files::{self, Keeper};
use crate::base::places::Places;
use crate::base::sweep::Sweep;
use crate::enforce::code;
use crate::policy::flags::{FormatArgs, PlaceArgs};
use crate::policy::spec::Catalog;
use crate::tools::{audit, import, leftovers};

#[derive(Args)]
pub struct Options {
    /// Print what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,

    /// Also remove installed packages that no server uses
    #[arg(long)]
    packages: bool,

    /// Also remove the logs of ended sessions that were last written longer ago than this, such as 30d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    logs_older_than: Option<Duration>,

    #[command(flatten)]
    places: PlaceArgs,

    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(options: &Options) -> Result<Exit> {
    let places = options.places.find()?;
    let mut sweep = Sweep::new(options.dry_run);
    let swept = sweep_all(options, places, &mut sweep);

    let mut exit = Exit::Yes;
    for outcome in &sweep.outcomes {
        match outcome {
            Ok(removal) => output::report(options.format.choose(), removal)?,
            Err(error) => {
                output::say(format_args!("{error:#}"));
                exit = Exit::CouldNotTell;
            }
        }
    }
    swept.map(|()| exit)
}

fn sweep_all(options: &Options, places: Places, sweep: &mut Sweep) -> Result<()> {
    sweep.drafts(&places.secrets(), Keeper::Toolkit);
    sweep.drafts(places.config_folder(), Keeper::Person);
    import::remove_drafts(sweep, &places);
    for homes in files::list(&places.discarded()).unwrap_or_default() {
        sweep.path("home", &homes, None);
    }
    leftovers::remove_leftovers(sweep, &places)?;
    if let Some(age) = options.logs_older_than {
        for log in audit::log_files(&places)?.iter().filter(|log| !log.is_open) {
            if log.path.metadata()?.modified()?.elapsed().is_ok_and(|elapsed| elapsed > age) {
                let files = [log.older_stderr_file(), log.stderr_file(), log.path.clone()];
                for file in files.iter().filter(|it| it.exists()) {
                    sweep.path("log", file, Some(log.server.as_str()));
                }
            }
        }
    }
    if options.packages {
        let (_no_pull_meanwhile, installs) = code::unreferenced(&Catalog::open(places)?)?;
        for install in installs {
            let package = install.package.map(|package| package.to_string());
            if install.claim.is_some() {
                sweep.path("package", &install.folder, package.as_deref());
            } else {
                let name = package.unwrap_or_else(|| install.folder.display().to_string());
                output::say(format_args!("{name} is kept, since a server still runs from it"));
            }
        }
    }
    Ok(())
}
