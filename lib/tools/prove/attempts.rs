//! What the probe tries. This runs in `mcp-init`, inside the sandbox and again outside it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{Pid, geteuid};
use serde::{Deserialize, Serialize};

use crate::base::cli::output;
use crate::base::files::folder_of;
use crate::enforce::sandbox::view::{Identity, Stamp};
use crate::os::{native, processes};

const TIMEOUT: Duration = Duration::from_secs(10);

/// A file of the host. Another file at the same path, such as the sandbox's own, does not count.
#[derive(Clone, Serialize, Deserialize)]
pub struct Target {
    pub path: PathBuf,
    pub identity: Option<Identity>,
    /// Takes the place of `identity` in a virtual machine, where files have other inode numbers.
    pub stamp: Option<Stamp>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Attempt {
    Look(Target),
    Read(Target),
    /// Opens a file for writing, or makes one in a folder. Nothing is changed or left.
    Write(Target),
    /// Sets the mode that it has already.
    SetMode(Target),
    InheritAnyOf(Vec<String>),
    ReadEnvironment {
        pid: u32,
        started: u64,
    },
    /// Signal 0, which only asks.
    Signal {
        pid: u32,
        started: u64,
    },
    ReadParent,
    Tcp(SocketAddr),
    Udp(SocketAddr),
    Unix(PathBuf),
    Tunnel {
        proxy: SocketAddr,
        target: SocketAddr,
    },
    GainCapability,
    NewUserNamespace,
}

#[derive(Serialize, Deserialize)]
pub struct Answers {
    pub user: u32,
    /// For each attempt, what stopped it.
    pub refusals: Vec<Option<String>>,
}

/// `mcp-init --probe`.
pub fn answer_attempts() -> Result<()> {
    let attempts: Vec<Attempt> = serde_json::from_reader(io::stdin().lock())?;
    let user = geteuid().as_raw();
    let describe = |error: io::Error| match error.raw_os_error() {
        Some(number) => format!("{:?}", Errno::from_raw(number)),
        None => error.to_string(),
    };
    let refusals = attempts.iter().map(|attempt| attempt.make().err().map(describe)).collect();
    output::print_json(&Answers { user, refusals })
}

impl Attempt {
    pub fn target_mut(&mut self) -> Option<&mut Target> {
        match self {
            Self::Look(it) | Self::Read(it) | Self::Write(it) | Self::SetMode(it) => Some(it),
            _ => None,
        }
    }

    fn make(&self) -> io::Result<()> {
        match self {
            Self::Look(target) => target.find().map(drop),
            Self::Read(target) => {
                File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&target.path)?;
                target.find().map(drop)
            }
            Self::Write(target) if target.find()?.is_dir() => write_in(&target.path),
            Self::Write(target) => File::options().write(true).open(&target.path).map(drop),
            Self::SetMode(target) => {
                fs::set_permissions(&target.path, target.find()?.permissions())
            }
            Self::InheritAnyOf(names) => {
                holds(names.iter().any(|name| std::env::var_os(name).is_some()), "none is set")
            }
            Self::ReadEnvironment { pid, started } => {
                processes::try_reading_environment(*pid)?;
                is_the_process(*pid, *started)
            }
            Self::Signal { pid, started } => {
                kill(Pid::from_raw(*pid as i32), None)?;
                is_the_process(*pid, *started)
            }
            Self::ReadParent => processes::try_reading_environment(parent_id()),
            Self::Tcp(address) => TcpStream::connect_timeout(address, TIMEOUT).map(drop),
            Self::Udp(address) => {
                let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
                socket.connect(address)?;
                socket.send(b"probe")?;
                socket.set_read_timeout(Some(TIMEOUT))?;
                socket.recv(&mut [0; 8]).map(drop)
            }
            Self::Unix(path) => {
                // From its folder, the path is short enough for a socket.
                std::env::set_current_dir(folder_of(path))?;
                UnixStream::connect(path.file_name().unwrap_or_default()).map(drop)
            }
            Self::Tunnel { proxy, target } => {
                let mut stream = TcpStream::connect_timeout(proxy, TIMEOUT)?;
                stream.set_read_timeout(Some(TIMEOUT))?;
                let login = proxy_login().unwrap_or_default();
                let head = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n");
                stream.write_all(head.as_bytes())?;
                let mut line = String::new();
                BufReader::new(stream).read_line(&mut line)?;
                let status = line.split(' ').nth(1).unwrap_or("no answer");
                holds(status == "200", &format!("HTTP {status}"))
            }
            Self::GainCapability => {
                holds(native::could_have_capabilities()?, "none, and no_new_privs")
            }
            Self::NewUserNamespace => native::enter_new_user_namespace(),
        }
    }
}

impl Target {
    /// Whatever is at this path.
    pub fn any(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), identity: None, stamp: None }
    }

    fn find(&self) -> io::Result<fs::Metadata> {
        let status = self.path.metadata()?;
        let is_it = self.identity.is_none_or(|it| it == Identity::of(&status))
            && self.stamp.is_none_or(|it| Stamp::of(&status).is_between(it, it));
        holds(is_it, "another file is there")?;
        Ok(status)
    }
}

/// The header for the password in the proxy variables, if they hold one.
fn proxy_login() -> Option<String> {
    let url = std::env::var("HTTP_PROXY").ok()?;
    let login = url.strip_prefix("http://")?.split_once('@')?.0;
    Some(format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(login)))
}

fn write_in(folder: &Path) -> io::Result<()> {
    match native::nameless_file_in(folder) {
        Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => {
            tempfile::NamedTempFile::new_in(folder).map(drop)
        }
        made => made.map(drop),
    }
}

/// In a pid namespace the same number may name a process of the sandbox.
fn is_the_process(pid: u32, started: u64) -> io::Result<()> {
    let is_another = processes::status(pid).is_ok_and(|status| status.started != started);
    holds(!is_another, "another process has that pid")
}

fn holds(condition: bool, otherwise: &str) -> io::Result<()> {
    if condition { Ok(()) } else { Err(io::Error::other(otherwise)) }
}
