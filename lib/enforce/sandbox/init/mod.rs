//! `mcp-init`: the first process inside a sandbox.
//!
//! It is linked statically and runs in strangers' images, so nothing here may look up a user or a
//! host by name: the C library would load the image's modules to do it.

mod attempts;
mod broker_gap;
mod dns;
mod forward;
mod link;
mod listeners;
mod pairs;

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{io, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::{Pid, geteuid, setsid};

use self::attempts::Attempts;
use self::listeners::Listeners;
use super::control::{
    self, Grant, InitCommand, InitReply, InitSetup, Isolation, LogSetup, Program,
};
use super::plan::NOBODY;
use super::view::{Identity, SETTINGS};
use crate::base::text::excerpt;
use crate::os::linux::broker::Logs;
use crate::os::linux::landlock::{self, Rules};
use crate::os::linux::reserved::Reserved;
use crate::os::linux::restrictions::Restrictions;
use crate::os::linux::seccomp::{Filter, Needs};
use crate::os::linux::{broker, children, descriptors, overlay, privileges};
use crate::os::rights::{Right, SCOPES, TCP};
use crate::os::{fd, process};

/// Serves `mcp-run` until it lets go. No process inside outlives this call and the exit after it.
pub fn serve(owner: &UnixStream) {
    if let Err(error) = follow_commands(owner) {
        let _ = control::send(owner, &InitReply::Failed(format!("{error:#}")));
    }
    // When the first process of a pid namespace ends, the kernel kills the rest.
    if std::process::id() != 1 {
        children::end_all_children();
    }
}

fn follow_commands(owner: &UnixStream) -> Result<()> {
    // A signal to the owner's group must not end this process before it has ended the others.
    let _ = setsid();
    children::adopt_orphans()?;
    let streams = descriptors::receive(owner)?;
    let streams = <[OwnedFd; 3]>::try_from(streams).map_err(|_| anyhow!("no standard streams"))?;
    let binder = descriptors::receive(owner)?.pop().context("no connection for low ports")?;
    let InitCommand::Prepare(setting) = control::receive(owner)? else { bail!("no setting") };
    let prepared = Prepared::new(setting, binder.into())?;
    let (landlock_level, broker_gap) = (prepared.landlock_level, prepared.broker_gap.clone());
    control::send(owner, &InitReply::Ready { landlock_level, broker_gap })?;

    let InitCommand::Start(program) = control::receive(owner)? else { return Ok(()) };
    let signals = process::signal_pipe(&process::TERMINATION)?;
    let exits = process::signal_pipe(&[Signal::SIGCHLD])?;
    let (server, _own_proc) = prepared.start(program, streams)?;
    hold_lifeline(owner, &signals, &exits, server)
}

fn hold_lifeline(
    owner: &UnixStream,
    signals: &UnixStream,
    mut exits: &UnixStream,
    server: u32,
) -> Result<()> {
    let mut is_running = true;
    loop {
        let sources = [owner, signals, exits].map(|source| Some(source.as_fd()));
        let [ordered, signalled, exited] = fd::readable(sources, None);
        if signalled {
            return Ok(());
        }
        if exited {
            let _ = exits.read(&mut [0; 256]);
        }
        while let Some(child) = children::reap() {
            if child.pid == server && std::mem::take(&mut is_running) {
                let (wait_status, peak_bytes) = (child.status, child.peak_bytes);
                control::send(owner, &InitReply::Exited { wait_status, peak_bytes })?;
            }
        }
        if ordered {
            // Anything else, and any error, counts as the owner's death.
            let Ok(InitCommand::Terminate) = control::receive(owner) else { return Ok(()) };
            if is_running {
                let _ = killpg(Pid::from_raw(server as i32), Signal::SIGTERM);
            }
        }
    }
}

/// Everything that can fail before the server starts has been done.
struct Prepared {
    restrictions: Restrictions,
    landlock_level: u32,
    /// What is lost because the broker cannot do all of its work here, and why.
    broker_gap: Option<String>,
    brokers_sockets: bool,
    writable: Vec<PathBuf>,
    reserved: Reserved,
    logs: Option<Logs>,
    listeners: Listeners,
}

impl Prepared {
    fn new(setting: InitSetup, binder: UnixStream) -> Result<Self> {
        let InitSetup { isolation, grants, proxy_socket, .. } = setting;
        ensure!(isolation != Isolation::Seatbelt, "no profile was given");
        setting.owned_file.as_deref().map(check_user).transpose()?;
        let in_namespaces = isolation == Isolation::Namespaces;
        let (has_network, binder) = (!setting.forwards.is_empty(), in_namespaces.then_some(binder));
        let listeners =
            Listeners::open(setting.forwards, setting.dns, setting.range, proxy_socket, binder)?;
        add_overlays(&setting.overlays)?;
        let [paths, projects] =
            [setting.reserved, setting.projects].map(|paths| paths.into_iter().map(|path| path.0));
        let reserved = Reserved::new(paths, projects, SETTINGS);
        process::forbid_tracing()?;

        let mut restrictions = Restrictions::default();
        let (mut landlock_level, mut broker_gap, mut brokers_sockets) = (0, None, false);
        let mut logs = None;
        if isolation != Isolation::None {
            let level = landlock::kernel_level().min(setting.highest_landlock_level);
            ensure!(in_namespaces || level >= TCP, "Landlock is at level {level}");
            if level >= landlock::USABLE {
                restrictions.rules = Some(Rules::new(level, in_namespaces).context("Landlock")?);
                landlock_level = level;
            }
            for grant in &grants {
                if let (Some(held), Some(rules)) = (verify(grant)?, &mut restrictions.rules) {
                    rules.allow(&held, grant.right).context("Landlock")?;
                }
            }
            restrictions.show_own_proc = !in_namespaces;
            privileges::drop_all().context("cannot drop capabilities")?;
            let mut needs = Needs {
                in_namespaces,
                has_broker: true,
                modes: setting.brokered,
                names: !reserved.is_empty(),
                logs: setting.logs.is_some() && broker::can_give_descriptors(),
                sockets: setting.watches_connections,
                signals: !in_namespaces && level < SCOPES,
            };
            if let Some(obstacle) = broker::obstacle(needs) {
                broker_gap = broker_gap::fit(&mut needs, has_network, obstacle)?;
            }
            if let Some(LogSetup { regions, home }) = setting.logs.filter(|_| needs.logs) {
                let regions = regions.into_iter().map(|(path, is_code)| (path.0, is_code));
                logs = Logs::new(regions, &home.0).ok();
            }
            (brokers_sockets, restrictions.has_own_session) = (needs.sockets, needs.signals);
            restrictions.filter = Some(Filter::new(needs)?);
        }
        let writable = grants.into_iter().filter(|grant| grant.right == Right::Write);
        let writable = writable.filter_map(|grant| grant.path.0.canonicalize().ok()).collect();
        Ok(Self {
            restrictions,
            landlock_level,
            broker_gap,
            brokers_sockets,
            writable,
            reserved,
            logs,
            listeners,
        })
    }

    /// Gives the server's pid, and a descriptor to keep for as long as it runs.
    fn start(self, program: Program, streams: [OwnedFd; 3]) -> Result<(u32, Option<OwnedFd>)> {
        let Self { restrictions, brokers_sockets, writable, reserved, logs, listeners, .. } = self;
        let (name, arguments) = program.argv.split_first().context("there is no command to run")?;
        let [input, output, errors] = streams;
        let mut command = Command::new(name);
        command.args(arguments).env_clear().envs(&program.env);
        command.stdin(input).stdout(output).stderr(errors);
        if let Some(folder) = &program.folder {
            std::env::set_current_dir(folder)
                .with_context(|| format!("cannot enter {}", folder.display()))?;
        }
        let restrictions = Restrictions {
            data_bytes: program.data_bytes,
            processes: program.processes,
            ..restrictions
        };
        let server = restrictions.spawn(command).with_context(|| {
            let path = program.env.get("PATH").filter(|_| !name.contains('/'));
            let searched = path.map(|path| format!(" (its PATH is {path})")).unwrap_or_default();
            format!("cannot start `{}` in the sandbox{searched}", excerpt(name))
        })?;

        // Threads come last: `spawn` needs to be alone.
        let (attempts, pass_on) = brokers_sockets.then(Attempts::new).transpose()?.unzip();
        if let Some(questions) = server.questions {
            let pass_on = move |call| pass_on.as_ref().map_or((), |pass_on| pass_on(call));
            spawn_without_signals(move || {
                broker::serve(questions, &writable, &reserved, logs, pass_on)
            })?;
        }
        if brokers_sockets || !listeners.is_empty() {
            spawn_without_signals(move || forward::serve(listeners, attempts))?;
        }
        Ok((server.pid, server.own_proc))
    }
}

/// Starts a thread that blocks every signal. The kernel's calls on a seccomp listener can be
/// interrupted, which would lose an answer or make the server's `socket` return 0.
fn spawn_without_signals(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let run = move || {
        let _ = SigSet::all().thread_block();
        work();
    };
    thread::Builder::new().spawn(run).map(drop)
}

fn add_overlays(wanted: &[Grant]) -> Result<()> {
    if !wanted.is_empty() {
        overlay::enter_new_mount_namespace().context(control::CANNOT_MOUNT)?;
    }
    wanted.iter().try_for_each(|grant| {
        let held = verify(grant)?.context("a protected file is gone")?;
        overlay::overlay(&held, grant.right == Right::Read).context(control::CANNOT_MOUNT)
    })
}

/// Checks that the server's user is the person. `mcp-run` can only guess whether an engine is
/// rootless, and a wrong guess could make the server root.
fn check_user(owned_file: &Path) -> Result<()> {
    let (own, persons) = (geteuid().as_raw(), owned_file.metadata()?.uid());
    // The kernel shows an owner that the namespace has no number for as nobody.
    ensure!(persons != NOBODY || own == NOBODY, "its container has no uid that stands for you");
    ensure!(
        own == persons,
        "uid {own} in its container is not you, whose files would be closed to it; \
         set `uid = {persons}`"
    );
    Ok(())
}

/// Opens a granted path, and checks that it is still the file that `mcp-run` checked.
fn verify(grant: &Grant) -> Result<Option<File>> {
    let shown = grant.path.0.display();
    let held = match (descriptors::open_path(&grant.path.0), grant.identity) {
        (Err(error), None) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        (held, _) => held.with_context(|| format!("{shown} cannot be reached from inside"))?,
    };
    let found = Identity::of(&held.metadata()?);
    ensure!(
        grant.identity.is_none_or(|checked| checked == found),
        "{shown} is not what was checked a moment ago; start again"
    );
    Ok(Some(held))
}
