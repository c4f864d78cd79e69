//! One program to run in one server's sandbox: choosing the runtime, and starting it.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use nix::unistd::{getegid, geteuid};
use secrecy::ExposeSecret;

use super::control::Program;
use super::instance::{Aborted, ImageConfig, Instance, Startup};
use super::network::Routes;
use super::plan::{Plan, PlanInputs};
use super::resources::ResourceMonitor;
use super::run_folder::{RunFolder, RunName};
use super::runtime::{self, Kind, Runtime, engine};
use super::view::View;
use crate::base::{files, places};
use crate::enforce::code::{self, Launch};
use crate::enforce::egress::Provision;
use crate::enforce::managed;
use crate::os::rights;
use crate::policy::config::Access;
use crate::policy::managed::{Need, Origin, Policies, refuse};
use crate::policy::spec::Spec;

const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Lowers the Landlock level that is used, to show what an older kernel gives. What is then not
/// in force is reported or refused, exactly as on that kernel.
const LANDLOCK_LEVEL: &str = "MCP_CONFINE_LANDLOCK_LEVEL";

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
    /// The runtimes to try, best first.
    pub candidates: Vec<&'static Kind>,
    launch: Launch,
    work_folder: Option<PathBuf>,
    init: PathBuf,
    keeps_home: bool,
}

/// A sandbox in which nothing has run yet.
pub struct Ready {
    pub sandbox: Instance,
    pub kind: &'static Kind,
    pub argv: Vec<String>,
    pub program: Program,
    pub monitor: ResourceMonitor,
    /// The server's home on the host, and as it sees it.
    pub home: (PathBuf, PathBuf),
    pub routes: Routes,
    /// Where the server sees the generated files.
    pub own_folder: PathBuf,
    /// The limits and bans that are not in force, in words.
    pub unenforced: Vec<String>,
    /// What to tell the person at the start.
    pub notices: Vec<String>,
    /// Why better runtimes were passed over.
    pub passed_over: Vec<String>,
}

impl Ready {
    /// Names the ban on Unix sockets, if it is not in force. Even a read-only mount lets a server
    /// connect to a socket in it, unless Landlock forbids that.
    pub fn socket_gap(&self) -> Option<String> {
        let is_open = self.kind.abilities.has_namespaces()
            && self.sandbox.landlock_level < rights::SOCKET_FILES;
        is_open.then(|| "ban on Unix sockets in mounts (it needs Landlock of Linux 7.1)".to_owned())
    }

    /// Names the ban on writing to FIFOs, if it is not in force. A read-only mount does not stop
    /// such writes. Landlock does, but not below a writable folder.
    pub fn pipe_gap(&self, view: &View) -> Option<String> {
        let has_landlock = self.sandbox.landlock_level > 0;
        let mut read_only = view.mounts.iter().filter(|mount| mount.access == Access::Read);
        let is_open = self.kind.abilities.has_namespaces()
            && read_only.any(|mount| !has_landlock || view.is_below_writable(mount));
        let which = if has_landlock { "new FIFOs" } else { "FIFOs" };
        is_open.then(|| format!("ban on writing to {which} in read-only mounts"))
    }
}

impl<'a> Job<'a> {
    pub fn new(spec: &'a Spec, task: Task) -> Result<Self> {
        let policies = Policies::read()?;
        refuse(&managed::violations(&policies, spec)?)?;
        runtime::candidates(spec)?;
        let job =
            Self { keeps_home: true, ..Self::one_off(spec, task, code::launch(spec)?, None)? };
        if !policies.is_empty() {
            policies.require(&job.needs(&policies))?;
        }
        Ok(job)
    }

    /// What the managed policy judges beside the spec: the very paths that will be mounted, and a
    /// program that runs in the server's place.
    fn needs(&self, policies: &Policies) -> Vec<Need> {
        let mounts = self.view.mounts.iter();
        let mut needs: Vec<_> =
            mounts.map(|it| Need::Path(it.source.path.clone(), it.access)).collect();
        needs.extend(self.needs_beside_mounts(policies));
        if let Task::Other(argv) = &self.task {
            let program = argv.first().map(|word| code::find_program(word).unwrap_or(word.into()));
            needs.extend(program.map(|it| Need::Source(Origin::path(&files::resolved(&it)))));
        }
        needs
    }

    pub fn needs_beside_mounts(&self, policies: &Policies) -> Vec<Need> {
        let code = self.view.code.iter().map(|(source, _)| source.path.clone());
        managed::of_sandbox(policies, self.spec, code)
    }

    /// A job with a throwaway home. `work_folder` is writable, and the program starts in it.
    pub fn one_off(
        spec: &'a Spec,
        task: Task,
        launch: Launch,
        work_folder: Option<&Path>,
    ) -> Result<Self> {
        let candidates = runtime::candidates(spec)?;
        let mut view = match candidates[..] {
            [only] if !only.abilities.confines() => View::default(),
            _ => View::survey(spec, &launch.read_only)?,
        };
        if let Some(folder) = work_folder {
            view.add_work_folder(folder)?;
        }
        let runs = match engine::runs_in_vm(spec) {
            true => files::private_folder(spec.places.shared_runs())?.canonicalize()?,
            false => places::run_folder()?,
        };
        let (run, init) = (RunName::new(&runs)?, places::sibling("mcp-init")?);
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
            highest_landlock_level: highest_landlock_level()?,
            keeps_home: self.keeps_home,
        })
    }

    /// Calls `attempt` for each runtime until one succeeds. Gives its result, and why the earlier
    /// ones failed.
    pub fn with_first_runtime<T>(
        &self,
        mut attempt: impl FnMut(&dyn Runtime, Plan) -> Result<T>,
    ) -> Result<(T, Vec<String>)> {
        let inputs = self.inputs()?;
        let mut reasons = Vec::new();
        for kind in &self.candidates {
            let prefix = format!("{}: ", kind.name);
            let (error, runtime) = match (kind.find)(&inputs) {
                Err(error) => (error, None),
                Ok(mut runtime) => match runtime::try_with(&mut *runtime, &inputs, &mut attempt) {
                    Ok(answer) => return Ok((answer, reasons)),
                    Err(error) if error.is::<Aborted>() => return Err(error),
                    Err(error) => (error, Some(runtime)),
                },
            };
            let reason = format!("{error:#}");
            let reason = reason.strip_prefix(&prefix).unwrap_or(&reason);
            let advice = runtime.and_then(|runtime| runtime.advice(reason));
            reasons.push(prefix + advice.as_ref().map_or(reason, |advice| &advice.summary));
        }
        let alternatives = match self.candidates[..] {
            [only] => only.alternatives,
            _ => Some("podman, docker: it has no `base_image`"),
        };
        reasons.extend(alternatives.map(str::to_owned));
        bail!("not started, since no runtime can confine it\n  {}", reasons.join("\n  "))
    }

    /// Adds the proxy's certificates to a plan.
    pub fn with_ca_bundle<'p>(mut plan: Plan<'p>, ca_bundle: Option<&str>) -> Plan<'p> {
        if let Some(bundle) = ca_bundle {
            let file = plan.add_file("ca-bundle.pem", bundle);
            for name in crate::enforce::egress::CA_VARIABLES {
                plan.env.entry(name.to_string()).or_insert_with(|| file.clone());
            }
        }
        plan
    }

    /// Makes the sandbox with the first runtime that works.
    pub fn open(
        &self,
        folder: &RunFolder,
        provision: &Provision,
        streams: [BorrowedFd; 3],
        interrupts: [Option<BorrowedFd>; 2],
    ) -> Result<Ready> {
        let (ready, passed_over) = self.with_first_runtime(|runtime, plan| {
            let mut plan = Self::with_ca_bundle(plan, provision.ca_bundle.as_deref());
            for file in &provision.files {
                plan.add_file(&file.file_name, file.content.expose_secret());
            }
            self.open_with(runtime, &plan, folder, streams, interrupts)
        })?;
        Ok(Ready { passed_over, ..ready })
    }

    pub fn open_with(
        &self,
        runtime: &dyn Runtime,
        plan: &Plan,
        folder: &RunFolder,
        streams: [BorrowedFd; 3],
        interrupts: [Option<BorrowedFd>; 2],
    ) -> Result<Ready> {
        let kind = runtime.kind();
        let sandbox =
            runtime.launch(plan, &Startup { runtime: kind.name, folder, streams, interrupts })?;
        // The kernel counts processes by user and user namespace, and never counts root's.
        let counts_processes = plan.inputs.person.0 != 0 && plan.account.has_own_user_namespace;
        let mut monitor =
            ResourceMonitor::read(plan.abilities, plan.limits, counts_processes, sandbox.init)
                .with_scope(&self.spec.entry, &self.run.label(), &self.view.host_programs);
        if let Some(channel) = &sandbox.channel {
            monitor.adopt(channel.holds(plan.limits, counts_processes)?);
        }
        let mut program = Program {
            argv: self.command(plan, &sandbox.image),
            env: self.environment(plan, &sandbox.image),
            folder: self.work_folder.clone().or_else(|| plan.folder()),
            data_bytes: None,
            processes: None,
        };
        let mut unenforced = Vec::new();
        if plan.abilities.confines() {
            (program.data_bytes, program.processes) = (monitor.data_bytes, monitor.processes);
            unenforced = monitor.unenforced(&self.spec.entry)?;
            unenforced.extend(runtime.unenforced(plan));
        }
        let mut ready = Ready {
            sandbox,
            kind,
            argv: runtime.argv(plan)?.shown(),
            program,
            monitor,
            home: (plan.home_on_host.clone(), plan.home.clone()),
            routes: plan.routes.clone(),
            own_folder: plan.own_folder().to_owned(),
            unenforced,
            notices: plan.notices.clone(),
            passed_over: Vec::new(),
        };
        if let Some(loss) = &ready.sandbox.broker_gap {
            ready.notices.push(loss.clone());
            ready.routes.watches_connections = false;
            if !plan.in_namespaces() {
                ready.routes = Routes::default();
            }
        }
        ready.notices.extend(ready.monitor.scope_failure.clone());
        ready.notices.append(&mut ready.sandbox.notices);
        let sockets = ready.socket_gap().filter(|_| !self.view.mounts.is_empty());
        let pipes = ready.pipe_gap(&self.view);
        ready.unenforced.extend(sockets.into_iter().chain(pipes));
        Ok(ready)
    }

    /// The argv to start. As with `docker run`, `command` replaces an image's entrypoint, and
    /// `args` its command.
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

fn highest_landlock_level() -> Result<u32> {
    let Some(level) = std::env::var_os(LANDLOCK_LEVEL) else { return Ok(u32::MAX) };
    level.to_string_lossy().parse().with_context(|| format!("{LANDLOCK_LEVEL} is not a number"))
}
