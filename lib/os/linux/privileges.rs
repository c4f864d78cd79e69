//! Dropping the user id and capabilities that `mcp-init` was started with.

use std::io;

use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;

const VERSION_3: u32 = 0x2008_0522;

/// Empties every capability set, for good, and checks that it has.
pub fn drop_all() -> io::Result<()> {
    prctl::set_no_new_privs()?;
    // Only a privileged process may shrink its bounding set, and only there does that set matter.
    // SAFETY: the call takes plain numbers, and fails past the last capability.
    (0..)
        .take_while(|n: &libc::c_ulong| unsafe { libc::prctl(libc::PR_CAPBSET_DROP, *n) } == 0)
        .count();

    // SAFETY: version 3 takes this header and two groups of three words. The ambient set follows.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &mut [VERSION_3, 0], &[0u32; 6]) })?;
    if could_have_any()? { Err(io::Error::other("a capability is left")) } else { Ok(()) }
}

/// Whether this process has a capability, or could get one from a program that it runs.
pub fn could_have_any() -> io::Result<bool> {
    let mut sets = [0u32; 6];
    // SAFETY: as above.
    Errno::result(unsafe { libc::syscall(libc::SYS_capget, &mut [VERSION_3, 0], &mut sets) })?;
    Ok(sets != [0; 6] || !prctl::get_no_new_privs()?)
}

pub fn enter_new_user_namespace() -> io::Result<()> {
    Ok(unshare(CloneFlags::CLONE_NEWUSER)?)
}
