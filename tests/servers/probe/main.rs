//! Stands in a server's place, and tries what a test tells it to.
//!
//! Each line of stdin is a JSON list of words, and so is each argument, which is tried at start-up.
//! Each gets one JSON line: `{"ok": TEXT}`, or `{"error": ERRNO}`. Whatever forks, allocates or
//! lingers stops by itself, so that a missing limit cannot hurt the machine.
#![allow(unsafe_code)]

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod native;

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::os::unix::process::parent_id;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};
use std::{env, thread};

use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{ForkResult, fork, geteuid, setsid};
use serde_json::json;

const LIFETIME: Duration = Duration::from_secs(90);

fn main() {
    for line in env::args().skip(1).chain(io::stdin().lines().map_while(Result::ok)) {
        let words: Vec<String> = serde_json::from_str(&line).unwrap();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let outcome = files(&words)
            .or_else(|| sockets(&words))
            .or_else(|| native::attempt(&words))
            .unwrap_or_else(|| others(&words));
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

fn checked(status: libc::c_int) -> Outcome {
    done(Errno::result(status).map_err(Into::into))
}

fn number(word: &str) -> usize {
    word.parse::<isize>().unwrap() as usize
}

fn octal(word: &str) -> u32 {
    u32::from_str_radix(word, 8).unwrap()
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
        // Sends text, and keeps the connection without ever reading from it.
        ["abandon", address, text] => done(TcpStream::connect(address).and_then(|mut stream| {
            stream.write_all(text.as_bytes()).map(|()| std::os::fd::IntoRawFd::into_raw_fd(stream))
        })),
        ["listen", address] => done(TcpListener::bind(address)),
        ["unix", path] => done(UnixStream::connect(path)),
        ["stream-pair"] => done(UnixStream::pair()),
        ["datagram-pair", path] => {
            done(UnixDatagram::pair().and_then(|(one, _)| one.send_to(b"x", path)))
        }
        _ => return None,
    })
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
        ["run", program, ref arguments @ ..] => {
            Command::new(program).args(arguments).output().map(|output| {
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
            })
        }
        ["descriptors"] => {
            // SAFETY: the call takes plain numbers.
            let is_open = |fd: &i32| unsafe { libc::fcntl(*fd, libc::F_GETFD) } >= 0;
            Ok(format!("{:?}", (0..1024).filter(is_open).collect::<Vec<_>>()))
        }
        ["signal", pid, signal] => {
            // SAFETY: the call takes plain numbers.
            checked(unsafe { libc::kill(number(pid) as _, number(signal) as _) })
        }
        ["renice", pid] => {
            // SAFETY: the call takes plain numbers.
            checked(unsafe { libc::setpriority(libc::PRIO_PROCESS, number(pid) as _, 19) })
        }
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
            Ok(std::hint::black_box(blocks.leak()).len().to_string())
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
            Ok((spent.tv_sec() * 100 + spent.tv_usec() as libc::time_t / 10_000).to_string())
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
