//! Removes the containers, processes, control groups and run folders of owners that are provably
//! gone.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use nix::unistd::geteuid;

use crate::base::host_programs::HostPrograms;
use crate::base::places::{self, Places};
use crate::base::sweep::Sweep;
use crate::base::{digest, files};
use crate::enforce::sandbox::owner::Owner;
use crate::enforce::sandbox::run_folder::{self, RunName};
use crate::enforce::sandbox::runtime::engine::{self, Brand, EngineClient, LABEL};
use crate::os::{cgroup, process, processes};
use crate::policy::config::Name;

/// Removes what dead runs left behind. Containers go first, since they have the folders mounted.
pub fn remove_leftovers(sweep: &mut Sweep, places: &Places) -> Result<()> {
    let observer = Owner::this_process()?;
    let shared = fs::read_dir(places.shared_runs()).into_iter().flatten();
    let entries = fs::read_dir(places::run_folder()?)?.chain(shared).flatten();
    let runs = entries.filter_map(|entry| RunName::of_folder(&entry.path()));
    let dead: Vec<_> = runs.filter(|run| run.owner.is_provably_gone(&observer)).collect();

    // An engine that was never used is not woken. A run folder may not survive a reboot.
    let named: Vec<_> = dead.iter().filter_map(|run| Some(run.record()?.runtime)).collect();
    for brand in [Brand::Podman, Brand::Docker] {
        let is_named = named.iter().any(|runtime| runtime == brand.name());
        if !is_named && !places.data.join("engines").join(brand.name()).exists() {
            continue;
        }
        let swept = engine::find(brand, &HostPrograms::of(places)?)
            .and_then(|it| containers(sweep, &it, &observer));
        // An engine that is merely off is no failure, unless it may hold something.
        if let (Err(error), true) = (swept, is_named) {
            sweep.outcomes.push(Err(error.context(brand.name())));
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

/// Removes empty control groups whose run folder is gone, as after a logout. Only the name says
/// whose they are, so no process is ended.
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

fn containers(sweep: &mut Sweep, engine: &EngineClient, observer: &Owner) -> Result<()> {
    let label = |key| match engine.brand {
        Brand::Podman => format!("{{{{index .Labels \"{LABEL}.{key}\"}}}}"),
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
            let is_gone = || process::wait_until(|| list().is_ok_and(|now| !now.contains(name)));
            let remove =
                || engine.remove(name).or_else(|e| if is_gone() { Ok(()) } else { Err(e) });
            sweep.remove("container", name, Some(server), remove);
        }
    }
    Ok(())
}

/// Moves a server's homes aside, where no server can use them, and gives that folder for deletion.
pub fn discard_homes(places: &Places, server: &Name) -> Result<Option<PathBuf>> {
    let homes = places.homes(server.as_str());
    let failure = || format!("cannot remove {}", homes.display());
    if !homes.try_exists().with_context(failure)? {
        return Ok(None);
    }
    let name = format!("{server}-{}", digest::random_hex::<8>()?);
    let aside = files::private_folder(places.discarded())?.join(name);
    fs::rename(&homes, &aside).with_context(failure)?;
    let link = places.saved(server.as_str());
    if !link.exists() {
        let _ = fs::remove_file(link);
    }
    // This fails if another config has a server of the same name.
    let _ = fs::remove_dir(files::folder_of(&homes));
    Ok(Some(aside))
}
