//! One sandbox, from the start of its runtime until `mcp-init` is ready, and its end.
//!
//! No code of the server runs until [`InitCommand::Start`] is sent on [`Instance::control`]. So
//! whatever fails here, another runtime may be tried.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{chown, fchown};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::Deserialize;

use super::binder;
use super::channel::{Channel, Greeting};
use super::control::{self, InitCommand, InitReply, InitSetup};
use super::plan::{NOBODY, Plan};
use super::resources::OwnGroups;
use super::run_folder::{self, RunFolder};
use super::view::Exposure;
use crate::base::files;
use crate::base::text::clip;
use crate::os::process::describe_exit;
use crate::os::{cgroup, fd, native};

/// How long a runtime may take to clean up after the control connection is closed.
const CLEANING_TIME: Duration = Duration::from_secs(20);

/// What a launch needs beside the plan.
pub struct Startup<'a> {
    /// The runtime's name, for the run's record.
    pub runtime: &'static str,
    pub folder: &'a RunFolder,
    /// The server's standard streams.
    pub streams: [BorrowedFd<'a>; 3],
    /// The launch is aborted as soon as one of these is readable.
    pub interrupts: [Option<BorrowedFd<'a>>; 2],
}

/// The command and variables that an image starts with.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ImageConfig {
    pub entrypoint: Option<Vec<String>>,
    pub cmd: Option<Vec<String>>,
    pub env: Option<Vec<String>>,
}

/// A sandbox and the control connection to it. Dropping it ends everything inside.
pub struct Instance {
    control: Option<UnixStream>,
    runtime: Child,
    runtime_exit: OwnedFd,
    /// The runtime's stderr. It is a file, so that an engine can write after this process is gone.
    stderr: File,
    /// Removes a sandbox that outlives its runtime's process, as a container does.
    discard: Option<Box<dyn Fn()>>,
    /// How the other end of the channel broke its protocol.
    breach: Option<anyhow::Error>,
    deadline: Instant,
    status: Option<ExitStatus>,
    /// `mcp-init`'s pid, as this process sees it.
    pub init: Option<u32>,
    pub landlock_level: u32,
    /// What is lost because the broker cannot do all of its work here, and why.
    pub broker_gap: Option<String>,
    pub image: ImageConfig,
    /// What carries everything to a container in a virtual machine.
    pub channel: Option<Channel>,
    /// What the launch found that the person should be told.
    pub notices: Vec<String>,
}

impl Instance {
    /// Runs a command that inherits the control connection and then `files`, inside this run's
    /// control groups. It returns when `mcp-init` is ready, and the caller sets `init`.
    pub fn start_child(
        plan: &Plan,
        startup: &Startup,
        mut command: Command,
        mut files: Vec<OwnedFd>,
    ) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        files.insert(0, theirs.into());
        command.stdout(Stdio::null());
        let mut instance = Self::spawn(plan, startup, command, files)?;
        instance.control = Some(ours);
        instance.prepare(plan, startup)
    }

    /// Runs a command whose `mcp-init` connects to the run's control socket, and returns when it is
    /// ready. `discard` is called if the command does not end cleanly.
    pub fn start_by_socket(
        plan: &Plan,
        startup: &Startup,
        mut command: Command,
        discard: Box<dyn Fn()>,
    ) -> Result<Self> {
        command.stdout(Stdio::null());
        let listener = run_folder::listen(&plan.inputs.run.control_socket())?;
        let mut instance = Self::spawn(plan, startup, command, Vec::new())?;
        instance.discard = Some(discard);
        instance.wait_for(listener.as_fd(), startup)?;
        let (control, _) = listener.accept()?;
        // Nothing inside can connect a second time.
        drop(listener);
        instance.init = native::peer_process(&control);
        instance.control = Some(control);
        instance.prepare(plan, startup)
    }

    /// Runs a command whose standard input and output lead to `mcp-init --stdio`, and returns when
    /// that has greeted. The caller checks the container, and then calls [`Self::set_up`].
    pub fn start_by_stdio(
        plan: &Plan,
        startup: &Startup,
        mut command: Command,
        discard: Box<dyn Fn()>,
    ) -> Result<(Self, Greeting)> {
        let (channel, control, theirs) =
            Channel::open(startup.streams, plan.inputs.run.proxy_socket())?;
        command.stdin(theirs.try_clone()?).stdout(theirs);
        let mut instance = Self::spawn(plan, startup, command, Vec::new())?;
        instance.discard = Some(discard);
        let wakeup = channel.wakeup().try_clone_to_owned()?;
        instance.channel = Some(channel);
        instance.wait_for(wakeup.as_fd(), startup)?;
        let Some(Ok(greeting)) = instance.channel.as_ref().map(Channel::greeting) else {
            return Err(instance.failure());
        };
        instance.control = Some(control);
        Ok((instance, greeting))
    }

    fn spawn(
        plan: &Plan,
        startup: &Startup,
        mut command: Command,
        files: Vec<OwnedFd>,
    ) -> Result<Self> {
        let entry = &plan.inputs.spec.entry;
        let groups = OwnGroups::new(plan.abilities, plan.limits, &plan.inputs.run.label());
        startup.folder.note(entry.name.as_str(), startup.runtime, groups.folders())?;
        prepare_host(plan, startup.streams)?;

        let stderr = fd::anonymous_file(b"")?;
        command.stderr(stderr.try_clone()?);
        cgroup::start_inside(&mut command, groups.create());
        native::hand_over(&mut command, &files)?;
        let runtime =
            command.spawn().with_context(|| command.get_program().display().to_string())?;
        Ok(Self {
            control: None,
            runtime_exit: native::exit_of(runtime.id()).context("Linux 5.3 or later is needed")?,
            runtime,
            stderr,
            discard: None,
            breach: None,
            deadline: Instant::now() + entry.start_timeout(),
            status: None,
            init: None,
            landlock_level: 0,
            broker_gap: None,
            image: ImageConfig::default(),
            channel: None,
            notices: Vec::new(),
        })
    }

    /// Sends `mcp-init` the streams and its setup, and waits until it is ready.
    fn prepare(self, plan: &Plan, startup: &Startup) -> Result<Self> {
        let control = self.control()?;
        control.set_write_timeout(Some(plan.inputs.spec.entry.start_timeout()))?;
        let binder = binder::offer()?;
        // If the runtime has failed, the answer below says why.
        let _ = native::send_descriptors(control, &startup.streams)
            .and_then(|()| native::send_descriptors(control, &[binder.as_fd()]));
        self.set_up(plan.setting(), startup)
    }

    /// Sends `mcp-init` its setup, and waits until it is ready.
    pub fn set_up(mut self, setup: InitSetup, startup: &Startup) -> Result<Self> {
        let control = self.control()?.try_clone()?;
        let _ = control::send(&control, &InitCommand::Prepare(setup));
        self.wait_for(control.as_fd(), startup)?;
        match control::receive(&control) {
            Ok(InitReply::Ready { landlock_level, broker_gap }) => {
                (self.landlock_level, self.broker_gap) = (landlock_level, broker_gap);
            }
            Ok(InitReply::Failed(reason)) => bail!(reason),
            _ => return Err(self.failure()),
        }
        Ok(self)
    }

    fn wait_for(&mut self, source: BorrowedFd, startup: &Startup) -> Result<()> {
        let [signal, parent] = startup.interrupts;
        let left = self.deadline.saturating_duration_since(Instant::now());
        match fd::readable([Some(source), Some(self.runtime_exit()), signal, parent], Some(left)) {
            [_, _, true, _] | [_, _, _, true] => bail!(Aborted::Interrupted),
            [true, ..] => Ok(()),
            [_, true, ..] => Err(self.failure()),
            _ => bail!(Aborted::TooSlow),
        }
    }

    pub fn runtime_pid(&self) -> u32 {
        self.runtime.id()
    }

    pub fn control(&self) -> Result<&UnixStream> {
        self.control.as_ref().context("the sandbox has ended")
    }

    pub fn runtime_exit(&self) -> BorrowedFd<'_> {
        self.runtime_exit.as_fd()
    }

    /// Ends the sandbox, and says why the runtime or `mcp-init` went away.
    pub fn failure(&mut self) -> anyhow::Error {
        let status = self.end();
        if let Some(breach) = self.breach.take() {
            return breach;
        }
        let mut stderr = Vec::new();
        let _ = self.stderr.rewind().and_then(|()| self.stderr.read_to_end(&mut stderr));
        match (error_summary(&stderr), status) {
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
        // A runtime that has not got as far as `mcp-init` would not notice the closed connection.
        let has_init = was_connected && (self.init.is_some() || self.channel.is_some());
        let timeout = if has_init { CLEANING_TIME } else { Duration::from_secs(1) };
        if let Some(channel) = self.channel.take() {
            self.breach = channel.finish(timeout);
        }
        if !fd::wait_readable(self.runtime_exit.as_fd(), Some(timeout)) {
            let _ = self.runtime.kill();
        }
        if self.discard.is_none() {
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
        if let Some(discard) = self.discard.as_ref().filter(|_| !has_ended_cleanly) {
            discard();
        }
    }
}

/// A launch was given up, though the runtime had not failed. No other runtime is tried after it.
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

/// A command with no environment, no input, and `/` as its folder.
pub fn bare_command(argv: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear().current_dir("/").stdin(Stdio::null());
    command
}

fn link_to_home(plan: &Plan) -> Result<()> {
    let (places, name) = (&plan.inputs.spec.places, plan.inputs.spec.name());
    let link = places.saved(name.as_str());
    let target = Path::new("..").join(plan.home_on_host.strip_prefix(&places.data)?);
    if link.read_link().is_ok_and(|old| old == target) {
        return Ok(());
    }
    files::private_folder(files::folder_of(&link))?;
    let _ = std::fs::remove_file(&link);
    Ok(std::os::unix::fs::symlink(target, link)?)
}

/// Makes the folders that the plan mounts, and lets the server's user have them and its streams.
fn prepare_host(plan: &Plan, streams: [BorrowedFd; 3]) -> Result<()> {
    let home = files::private_folder(&plan.home_on_host)?;
    if plan.inputs.keeps_home {
        // The link is only a convenience, so a start goes on without it.
        let _ = link_to_home(plan);
    }
    if plan.account.is_nobody {
        chown(home, Some(NOBODY), Some(NOBODY))?;
        // Programs reopen `/dev/stderr`, and only a pipe's owner may do that.
        for pipe in streams.into_iter().filter(|stream| native::is_anonymous_pipe(*stream)) {
            let _ = fchown(pipe, Some(NOBODY), None);
        }
    }
    let proxy_socket = plan.inputs.run.proxy_socket();
    if plan.routes.reach_proxy() && !proxy_socket.exists() {
        // A trial start has no proxy, but the runtime needs a socket to mount.
        run_folder::listen(&proxy_socket)?;
    }
    if !plan.in_namespaces() {
        files::private_folder(&plan.tmp)?;
    }
    if plan.binds.iter().any(|bind| bind.exposure == Exposure::Hidden) {
        std::fs::create_dir_all(plan.blank_folder())?;
        run_folder::write(&plan.blank_file(), b"", 0)?;
    }
    Ok(())
}

/// The last two meaningful lines of a program's stderr, on one line.
pub fn error_summary(stderr: &[u8]) -> String {
    let text = String::from_utf8_lossy(stderr);
    let is_meaningful = |line: &&str| {
        !line.trim().is_empty() && !line.contains("--help'") && !line.starts_with("See http")
    };
    let lines: Vec<_> = text.lines().filter(is_meaningful).collect();
    clip(&lines[lines.len().saturating_sub(2)..].join(" "), 600).into_owned()
}
