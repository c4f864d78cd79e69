//! `mcp-init --stdio`: the container's end of the channel.
//!
//! It is the first process of its pid namespace, so nothing inside can stop or kill it, and its
//! exit ends everything. The server is started by a second `mcp-init`, which needs to be alone in
//! its process to do that.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, thread};

use anyhow::{Context, Result};

use super::inquiry::{Answer, Greeting, Question};
use super::mux::{CONTROL, INQUIRY, STDERR, STDIN, STDOUT, Side};
use super::pump::{Endpoint, Pump};
use crate::enforce::sandbox::abilities::Abilities;
use crate::enforce::sandbox::control;
use crate::enforce::sandbox::resources::ResourceMonitor;
use crate::enforce::sandbox::view::Stamp;
use crate::os::linux::descriptors;
use crate::os::{fd, native, process};

/// The file systems by which Docker Desktop, podman machine, Lima and OrbStack share folders.
const SHARES: &[&str] = &["fakeowner", "virtiofs", "9p", "fuse.grpcfuse", "fuse.sshfs"];
const TICK: Duration = Duration::from_secs(1);
/// A report goes out this often even with no news. An engine's client that has lost its reader
/// then fails and disconnects, which ends the container.
const TICKS_BETWEEN_REPORTS: u32 = 10;

pub fn serve() -> Result<()> {
    // The server's keys pass through here, and its descriptors are the lifeline.
    process::forbid_tracing()?;
    native::adopt_orphans()?;
    let outcome = relay();
    native::end_all_children();
    outcome
}

fn relay() -> Result<()> {
    let mut pump = Pump::new(Side::Relay, fd::adopt(0)?, fd::adopt(1)?)?;
    let proxy = start_init(&mut pump).context("cannot start mcp-init")?;
    let (inquiry, carried) = UnixStream::pair()?;
    pump.attach(INQUIRY, Endpoint::socket(carried)?);
    thread::Builder::new().spawn(move || answer_questions(&inquiry))?;

    let mut is_running = true;
    while !pump.mux.is_closed() {
        if pump.turn(Some(proxy.as_fd()))?.can_accept
            && let Ok((connection, _)) = proxy.accept()
            && let Some(id) = pump.mux.open()
        {
            pump.attach(id, Endpoint::socket(connection)?);
        }
        // Either end has let go. The server's last output is still carried, until the goodbye.
        if is_running && !(pump.mux.is_sending(CONTROL) && pump.mux.is_receiving(CONTROL)) {
            native::end_all_children();
            is_running = false;
        }
    }
    Ok(())
}

/// Starts `mcp-init` as `mcp-run` would. Gives the socket that it takes for the proxy's.
fn start_init(pump: &mut Pump) -> io::Result<UnixListener> {
    // The container's `/tmp` is new, and nothing else runs yet.
    let name = "/tmp/.mcp-confine-proxy";
    let (proxy, held) = (UnixListener::bind(name)?, descriptors::open_path(name.as_ref())?);
    fs::remove_file(name)?;
    proxy.set_nonblocking(true)?;

    let (control, theirs) = UnixStream::pair()?;
    let mut init = Command::new(env::current_exe()?);
    init.args(["--control-fd", &native::FIRST_HANDED.to_string()]).env_clear();
    native::hand_over(&mut init, &[OwnedFd::from(theirs), held.into()])?;
    init.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;

    let (input, output, errors) = (io::pipe()?, io::pipe()?, io::pipe()?);
    native::send_descriptors(&control, &[input.0.as_fd(), output.1.as_fd(), errors.1.as_fd()])?;
    // Nobody helps with low ports: the engine has opened them to every user.
    native::send_descriptors(&control, &[UnixStream::pair()?.0.as_fd()])?;
    pump.attach(CONTROL, Endpoint::socket(control)?);
    pump.attach(STDIN, Endpoint::sink(input.1)?);
    pump.attach(STDOUT, Endpoint::source(output.0));
    pump.attach(STDERR, Endpoint::source(errors.0));
    Ok(proxy)
}

fn answer_questions(host: &UnixStream) -> io::Result<()> {
    let has_shares = has_shares(&String::from_utf8_lossy(&fs::read("/proc/self/mounts")?));
    control::send(host, &Greeting { has_shares })?;
    let (limits, counts_processes) = loop {
        match control::receive(host)? {
            Question::Stamps(paths) => {
                let stamps = paths.iter().map(|path| Stamp::at(&path.0)).collect();
                control::send(host, &Answer::Stamps(stamps))?;
            }
            Question::Limits { limits, counts_processes } => break (limits, counts_processes),
            Question::Met { .. } => return Ok(()),
        }
    };
    let own = Some(std::process::id());
    let monitor = ResourceMonitor::read(Abilities::CONTAINER, limits, counts_processes, own);
    control::send(host, &Answer::Limits(monitor.holds()))?;
    watch_limits(host, &monitor)
}

fn watch_limits(host: &UnixStream, monitor: &ResourceMonitor) -> io::Result<()> {
    let mut met: Vec<String> = Vec::new();
    let note_met = |met: &mut Vec<String>, crash_bytes| {
        met.extend(monitor.met(crash_bytes).map(|limit| limit.name.to_owned()));
        met.sort();
        met.dedup();
    };
    let mut ticks = 0;
    while !fd::wait_readable(host.as_fd(), Some(TICK)) {
        let known = met.len();
        note_met(&mut met, None);
        monitor.end_overgrown(|| note_met(&mut met, None));
        ticks = (ticks + 1) % TICKS_BETWEEN_REPORTS;
        if met.len() > known || ticks == 0 {
            control::send(host, &Answer::MetSoFar(met.clone()))?;
        }
    }
    let Question::Met { crash_bytes } = control::receive(host)? else { return Ok(()) };
    note_met(&mut met, crash_bytes);
    control::send(host, &Answer::Met(met))
}

/// `mounts` is the text of `/proc/self/mounts`.
fn has_shares(mounts: &str) -> bool {
    mounts.lines().filter_map(|line| line.split(' ').nth(2)).any(|kind| SHARES.contains(&kind))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_share_is_known_by_its_type_and_not_by_a_name() {
        let local = "fuse-overlayfs / fuse.fuse-overlayfs ro 0 0\nvirtiofs /9p ext4 rw 0 0\n";
        assert!(!super::has_shares(local));
        let desktop = "/run/host_mark/Users /Users/a\\040b fakeowner rw,fakeowner 0 0\n";
        assert!(super::has_shares(&format!("{local}{desktop}")));
    }
}
