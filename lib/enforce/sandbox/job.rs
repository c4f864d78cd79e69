//! One program to run in one server's sandbox: choosing the runtime, and starting it.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::unistd::{getegid, geteuid};

use super::control::{Isolation, Program};
use super::instance::{Aborted, Instance};
use super::network::Routes;
use super::plan::{Plan, PlanInputs};
use super::resources::ResourceMonitor;
use super::run_folder::{RunFolder, RunName};
use super::runtime::engine::{self, ImageConfig};
use super::runtime::{self, Kind, Runner, bwrap};
use super::view::View;
use super::view::system::System;
use crate::base::places;
use crate::enforce::code::{self, Launch};
use crate::os::linux::landlock;
use crate::policy::config::Access;
use crate::policy::spec::Spec;

const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub enum Task {
    /// The server itself, which alone gets credentials.
    Server,
    /// Another program in its place.
    Other(Vec<String>),
    /// `mcp-init`'s probes in its place.
    Probes,
}

pub struct Job<'a> {
    pub spec: &'a Spec,
    pub task: Task,
    pub view: View,
    pub run: RunName,
    candidates: Vec<Kind>,
    launch: Launch,
    work_folder: Option<PathBuf>,
    init: PathBuf,
    keeps_home: bool,
}

/// A sandbox in which nothing has run yet.
pub struct Ready {
    pub sandbox: Instance,
    pub kind: Kind,
    pub argv: Vec<String>,
    pub program: Program,
    pub monitor: ResourceMonitor,
    /// The server's home on the host, and as it sees it.
    pub home: (PathBuf, PathBuf),
    pub routes: Routes,
    /// What does not hold, in words.
    pub unenforced: Vec<String>,
    /// For the person, at the start.
    pub notices: Vec<String>,
    /// Why better runtimes were passed over.
    pub passed_over: Vec<String>,
}

impl Ready {
    /// Even a read-only mount lets a server connect to a socket in it, unless Landlock forbids that.
    pub fn socket_gap(&self) -> Option<String> {
        let is_open = self.kind.isolation() == Isolation::Namespaces
            && self.sandbox.landlock_level < landlock::SOCKET_FILES;
        is_open.then(|| "ban on Unix sockets in mounts (it needs Landlock of Linux 7.1)".to_owned())
    }

    /// A read-only mount does not stop writes to a FIFO. Landlock does, but not below a writable folder.
    pub fn pipe_gap(&self, view: &View) -> Option<String> {
        let has_landlock = self.sandbox.landlock_level > 0;
        let mut read_only = view.mounts.iter().filter(|mount| mount.access == Access::Read);
        let is_open = self.kind.isolation() == Isolation::Namespaces
            && read_only.any(|mount| !has_landlock || view.is_below_writable(mount));
        let which = if has_landlock { "new FIFOs" } else { "FIFOs" };
        is_open.then(|| format!("ban on writing to {which} in read-only mounts"))
    }
}

impl<'a> Job<'a> {
    pub fn new(spec: &'a Spec, task: Task) -> Result<Self> {
        Kind::candidates(spec)?;
        Ok(Self { keeps_home: true, ..Self::one_off(spec, task, code::launch(spec)?, None)? })
    }

    /// A job with a throwaway home. `work_folder` is writable, and the program starts in it.
    pub fn one_off(
        spec: &'a Spec,
        task: Task,
        launch: Launch,
        work_folder: Option<&Path>,
    ) -> Result<Self> {
        let candidates = Kind::candidates(spec)?;
        let mut view = match candidates[..] {
            [Kind::HostProcess] => View::default(),
            _ => View::survey(spec, &launch.read_only)?,
        };
        if let Some(folder) = work_folder {
            view.add_work_folder(folder)?;
        }
        let (run, init) = (RunName::new()?, places::sibling("mcp-init")?);
        let work_folder = work_folder.map(Path::to_owned);
        Ok(Self { spec, task, view, run, candidates, launch, work_folder, init, keeps_home: false })
    }

    pub fn inputs(&self) -> Result<PlanInputs<'_>> {
        Ok(PlanInputs {
            spec: self.spec,
            launch: &self.launch,
            view: &self.view,
            run: &self.run,
            init: &self.init,
            person: (geteuid().as_raw(), getegid().as_raw()),
            highest_landlock_level: runtime::highest_landlock_level()?,
            keeps_home: self.keeps_home,
        })
    }

    /// The first answer that `attempt` gives for a runtime, or else why each of them failed.
    pub fn with_first_runtime<T>(
        &self,
        mut attempt: impl FnMut(&PlanInputs, &Runner) -> Result<T>,
    ) -> Result<(T, Vec<String>)> {
        let inputs = self.inputs()?;
        let mut reasons = Vec::new();
        for &kind in &self.candidates {
            let runner = Runner::find(kind, &inputs);
            let reason = match runner.and_then(|runner| runner.persist(|it| attempt(&inputs, it))) {
                Ok(answer) => return Ok((answer, reasons)),
                Err(error) if error.is::<Aborted>() => return Err(error),
                Err(error) => format!("{error:#}"),
            };
            let reason = reason.strip_prefix(&format!("{kind}: ")).unwrap_or(&reason);
            reasons.push(if kind == Kind::Bwrap && bwrap::is_denied_namespaces(reason) {
                format!(
                    "bwrap: it may not make user namespaces ({reason}); `mcp-trust doctor` prints \
                     the AppArmor profile that allows it"
                )
            } else {
                format!("{kind}: {reason}")
            });
        }
        let others = match self.candidates[..] {
            [Kind::Bwrap] => {
                "\n  runtime = \"landlock\" needs no namespaces, and a `base_image` uses podman or Docker"
            }
            [_, _] => "\n  podman, docker: it has no `base_image`",
            _ => "",
        };
        bail!("not started, since no runtime can confine it\n  {}{others}", reasons.join("\n  "))
    }

    pub fn plan<'p>(
        inputs: &'p PlanInputs,
        runner: &'p Runner,
        ca_bundle: Option<&str>,
    ) -> Plan<'p> {
        let system = match runner.kind {
            // Only a mount can be covered.
            Kind::Bwrap => System::survey(!inputs.view.hides_a_system_file()),
            Kind::Landlock => System::survey(false),
            _ => System::default(),
        };
        let mut plan = Plan::new(inputs, runner, system);
        if let Some(bundle) = ca_bundle {
            let file = plan.add_file("ca-bundle.pem", bundle);
            for name in crate::enforce::egress::CA_VARIABLES {
                plan.env.entry(name.to_string()).or_insert_with(|| file.clone());
            }
        }
        plan
    }

    /// Makes the sandbox. There is no trial start before it: this start is the trial.
    pub fn open(
        &self,
        folder: &RunFolder,
        ca_bundle: Option<&str>,
        streams: [BorrowedFd; 3],
        interrupts: [Option<BorrowedFd>; 2],
    ) -> Result<Ready> {
        let (ready, passed_over) = self.with_first_runtime(|inputs, runner| {
            self.open_with(&Self::plan(inputs, runner, ca_bundle), folder, streams, interrupts)
        })?;
        Ok(Ready { passed_over, ..ready })
    }

    pub fn open_with(
        &self,
        plan: &Plan,
        folder: &RunFolder,
        streams: [BorrowedFd; 3],
        interrupts: [Option<BorrowedFd>; 2],
    ) -> Result<Ready> {
        let Some(image) = engine::image_of(&self.spec.entry) else {
            let sandbox = Instance::open(plan, folder, streams, interrupts)?;
            return self.ready(plan, sandbox, ImageConfig::default());
        };
        // Both take an engine a while, so they go side by side.
        let inspection = plan.runner.inspect(&image.to_string())?;
        match Instance::open(plan, folder, streams, interrupts) {
            Ok(sandbox) => self.ready(plan, sandbox, self.check_image(inspection)?),
            Err(error) if error.is::<Aborted>() => {
                inspection.abandon();
                Err(error)
            }
            Err(error) => {
                self.check_image(inspection)?;
                Err(plan.runner.why_elsewhere().map_or(error, |why| anyhow!(why)))
            }
        }
    }

    pub fn check_image(&self, inspection: engine::Inspection) -> Result<ImageConfig> {
        let pinned = engine::image_of(&self.spec.entry).context("it has no image")?;
        let pull = format!("`mcp-trust pull {}` fetches it", self.spec.name());
        let image =
            inspection.finish()?.with_context(|| format!("it does not have {pinned}; {pull}"))?;
        ensure!(
            image.has_digest(&pinned.digest),
            "its image for {pinned} has another digest; {pull}"
        );
        Ok(image.config.unwrap_or_default())
    }

    fn ready(&self, plan: &Plan, sandbox: Instance, image: ImageConfig) -> Result<Ready> {
        let (kind, monitor) = (plan.runner.kind, ResourceMonitor::read(plan, sandbox.init));
        let mut program = Program {
            argv: self.command(plan, &image),
            env: self.environment(plan, &image),
            folder: self.work_folder.clone().or_else(|| plan.folder()),
            data_bytes: None,
            processes: None,
        };
        let mut unenforced = Vec::new();
        if kind != Kind::HostProcess {
            (program.data_bytes, program.processes) = (monitor.data_bytes, monitor.processes);
            unenforced = monitor.unenforced(&self.spec.entry)?;
        }
        let sealed = |folder: &PathBuf| {
            format!(
                "{} is read-only, because {kind} cannot be given the name of a protected path in \
                 it; rename the folder there that is not UTF-8, or has a line break or a colon",
                folder.display()
            )
        };
        let mut ready = Ready {
            sandbox,
            kind,
            argv: plan.argv()?,
            program,
            monitor,
            home: (plan.home_on_host.clone(), plan.home.clone()),
            routes: plan.routes.clone(),
            unenforced,
            notices: plan.sealed.iter().map(sealed).collect(),
            passed_over: Vec::new(),
        };
        let sockets = ready.socket_gap().filter(|_| !self.view.mounts.is_empty());
        let pipes = ready.pipe_gap(&self.view);
        ready.unenforced.extend(sockets.into_iter().chain(pipes));
        Ok(ready)
    }

    /// As with `docker run`: `command` replaces an image's entrypoint, and `args` its command.
    pub fn command(&self, plan: &Plan, image: &ImageConfig) -> Vec<String> {
        let entry = &self.spec.entry;
        match &self.task {
            Task::Other(argv) => argv.clone(),
            Task::Probes => {
                let init =
                    if plan.in_namespaces() { Path::new(super::plan::INIT) } else { &self.init };
                vec![init.display().to_string(), "--probe".to_owned()]
            }
            Task::Server => {
                let mut argv = self.launch.argv.clone();
                if argv.is_empty() {
                    argv.extend(image.entrypoint.iter().flatten().cloned());
                    argv.extend(
                        image.cmd.iter().flatten().filter(|_| entry.args.is_empty()).cloned(),
                    );
                }
                argv.extend(entry.args.iter().map(|word| plan.expand(word)));
                argv
            }
        }
    }

    fn environment(&self, plan: &Plan, image: &ImageConfig) -> BTreeMap<String, String> {
        let of_image = image.env.iter().flatten().filter_map(|line| line.split_once('='));
        let mut env: BTreeMap<_, _> =
            of_image.map(|(name, value)| (name.into(), value.into())).collect();
        let path: &mut String = env.entry("PATH".to_owned()).or_insert(USUAL_PATH.to_owned());
        for folder in self.launch.path.iter().rev() {
            path.insert_str(0, &format!("{}:", folder.display()));
        }
        env.extend(plan.env.clone());
        env
    }
}
