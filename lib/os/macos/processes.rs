//! What `os::processes` reads from `/proc` on Linux.

use std::io;
use std::ptr::null_mut;

use nix::errno::Errno;

use crate::os::process_status::Status;

pub fn status(pid: u32) -> io::Result<Status> {
    const ALSO_ZOMBIES: u64 = 1;
    // SAFETY: the structure is plain numbers.
    let mut info: libc::proc_bsdinfo = unsafe { std::mem::zeroed() };
    let (into, size) = ((&raw mut info).cast(), size_of_val(&info) as libc::c_int);
    // SAFETY: `into` is valid for `size` bytes.
    let filled =
        unsafe { libc::proc_pidinfo(pid as i32, libc::PROC_PIDTBSDINFO, ALSO_ZOMBIES, into, size) };
    match Errno::last() {
        _ if filled == size => Ok(Status {
            is_zombie: info.pbi_status == libc::SZOMB,
            parent: info.pbi_ppid,
            threads: 1,
            started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        }),
        Errno::ESRCH => Err(io::ErrorKind::NotFound.into()),
        other => Err(other.into()),
    }
}

/// The memory that a process has really used, as Activity Monitor shows it.
pub fn used_bytes(pid: u32) -> Option<u64> {
    // SAFETY: the structure is plain numbers.
    let mut usage: libc::rusage_info_v2 = unsafe { std::mem::zeroed() };
    // SAFETY: the structure is of the version that is asked for.
    let outcome =
        unsafe { libc::proc_pid_rusage(pid as i32, libc::RUSAGE_INFO_V2, (&raw mut usage).cast()) };
    (outcome == 0).then_some(usage.ri_phys_footprint)
}

pub fn boot_id() -> io::Result<String> {
    let (name, mut text) = (c"kern.bootsessionuuid".as_ptr(), [0u8; 64]);
    let mut size = text.len();
    // SAFETY: `text` is valid for `size` bytes.
    let outcome =
        unsafe { libc::sysctlbyname(name, text.as_mut_ptr().cast(), &mut size, null_mut(), 0) };
    Errno::result(outcome)?;
    let digits = text.iter().filter(|byte| byte.is_ascii_hexdigit());
    Ok(digits.map(|byte| char::from(byte.to_ascii_lowercase())).collect())
}

/// There is only one.
pub fn pid_namespace() -> io::Result<u64> {
    Ok(0)
}

pub fn all() -> impl Iterator<Item = u32> {
    // SAFETY: `list_pids` passes a buffer with its size, or none.
    list_pids(|into, size| unsafe { libc::proc_listallpids(into, size) }).into_iter()
}

pub fn children(parent: u32) -> Vec<u32> {
    // SAFETY: as above.
    list_pids(|into, size| unsafe { libc::proc_listchildpids(parent as i32, into, size) })
}

/// Without a buffer, `list` gives the most that there can be. With one, it fills that.
fn list_pids(list: impl Fn(*mut libc::c_void, libc::c_int) -> libc::c_int) -> Vec<u32> {
    const STARTED_MEANWHILE: usize = 256;
    let mut pids = vec![0u32; list(null_mut(), 0).max(0) as usize + STARTED_MEANWHILE];
    let size = size_of_val(&pids[..]) as libc::c_int;
    list(pids.as_mut_ptr().cast(), size);
    pids.retain(|pid| *pid != 0);
    pids
}

/// Reads the arguments and the environment of a process, and drops them.
pub fn try_reading_environment(pid: u32) -> io::Result<()> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as i32];
    // The smallest `kern.argmax` of any release. The kernel refuses a larger buffer than its own.
    let mut text = vec![0u8; 256 * 1024];
    let (into, mut size) = (text.as_mut_ptr().cast(), text.len());
    // SAFETY: the name has three parts, and `into` is valid for `size` bytes.
    Errno::result(unsafe { libc::sysctl(name.as_mut_ptr(), 3, into, &mut size, null_mut(), 0) })?;
    Ok(())
}
