//! Removes the containers, processes, control groups and run folders of owners that are provably
//! gone.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::Result;
use nix::unistd::geteuid;

use crate::base::host_programs::HostPrograms;
use crate::base::places::{self, Places};
use crate::base::sweep::Sweep;
use crate::enforce::sandbox::owner::Owner;
use crate::enforce::sandbox::run_folder::{self, RunName};
use crate::enforce::sandbox::runtime::engine::{self, LABEL};
use crate::enforce::sandbox::runtime::{Kind, Runner};
use crate::enforce::sandbox::waiting;
use crate::os::linux::{cgroup, processes};

/// Containers go first, since they have the folders mounted.
pub fn remove_leftovers(sweep: &mut Sweep, places: &Places) -> Result<()> {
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
        let swept = engine::find(kind, &HostPrograms::of(places)?)
            .and_then(|it| containers(sweep, &it, &observer));
        // An engine that is merely off is no failure, unless it may hold something.
        if let (Err(error), true) = (swept, named.contains(&kind)) {
            sweep.outcomes.push(Err(error.context(kind)));
        }
    }

    unrecorded_groups(sweep, &dead.iter().flat_map(RunName::groups).collect(), &observer);
    for run in dead {
        let record = run.record();
        let server = record.as_ref().map(|record| record.server.as_str());
        let mark = format!("{}={}", run_folder::MARK, run.label());
        let container = server.map(|server| engine::container_name(server, &run.session));
        let abandoned = container.iter().flat_map(|name| engine::abandoned_processes(name));
        for pid in processes::started_with_only(&mark).chain(abandoned) {
            sweep.remove("process", pid, server, || Ok(processes::end(pid)?));
        }
        let mut is_clear = true;
        for group in &run.groups() {
            is_clear &=
                sweep.remove("cgroup", group.display(), server, || run_folder::remove_group(group));
        }
        if is_clear {
            sweep.path("run-folder", &run.folder, server);
        }
    }
    Ok(())
}

/// A logout or a cleaner of `/tmp` removes run folders, and leaves their groups. With only a
/// name to go by, no process is ended.
fn unrecorded_groups(sweep: &mut Sweep, recorded: &BTreeSet<PathBuf>, observer: &Owner) {
    for group in cgroup::all().iter().filter(|group| !recorded.contains(*group)) {
        if run_folder::owner_of_group(group).is_some_and(|it| it.is_provably_gone(observer))
            && group.metadata().is_ok_and(|status| status.uid() == geteuid().as_raw())
            && cgroup::members(group).is_empty()
        {
            sweep.remove("cgroup", group.display(), None, || run_folder::remove_group(group));
        }
    }
}

fn containers(sweep: &mut Sweep, engine: &Runner, observer: &Owner) -> Result<()> {
    let label = |key| match engine.kind {
        Kind::Podman => format!("{{{{index .Labels \"{LABEL}.{key}\"}}}}"),
        _ => format!("{{{{.Label \"{LABEL}.{key}\"}}}}"),
    };
    let format = format!("{{{{.Names}}}} {}", ["server", "session", "owner"].map(label).join(" "));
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
            sweep.remove("container", name, Some(server), remove);
        }
    }
    Ok(())
}
