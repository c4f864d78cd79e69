//! Talking to podman and Docker about anything but starting a container.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::geteuid;
use serde::Deserialize;
use serde_json::Value;

use super::{Kind, Lacks, Runner};
use crate::base::host_programs::HostPrograms;
use crate::base::text::{clip, excerpt};
use crate::base::{digest, places};
use crate::os::linux::processes;
use crate::policy::config::{Entry, ImageRef};

pub const LABEL: &str = "mcp-confine";

/// All that an engine's client gets of the person's environment: how to find its own things.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "HOME", "USER", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME",
    "DBUS_SESSION_BUS_ADDRESS", "CONTAINERS_CONF", "CONTAINERS_CONF_OVERRIDE",
    "CONTAINERS_STORAGE_CONF", "CONTAINERS_REGISTRIES_CONF", "CONTAINER_HOST", "DOCKER_HOST",
    "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_API_VERSION",
];

const ELSEWHERE: &str = "a container there cannot reach this machine's folders and sockets";

pub fn image_of(entry: &Entry) -> Option<&ImageRef> {
    entry.image.as_ref().or(entry.base_image.as_ref())
}

pub fn container_name(server: &str, session: &str) -> String {
    format!("mcp-confine-{server}-{session}")
}

/// What podman leaves, and forgets, if it is killed between making a container and noting that:
/// a process that waits for ever to be started. Its monitor ends with it.
pub fn abandoned_processes(container: &str) -> Vec<u32> {
    processes::running_with("conmon", container)
        .into_iter()
        .flat_map(processes::descendants)
        .collect()
}

pub fn find(kind: Kind, programs: &HostPrograms) -> Result<Runner> {
    let program = programs.find(kind.name());
    let program = program.context("it is not installed; an image needs podman or Docker")?;
    let mut is_rootless = !geteuid().is_root();
    let address = match kind {
        Kind::Docker => docker_address(),
        _ => variable("CONTAINER_HOST"),
    };
    let socket = match &address {
        None => Path::new("/var/run/docker.sock"),
        Some(address) => Path::new(address.strip_prefix("unix://").with_context(|| {
            // The address itself may hold a password.
            let scheme = excerpt(address.split(':').next().unwrap_or_default());
            format!(
                "its engine is on another machine, over {scheme}, and {ELSEWHERE}; use a local one"
            )
        })?),
    };
    if kind == Kind::Docker || address.is_some() {
        let real = socket.canonicalize().unwrap_or_else(|_| socket.to_owned());
        let in_vm = ["/.docker/desktop/", "/.colima/", "/.lima/", "/.rd/", "/podman/machine/"];
        ensure!(
            !in_vm.iter().any(|sign| real.to_string_lossy().contains(sign)),
            "its engine is in a virtual machine, and {ELSEWHERE}; use Docker Engine or podman"
        );
        // People make root's socket their own to get at it, but not its folder.
        let is_own = |path| fs::metadata(path).is_ok_and(|it| it.uid() == geteuid().as_raw());
        is_rootless &= real.ancestors().take(2).all(is_own);
    }
    Ok(Runner {
        kind,
        program,
        path: programs.path().collect(),
        lacks: Lacks::default(),
        is_rootless,
    })
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// As `docker` finds it, without the cost of asking.
fn docker_address() -> Option<String> {
    variable("DOCKER_HOST").or_else(|| {
        let settings = variable("DOCKER_CONFIG").map(PathBuf::from);
        let settings = settings.or_else(|| Some(places::home().ok()?.join(".docker")))?;
        let text_at = |file: &str, pointer| {
            let json: Value = serde_json::from_slice(&fs::read(settings.join(file)).ok()?).ok()?;
            Some(json.pointer(pointer)?.as_str()?.to_owned())
        };
        let context =
            variable("DOCKER_CONTEXT").or_else(|| text_at("config.json", "/currentContext"))?;
        let folder = digest::sha256(context).replace("sha256:", "contexts/meta/");
        text_at(&format!("{folder}/meta.json"), "/Endpoints/docker/Host")
    })
}

/// What an image says of itself.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Image {
    pub repo_digests: Option<Vec<String>>,
    pub config: Option<ImageConfig>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ImageConfig {
    pub entrypoint: Option<Vec<String>>,
    pub cmd: Option<Vec<String>>,
    pub env: Option<Vec<String>>,
}

/// `image inspect`, under way.
pub struct Inspection(Child);

impl Inspection {
    pub fn abandon(mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }

    /// `None` if the engine works and does not have the image.
    pub fn finish(self) -> Result<Option<Image>> {
        let output = self.0.wait_with_output()?;
        let complaint = String::from_utf8_lossy(&output.stderr).to_lowercase();
        if output.status.success() {
            let images: Vec<Image> =
                serde_json::from_slice(&output.stdout).context("image inspect")?;
            Ok(images.into_iter().next())
        } else if ["no such image", "image not known"].iter().any(|sign| complaint.contains(sign)) {
            Ok(None)
        } else {
            bail!("it does not work: {}", error_summary(&output.stderr))
        }
    }
}

impl Image {
    pub fn has_digest(&self, digest: &str) -> bool {
        let mut names = self.repo_digests.iter().flatten();
        names.any(|name| name.rsplit_once('@').is_some_and(|(_, has)| has == digest))
    }
}

impl Runner {
    /// The runtime's program with a short fixed environment. Only an engine gets any.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().current_dir("/").stdin(Stdio::null());
        if self.kind.is_engine() {
            command.env("PATH", env::join_paths(&self.path).unwrap_or_default());
            command.envs(VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        }
        command
    }

    /// What the engine prints for these arguments.
    pub fn ask(&self, arguments: &[&str]) -> Result<String> {
        let output = self.command().args(arguments).output()?;
        ensure!(
            output.status.success(),
            "{} {}: {}",
            self.kind,
            arguments[0],
            error_summary(&output.stderr)
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub fn inspect(&self, image: &str) -> Result<Inspection> {
        let mut command = self.command();
        command
            .args(["image", "inspect", "--", image])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Ok(Inspection(command.spawn().with_context(|| self.program.display().to_string())?))
    }

    pub fn remove(&self, container: &str) -> Result<()> {
        let at_once: &[_] = if self.kind == Kind::Podman { &["--time=0", "--ignore"] } else { &[] };
        self.ask(&[&["rm", "--force", "--volumes"], at_once, &["--", container]].concat()).map(drop)
    }

    /// Why containers of this engine cannot work, if it runs on another kernel. It is slow to ask,
    /// so it is asked only after a failure.
    pub fn why_elsewhere(&self) -> Option<String> {
        let field =
            if self.kind == Kind::Podman { "{{.Host.Kernel}}" } else { "{{.KernelVersion}}" };
        let theirs = self.ask(&["info", "--format", field]).ok()?;
        let (theirs, ours) = (theirs.trim(), nix::sys::utsname::uname().ok()?);
        (!theirs.is_empty() && ours.release() != theirs).then(|| {
            let kernel = excerpt(theirs);
            format!("its engine is on another machine or in a virtual one (kernel {kernel}), and {ELSEWHERE}")
        })
    }
}

/// The end of what a runtime complained of, on one line.
pub fn error_summary(stderr: &[u8]) -> String {
    let text = String::from_utf8_lossy(stderr);
    let is_news = |line: &&str| !line.trim().is_empty() && !line.contains("--help'");
    let lines: Vec<_> = text.lines().filter(is_news).collect();
    clip(&lines[lines.len().saturating_sub(2)..].join(" "), 600).into_owned()
}
