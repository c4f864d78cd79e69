//! Questions about sandboxes, answered without running any of a server's code.

use std::collections::BTreeMap;
use std::fs::File;
use std::mem::discriminant;
use std::os::fd::AsFd;
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::base::text::excerpt;
use crate::enforce::code::Launch;
use crate::enforce::sandbox::instance::ImageConfig;
use crate::enforce::sandbox::job::{Job, Task};
use crate::enforce::sandbox::run_folder::RunFolder;
use crate::enforce::sandbox::runtime::engine::{Brand, EngineClient};
use crate::enforce::sandbox::runtime::{self, Kind, Runtime};
use crate::enforce::sandbox::view::{Exposure, View};
use crate::os::Locked;
use crate::policy::config::{Access, Entry, Runtime as Choice};
use crate::policy::spec::{Catalog, Spec};

pub struct Assessment {
    /// The runtime that the entry would get now, or why it is unavailable.
    pub runtime: Result<String>,
    /// What the user should know before approving it.
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Diagnosis {
    pub runtime: &'static str,
    pub works: bool,
    pub detail: String,
    pub fix: Option<String>,
}

/// What `mcp-run --print` prints.
#[derive(Serialize)]
pub struct Description {
    runtime: &'static str,
    argv: Vec<String>,
    /// The Seatbelt profile that the argv names.
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<String>,
    /// What `mcp-init` is told to start. An image's own entrypoint is not shown.
    command: Vec<String>,
}

pub fn describe(job: &Job) -> Result<Description> {
    let ca_bundle = job.spec.entry.may_use_network().then_some("");
    let (description, _) = job.with_first_runtime(|runtime, plan| {
        // Only a real start shows whether this runtime would be passed over for the next.
        let name = runtime.kind().name;
        if job.candidates.last().is_some_and(|last| last.name != name) {
            trial_start(job.spec, runtime, &Entry::named(job.spec.name().clone()), false)?;
        }
        let plan = Job::with_ca_bundle(plan, ca_bundle);
        let command = job.command(&plan, &ImageConfig::default());
        // Each run has another id, which would make two descriptions of one entry differ.
        let id = format!("{}.{}", job.run.owner, job.run.session);
        let argv =
            runtime.argv(&plan)?.shown().iter().map(|word| word.replace(&id, "ID")).collect();
        let port = plan.routes.proxy().map_or(0, |address| address.port());
        let profile = runtime.profile(&plan)?.map(|text| {
            text.replace(&id, "ID").replace(&format!("\"localhost:{port}\""), "\"localhost:PORT\"")
        });
        Ok(Description { runtime: name, argv, profile, command })
    })?;
    Ok(description)
}

/// Starts an empty sandbox with the limits and network of `entry`, and gives what would not be in
/// force. With `writes`, it needs of the machine what one with a writable mount does.
///
/// A success stands for every entry that needs the same, so `list` does not start a sandbox for
/// each server.
fn trial_start(
    spec: &Spec,
    runtime: &dyn Runtime,
    entry: &Entry,
    writes: bool,
) -> Result<Vec<String>> {
    let Entry { memory, pids, cpus, tmp, on_unlisted, proxy_only, .. } = *entry;
    static PASSED: Mutex<BTreeMap<String, Vec<String>>> = Mutex::new(BTreeMap::new());
    let has_mounts = entry.all_mounts().next().is_some();
    // Which names it may reach matters only to the proxy, and a trial has none.
    let rules = entry.network.listed().iter();
    let rules = rules.map(|it| (discriminant(&it.host), it.host.is_this_machine(), it.port));
    let network = (entry.network.is_public(), Vec::from_iter(rules), on_unlisted, proxy_only);
    let limits = (memory, pids, cpus, tmp);
    let needs = format!("{:?}", (runtime.kind().name, limits, network, writes, has_mounts));
    if let Some(unenforced) = PASSED.locked().get(&needs) {
        return Ok(unenforced.clone());
    }

    let mut spec = spec.clone();
    spec.entry = Entry {
        memory,
        pids,
        cpus,
        tmp,
        network: entry.network.clone(),
        on_unlisted,
        proxy_only,
        runtime: Some(Choice::Auto),
        ..Entry::named(entry.name.clone())
    };
    let mut job = Job::one_off(&spec, Task::Probes, Launch::default(), None)?;
    job.view.projects.extend(writes.then(|| job.run.folder.clone()));
    let (folder, null) = (RunFolder::create(job.run.clone())?, File::open("/dev/null")?);
    let inputs = job.inputs()?;
    let plan = runtime::plan_for(runtime, &inputs)?;
    let ready = job.open_with(runtime, &plan, &folder, [null.as_fd(); 3], [None; 2])?;
    let sockets = ready.socket_gap().filter(|_| has_mounts);
    let broker = ready.sandbox.broker_gap.iter().map(|loss| format!("the broker ({loss})"));
    let unenforced = ready.unenforced.iter().cloned().chain(sockets).chain(broker).collect();
    Ok(PASSED.locked().entry(needs).or_insert(unenforced).clone())
}

/// Checks an entry's mounts against every rule. Its code need not be installed.
pub fn check_mounts(spec: &Spec) -> Result<()> {
    View::survey(spec, &[]).map(drop)
}

/// Says which runtime a local entry would get, with warnings. Its code need not be installed.
pub fn assess(spec: &Spec) -> Assessment {
    let mut warnings = Vec::new();
    let runtime = Job::one_off(spec, Task::Probes, Launch::default(), None).and_then(|job| {
        warnings = warnings_about(spec, &job.view);
        let ((kind, unenforced), _) = job.with_first_runtime(|runtime, _| {
            let unenforced = match runtime.engine() {
                Some(it) => it.inspect_image_of(spec)?.require_pinned(spec).map(|_| Vec::new())?,
                None => trial_start(spec, runtime, &spec.entry, job.view.can_write_anything())?,
            };
            Ok((runtime.kind(), unenforced))
        })?;
        let Kind { name, abilities, .. } = kind;
        if !abilities.confines() {
            warnings.push("UNCONFINED: it runs as a host process, with all your access".into());
        }
        if !unenforced.is_empty() {
            warnings.push(format!("not in force under {name} here: {}", unenforced.join(", ")));
        }
        if abilities.reveals_paths() {
            warnings.push(format!(
                "under {name} it can tell which paths exist, though it cannot open them"
            ));
        }
        Ok(name.to_string())
    });
    Assessment { runtime, warnings }
}

fn warnings_about(spec: &Spec, view: &View) -> Vec<String> {
    let mut warnings = view.notices.clone();
    for mount in &spec.entry.host_mounts {
        let verb = if mount.access == Access::Write { "read and change" } else { "read" };
        warnings.push(format!(
            "it can {verb} {}, which is outside the workspace",
            excerpt(&mount.path)
        ));
    }
    for mount in view.mounts.iter().filter(|mount| mount.access == Access::Write) {
        warnings.push(format!(
            "it can change files in `{}`, and so any code there that you later build or run",
            excerpt(&mount.written)
        ));
    }
    if view.can_write_anything() {
        warnings.push(
            "hostile code can get past the ban on creating settings that do not exist yet, such as \
             .mcp.json, and can make new repositories with hooks in subfolders"
                .into(),
        );
    }
    let mut protected = view.overlays.iter().filter(|it| it.exposure == Exposure::Read);
    if protected.any(|it| it.source.path.ends_with(".git/config")) {
        warnings.push(
            "it is restarted whenever your own git rewrites .git/config, as `git push -u` does, \
             since the new file would be open to it"
                .into(),
        );
    }
    for main in view.git.iter().flat_map(|git| &git.out_of_reach) {
        let main = main.display();
        warnings
            .push(format!("git will not work in this worktree unless `host_mounts` has {main}"));
    }
    warnings
}

/// Tries each runtime: it starts an empty sandbox, or asks an engine for its version.
pub fn diagnose(catalog: &Catalog) -> Vec<Diagnosis> {
    let diagnose = |kind: &&Kind| {
        let mut fix = None;
        let outcome = try_runtime(catalog, kind, &mut fix);
        let works = outcome.is_ok();
        let detail = outcome.unwrap_or_else(|error| format!("{error:#}"));
        Diagnosis { runtime: kind.name, works, detail, fix }
    };
    let kinds = runtime::ALL.iter().filter(|kind| runtime::suits_this_system(kind));
    kinds.filter(|kind| kind.abilities.confines()).map(diagnose).collect()
}

fn try_runtime(catalog: &Catalog, kind: &Kind, fix: &mut Option<String>) -> Result<String> {
    let entry = Entry { runtime: Some(Choice::Auto), ..Entry::named("doctor".parse()?) };
    let spec = catalog.spec_of(entry)?;
    let job = Job::one_off(&spec, Task::Probes, Launch::default(), None)?;
    let inputs = job.inputs()?;
    let mut runtime = (kind.find)(&inputs)?;
    if let Some(engine) = runtime.engine() {
        return describe_engine(engine);
    }
    let trial = runtime::try_with(&mut *runtime, &inputs, |it, _| {
        trial_start(&spec, it, &spec.entry, false)
    });
    let unenforced =
        trial.inspect_err(|error| *fix = runtime.advice(&format!("{error:#}")).map(|it| it.fix))?;
    let (unenforced, exception) = match trial_start(&spec, &*runtime, &spec.entry, true) {
        Ok(with_writes) => (with_writes, String::new()),
        Err(error) => (unenforced, format!("; but {error:#}")),
    };
    Ok(match unenforced.join(", ") {
        listed if listed.is_empty() => {
            format!("a sandbox starts, with every limit in force{exception}")
        }
        listed => format!("a sandbox starts; not in force: {listed}{exception}"),
    })
}

fn describe_engine(engine: &EngineClient) -> Result<String> {
    let is_podman = engine.brand == Brand::Podman;
    let field = if is_podman { "{{.Version.Version}}" } else { "{{.ServerVersion}}" };
    let version = engine.ask(&["info", "--format", field])?;
    let version = Some(version.trim()).filter(|version| !version.is_empty());
    let version = version.context("its daemon does not answer; start it")?;
    if let Some(reason) = engine.obstacle() {
        anyhow::bail!(reason);
    }
    let mode = if engine.is_rootless { "rootless" } else { "rootful" };
    let site = if engine.is_in_vm { ", in a virtual machine" } else { "" };
    Ok(format!("version {}, {mode}{site}", excerpt(version)))
}
