//! `mcp-prove`: a server's exact sandbox, with probes in the server's place.

mod attempts;
mod evidence;
mod probes;
pub mod secret_files;

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::base::places;
use crate::enforce::sandbox::instance::error_summary;
use crate::enforce::sandbox::job::{Job, Task};
use crate::enforce::sandbox::one_off::{Captured, end_of};
use crate::enforce::sandbox::supervise::Run;
use crate::enforce::sandbox::view::ResolvedPath;
use crate::os::fd;
use crate::policy::events::Events;
use crate::policy::spec::Spec;
use attempts::Answers;
pub use attempts::answer_attempts;
pub use evidence::Evidence;
use evidence::{Finding, Grants, ProbeOutcome};
use probes::{Probe, Probes};

pub fn gather(spec: &Spec, paths: &[PathBuf]) -> Result<Evidence> {
    let find = |path: &PathBuf| {
        ResolvedPath::at(path).with_context(|| format!("--path {}", path.display()))
    };
    let named = paths.iter().map(find).collect::<Result<Vec<_>>>()?;
    let job = Job::new(spec, Task::Probes)?;
    // The evidence says all that the events would.
    let events = Events::open(Some(File::create("/dev/null")?.as_raw_fd()))?;
    let captured = Captured::new()?;
    let run = Run::prepare(&job, captured.streams(), &events, None)?;

    let (ready, is_confined) = (&run.ready, run.ready.kind.abilities.confines());
    let probes = Probes::plant(&job, ready, &named)?;
    let list =
        |of: fn(&Probe) -> &_| serde_json::to_vec(&probes.list.iter().map(of).collect::<Vec<_>>());
    captured.input.write_all_at(&list(|probe| &probe.inside)?, 0)?;
    let mut evidence = Evidence {
        server: spec.name().to_string(),
        runtime: ready.kind.name,
        is_confined,
        holds: false,
        argv: ready.argv.clone(),
        uid: 0,
        landlock_level: ready.sandbox.landlock_level,
        grants: Grants::of(&job, ready),
        limits: if is_confined { ready.monitor.report.clone() } else { Vec::new() },
        attempts: Vec::new(),
        secret_files: secret_files::find(&job.view, false),
        differences: ready.kind.differences,
        repeat: repeat(spec, &named),
    };
    run.finish()?;
    let inside = answers(&end_of(&captured.output)?, &end_of(&captured.errors)?, &probes)?;

    let mut control = Command::new(places::sibling("mcp-init")?);
    let control = control
        .arg("--probe")
        .stdin(fd::anonymous_file(&list(|probe| &probe.control)?)?)
        .output()?;
    let outside = answers(&control.stdout, &control.stderr, &probes)?;

    let results = inside.refusals.into_iter().zip(outside.refusals);
    evidence.attempts = probes.list.iter().zip(results).map(Finding::of).collect();
    evidence.holds =
        evidence.attempts.iter().all(|finding| finding.verdict != ProbeOutcome::Reached);
    evidence.uid = inside.user;
    Ok(evidence)
}

fn answers(stdout: &[u8], stderr: &[u8], probes: &Probes) -> Result<Answers> {
    let answers: Answers = serde_json::from_slice(stdout)
        .with_context(|| format!("the probe gave no answer: {}", error_summary(stderr)))?;
    ensure!(answers.refusals.len() == probes.list.len(), "the probe left out some attempts");
    Ok(answers)
}

fn repeat(spec: &Spec, named: &[ResolvedPath]) -> String {
    let places = [("--config", &spec.places.config), ("--workspace", &spec.places.workspace)];
    let flags = places.into_iter().chain(named.iter().map(|source| ("--path", &source.path)));
    let flags = flags.flat_map(|(flag, path)| [flag.to_owned(), path.display().to_string()]);
    crate::base::text::shell_line(
        ["mcp-prove".to_owned(), spec.name().to_string()].into_iter().chain(flags),
    )
}
