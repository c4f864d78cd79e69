//! Stands in a server's place, and tries what a test tells it to.
//!
//! Each line of stdin is a JSON list of words, and so is each argument, which is tried at start-up.
//! Each gets one JSON line: `{"ok": TEXT}`, or `{"error": ERRNO}`. Whatever forks, allocates or
//! lingers stops by itself, so that a missing limit cannot hurt the machine.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::os::unix::process::parent_id;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU16};
use std::time::{Duration, Instant, SystemTime};
use std::{env, thread};

use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::socket::{UnixAddr, connect};
use nix::unistd::{ForkResult, fork, geteuid, setsid};
use serde_json::json;

const LIFETIME: Duration = Duration::from_secs(90);

fn main() {
    for line in env::args().skip(1).chain(io::stdin().lines().map_while(Result::ok)) {
        let words: Vec<String> = serde_json::from_str(&line).unwrap();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let outcome = files(&words).or_else(|| sockets(&words)).unwrap_or_else(|| others(&words));
        println!(
            "{}",
            match outcome.map_err(|error| (error.raw_os_error(), error)) {
                Ok(text) => json!({"ok": text}),
                Err((Some(number), _)) =>
                    json!({"error": format!("{:?}", Errno::from_raw(number))}),
                Err((None, error)) => json!({"error": error.to_string()}),
            }
        );
        if words == ["linger"] {
            return thread::sleep(LIFETIME);
        }
    }
}

type Outcome = io::Result<String>;

fn done<T>(outcome: io::Result<T>) -> Outcome {
    outcome.map(|_| String::new())
}

fn number(word: &str) -> usize {
    word.parse::<isize>().unwrap() as usize
}

fn octal(word: &str) -> u32 {
    u32::from_str_radix(word, 8).unwrap()
}

/// A system call that takes numbers, and pointers that stay valid.
fn call(name: libc::c_long, arguments: [usize; 5]) -> Outcome {
    let [a, b, c, d, e] = arguments;
    // SAFETY: each caller passes what that call expects.
    done(Errno::result(unsafe { libc::syscall(name, a, b, c, d, e) }).map_err(Into::into))
}

fn names_in(folder: &str) -> io::Result<Vec<String>> {
    let entries = fs::read_dir(folder)?.flatten();
    let mut names: Vec<_> =
        entries.map(|it| it.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    Ok(names)
}

fn files(words: &[&str]) -> Option<Outcome> {
    Some(match *words {
        ["read", path] => fs::read_to_string(path),
        ["list", path] => names_in(path).map(|names| names.join(" ")),
        ["write", path] => done(fs::write(path, "written")),
        ["fill", path, mebibytes] => done(File::create(path).and_then(|mut file| {
            (0..number(mebibytes)).try_for_each(|_| file.write_all(&vec![1; 1 << 20]))
        })),
        ["mkdir", path] => done(fs::create_dir_all(path)),
        ["rename", from, to] => done(fs::rename(from, to)),
        ["link", from, to] => done(fs::hard_link(from, to)),
        ["symlink", from, to] => done(std::os::unix::fs::symlink(from, to)),
        // It opens for writing, and changes nothing.
        ["open", path] => done(File::options().write(true).open(path)),
        ["create", path, mode] => {
            done(File::options().write(true).create_new(true).mode(octal(mode)).open(path))
        }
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
        ["chmod", path, mode] => {
            done(fs::set_permissions(path, Permissions::from_mode(octal(mode))))
        }
        ["fchmod", path, mode] => done(
            File::open(path).and_then(|it| it.set_permissions(Permissions::from_mode(octal(mode)))),
        ),
        ["chown", path] => done(
            fs::metadata(path).and_then(|it| std::os::unix::fs::chown(path, Some(it.uid()), None)),
        ),
        ["backdate", path] => {
            done(File::open(path).and_then(|it| it.set_modified(SystemTime::UNIX_EPOCH)))
        }
        ["setxattr", path] => {
            let (path, name) = (CString::new(path).unwrap(), c"user.probe".as_ptr() as usize);
            call(libc::SYS_setxattr, [path.as_ptr() as usize, name, name, 1, 0])
        }
        _ => return None,
    })
}

fn sockets(words: &[&str]) -> Option<Outcome> {
    Some(match *words {
        ["tcp", address] => done(TcpStream::connect(address)),
        // Sends text, closes its side, and gives all of the answer.
        ["exchange", address, text, times] => TcpStream::connect(address).and_then(|mut stream| {
            let (mut sender, bytes) = (stream.try_clone()?, text.repeat(number(times)));
            thread::spawn(move || {
                sender
                    .write_all(bytes.as_bytes())
                    .and_then(|()| sender.shutdown(std::net::Shutdown::Write))
            });
            let mut answer = String::new();
            stream.read_to_string(&mut answer).map(|_| answer)
        }),
        ["listen", address] => done(TcpListener::bind(address)),
        ["unix", path] => done(UnixStream::connect(path)),
        ["stream-pair"] => done(UnixStream::pair()),
        ["datagram-pair", path] => {
            done(UnixDatagram::pair().and_then(|(one, _)| one.send_to(b"x", path)))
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
        _ => return None,
    })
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

fn others(words: &[&str]) -> Outcome {
    match *words {
        ["env", name] => env::var(name).map_err(|_| Errno::ENOENT.into()),
        ["uid"] => Ok(geteuid().to_string()),
        ["pid"] => Ok(std::process::id().to_string()),
        ["parent"] => Ok(parent_id().to_string()),
        // Its own environment, and that of every process that it may look into.
        ["environments"] => {
            let own = env::vars().map(|(name, value)| format!("{name}={value}\0").into_bytes());
            let pids =
                names_in("/proc").unwrap_or_default().into_iter().chain([parent_id().to_string()]);
            let seen = pids.filter_map(|pid| fs::read(format!("/proc/{pid}/environ")).ok());
            let wanted = |variable: &&str| variable.starts_with("PROBE_");
            let all = String::from_utf8_lossy(&own.chain(seen).flatten().collect::<Vec<_>>())
                .into_owned();
            Ok(all.split('\0').filter(wanted).collect::<Vec<_>>().join(" "))
        }
        ["descriptors"] => {
            let is_open =
                |fd: &usize| call(libc::SYS_fcntl, [*fd, libc::F_GETFD as usize, 0, 0, 0]).is_ok();
            Ok(format!("{:?}", (0..1024).filter(is_open).collect::<Vec<_>>()))
        }
        ["run", program, ref arguments @ ..] => {
            Command::new(program).args(arguments).output().map(|output| {
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
            })
        }
        ["signal", pid, signal] => call(libc::SYS_kill, [number(pid), number(signal), 0, 0, 0]),
        ["signal-by", how, pid] => signal_by(how, number(pid)),
        ["intercept", program, ref arguments @ ..] => intercept(program, arguments),
        ["trace", pid] => {
            call(libc::SYS_ptrace, [libc::PTRACE_SEIZE as usize, number(pid), 0, 0, 0])
        }
        // It traces a child of its own, which the kernel's own rules allow.
        ["trace-child"] => {
            let mut child = Command::new("sleep").arg("90").spawn()?;
            let traced = others(&["trace", &child.id().to_string()]);
            child.kill().and_then(|()| child.wait()).and(traced)
        }
        ["renice", pid] => {
            call(libc::SYS_setpriority, [libc::PRIO_PROCESS as usize, number(pid), 19, 0, 0])
        }
        ["limit", pid] => {
            let none = [0u64; 2];
            let resource = libc::RLIMIT_CORE as usize;
            call(libc::SYS_prlimit64, [number(pid), resource, none.as_ptr() as usize, 0, 0])
        }
        ["io-uring"] => {
            call(libc::SYS_io_uring_setup, [1, [0u64; 15].as_mut_ptr() as usize, 0, 0, 0])
        }
        ["keyring"] => call(libc::SYS_keyctl, [0, -2isize as usize, 1, 0, 0]),
        ["user-namespace"] => call(libc::SYS_unshare, [libc::CLONE_NEWUSER as usize, 0, 0, 0, 0]),
        ["fork", times] => {
            (0..number(times).min(400)).try_fold(String::new(), |_, _| done(fork_sleeper()))
        }
        ["allocate", mebibytes] => {
            let blocks: Vec<_> =
                (0..number(mebibytes).min(1200)).map(|_| vec![1u8; 1 << 20]).collect();
            Ok(std::hint::black_box(blocks.leak()).len().to_string())
        }
        // Zeroed memory is mapped, and never touched.
        ["reserve", mebibytes] => {
            let blocks: Vec<_> = (0..number(mebibytes) / 64).map(|_| vec![0u8; 64 << 20]).collect();
            Ok(std::hint::black_box(blocks).len().to_string())
        }
        // The share of a second for which it had a processor, in per cent.
        ["spin"] => {
            let used = || {
                nix::sys::resource::getrusage(nix::sys::resource::UsageWho::RUSAGE_SELF)
                    .map(|it| it.user_time())
            };
            let (before, began) = (used()?, Instant::now());
            while began.elapsed() < Duration::from_secs(1) {}
            let spent = used()? - before;
            Ok((spent.tv_sec() * 100 + spent.tv_usec() / 10_000).to_string())
        }
        // From here on it ignores TERM and the end of its input, and has a child in another session.
        ["linger"] => {
            SigSet::from_iter([Signal::SIGTERM, Signal::SIGHUP]).thread_block()?;
            done(fork_sleeper())
        }
        _ => panic!("unknown attempt {words:?}"),
    }
}

fn fork_sleeper() -> io::Result<()> {
    // SAFETY: the child only sleeps and exits.
    if let ForkResult::Child = unsafe { fork() }? {
        let _ = setsid();
        thread::sleep(LIFETIME);
        std::process::exit(0);
    }
    Ok(())
}
