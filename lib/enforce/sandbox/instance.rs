//! A sandbox from the start of its runtime until `mcp-init` is ready, and its end.
//!
//! Until [`Instance::control`] carries `InitCommand::Start`, no code of the server has run. So whatever
//! fails here, another runtime may be tried.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{chown, fchown};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::control::{self, InitCommand, InitReply};
use super::plan::{NOBODY, Plan};
use super::resources::OwnGroups;
use super::run_folder::{self, RunFolder};
use super::runtime::{Kind, Runner, engine};
use super::view::Exposure;
use super::waiting;
use crate::base::files;
use crate::os::fd;
use crate::os::linux::wakeups::Wakeup;
use crate::os::linux::{cgroup, descriptors, processes};
use crate::os::process::describe_exit;

/// How long a runtime may take to clean up once `mcp-init` has been let go.
const CLEANING_TIME: Duration = Duration::from_secs(20);

/// Dropping it ends everything inside.
pub struct Instance {
    control: Option<UnixStream>,
    runtime: Child,
    runtime_exit: Wakeup,
    /// A file, so that an engine can still write when this process is gone.
    stderr: File,
    container: Option<(Runner, String)>,
    /// `mcp-init`'s pid, as this process sees it.
    pub init: Option<u32>,
    pub landlock_level: u32,
    status: Option<ExitStatus>,
}

impl Instance {
    /// It gives up as soon as one of `interrupts` is readable.
    pub fn open(
        plan: &Plan,
        folder: &RunFolder,
        streams: [BorrowedFd; 3],
        interrupts: [Option<BorrowedFd>; 2],
    ) -> Result<Self> {
        let (kind, entry) = (plan.runner.kind, &plan.inputs.spec.entry);
        let groups = OwnGroups::for_plan(plan);
        folder.note(entry.name.as_str(), kind, groups.folders())?;
        let mut handed = lay_out(plan)?;
        if plan.runner.runs_as_nobody(plan.inputs) {
            give_away_pipes(streams);
        }
        let (listener, control) = if kind.is_engine() {
            (Some(listen(plan)?), None)
        } else {
            let (ours, theirs) = UnixStream::pair()?;
            handed.insert(0, theirs.into());
            (None, Some(ours))
        };

        let stderr = fd::anonymous_file(b"")?;
        let mut command = plan.runner.command();
        command.args(&plan.exact_argv()?[1..]).stdout(Stdio::null()).stderr(stderr.try_clone()?);
        if kind.isolation() == control::Isolation::Namespaces {
            // A Ctrl-C must reach this process alone, which then ends things in order.
            command.process_group(0);
        }
        if kind == Kind::Bwrap {
            command.env(run_folder::MARK, plan.inputs.run.label());
        }
        cgroup::start_inside(&mut command, groups.create());
        descriptors::hand_over(&mut command, &handed)?;
        let runtime = command.spawn().with_context(|| plan.runner.program.display().to_string())?;
        drop((command, handed));

        let name = engine::container_name(entry.name.as_str(), &plan.inputs.run.session);
        let mut sandbox = Self {
            control,
            runtime_exit: Wakeup::on_exit_of(runtime.id())
                .context("Linux 5.3 or later is needed")?,
            runtime,
            stderr,
            container: kind.is_engine().then(|| (plan.runner.clone(), name)),
            init: None,
            landlock_level: 0,
            status: None,
        };
        let deadline = Instant::now() + entry.start_timeout();
        if let Some(listener) = listener {
            sandbox.wait_for(listener.as_fd(), deadline, interrupts)?;
            // The listener closes here, so nothing inside can connect again.
            let (control, _) = listener.accept()?;
            sandbox.init = descriptors::peer_process(&control);
            sandbox.control = Some(control);
        }
        sandbox.prepare(plan, streams, deadline, interrupts)?;
        Ok(sandbox)
    }

    fn prepare(
        &mut self,
        plan: &Plan,
        streams: [BorrowedFd; 3],
        deadline: Instant,
        interrupts: [Option<BorrowedFd>; 2],
    ) -> Result<()> {
        let control = self.control()?.try_clone()?;
        control.set_write_timeout(Some(plan.inputs.spec.entry.start_timeout()))?;
        // If the runtime has failed, the answer below says why.
        let _ = descriptors::send(&control, &streams)
            .and_then(|()| control::send(&control, &InitCommand::Prepare(plan.setting())));
        self.wait_for(control.as_fd(), deadline, interrupts)?;
        match control::receive(&control) {
            Ok(InitReply::Ready { landlock_level }) => self.landlock_level = landlock_level,
            Ok(InitReply::Failed(reason)) => bail!(reason),
            _ => return Err(self.failure()),
        }
        match plan.runner.kind {
            Kind::Bwrap => self.init = processes::children(self.runtime.id()).first().copied(),
            Kind::Landlock | Kind::HostProcess => self.init = Some(self.runtime.id()),
            Kind::Podman | Kind::Docker => {}
        }
        Ok(())
    }

    fn wait_for(
        &mut self,
        source: BorrowedFd,
        deadline: Instant,
        [signal, parent]: [Option<BorrowedFd>; 2],
    ) -> Result<()> {
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let sources = [Some(source), Some(self.runtime_exit.as_fd()), signal, parent];
            match waiting::readable(sources, Some(left)) {
                [_, _, true, _] | [_, _, _, true] => bail!(Aborted::Interrupted),
                [true, ..] => return Ok(()),
                [_, true, ..] => return Err(self.failure()),
                _ if left.is_zero() => bail!(Aborted::TooSlow),
                _ => {}
            }
        }
    }

    pub fn control(&self) -> Result<&UnixStream> {
        self.control.as_ref().context("the sandbox has ended")
    }

    pub fn runtime_exit(&self) -> BorrowedFd<'_> {
        self.runtime_exit.as_fd()
    }

    /// Why the runtime, or `mcp-init`, went away.
    pub fn failure(&mut self) -> anyhow::Error {
        let status = self.end();
        let mut stderr = Vec::new();
        let _ = self.stderr.rewind().and_then(|()| self.stderr.read_to_end(&mut stderr));
        match (engine::error_summary(&stderr), status) {
            (words, Some(status)) if words.is_empty() => anyhow!("it {}", describe_exit(status)),
            (words, _) => anyhow!(words),
        }
    }

    fn end(&mut self) -> Option<ExitStatus> {
        if self.status.is_some() {
            return self.status;
        }
        let was_connected = self
            .control
            .take()
            .is_some_and(|control| control.shutdown(std::net::Shutdown::Both).is_ok());
        // A runtime that has not got as far as `mcp-init` would not notice the lifeline.
        let timeout = if was_connected && self.init.is_some() {
            CLEANING_TIME
        } else {
            Duration::from_secs(1)
        };
        if !fd::wait_readable(self.runtime_exit.as_fd(), Some(timeout)) {
            let _ = self.runtime.kill();
        }
        if self.container.is_none() {
            // Bubblewrap's child waits for ever if its parent dies in the moment after the fork.
            // Until the parent is waited for, no other group can have this number.
            let _ = killpg(Pid::from_raw(self.runtime.id() as i32), Signal::SIGKILL);
        }
        self.status = self.runtime.wait().ok();
        self.status
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let has_ended_cleanly = self.end().is_some_and(|status| status.success());
        if let Some((engine, name)) = self.container.as_ref().filter(|_| !has_ended_cleanly) {
            // If this fails too, the labels are there for a sweep.
            let _ = engine.remove(name);
            for pid in engine::abandoned_processes(name) {
                let _ = processes::end(pid);
            }
        }
    }
}

/// The runtime did not fail; it was no longer waited for. No other is tried after that.
#[derive(Debug)]
pub enum Aborted {
    /// By a signal, or by the end of this process's parent.
    Interrupted,
    TooSlow,
}

impl std::fmt::Display for Aborted {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Interrupted => "stopped during its start",
            Self::TooSlow => "its runtime had not made the sandbox when `start_timeout` ran out",
        })
    }
}

impl std::error::Error for Aborted {}

/// Makes what the plan expects on the host, and gives the files that the runtime inherits.
fn lay_out(plan: &Plan) -> Result<Vec<OwnedFd>> {
    let home = files::private_folder(&plan.home_on_host)?;
    if plan.runner.runs_as_nobody(plan.inputs) {
        chown(home, Some(NOBODY), Some(NOBODY))?;
    }
    if !plan.in_namespaces() {
        files::private_folder(&plan.tmp)?;
    }
    if plan.binds.iter().any(|bind| bind.exposure == Exposure::Hidden) {
        run_folder::write(&plan.blank_file(), b"", 0)?;
    }
    let mut handed = Vec::new();
    for (target, content) in &plan.files {
        match plan.runner.kind {
            Kind::Bwrap => handed.push(fd::anonymous_file(content)?.into()),
            _ => run_folder::write(&plan.file_on_host(target), content, 0o444)?,
        }
    }
    Ok(handed)
}

fn listen(plan: &Plan) -> Result<UnixListener> {
    let (run, engine) = (plan.inputs.run, plan.runner.kind);
    // From now on, a sweep asks this engine for leftovers.
    File::create(plan.inputs.spec.places.data_folder("engines")?.join(engine.name()))?;
    run_folder::listen(&run.control_socket())
}

/// Programs open `/dev/stderr` anew, and only a pipe's owner may do that.
fn give_away_pipes(streams: [BorrowedFd; 3]) {
    for stream in streams {
        let name = descriptors::real_path(stream).unwrap_or_default();
        if name.as_os_str().as_encoded_bytes().starts_with(b"pipe:") {
            let _ = fchown(stream, Some(NOBODY), None);
        }
    }
}
