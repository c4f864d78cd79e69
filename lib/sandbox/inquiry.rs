//! Questions about sandboxes, answered without running any of a server's code.

use std::fs::File;
use std::os::fd::AsFd;

use anyhow::Result;
use serde::Serialize;

use super::job::{Job, Ready, Task};
use super::run_folder::RunFolder;
use super::runtime::Kind;
use super::runtime::engine::ImageConfig;
use crate::code::Launch;
use crate::config::{Entry, Network, Runtime};
use crate::spec::Spec;

/// What `mcp-run --print` prints.
#[derive(Serialize)]
pub struct Description {
    runtime: Kind,
    argv: Vec<String>,
    /// What `mcp-init` is told to start. An image's own entrypoint is not shown.
    command: Vec<String>,
}

impl Job<'_> {
    pub fn describe(&self) -> Result<Description> {
        let entry = &self.spec.entry;
        let (description, _) = self.with_first_runtime(|facts, runner| {
            if runner.kind == Kind::Bwrap && self.spec.runtime() == Runtime::Auto {
                rehearse(&bare(self.spec, Runtime::Bwrap))?;
            }
            let plan = Self::plan(facts, runner, (!entry.network.is_none()).then_some(""));
            let command = self.command(&plan, &ImageConfig::default());
            Ok(Description { runtime: runner.kind, argv: plan.argv()?, command })
        })?;
        Ok(description)
    }
}

/// A spec that asks for nothing but a runtime.
fn bare(spec: &Spec, runtime: Runtime) -> Spec {
    let mut bare = spec.clone();
    bare.entry = Entry { runtime: Some(runtime), ..Entry::named(spec.name().clone()) };
    bare
}

/// Really makes the sandbox, with nothing to run in it and no proxy.
fn rehearse(spec: &Spec) -> Result<(Ready, RunFolder)> {
    let mut spec = spec.clone();
    spec.entry.network = Network::default();
    let job = Job::with_launch(&spec, Task::Probes, Launch::default(), None)?;
    let (folder, null) = (RunFolder::create(job.run.clone())?, File::open("/dev/null")?);
    Ok((job.open(&folder, None, [null.as_fd(); 3], [None; 2])?, folder))
}
