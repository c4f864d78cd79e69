//! Finds podman or Docker, and runs its commands other than `run`.

use std::env;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::engine_site::{Site, VM_VARIABLE};
use crate::base::host_programs::HostPrograms;
use crate::base::places::Places;
use crate::base::text::excerpt;
use crate::enforce::sandbox::instance::{ImageConfig, bare_command, error_summary};
use crate::os::processes;
use crate::policy::config::{Engine, Entry, ImageRef, Runtime};
use crate::policy::spec::Spec;

pub const LABEL: &str = "mcp-confine";

/// The only variables that an engine's client inherits. They locate its settings and its socket.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "HOME", "USER", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME",
    "DBUS_SESSION_BUS_ADDRESS", "CONTAINERS_CONF", "CONTAINERS_CONF_OVERRIDE",
    "CONTAINERS_STORAGE_CONF", "CONTAINERS_REGISTRIES_CONF", "CONTAINER_HOST", "DOCKER_HOST",
    "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_API_VERSION", "CONTAINER_SSHKEY",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Brand {
    Podman,
    Docker,
}

impl Brand {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Podman => "podman",
            Self::Docker => "docker",
        }
    }

    fn site(self) -> Result<Site> {
        match self {
            Self::Podman => Site::of_podman(),
            Self::Docker => Site::of_docker(),
        }
    }

    /// Resolves the `engine` setting. `auto` is podman, unless only Docker is installed.
    pub fn of(choice: Engine, places: &Places) -> Self {
        let has = |program| HostPrograms::of(places).is_ok_and(|it| it.find(program).is_some());
        match choice {
            Engine::Auto if !has("podman") && has("docker") => Self::Docker,
            Engine::Auto | Engine::Podman => Self::Podman,
            Engine::Docker => Self::Docker,
        }
    }
}

/// An engine's command-line client on this machine.
#[derive(Clone, Debug)]
pub struct EngineClient {
    pub brand: Brand,
    pub program: PathBuf,
    /// Where it looks for its helper programs.
    pub path: Vec<PathBuf>,
    /// The engine runs as the person, in a user namespace.
    pub is_rootless: bool,
    /// Its containers run on another kernel, and are reached through the stdio channel.
    pub is_in_vm: bool,
}

/// The engine that runs an entry's `image` or `base_image`.
pub fn engine_for(spec: &Spec) -> Engine {
    match (spec.runtime(), &spec.entry.image) {
        (Runtime::Podman, None) => Engine::Podman,
        (Runtime::Docker, None) => Engine::Docker,
        _ => spec.engine(),
    }
}

pub fn image_of(entry: &Entry) -> Option<&ImageRef> {
    entry.image.as_ref().or(entry.base_image.as_ref())
}

pub fn container_name(server: &str, session: &str) -> String {
    format!("mcp-confine-{server}-{session}")
}

/// Finds the process that podman leaves waiting for ever if it is killed after making a container
/// and before recording it. Ending that process ends its monitor, `conmon`, too.
pub fn abandoned_processes(container: &str) -> Vec<u32> {
    processes::running_with("conmon", container)
        .into_iter()
        .flat_map(processes::descendants)
        .collect()
}

pub fn find(brand: Brand, programs: &HostPrograms) -> Result<EngineClient> {
    let program = programs.find(brand.name());
    let program = program.context("it is not installed; an image needs podman or Docker")?;
    let Site { is_in_vm, is_rootless } = brand.site()?;
    Ok(EngineClient { brand, program, path: programs.path().collect(), is_rootless, is_in_vm })
}

/// Whether an entry's container would run in a virtual machine. Nothing is started to find out.
pub fn runs_in_vm(spec: &Spec) -> bool {
    image_of(&spec.entry).is_some()
        && Brand::of(engine_for(spec), &spec.places).site().is_ok_and(|site| site.is_in_vm)
}

/// The part of `image inspect` that is used.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Image {
    pub repo_digests: Option<Vec<String>>,
    pub config: Option<ImageConfig>,
    pub architecture: String,
}

/// A running `image inspect`.
pub struct Inspection(Child);

impl Inspection {
    pub fn abandon(mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }

    /// Gives the image, if the engine has it with the digest that the entry pins.
    pub fn require_pinned(self, spec: &Spec) -> Result<Image> {
        let pinned = image_of(&spec.entry).context("it has no image")?;
        let pull = format!("`mcp-trust pull {}` fetches it", spec.in_a_command());
        let image = self.finish()?.with_context(|| format!("it does not have {pinned}; {pull}"))?;
        ensure!(
            image.has_digest(&pinned.digest),
            "its image for {pinned} has another digest; {pull}"
        );
        Ok(image)
    }

    /// Waits for the answer: `None` if the engine works and does not have the image.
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

impl EngineClient {
    /// The client's program, with only the variables that it needs.
    pub fn command(&self) -> Command {
        let mut command = bare_command(&[&self.program]);
        command.env("PATH", env::join_paths(&self.path).unwrap_or_default());
        command.envs(VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command
    }

    /// Runs the client with these arguments, and gives its output.
    pub fn ask(&self, arguments: &[&str]) -> Result<String> {
        let output = self.command().args(arguments).output()?;
        ensure!(
            output.status.success(),
            "{} {}: {}",
            self.brand.name(),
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

    /// Starts to inspect the entry's `image` or `base_image`.
    pub fn inspect_image_of(&self, spec: &Spec) -> Result<Inspection> {
        self.inspect(&image_of(&spec.entry).context("it has no image")?.to_string())
    }

    /// Removes a container that did not end cleanly. If this fails, a sweep finds it by its labels.
    pub fn discard(&self, container: &str) {
        let _ = self.remove(container);
        for pid in abandoned_processes(container) {
            let _ = processes::end(pid);
        }
    }

    pub fn remove(&self, container: &str) -> Result<()> {
        let quietly: &[_] = if self.brand == Brand::Podman { &["--ignore"] } else { &[] };
        self.ask(&[&["rm", "--force", "--volumes"], quietly, &["--", container]].concat()).map(drop)
    }

    /// Why no container of this engine can work, if it is a known reason. It is slow to ask, so it
    /// is asked only after a failure.
    pub fn obstacle(&self) -> Option<String> {
        let fields = match self.brand {
            Brand::Podman => "{{.Host.Kernel}}",
            Brand::Docker => "{{.KernelVersion}} {{.DockerRootDir}}",
        };
        let answer = self.ask(&["info", "--format", fields]).ok()?;
        let (theirs, storage) = answer.trim().split_once(' ').unwrap_or((answer.trim(), ""));
        if storage.starts_with("/var/snap/") {
            return Some(
                "it is Docker from snap, whose AppArmor profile starts no container with \
                 no-new-privileges; install podman, or Docker from a .deb"
                    .into(),
            );
        }
        let ours = nix::sys::utsname::uname().ok()?;
        (!self.is_in_vm && !theirs.is_empty() && ours.release() != theirs).then(|| {
            format!(
                "its engine is on another machine or in a virtual one (kernel {}); if that shares \
                 this machine's folders, set {VM_VARIABLE}=1",
                excerpt(theirs)
            )
        })
    }
}
