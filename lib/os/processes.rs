//! Finding and measuring processes, through `/proc` on Linux. On macOS, what only Linux's runtimes
//! ask for finds nothing.

use std::{fs, io};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

#[cfg(target_os = "macos")]
pub use super::macos::processes::*;

#[cfg(target_os = "linux")]
pub fn status(pid: u32) -> io::Result<super::process_status::Status> {
    let line = fs::read(format!("/proc/{pid}/stat"))?;
    let line = String::from_utf8_lossy(&line);
    let parse = || {
        // The command's name comes first, and may hold anything.
        let fields: Vec<_> = line.rsplit_once(") ")?.1.split(' ').collect();
        Some(super::process_status::Status {
            is_zombie: matches!(*fields.first()?, "Z" | "X"),
            parent: fields.get(1)?.parse().ok()?,
            threads: fields.get(17)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    };
    parse().ok_or_else(|| io::ErrorKind::InvalidData.into())
}

/// The private memory that `RLIMIT_DATA` counts.
pub fn data_bytes(pid: u32) -> Option<u64> {
    sum_of_sizes(pid, &["VmData:"])
}

/// The private memory that a process has really used, in RAM or in swap.
#[cfg(target_os = "linux")]
pub fn used_bytes(pid: u32) -> Option<u64> {
    sum_of_sizes(pid, &["RssAnon:", "VmSwap:"])
}

fn sum_of_sizes(pid: u32, fields: &[&str]) -> Option<u64> {
    let text = fs::read(format!("/proc/{pid}/status")).ok()?;
    let text = String::from_utf8_lossy(&text);
    let sizes = text.lines().filter_map(|line| fields.iter().find_map(|it| line.strip_prefix(it)));
    sizes.map(|size| Some(size.split_whitespace().next()?.parse::<u64>().ok()? * 1024)).sum()
}

#[cfg(target_os = "linux")]
pub fn boot_id() -> io::Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().replace('-', ""))
}

#[cfg(target_os = "linux")]
pub fn pid_namespace() -> io::Result<u64> {
    Ok(std::os::unix::fs::MetadataExt::ino(&fs::metadata("/proc/self/ns/pid")?))
}

#[cfg(target_os = "linux")]
pub fn all() -> impl Iterator<Item = u32> {
    numbered_entries("/proc")
}

/// Succeeds if this process may read the environment of another.
#[cfg(target_os = "linux")]
pub fn try_reading_environment(pid: u32) -> io::Result<()> {
    fs::File::open(format!("/proc/{pid}/environ")).map(drop)
}

pub fn processors() -> f64 {
    // SAFETY: the call takes and gives plain numbers.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as f64
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

#[cfg(target_os = "linux")]
pub fn children(parent: u32) -> Vec<u32> {
    if !fs::exists("/proc/thread-self/children").unwrap_or(false) {
        let is_child = |pid: &u32| status(*pid).is_ok_and(|status| status.parent == parent);
        return all().filter(is_child).collect();
    }
    let mut found = Vec::new();
    for thread in numbered_entries(&format!("/proc/{parent}/task")) {
        let listed = fs::read_to_string(format!("/proc/{parent}/task/{thread}/children"));
        found.extend(listed.unwrap_or_default().split(' ').filter_map(|p| p.parse::<u32>().ok()));
    }
    found
}

/// The processes that were started with exactly this `NAME=VALUE`, and with no other variable.
pub fn started_with_only(variable: &str) -> impl Iterator<Item = u32> {
    let is_it = |environment: Vec<u8>| environment.strip_suffix(b"\0") == Some(variable.as_bytes());
    numbered_entries("/proc")
        .filter(move |pid| fs::read(format!("/proc/{pid}/environ")).is_ok_and(is_it))
}

/// The processes called `name` that have `argument` in their argv.
pub fn running_with(name: &str, argument: &str) -> Vec<u32> {
    let read =
        |pid: u32, file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let named = numbered_entries("/proc").filter(|pid| read(*pid, "comm").trim_end() == name);
    named.filter(|pid| read(*pid, "cmdline").split('\0').any(|word| word == argument)).collect()
}

pub fn can_signal(pid: u32) -> bool {
    kill(Pid::from_raw(pid as i32), None).is_ok()
}

/// Kills a process. One that has already gone is no error.
pub fn end(pid: u32) -> io::Result<()> {
    match kill(Pid::from_raw(pid as i32), Signal::SIGKILL) {
        Ok(()) | Err(Errno::ESRCH) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

pub fn descendants(root: u32) -> Vec<u32> {
    let mut found = children(root);
    let mut next = 0;
    while let Some(&pid) = found.get(next) {
        found.extend(children(pid));
        next += 1;
    }
    found
}
