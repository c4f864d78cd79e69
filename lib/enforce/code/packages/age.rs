//! `min_release_age`: holding back young releases, and remembering which trees have none.
//!
//! A session never asks a registry, so a pull records the time before which a whole tree was
//! published.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};

use super::candidates::known_code;
use super::install::Install;
use super::{npm, pypi, tool};
use crate::base::digest;
use crate::base::files::Stamp;
use crate::base::host_programs::HostPrograms;
use crate::base::places::Places;
use crate::enforce::code::records;
use crate::policy::config::{Age, Config};
use crate::policy::lock::Code;
use crate::policy::managed::Policies;
use crate::policy::spec::Spec;

/// The time after which releases are too young.
pub struct Cutoff {
    time: SystemTime,
    /// The setting and its file, in words.
    pub rule: String,
}

impl Cutoff {
    /// The strictest of the config's setting and the policies' rules.
    pub fn in_force(places: &Places) -> Result<Option<Self>> {
        let own = Config::load(&places.config)?.settings.min_release_age;
        let all = own.map(|age| (age, places.config.clone())).into_iter();
        let strictest = all.chain(Policies::read()?.min_release_age()).max_by_key(|it| it.0);
        Ok(strictest.filter(|(age, _)| !age.duration().is_zero()).map(Self::of))
    }

    pub fn of((age, file): (Age, PathBuf)) -> Self {
        let rule =
            format!("`min_release_age` in {} holds back releases under {age}", file.display());
        Self { time: SystemTime::now() - age.duration(), rule }
    }

    /// The time as npm and uv take it.
    pub fn timestamp(&self) -> String {
        humantime::format_rfc3339_seconds(self.time).to_string()
    }

    /// Fails unless the whole tree was published before the cutoff. It asks the registry even about
    /// a tree that was just resolved, since a package's shrinkwrap and the person's own exceptions
    /// both override the cutoff there.
    pub fn require(&self, spec: &Spec, code: &Code) -> Result<()> {
        let known = published_before(spec, code)?.filter(|known| *known <= self.time);
        if known.is_none() {
            let (host, before) = (&HostPrograms::of(&spec.places)?, &self.timestamp());
            let scratch = tempfile::tempdir_in(spec.places.data_folder("code")?)?;
            tool::step("checking the age of its releases", || match code {
                Code::Npm { package, tree } => {
                    npm::check_age(host, package, tree, before, scratch.path())
                }
                _ => pypi::check_age(host, code, spec.entry.build, before, scratch.path()),
            })
            .with_context(|| format!("{}, and its tree did not pass", self.rule))?;
        }
        let seconds = known.unwrap_or(self.time).duration_since(UNIX_EPOCH)?.as_secs();
        records::save(&record_file(spec, code)?, &seconds)
    }
}

/// How old every release of the entry's tree is known to be. `None` if it has no tree yet.
pub fn known_age(spec: &Spec) -> Result<Option<Duration>> {
    let Some(package) = &spec.entry.package else { return Ok(None) };
    let Some(code) = known_code(spec, package)? else { return Ok(None) };
    Ok(Some(published_before(spec, &code)?.and_then(|it| it.elapsed().ok()).unwrap_or_default()))
}

/// What a pull recorded, or else the time of the install, before which its releases must have existed.
fn published_before(spec: &Spec, code: &Code) -> Result<Option<SystemTime>> {
    let recorded = records::load::<u32>(&record_file(spec, code)?)?;
    let recorded = recorded.map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds.into()));
    let receipt = Install::of(&spec.places, &spec.entry, code)?.folder.join("receipt.json");
    Ok(recorded.into_iter().chain(Stamp::of(&receipt).map(|stamp| stamp.changed_at())).min())
}

fn record_file(spec: &Spec, code: &Code) -> Result<PathBuf> {
    Ok(spec.places.data.join("code/ages").join(digest::file_name_for(serde_json::to_vec(code)?)))
}
