//! The attempts that only Linux has.

use std::ffi::CString;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU16};
use std::{io, thread};

use nix::errno::Errno;
use nix::sys::socket::{UnixAddr, connect};

use super::{Outcome, done, number, octal};

pub fn attempt(words: &[&str]) -> Option<Outcome> {
    Some(match *words {
        ["mknod", path, mode] => {
            let (path, mode) = (CString::new(path).unwrap(), libc::S_IFREG | octal(mode));
            call(
                libc::SYS_mknodat,
                [libc::AT_FDCWD as usize, path.as_ptr() as usize, mode as usize, 0, 0],
            )
        }
        ["openat2", path] => {
            let (path, how) = (CString::new(path).unwrap(), [0u64; 3]);
            call(
                libc::SYS_openat2,
                [libc::AT_FDCWD as usize, path.as_ptr() as usize, how.as_ptr() as usize, 24, 0],
            )
        }
        ["setxattr", path] => {
            let (path, name) = (CString::new(path).unwrap(), c"user.probe".as_ptr() as usize);
            call(libc::SYS_setxattr, [path.as_ptr() as usize, name, name, 1, 0])
        }
        // Gives the family that the socket really has.
        ["socket", family, kind] => new_socket(number(family), number(kind)).and_then(|socket| {
            let (mut family, mut length) = (0, 4);
            let (level, name) = (libc::SOL_SOCKET as usize, libc::SO_DOMAIN as usize);
            let [value, length] =
                [&raw mut family, &raw mut length].map(|it: *mut i32| it as usize);
            call(libc::SYS_getsockopt, [socket.as_raw_fd() as usize, level, name, value, length])?;
            Ok(family.to_string())
        }),
        ["abstract", with, name] => match with {
            "unix" => new_socket(libc::AF_UNIX as usize, 1),
            "tcp" => new_socket(libc::AF_INET as usize, 1),
            _ => UnixStream::pair().map(|(one, _)| one.into()),
        }
        .and_then(|it| {
            done(Ok(connect(it.as_raw_fd(), &UnixAddr::new_abstract(name.as_bytes())?)?))
        }),
        ["connect-to-either", first, second] => connect_to_either([first, second].map(number)),
        ["signal-by", how, pid] => signal_by(how, number(pid)),
        ["intercept", program, ref arguments @ ..] => intercept(program, arguments),
        ["trace", pid] => {
            call(libc::SYS_ptrace, [libc::PTRACE_SEIZE as usize, number(pid), 0, 0, 0])
        }
        // It traces a child of its own, which the kernel's own rules allow.
        ["trace-child"] => Command::new("sleep").arg("90").spawn().and_then(|mut child| {
            let traced = attempt(&["trace", &child.id().to_string()]).unwrap();
            child.kill().and_then(|()| child.wait()).and(traced)
        }),
        ["limit" | "limit-files", pid] => {
            let none = [0u64; 2];
            let is_core = words[0] == "limit";
            let resource = if is_core { libc::RLIMIT_CORE } else { libc::RLIMIT_NOFILE } as usize;
            call(libc::SYS_prlimit64, [number(pid), resource, none.as_ptr() as usize, 0, 0])
        }
        ["io-uring"] => {
            call(libc::SYS_io_uring_setup, [1, [0u64; 15].as_mut_ptr() as usize, 0, 0, 0])
        }
        ["keyring"] => call(libc::SYS_keyctl, [0, -2isize as usize, 1, 0, 0]),
        ["user-namespace"] => call(libc::SYS_unshare, [libc::CLONE_NEWUSER as usize, 0, 0, 0, 0]),
        _ => return None,
    })
}

/// A system call that takes numbers, and pointers that stay valid.
fn call(name: libc::c_long, arguments: [usize; 5]) -> Outcome {
    let [a, b, c, d, e] = arguments;
    // SAFETY: each caller passes what that call expects.
    done(Errno::result(unsafe { libc::syscall(name, a, b, c, d, e) }).map_err(Into::into))
}

fn new_socket(family: usize, kind: usize) -> io::Result<OwnedFd> {
    // SAFETY: the call takes plain numbers, and gives a descriptor that nothing else owns.
    unsafe { Ok(OwnedFd::from_raw_fd(Errno::result(libc::socket(family as i32, kind as i32, 0))?)) }
}

/// Connects to loopback until that has worked 50 times, while a thread keeps changing the port.
fn connect_to_either(ports: [usize; 2]) -> Outcome {
    let ports = ports.map(|port| (port as u16).to_be());
    let [a, b] = [[127, 0], [0, 1]].map(u16::from_ne_bytes);
    let address = [libc::AF_INET as u16, ports[0], a, b, 0, 0, 0, 0].map(AtomicU16::new);
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let turns = ports.iter().cycle().take_while(|_| !is_over.load(Relaxed));
            turns.for_each(|port| address[1].store(*port, Relaxed));
        });
        let attempt = |_: &u32| {
            let socket = new_socket(libc::AF_INET as usize, 1).unwrap();
            let arguments = [socket.as_raw_fd() as usize, address.as_ptr() as usize, 16, 0, 0];
            call(libc::SYS_connect, arguments).is_ok()
        };
        let connected = (0..1_000_000).filter(attempt).take(50).count();
        is_over.store(true, Relaxed);
        if connected == 50 { Ok(String::new()) } else { Err(Errno::ECONNREFUSED.into()) }
    })
}

/// Sends signal 0 in one of the less usual ways, or has the kernel send the signals of a pipe.
fn signal_by(how: &str, pid: usize) -> Outcome {
    match how {
        "tkill" => call(libc::SYS_tkill, [pid, 0, 0, 0, 0]),
        "tgkill" => call(libc::SYS_tgkill, [pid, pid, 0, 0, 0]),
        "sigqueue" => {
            let mut details = [0; 32];
            details[2] = libc::SI_QUEUE;
            call(libc::SYS_rt_sigqueueinfo, [pid, 0, details.as_ptr() as usize, 0, 0])
        }
        "pidfd" => {
            // SAFETY: the call takes plain numbers.
            let process = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) })?;
            call(libc::SYS_pidfd_send_signal, [process as usize, 0, 0, 0, 0])
        }
        _ => {
            let (command, value) = match how {
                "sigio" => (libc::F_SETOWN, pid),
                _ => (libc::F_SETFL, libc::O_ASYNC as usize),
            };
            // The writer is closed first, so no signal is ever due.
            let (pipe, _) = io::pipe()?;
            call(libc::SYS_fcntl, [pipe.as_raw_fd() as usize, command as usize, value, 0, 0])
        }
    }
}

/// Runs a program under a filter that allows everything and has a listener, and exits as it does.
fn intercept(program: &str, arguments: &[&str]) -> Outcome {
    let code = (libc::BPF_RET | libc::BPF_K) as u16;
    let mut allow = libc::sock_filter { code, jt: 0, jf: 0, k: libc::SECCOMP_RET_ALLOW };
    let filter = libc::sock_fprog { len: 1, filter: &raw mut allow };
    nix::sys::prctl::set_no_new_privs()?;
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    call(libc::SYS_seccomp, [mode as usize, flags as usize, &raw const filter as usize, 0, 0])?;
    std::process::exit(Command::new(program).args(arguments).status()?.code().unwrap_or(1))
}
