//! Runs a job to its end: starts it, tells what happens, and stops it when told to.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{ExitStatusExt, parent_id};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::Signal;
use secrecy::ExposeSecret;

use super::arguments;
use super::channel::Channel;
use super::control::{self, InitCommand, InitReply};
use super::instance::Aborted;
use super::job::{Job, Ready, Task};
use super::run_folder::RunFolder;
use super::watch::{self, Replaced, Watch};
use crate::base::net;
use crate::enforce::egress::Provision;
use crate::os::{fd, native, process};
use crate::policy::events::{Event, Events};

/// How long a server has between TERM and the end of its sandbox.
const GRACE: Duration = Duration::from_secs(1);
/// How often limits and protected names are looked at.
const TICK: Duration = Duration::from_secs(1);

/// The signals and the parent's exit that end a run. Only a process with a single run may use it.
pub struct Interrupts {
    signals: UnixStream,
    parent: Option<OwnedFd>,
}

impl Interrupts {
    pub fn install() -> Result<Self> {
        let signals = process::signal_pipe(&process::TERMINATION)?;
        // A parent outside this pid namespace shows as 0.
        let pid = parent_id();
        let parent = (pid != 0).then(|| native::exit_of(pid)).transpose();
        if parent_id() != pid {
            bail!(Aborted::Interrupted);
        }
        Ok(Self { signals, parent: parent.context("Linux 5.3 or later is needed")? })
    }

    fn sources(this: Option<&Self>) -> [Option<BorrowedFd<'_>>; 2] {
        [this.map(|it| it.signals.as_fd()), this.and_then(|it| Some(it.parent.as_ref()?.as_fd()))]
    }
}

/// A job whose sandbox is ready. Its fields are in the order in which they must end.
pub struct Run<'a> {
    pub ready: Ready,
    provision: Provision,
    _orphans: Option<Orphans>,
    _folder: RunFolder,
    job: &'a Job<'a>,
    output: BorrowedFd<'a>,
    events: &'a Events,
    interrupts: Option<&'a Interrupts>,
}

/// Kills adopted processes when dropped. Without a pid namespace, they outlive a killed `mcp-init`.
struct Orphans;

impl Drop for Orphans {
    fn drop(&mut self) {
        native::end_all_children();
    }
}

impl<'a> Run<'a> {
    pub fn prepare(
        job: &'a Job,
        streams: [BorrowedFd<'a>; 3],
        events: &'a Events,
        interrupts: Option<&'a Interrupts>,
    ) -> Result<Self> {
        native::grow_table(streams[0]);
        let folder = RunFolder::create(job.run.clone())?;
        let socket = job.run.proxy_socket();
        let mut provision = match job.task {
            Task::Server => Provision::for_server(job.spec, &socket, events)?,
            _ => Provision::for_other(job.spec, &socket, events)?,
        };
        let ready = job.open(&folder, &provision, streams, Interrupts::sources(interrupts))?;
        provision.place_files(&ready.own_folder)?;
        // A sandbox with no CA bundle has the system's roots, which an image may lack.
        let entry = &job.spec.entry;
        let has_roots = provision.ca_bundle.is_some()
            || !(net::has_own_roots() || entry.image.is_some() || entry.base_image.is_some());
        let routes = ready.routes.clone();
        provision
            .proxy
            .serve(move |hosts| routes.can_serve(hosts) && (has_roots || hosts.is_none()))?;
        let mut orphans = None;
        if interrupts.is_some() && !ready.kind.abilities.has_namespaces() {
            native::adopt_orphans()?;
            orphans = Some(Orphans);
        }
        let output = streams[1];
        Ok(Self {
            ready,
            provision,
            _orphans: orphans,
            _folder: folder,
            job,
            output,
            events,
            interrupts,
        })
    }

    pub fn finish(self) -> Result<ExitStatus> {
        let (job, events, server) = (self.job, self.events, self.server());
        job.view.host_programs.record(&job.spec.places)?;
        let mut watch = Watch::new(&job.view);
        let outcome = self.supervise(&mut watch);
        if outcome.as_ref().is_err_and(anyhow::Error::is::<Replaced>) {
            events.send(&Event::SandboxStale { server: server.clone() });
        }
        // The sandbox has ended, so nothing can recreate what is moved aside here.
        for text in watch.disarm().into_iter().chain(watch.new_notices()) {
            events.send(&Event::Notice { server: server.clone(), text });
        }
        outcome
    }

    fn supervise(mut self, watch: &mut Watch) -> Result<ExitStatus> {
        watch.check_overlays()?;
        watch.check_new_names()?;
        self.start()?;
        let mut told = HashSet::new();
        let mut deadline: Option<Instant> = None;
        let mut next_check = Instant::now() + TICK;
        loop {
            let sandbox = &self.ready.sandbox;
            let control = sandbox.control()?;
            let [signal, parent] =
                Interrupts::sources(self.interrupts.filter(|_| deadline.is_none()));
            let sources = [
                Some(control.as_fd()),
                Some(sandbox.runtime_exit()),
                signal,
                parent,
                watch.wakeup(),
                watch.wakeup_for_new_names(),
            ];
            let left = deadline.unwrap_or(next_check).saturating_duration_since(Instant::now());
            let [reported, lost, signalled, orphaned, ..] = fd::readable(sources, Some(left));

            if reported || lost {
                let report = if reported {
                    control::receive(control)
                } else {
                    Err(io::ErrorKind::UnexpectedEof.into())
                };
                return self.conclude(report.ok(), &mut told);
            }
            watch.check_overlays()?;
            watch.check_new_names()?;
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                self.report_met_limits(&mut told, None);
                return Ok(ExitStatus::from_raw(Signal::SIGKILL as i32));
            }
            let mut has_no_reader = false;
            if next_check <= Instant::now() {
                next_check = Instant::now() + TICK;
                self.report_met_limits(&mut told, None);
                self.ready.monitor.end_overgrown(|| self.report_met_limits(&mut told, None));
                watch.new_notices().into_iter().for_each(|text| self.notice(text));
                // This also catches a parent that died before it could be watched.
                has_no_reader =
                    matches!(self.job.task, Task::Server) && fd::is_hung_up(self.output);
            }
            if deadline.is_none() && (signalled || orphaned || has_no_reader) {
                let _ = control::send(control, &InitCommand::Terminate);
                deadline = Some(Instant::now() + GRACE);
            }
        }
    }

    fn start(&mut self) -> Result<()> {
        let Ready { kind, unenforced, passed_over, notices, .. } = &self.ready;
        let files = watch::nearest_files(&self.job.view);
        if !files.is_empty() {
            self.events.send(&Event::SandboxProtects { server: self.server(), files });
        }
        self.events.send(&Event::RuntimeStarted {
            server: self.server(),
            runtime: kind.name.to_owned(),
            confined: kind.abilities.confines(),
            unenforced: unenforced.clone(),
        });
        let unusual = passed_over.iter().filter(|reason| !reason.contains("is not installed"));
        unusual
            .chain(notices)
            .chain(&self.job.view.notices)
            .for_each(|text| self.notice(text.clone()));

        let mut program = self.ready.program.clone();
        if !arguments::fill(&mut program, &self.provision.inline, &self.ready.own_folder) {
            self.notice(
                "a key is in its arguments, which every user of this machine can read".into(),
            );
        }
        let secrets = self.provision.variables.iter();
        program
            .env
            .extend(secrets.map(|(name, value)| (name.clone(), value.expose_secret().to_owned())));
        self.ready.sandbox.channel.iter().for_each(Channel::release_input);
        let sent = control::send(self.ready.sandbox.control()?, &InitCommand::Start(program));
        sent.map_err(|_| self.lost())
    }

    fn conclude(
        mut self,
        report: Option<InitReply>,
        told: &mut HashSet<&'static str>,
    ) -> Result<ExitStatus> {
        let crash_bytes = match report {
            Some(InitReply::Exited { wait_status, peak_bytes }) if wait_status != 0 => {
                Some(peak_bytes)
            }
            _ => None,
        };
        self.ready.sandbox.channel.iter().for_each(|it| it.ask_what_was_met(crash_bytes));
        self.report_met_limits(told, crash_bytes);
        match report {
            Some(InitReply::Exited { wait_status, .. }) => Ok(ExitStatus::from_raw(wait_status)),
            Some(InitReply::Failed(reason)) => bail!(reason),
            _ => Err(self.lost()),
        }
    }

    fn report_met_limits(&self, told: &mut HashSet<&'static str>, crash_bytes: Option<u64>) {
        if !self.ready.kind.abilities.confines() {
            return;
        }
        let Ready { sandbox, monitor, .. } = &self.ready;
        let met: Vec<_> = match &sandbox.channel {
            Some(channel) => monitor.report.iter().filter(|it| channel.has_met(it.name)).collect(),
            None => monitor.met(crash_bytes).collect(),
        };
        for met in met.into_iter().filter(|limit| told.insert(limit.name)) {
            let (limit, value) = (met.name.to_owned(), met.value.clone());
            self.events.send(&Event::LimitReached { server: self.server(), limit, value });
        }
    }

    fn lost(&mut self) -> anyhow::Error {
        let kind = self.ready.kind.name;
        self.ready.sandbox.failure().context(format!("its sandbox ended under it; {kind}"))
    }

    fn notice(&self, text: String) {
        self.events.send(&Event::Notice { server: self.server(), text });
    }

    fn server(&self) -> String {
        self.job.spec.name().to_string()
    }
}
