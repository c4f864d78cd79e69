//! Removes the containers, processes, control groups and run folders of owners that are provably
//! gone.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result};
use nix::unistd::geteuid;
use serde::Serialize;

use super::owner::Owner;
use super::run_folder::{self, RunName};
use super::runtime::engine::{self, LABEL};
use super::runtime::{Kind, Runner};
use super::waiting;
use crate::host_programs::HostPrograms;
use crate::places::{self, Places};
use crate::sys::confine::{cgroup, processes};
use crate::text::{excerpt, one_line};

#[derive(Serialize)]
pub struct Removal {
    kind: &'static str,
    name: String,
    /// The server or package that it belonged to.
    #[serde(skip_serializing_if = "Option::is_none")]
    of: Option<String>,
    /// False in a dry run.
    removed: bool,
}

impl fmt::Display for Removal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verb = if self.removed { "removed" } else { "would remove" };
        write!(f, "{verb} {} {}", self.kind, one_line(&self.name))?;
        self.of.iter().try_for_each(|of| write!(f, ", of {}", excerpt(of)))
    }
}

/// One failure does not stop the rest.
pub struct Sweep {
    is_dry: bool,
    pub outcomes: Vec<Result<Removal>>,
}

impl Sweep {
    pub fn new(is_dry: bool) -> Self {
        Self { is_dry, outcomes: Vec::new() }
    }

    /// Containers go first, since they have the folders mounted.
    pub fn leftovers(&mut self, places: &Places) -> Result<()> {
        let observer = Owner::this_process()?;
        let entries = fs::read_dir(places::run_folder()?)?.flatten();
        let runs = entries.filter_map(|entry| RunName::of_folder(&entry.path()));
        let dead: Vec<_> = runs.filter(|run| run.owner.is_provably_gone(&observer)).collect();

        // An engine that was never used is not woken. A run folder may not survive a reboot.
        let used = [Kind::Podman, Kind::Docker].into_iter();
        let used = used.filter(|kind| places.data.join("engines").join(kind.name()).exists());
        let named: Vec<_> = dead.iter().filter_map(|run| Some(run.record()?.runtime)).collect();
        let engines: BTreeSet<_> = used.chain(named.iter().copied()).collect();
        for kind in engines.into_iter().filter(|kind| kind.is_engine()) {
            let swept = engine::find(kind, &HostPrograms::of(places))
                .and_then(|it| self.containers(&it, &observer));
            // An engine that is merely off is no failure, unless it may hold something.
            if let (Err(error), true) = (swept, named.contains(&kind)) {
                self.outcomes.push(Err(error.context(kind)));
            }
        }

        self.unrecorded_groups(&dead.iter().flat_map(RunName::groups).collect(), &observer);
        for run in dead {
            let record = run.record();
            let server = record.as_ref().map(|record| record.server.as_str());
            let mark = format!("{}={}", run_folder::MARK, run.label());
            let container = server.map(|server| engine::container_name(server, &run.session));
            let abandoned = container.iter().flat_map(|name| engine::abandoned_processes(name));
            for pid in processes::started_with_only(&mark).chain(abandoned) {
                self.remove("process", pid, server, || Ok(processes::end(pid)?));
            }
            let mut is_clear = true;
            for group in &run.groups() {
                is_clear &= self
                    .remove("cgroup", group.display(), server, || run_folder::remove_group(group));
            }
            if is_clear {
                self.path("run-folder", &run.folder, server);
            }
        }
        Ok(())
    }

    /// A logout or a cleaner of `/tmp` removes run folders, and leaves their groups. With only a
    /// name to go by, no process is ended.
    fn unrecorded_groups(&mut self, recorded: &BTreeSet<PathBuf>, observer: &Owner) {
        for group in cgroup::all().iter().filter(|group| !recorded.contains(*group)) {
            if run_folder::owner_of_group(group).is_some_and(|it| it.is_provably_gone(observer))
                && group.metadata().is_ok_and(|status| status.uid() == geteuid().as_raw())
                && cgroup::members(group).is_empty()
            {
                self.remove("cgroup", group.display(), None, || run_folder::remove_group(group));
            }
        }
    }

    fn containers(&mut self, engine: &Runner, observer: &Owner) -> Result<()> {
        let label = |key| match engine.kind {
            Kind::Podman => format!("{{{{index .Labels \"{LABEL}.{key}\"}}}}"),
            _ => format!("{{{{.Label \"{LABEL}.{key}\"}}}}"),
        };
        let format =
            format!("{{{{.Names}}}} {}", ["server", "session", "owner"].map(label).join(" "));
        let filter = format!("label={LABEL}.owner");
        let list = || engine.ask(&["ps", "--all", "--filter", &filter, "--format", &format]);
        for line in list()?.lines() {
            let [name, server, session, owner] = line.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            // A container also has its image's labels, so the name must agree with them.
            if name == engine::container_name(server, session)
                && owner.parse::<Owner>().is_ok_and(|owner| owner.is_provably_gone(observer))
            {
                // The engine may be removing it at this very moment.
                let is_gone = || waiting::until(|| list().is_ok_and(|now| !now.contains(name)));
                let remove =
                    || engine.remove(name).or_else(|e| if is_gone() { Ok(()) } else { Err(e) });
                self.remove("container", name, Some(server), remove);
            }
        }
        Ok(())
    }

    pub fn path(&mut self, kind: &'static str, path: &Path, of: Option<&str>) {
        self.remove(kind, path.display(), of, || {
            Ok(if path.is_file() { fs::remove_file(path) } else { run_folder::remove_tree(path) }?)
        });
    }

    fn remove(
        &mut self,
        kind: &'static str,
        name: impl fmt::Display,
        of: Option<&str>,
        remove: impl FnOnce() -> Result<()>,
    ) -> bool {
        let (name, of, removed) = (name.to_string(), of.map(str::to_owned), !self.is_dry);
        let outcome = if removed { remove() } else { Ok(()) };
        let outcome = outcome.with_context(|| format!("cannot remove {kind} {name}"));
        let has_worked = outcome.is_ok();
        self.outcomes.push(outcome.map(|()| Removal { kind, name, of, removed }));
        has_worked
    }
}
