//! Changes a file's mode or times for the server, inside its writable folders only.
//!
//! Landlock does not cover these calls, and refusing them breaks git and most programs that copy.
//! The kernel never runs the server's own call: the broker makes the change, on the descriptor that
//! it checked.
//!
//! It also refuses calls that would make a [`Reserved`] name, and tells of TCP connections.

use std::ffi::{CString, OsStr};
use std::fs::{self, File, Permissions};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{io, mem};

use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
use nix::poll::{PollFd, PollFlags};
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::descriptors::{alias_of, open_path, real_path};
use super::reserved::{Making, Reserved};
use super::syscalls::FCHMODAT2;
use crate::os::fd;

enum Change {
    Mode(u32),
    Times([TimeSpec; 2]),
}

/// Answers the calls that the seccomp filter passes on, until no filtered process is left.
pub fn serve(
    listener: &OwnedFd,
    writable: &[PathBuf],
    reserved: &Reserved,
    on_connect: impl Fn(SocketAddr),
) {
    loop {
        let mut waiting = [PollFd::new(listener.as_fd(), PollFlags::POLLIN)];
        let _ = fd::poll(&mut waiting, None);
        if !waiting[0].revents().is_some_and(|ready| ready.contains(PollFlags::POLLIN)) {
            return;
        }
        // SAFETY: the structure is plain numbers, and the kernel wants it zeroed.
        let mut call: libc::seccomp_notif = unsafe { mem::zeroed() };
        let number = listener.as_raw_fd();
        // SAFETY: this request fills exactly that structure.
        if unsafe { libc::ioctl(number, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } != 0 {
            continue;
        }
        let change = |(file, change)| {
            // The pid could have been reused while its memory and descriptors were read.
            // SAFETY: this request reads one 64-bit id.
            Errno::result(unsafe {
                libc::ioctl(number, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id)
            })?;
            apply(&file, &change, writable)
        };
        let is_refused = if libc::c_long::from(call.data.nr) == libc::SYS_connect {
            tcp_destination(&call).into_iter().for_each(&on_connect);
            Some(false)
        } else {
            makes_a_reserved_name(&call, reserved)
        };
        let (outcome, flags) = match is_refused {
            Some(true) => (Err(Errno::EROFS.into()), 0),
            Some(false) => (Ok(()), libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            None => (decode_change(&call).and_then(change), 0),
        };
        let error = outcome.map_or_else(|error| -error.raw_os_error().unwrap_or(libc::EIO), |()| 0);
        let answer = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
        // SAFETY: this request reads exactly that structure. It fails if the caller has died.
        unsafe { libc::ioctl(number, libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }
}

/// Whether the call would create a reserved name; `None` if it creates no name at all. A path that
/// cannot be followed is left to the kernel.
fn makes_a_reserved_name(call: &libc::seccomp_notif, reserved: &Reserved) -> Option<bool> {
    let caller = Caller(PathBuf::from(format!("/proc/{}", call.pid)));
    let [first, second, third, fourth, fifth, _] = call.data.args;
    let forbids = |folder: u64, path, making| {
        caller.place(folder as i32, path, making).is_ok_and(|path| reserved.forbids(&path, making))
    };
    #[cfg(target_arch = "x86_64")]
    let here = libc::AT_FDCWD as u64;
    Some(match libc::c_long::from(call.data.nr) {
        libc::SYS_openat => forbids(first, second, Making::File),
        libc::SYS_mkdirat | libc::SYS_mknodat => forbids(first, second, Making::Empty),
        libc::SYS_symlinkat => forbids(second, third, Making::Tree),
        libc::SYS_renameat | libc::SYS_linkat => forbids(third, fourth, Making::Tree),
        libc::SYS_renameat2 => {
            let is_exchange = fifth as u32 & libc::RENAME_EXCHANGE != 0;
            forbids(third, fourth, Making::Tree)
                || is_exchange && forbids(first, second, Making::Tree)
        }
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open | libc::SYS_creat => forbids(here, first, Making::File),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_mkdir | libc::SYS_mknod => forbids(here, first, Making::Empty),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename | libc::SYS_link | libc::SYS_symlink => {
            forbids(here, second, Making::Tree)
        }
        _ => return None,
    })
}

/// Where a `connect` call goes, if its socket is a TCP one.
fn tcp_destination(call: &libc::seccomp_notif) -> Option<SocketAddr> {
    let caller = Caller(PathBuf::from(format!("/proc/{}", call.pid)));
    let [descriptor, pointer, length, ..] = call.data.args;
    let (socket, mut protocol) = (caller.start(descriptor as i32), [0_u8; 16]);
    let socket = CString::new(socket.as_os_str().as_bytes()).ok()?;
    let (name, buffer) = (c"system.sockprotoname".as_ptr(), protocol.as_mut_ptr().cast());
    // SAFETY: both texts end in NUL, and the buffer has the length that is given.
    unsafe { libc::getxattr(socket.as_ptr(), name, buffer, protocol.len()) };
    protocol.starts_with(b"TCP").then_some(())?;

    let mut bytes = [0; 24];
    let length = (length as u32).min(24) as usize;
    caller.memory().ok()?.read_exact_at(&mut bytes[..length], pointer).ok()?;
    let address = match i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])) {
        libc::AF_INET => IpAddr::from(*bytes[4..].first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*bytes[8..].first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(address.to_canonical(), u16::from_be_bytes([bytes[2], bytes[3]])))
}

fn decode_change(call: &libc::seccomp_notif) -> io::Result<(File, Change)> {
    let caller = Caller(PathBuf::from(format!("/proc/{}", call.pid)));
    let [first, second, third, fourth, ..] = call.data.args;
    let mode = |argument: u64| Change::Mode(argument as u32);
    Ok(match libc::c_long::from(call.data.nr) {
        libc::SYS_fchmod => (caller.file(first as i32, None, 0)?, mode(second)),
        libc::SYS_fchmodat => (caller.file(first as i32, Some(second), 0)?, mode(third)),
        FCHMODAT2 => (caller.file(first as i32, Some(second), fourth as i32)?, mode(third)),
        libc::SYS_utimensat => {
            let path = (second != 0).then_some(second);
            (caller.file(first as i32, path, fourth as i32)?, Change::Times(caller.times(third)?))
        }
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (caller.file(libc::AT_FDCWD, Some(first), 0)?, mode(second)),
        _ => return Err(Errno::ENOSYS.into()),
    })
}

fn apply(file: &File, change: &Change, writable: &[PathBuf]) -> io::Result<()> {
    let path = real_path(file)?;
    if !writable.iter().any(|folder| path.starts_with(folder)) {
        return Err(Errno::EPERM.into());
    }
    match change {
        Change::Mode(mode) => {
            let kept = if file.metadata()?.is_dir() { 0o3777 } else { 0o777 };
            fs::set_permissions(alias_of(file), Permissions::from_mode(mode & kept))
        }
        Change::Times([accessed, modified]) => {
            let follow = UtimensatFlags::FollowSymlink;
            Ok(utimensat(AT_FDCWD, &alias_of(file), accessed, modified, follow)?)
        }
    }
}

/// The calling thread's folder in `/proc`.
struct Caller(PathBuf);

impl Caller {
    /// Opens the file that a call names by a descriptor and a pointer to a relative path.
    fn file(&self, descriptor: i32, path: Option<u64>, flags: i32) -> io::Result<File> {
        let start = self.start(descriptor);
        let name = path.map(|address| self.text(address)).transpose()?.unwrap_or_default();
        let name = Path::new(OsStr::from_bytes(&name));
        let mut options = libc::O_PATH;
        let full = if name.as_os_str().is_empty() {
            if path.is_some() && flags & libc::AT_EMPTY_PATH == 0 {
                return Err(Errno::ENOENT.into());
            }
            start
        } else {
            if flags & libc::AT_SYMLINK_NOFOLLOW != 0 {
                options |= libc::O_NOFOLLOW;
            }
            name.strip_prefix("/proc/self")
                .map_or_else(|_| start.join(name), |own| self.0.join(own))
        };
        File::options().read(true).custom_flags(options).open(full)
    }

    fn start(&self, descriptor: i32) -> PathBuf {
        match descriptor {
            libc::AT_FDCWD => self.0.join("cwd"),
            _ => self.0.join(format!("fd/{descriptor}")),
        }
    }

    /// Resolves the path that a call would create.
    fn place(&self, descriptor: i32, path: u64, making: Making) -> io::Result<PathBuf> {
        const MOST_LINKS: usize = 40;
        let mut path = self.start(descriptor).join(OsStr::from_bytes(&self.text(path)?));
        for _ in 0..=MOST_LINKS {
            if let Ok(own) =
                path.strip_prefix("/proc/self").or(path.strip_prefix("/proc/thread-self"))
            {
                path = self.0.join(own);
            }
            let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::EINVAL)?;
            let folder = real_path(&open_path(folder)?)?;
            match folder.join(name).read_link() {
                Ok(target) if making == Making::File => path = folder.join(target),
                _ => return Ok(folder.join(name)),
            }
        }
        Err(Errno::ELOOP.into())
    }

    fn text(&self, address: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; libc::PATH_MAX as usize];
        let length = self.memory()?.read_at(&mut bytes, address).map_err(|_| Errno::EFAULT)?;
        bytes.truncate(memchr::memchr(0, &bytes[..length]).ok_or(Errno::ENAMETOOLONG)?);
        Ok(bytes)
    }

    fn times(&self, address: u64) -> io::Result<[TimeSpec; 2]> {
        if address == 0 {
            return Ok([TimeSpec::UTIME_NOW; 2]);
        }
        let mut words = [[0; 8]; 4];
        let memory = self.memory()?;
        memory.read_exact_at(words.as_flattened_mut(), address).map_err(|_| Errno::EFAULT)?;
        let [a, b, c, d] = words.map(i64::from_ne_bytes);
        Ok([TimeSpec::new(a, b), TimeSpec::new(c, d)])
    }

    fn memory(&self) -> io::Result<File> {
        File::open(self.0.join("mem"))
    }
}
