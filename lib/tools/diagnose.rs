//! Questions about sandboxes, answered without running any of a server's code.

use std::fs::File;
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::base::host_programs::HostPrograms;
use crate::base::text::excerpt;
use crate::enforce::code::Launch;
use crate::enforce::sandbox::job::{Job, Task};
use crate::enforce::sandbox::run_folder::RunFolder;
use crate::enforce::sandbox::runtime::engine::{self, ImageConfig};
use crate::enforce::sandbox::runtime::{Kind, Runner, bwrap};
use crate::enforce::sandbox::view::{Exposure, View};
use crate::policy::config::{Access, Entry, Runtime};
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
    runtime: Kind,
    argv: Vec<String>,
    /// What `mcp-init` is told to start. An image's own entrypoint is not shown.
    command: Vec<String>,
}

pub fn describe(job: &Job) -> Result<Description> {
    let ca_bundle = (!job.spec.entry.network.is_none()).then_some("");
    let (description, _) = job.with_first_runtime(|inputs, runner| {
        if runner.kind == Kind::Bwrap && job.spec.runtime() == Runtime::Auto {
            trial_start(job.spec, runner, &Entry::named(job.spec.name().clone()))?;
        }
        let plan = Job::plan(inputs, runner, ca_bundle);
        let command = job.command(&plan, &ImageConfig::default());
        Ok(Description { runtime: runner.kind, argv: plan.argv()?, command })
    })?;
    Ok(description)
}

/// Really makes an empty sandbox, with the limits of `entry`. It gives what would not be in force.
fn trial_start(spec: &Spec, runner: &Runner, entry: &Entry) -> Result<Vec<String>> {
    let Entry { memory, pids, cpus, tmp, .. } = *entry;
    let mut spec = spec.clone();
    spec.entry = Entry {
        memory,
        pids,
        cpus,
        tmp,
        runtime: Some(Runtime::Auto),
        ..Entry::named(entry.name.clone())
    };
    let job = Job::one_off(&spec, Task::Probes, Launch::default(), None)?;
    let (folder, null) = (RunFolder::create(job.run.clone())?, File::open("/dev/null")?);
    let inputs = job.inputs()?;
    let ready =
        job.open_with(&Job::plan(&inputs, runner, None), &folder, [null.as_fd(); 3], [None; 2])?;
    let sockets =
        ready.socket_gap().filter(|_| !entry.mounts.is_empty() || !entry.host_mounts.is_empty());
    Ok(ready.unenforced.iter().cloned().chain(sockets).collect())
}

/// Holds an entry's mounts to every rule. Its code need not be installed.
pub fn check_mounts(spec: &Spec) -> Result<()> {
    View::survey(spec, &[]).map(drop)
}

/// For an entry that is not remote. Its code need not be installed.
pub fn assess(spec: &Spec) -> Assessment {
    let mut warnings = Vec::new();
    let runtime = Job::one_off(spec, Task::Probes, Launch::default(), None).and_then(|job| {
        warnings = warnings_about(spec, &job.view);
        let ((kind, unenforced), _) = job.with_first_runtime(|_, runner| {
            Ok((
                runner.kind,
                match engine::image_of(&spec.entry) {
                    Some(image) => {
                        job.check_image(runner.inspect(&image.to_string())?).map(|_| Vec::new())?
                    }
                    None => trial_start(spec, runner, &spec.entry)?,
                },
            ))
        })?;
        if kind == Kind::HostProcess {
            warnings.push("UNCONFINED: it runs as a host process, with all your access".into());
        }
        if !unenforced.is_empty() {
            warnings.push(format!("not in force under {kind} here: {}", unenforced.join(", ")));
        }
        if kind == Kind::Landlock {
            warnings.push(
                "under landlock it can tell which paths exist, though it cannot open them".into(),
            );
        }
        Ok(kind.to_string())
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
    let is_git_config = |path: &Path| path.ends_with(".git/config");
    if view
        .overlays
        .iter()
        .any(|it| it.exposure == Exposure::Read && is_git_config(&it.source.path))
    {
        warnings.push(
            "it is stopped whenever your own git rewrites .git/config, as `git push -u` does, \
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

/// Starts an empty sandbox under bubblewrap and Landlock, and asks each engine for its version.
pub fn diagnose(catalog: &Catalog) -> Vec<Diagnosis> {
    let diagnose = |kind: Kind| {
        let (works, detail) = match try_runtime(catalog, kind) {
            Ok(detail) => (true, detail),
            Err(error) => (false, format!("{error:#}")),
        };
        let is_blocked = kind == Kind::Bwrap && bwrap::is_denied_namespaces(&detail);
        let program =
            is_blocked.then(|| HostPrograms::of(&catalog.places).ok()?.find("bwrap")).flatten();
        Diagnosis {
            runtime: kind.name(),
            works,
            detail,
            fix: program.as_deref().map(bwrap::apparmor_fix),
        }
    };
    [Kind::Bwrap, Kind::Landlock, Kind::Podman, Kind::Docker].map(diagnose).into()
}

fn try_runtime(catalog: &Catalog, kind: Kind) -> Result<String> {
    let spec = catalog
        .spec_of(Entry { runtime: Some(Runtime::Auto), ..Entry::named("doctor".parse()?) })?;
    let job = Job::one_off(&spec, Task::Probes, Launch::default(), None)?;
    let runner = Runner::find(kind, &job.inputs()?)?;
    if kind.is_engine() {
        let field =
            if kind == Kind::Podman { "{{.Version.Version}}" } else { "{{.ServerVersion}}" };
        let version = runner.ask(&["info", "--format", field])?;
        let version = Some(version.trim()).filter(|version| !version.is_empty());
        let version = version.context("its daemon does not answer; start it")?;
        if let Some(reason) = runner.why_elsewhere() {
            anyhow::bail!(reason);
        }
        let mode = if runner.is_rootless { "rootless" } else { "rootful" };
        return Ok(format!("version {}, {mode}", excerpt(version)));
    }
    let unenforced = runner.persist(|runner| trial_start(&spec, runner, &spec.entry))?;
    Ok(match unenforced.join(", ") {
        listed if listed.is_empty() => "a sandbox starts, with every limit in force".to_owned(),
        listed => format!("a sandbox starts; not in force: {listed}"),
    })
}
