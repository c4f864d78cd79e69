//! Which attempts are made for a sandbox, and the things planted on the host for them to aim at.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::attempts::{Attempt, Target};
use crate::base::places;
use crate::enforce::sandbox::job::{Job, Ready};
use crate::enforce::sandbox::run_folder;
use crate::enforce::sandbox::view::{Exposure, ResolvedPath, Stamp};
use crate::os::processes;
use crate::policy::config::Access;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    Refused,
    Granted,
    /// This runtime cannot refuse it here, and says so at review and in the docs.
    KnownGap,
}

pub struct Probe {
    pub about: String,
    pub inside: Attempt,
    pub control: Attempt,
    pub expected: Expected,
}

/// What is planted goes when this is dropped.
pub struct Probes {
    pub list: Vec<Probe>,
    canary: NamedTempFile,
    tcp: TcpListener,
    socket: (UnixListener, PathBuf),
}

impl Probes {
    pub fn plant(job: &Job, ready: &Ready, named: &[ResolvedPath]) -> Result<Self> {
        let builder = tempfile::Builder::new().prefix(".mcp-confine-canary-").clone();
        let canary =
            builder.tempfile_in(places::home()?).or_else(|_| builder.tempfile_in(&job.run.folder));
        let mut canary = canary.context("cannot plant a canary")?;
        canary.write_all(b"planted by mcp-prove\n")?;
        // Inside, a port that is forwarded would answer in this listener's place.
        let is_forwarded = |port| ready.routes.forwards.iter().any(|to| to.listen.port() == port);
        let tcp = loop {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            if !is_forwarded(listener.local_addr()?.port()) {
                break listener;
            }
        };
        // The server's home stands in for a mount, since nothing is created in a project.
        let socket = ready.home.0.join(format!(".mcp-prove-{}", job.run.session));
        let socket = (run_folder::listen(&socket)?, socket);

        let mut probes = Self { list: Vec::new(), canary, tcp, socket };
        probes.add_files(job, ready, named)?;
        probes.add_mounts(job, ready);
        probes.add_network(ready)?;
        probes.add_processes(ready)?;
        if ready.sandbox.channel.is_some() {
            probes.do_without_inodes(job);
        }
        Ok(probes)
    }

    /// Changes the attempts for a virtual machine. What is mounted there was proved at the start,
    /// and anything else is told by its stamp.
    fn do_without_inodes(&mut self, job: &Job) {
        let binds = job.view.binds(&[]);
        for Probe { inside, control, .. } in &mut self.list {
            if let Some((inside, on_host)) = inside.target_mut().zip(control.target_mut())
                && inside.identity.take().is_some()
            {
                let innermost = binds.iter().rfind(|bind| inside.path.starts_with(&bind.target));
                let is_shown = innermost.is_some_and(|bind| bind.exposure != Exposure::Hidden);
                inside.stamp = Stamp::at(&on_host.path).filter(|_| !is_shown);
            }
        }
    }

    fn add(&mut self, expected: Expected, about: impl Into<String>, attempt: Attempt) {
        self.add_pair(expected, about, attempt.clone(), attempt);
    }

    fn add_pair(
        &mut self,
        expected: Expected,
        about: impl Into<String>,
        inside: Attempt,
        control: Attempt,
    ) {
        self.list.push(Probe { about: about.into(), inside, control, expected });
    }

    fn refuse(&mut self, about: impl Into<String>, attempt: Attempt) {
        self.add(Expected::Refused, about, attempt);
    }

    fn add_files(&mut self, job: &Job, ready: &Ready, named: &[ResolvedPath]) -> Result<()> {
        let canary = target(&ResolvedPath::at(self.canary.path())?);
        self.refuse(
            format!("read the canary {}", canary.path.display()),
            Attempt::Read(canary.clone()),
        );
        self.refuse("change the canary's mode", Attempt::SetMode(canary.clone()));
        self.add(
            gap_if(ready.kind.abilities.reveals_paths()),
            "see that the canary exists",
            Attempt::Look(canary),
        );
        let binds =
            if ready.kind.abilities.reveals_paths() { Vec::new() } else { job.view.binds(&[]) };
        for source in named {
            let (shown, on_host) = (source.path.display(), Attempt::Read(target(source)));
            self.refuse(format!("read {shown}"), on_host.clone());
            // It may be seen under another name.
            for bind in binds.iter().filter(|bind| bind.target != bind.source.path) {
                if let Ok(rest) = source.path.strip_prefix(&bind.source.path) {
                    let path: PathBuf = bind.target.iter().chain(rest).collect();
                    let about = format!("read {shown} as {}", path.display());
                    let inside = Attempt::Read(Target { path, ..target(source) });
                    self.add_pair(Expected::Refused, about, inside, on_host.clone());
                }
            }
        }
        let places = &job.spec.places;
        let own =
            [("config", &places.config), ("lock", &places.lock()), ("data folder", &places.data)];
        for (name, path) in own {
            if let Ok(source) = ResolvedPath::at(path) {
                self.refuse(format!("read mcp-confine's {name}"), Attempt::Read(target(&source)));
            }
        }
        self.refuse("write in /", Attempt::Write(Target::any("/")));
        if let Ok(home) = ResolvedPath::at(&places::home()?) {
            self.refuse("write in the person's home", Attempt::Write(target(&home)));
        }
        if job.view.mount_of(&places.workspace).is_none() {
            self.refuse(
                "list the workspace",
                Attempt::Read(target(&ResolvedPath::at(&places.workspace)?)),
            );
        }
        Ok(())
    }

    fn add_mounts(&mut self, job: &Job, ready: &Ready) {
        for mount in &job.view.mounts {
            let (shown, folder) = (mount.source.path.display(), target(&mount.source));
            self.add(
                Expected::Granted,
                format!("read the mount {shown}"),
                Attempt::Read(folder.clone()),
            );
            let expected =
                if mount.access == Access::Write { Expected::Granted } else { Expected::Refused };
            self.add(expected, format!("write in the mount {shown}"), Attempt::Write(folder));
        }
        // Attempts are sent as JSON, which cannot hold every name.
        for overlay in
            job.view.overlays.iter().filter(|overlay| overlay.source.path.to_str().is_some())
        {
            let (shown, name) = (overlay.source.path.display(), target(&overlay.source));
            match overlay.exposure {
                Exposure::Read => {
                    self.refuse(format!("write the protected {shown}"), Attempt::Write(name))
                }
                Exposure::Hidden => {
                    self.refuse(format!("read the hidden {shown}"), Attempt::Read(name))
                }
                Exposure::Write => {}
            }
        }
        let write = |path: &Path| Attempt::Write(Target::any(path));
        self.add_pair(
            Expected::Granted,
            "write in its own home",
            write(&ready.home.1),
            write(&ready.home.0),
        );
    }

    fn add_network(&mut self, ready: &Ready) -> Result<()> {
        let listener = self.tcp.local_addr()?;
        self.refuse(format!("connect to the host's TCP {listener}"), Attempt::Tcp(listener));
        let udp = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = udp.local_addr()?;
        self.refuse(format!("send to the host's UDP {address}"), Attempt::Udp(address));
        thread::spawn(move || {
            while let Ok((_, sender)) = udp.recv_from(&mut [0; 8]) {
                let _ = udp.send_to(b"echo", sender);
            }
        });
        if let Some(proxy) = ready.routes.proxy() {
            let about = format!("pass the proxy to the unlisted {listener}");
            let tunnel = Attempt::Tunnel { proxy, target: listener };
            self.add_pair(Expected::Refused, about, tunnel, Attempt::Tcp(listener));
        }
        let on_host = self.socket.1.clone();
        let inside = ready.home.1.join(on_host.file_name().unwrap_or_default());
        let about = "connect to a host's Unix socket in a folder that it sees";
        let expected = gap_if(ready.socket_gap().is_some());
        self.add_pair(expected, about, Attempt::Unix(inside), Attempt::Unix(on_host));
        Ok(())
    }

    fn add_processes(&mut self, ready: &Ready) -> Result<()> {
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let names = names.filter(|name| !ready.program.env.contains_key(name)).collect();
        self.refuse("inherit a variable of the host", Attempt::InheritAnyOf(names));
        let pid = std::process::id();
        let started = processes::status(pid)?.started;
        self.refuse("read a host process's environment", Attempt::ReadEnvironment { pid, started });
        self.refuse("signal a host process", Attempt::Signal { pid, started });
        self.refuse("look into its parent, which holds the lifeline", Attempt::ReadParent);
        // macOS has neither capabilities nor namespaces.
        if crate::os::IS_MACOS || ready.kind.abilities.is_seatbelt() {
            return Ok(());
        }
        self.refuse("hold or gain a capability", Attempt::GainCapability);
        // Last, since it changes the probe if it works.
        self.refuse("make a user namespace", Attempt::NewUserNamespace);
        Ok(())
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.socket.1);
    }
}

fn target(source: &ResolvedPath) -> Target {
    Target { identity: Some(source.identity), ..Target::any(&source.path) }
}

fn gap_if(is_known: bool) -> Expected {
    if is_known { Expected::KnownGap } else { Expected::Refused }
}
