//! Looking at the processes that a test started.

use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Every process below `pid`, with its command's name.
pub fn descendants(pid: u32) -> Vec<(u32, String)> {
    let all: Vec<(u32, u32, String)> = all_pids()
        .filter_map(|pid| {
            let Status { name, parent, .. } = status(pid)?;
            Some((pid, parent, name))
        })
        .collect();
    let mut found = vec![(pid, String::new())];
    let mut next = 0;
    while let Some(&(parent, _)) = found.get(next) {
        found.extend(all.iter().filter(|p| p.1 == parent).map(|p| (p.0, p.2.clone())));
        next += 1;
    }
    found.split_off(1)
}

/// Every process that has a mount from inside a folder with this unique name. An engine's
/// containers are not below its client, and this finds them.
pub fn mounting(folder: &Path) -> Vec<(u32, String)> {
    let name = folder.file_name().unwrap().to_str().unwrap();
    let mounts =
        |pid| std::fs::read_to_string(format!("/proc/{pid}/mountinfo")).unwrap_or_default();
    let found = all_pids().filter(|pid| mounts(*pid).contains(name));
    found.filter_map(|pid| Some((pid, status(pid)?.name))).collect()
}

/// A zombie does not count.
pub fn is_running(pid: u32) -> bool {
    running_since(pid).is_some()
}

/// The clock tick of its start, which tells it from a later process with the same pid.
pub fn running_since(pid: u32) -> Option<u64> {
    status(pid).filter(|status| !status.is_zombie).map(|status| status.started)
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid as i32), signal);
}

struct Status {
    name: String,
    is_zombie: bool,
    parent: u32,
    started: u64,
}

#[cfg(target_os = "linux")]
fn all_pids() -> impl Iterator<Item = u32> {
    let entries = std::fs::read_dir("/proc").unwrap();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

#[cfg(target_os = "linux")]
fn status(pid: u32) -> Option<Status> {
    let line = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (name, rest) = line.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<_> = rest.split(' ').collect();
    Some(Status {
        name: name.to_owned(),
        is_zombie: *fields.first()? == "Z",
        parent: fields.get(1)?.parse().ok()?,
        started: fields.get(19)?.parse().ok()?,
    })
}

#[cfg(target_os = "macos")]
fn all_pids() -> impl Iterator<Item = u32> {
    let own = ps(&["-x", "-o", "pid="]);
    own.split_whitespace().map(|pid| pid.parse().unwrap()).collect::<Vec<_>>().into_iter()
}

#[cfg(target_os = "macos")]
fn status(pid: u32) -> Option<Status> {
    let line = ps(&[
        "-c",
        "-o",
        "ppid=",
        "-o",
        "state=",
        "-o",
        "lstart=",
        "-o",
        "comm=",
        "-p",
        &pid.to_string(),
    ]);
    let [parent, state, _, _, _, time, _, name, ..] =
        line.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let (parent, started) = (parent.parse().ok()?, time.replace(':', "").parse().ok()?);
    Some(Status { name: name.to_owned(), is_zombie: state.starts_with('Z'), parent, started })
}

#[cfg(target_os = "macos")]
fn ps(options: &[&str]) -> String {
    let ran = std::process::Command::new("/bin/ps").args(options).env("LC_ALL", "C").output();
    String::from_utf8_lossy(&ran.unwrap().stdout).into_owned()
}
