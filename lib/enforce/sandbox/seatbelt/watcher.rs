//! `mcp-init` outside the profile, where the server cannot signal it. It starts the confined
//! process, serves the gate and holds the lifeline.
//!
//! On macOS it also serves an unconfined host process, with no profile and no checks.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::signal::Signal;
use nix::unistd::setsid;
use serde::{Deserialize, Serialize};

use super::checks::Check;
use super::confined::Report;
use super::gate;
use super::members::Members;
use crate::base::places;
use crate::enforce::sandbox::control::{self, InitCommand, InitReply, Isolation};
use crate::enforce::sandbox::instance::{bare_command, error_summary};
use crate::os::native::{self, FIRST_HANDED};
use crate::os::{fd, process, processes};

/// What `mcp-run` hands over in a file after the control connection. The gate's listeners follow.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    pub checks: Vec<Check>,
    pub listeners: i32,
    pub login: String,
    pub proxy_socket: PathBuf,
}

/// Serves `mcp-run` until it lets go, and then kills what is left. `sandbox_exec` is that command
/// with its options, or nothing for a host process.
pub fn serve(owner: &UnixStream, sandbox_exec: &[OsString]) -> Result<()> {
    // The new session holds this process and the sandbox, and has no terminal.
    setsid().context("cannot start a session")?;
    let mut members = Members::default();
    if let Err(error) = follow_commands(owner, sandbox_exec, &mut members) {
        let _ = control::send(owner, &InitReply::Failed(format!("{error:#}")));
    }
    process::wait_until(|| members.signal(Signal::SIGKILL) == 0);
    Ok(())
}

fn follow_commands(
    owner: &UnixStream,
    sandbox_exec: &[OsString],
    members: &mut Members,
) -> Result<()> {
    let signals = process::signal_pipe(&process::TERMINATION)?;
    let mut handed = native::receive_descriptors(owner)?;
    ensure!(handed.len() == 3, "no standard streams");
    let _connection_for_low_ports = native::receive_descriptors(owner)?;
    let InitCommand::Prepare(setting) = control::receive(owner)? else { bail!("no setting") };
    let mut setup: Setup = match (setting.isolation, sandbox_exec.is_empty()) {
        (Isolation::None, true) => Setup::default(),
        (Isolation::Seatbelt, false) => {
            serde_json::from_reader(io::BufReader::new(File::from(fd::adopt(FIRST_HANDED + 1)?)))?
        }
        _ => bail!("that runtime needs Linux"),
    };
    let unlisted = (!sandbox_exec.is_empty()).then(|| add_own_checks(&mut setup)).transpose()?;

    let own = [places::this_program()?.into(), "--confined".into()];
    let mut command = bare_command(&[sandbox_exec, &own].concat());
    let ((inside, theirs), stderr) = (UnixStream::pair()?, fd::anonymous_file(b"")?);
    handed.insert(0, theirs.into());
    native::hand_over(command.stdout(Stdio::null()).stderr(stderr.try_clone()?), &handed)?;
    let mut server =
        command.spawn().with_context(|| command.get_program().display().to_string())?;
    // They hold the child's ends, which must close when the child does.
    drop((command, handed));
    let exit = native::exit_of(server.id())?;

    // If the child has failed, its missing report says so.
    let _ = control::send(&inside, &setup.checks);
    let [has_answered, ..] =
        fd::readable([&inside, owner, &signals].map(|it| Some(it.as_fd())), None);
    ensure!(has_answered, "stopped during its start");
    let report: Report = control::receive(&inside).map_err(|_| failure(&mut server, stderr))?;
    report.map_or(Ok(()), |reason| Err(anyhow!(reason)))?;
    drop(unlisted);
    for index in 0..setup.listeners {
        let listener = fd::adopt(FIRST_HANDED + 2 + index)?.into();
        gate::serve(listener, &setup.login, setup.proxy_socket.clone())?;
    }
    control::send(owner, &InitReply::Ready { landlock_level: 0, broker_gap: None })?;

    let InitCommand::Start(program) = control::receive(owner)? else { return Ok(()) };
    control::send(&inside, &program)?;
    if let Ok(Report::Some(reason)) = control::receive(&inside) {
        bail!(reason);
    }
    hold_lifeline(owner, &signals, server, exit, members)
}

/// Adds the checks that aim at this process. Gives the listener that one of them must not reach.
fn add_own_checks(setup: &mut Setup) -> Result<TcpListener> {
    let (listener, pid) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, std::process::id());
    // Inside, any error counts as a refusal, so the same call must be seen to work here.
    processes::try_reading_environment(pid).context("cannot prepare the checks from inside")?;
    setup.checks.extend([Check::Port(listener.local_addr()?), Check::Process(pid)]);
    Ok(listener)
}

fn hold_lifeline(
    owner: &UnixStream,
    signals: &UnixStream,
    mut server: Child,
    exit: OwnedFd,
    members: &mut Members,
) -> Result<()> {
    let mut exit = Some(exit);
    loop {
        let sources = [Some(owner.as_fd()), Some(signals.as_fd()), exit.as_ref().map(AsFd::as_fd)];
        match fd::readable(sources, None) {
            [_, true, _] => return Ok(()),
            [_, _, true] => {
                exit = None;
                let wait_status = server.wait()?.into_raw();
                control::send(owner, &InitReply::Exited { wait_status, peak_bytes: 0 })?;
            }
            // Anything but this command, and any error, counts as the owner's death.
            _ => match control::receive(owner) {
                Ok(InitCommand::Terminate) => _ = members.signal(Signal::SIGTERM),
                _ => return Ok(()),
            },
        }
    }
}

/// Says why the child ended before it had made its checks.
fn failure(child: &mut Child, mut stderr: File) -> anyhow::Error {
    let (status, mut said) = (child.wait().unwrap_or_default(), Vec::new());
    let _ = stderr.rewind().and_then(|()| stderr.read_to_end(&mut said));
    match error_summary(&said) {
        words if words.is_empty() => {
            anyhow!("it {} before the checks from inside", process::describe_exit(status))
        }
        words => anyhow!(words),
    }
}
