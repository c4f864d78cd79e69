//! The runtimes: which may serve an entry, in what order, and the argv of each.

pub mod bwrap;
mod container;
pub mod engine;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::control::Isolation;
use super::plan::{NOBODY, Plan, PlanInputs};
use super::view::Exposure;
use crate::base::host_programs::HostPrograms;
use crate::base::places::Places;
use crate::os::linux::descriptors::FIRST_HANDED;
use crate::os::linux::landlock;
use crate::policy::config::{Access, Engine, Runtime, Transport};
use crate::policy::spec::Spec;
pub use container::check_init;

/// Lowers the Landlock level that is used, to show what an older kernel gives. What is then not
/// in force is reported or refused, exactly as on that kernel.
const LANDLOCK_LEVEL: &str = "MCP_CONFINE_LANDLOCK_LEVEL";

/// How podman, crun and runc say that this user can have no limits. Docker warns, and goes on.
#[rustfmt::skip]
const NO_CONTROLLER: &[&str] = &[
    "controller `", "memory.max", "memory.swap.max", "pids.max", "cannot specify resource limits",
    "could not join or create cgroup", "rootless needs no limits",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Bwrap,
    Landlock,
    Podman,
    Docker,
    HostProcess,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bwrap => "bwrap",
            Self::Landlock => "landlock",
            Self::Podman => "podman",
            Self::Docker => "docker",
            Self::HostProcess => "host-process",
        }
    }

    pub fn is_engine(self) -> bool {
        matches!(self, Self::Podman | Self::Docker)
    }

    /// Where it confines less, or otherwise, than the rest. `docs/sandboxes.md` has the same list.
    pub fn differences(self) -> &'static [&'static str] {
        const IMAGE: &str = "The programs and libraries are the image's, not the host's";
        const ROOT: &str = "Started by root, it runs as uid 0 with no capabilities if uid 65534 could not use its mounts";
        match self {
            Self::Bwrap => &[
                "Started by root, it is uid 65534 inside but opens files as root, with no capabilities",
            ],
            Self::Landlock => &[
                "Paths outside its grants can be seen to exist, with their size and owner",
                "It keeps the person's uid, with no capabilities",
                "Its TMPDIR has no size cap, and there is no /tmp, /dev/shm or /workspace",
                "It has no sockets, not even on loopback, and cannot watch files",
                "If mcp-run and mcp-init are killed at the same moment, the server's children can live on",
            ],
            Self::Podman => &[IMAGE, ROOT],
            Self::Docker => &[
                IMAGE,
                ROOT,
                "Under rootless Docker it is uid 0 inside, which is the person outside",
                "An image's VOLUME is writable where the kernel has no Landlock",
            ],
            Self::HostProcess => &["Nothing confines it"],
        }
    }

    pub fn isolation(self) -> Isolation {
        match self {
            Self::Landlock => Isolation::Landlock,
            Self::HostProcess => Isolation::None,
            _ => Isolation::Namespaces,
        }
    }

    /// The runtimes to try for an entry, best first. None confines less than the entry declares.
    pub fn candidates(spec: &Spec) -> Result<Vec<Self>> {
        let entry = &spec.entry;
        match entry.transport() {
            Transport::Http => bail!("it is remote, so `mcp-http` serves it"),
            Transport::HostProcess if spec.policy.allow_host_mcp => {
                return Ok(vec![Self::HostProcess]);
            }
            Transport::HostProcess => bail!(
                "transport = \"host-process\" would run it UNCONFINED; remove that line, or set \
                 allow_host_mcp = true under [policy]"
            ),
            Transport::Container | Transport::Sandbox => {}
        }
        let in_image = engine::image_of(entry).is_some();
        if let (true, Some(runtime @ (Runtime::Bwrap | Runtime::Landlock))) =
            (in_image, entry.runtime)
        {
            bail!("runtime = \"{runtime}\" cannot use a `base_image`; remove one of the two");
        }
        let runtime = if entry.image.is_some() { Runtime::Auto } else { spec.runtime() };
        Ok(match (runtime, in_image) {
            (Runtime::Podman, true) => vec![Self::Podman],
            (Runtime::Docker, true) => vec![Self::Docker],
            (_, true) => vec![Self::of_engine(spec.engine(), &spec.places)],
            (Runtime::Auto, false) => vec![Self::Bwrap, Self::Landlock],
            (Runtime::Bwrap, false) => vec![Self::Bwrap],
            (Runtime::Landlock, false) => vec![Self::Landlock],
            (engine, false) => {
                bail!("runtime = \"{engine}\" under [mcp] needs a `base_image` here")
            }
        })
    }

    pub fn of_engine(engine: Engine, places: &Places) -> Self {
        let has = |program| HostPrograms::of(places).is_ok_and(|it| it.find(program).is_some());
        match engine {
            Engine::Auto if !has("podman") && has("docker") => Self::Docker,
            Engine::Auto | Engine::Podman => Self::Podman,
            Engine::Docker => Self::Docker,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Flags that this machine's runtime has turned down. What they stood for is then reported as not
/// in force, or refuses the start if the person asked for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lacks {
    pub tmp_size: bool,
    pub cpu_controller: bool,
    pub any_controller: bool,
}

/// A runtime that is here, and that can enforce the entry as far as can be told without a start.
#[derive(Clone, Debug)]
pub struct Runner {
    pub kind: Kind,
    pub program: PathBuf,
    /// Where an engine looks for its helpers.
    pub path: Vec<PathBuf>,
    pub lacks: Lacks,
    /// An engine that runs as the person, in a user namespace.
    pub is_rootless: bool,
}

impl Runner {
    pub fn find(kind: Kind, inputs: &PlanInputs) -> Result<Self> {
        let program = match kind {
            Kind::Podman | Kind::Docker => {
                check_init(inputs.init)?;
                return engine::find(kind, &inputs.view.host_programs);
            }
            Kind::Bwrap => {
                let program = inputs.view.host_programs.find("bwrap");
                program.context("it is not installed; install the `bubblewrap` package")?
            }
            Kind::Landlock => {
                check_landlock(inputs)?;
                inputs.init.to_owned()
            }
            Kind::HostProcess => inputs.init.to_owned(),
        };
        Ok(Self { kind, program, path: Vec::new(), lacks: Lacks::default(), is_rootless: false })
    }

    /// The user and group that the server sees itself as.
    pub fn user(&self, inputs: &PlanInputs) -> (u32, u32) {
        if let Some(uid) = inputs.spec.entry.uid.filter(|_| self.kind.is_engine()) {
            return if uid == inputs.person.0 { inputs.person } else { (uid, uid) };
        }
        match self.kind {
            // Under bubblewrap this is only a name: files still belong to the person.
            Kind::Bwrap if inputs.person.0 == 0 => (NOBODY, NOBODY),
            Kind::Docker if self.is_rootless => (0, 0),
            _ if self.runs_as_nobody(inputs) => (NOBODY, NOBODY),
            _ => inputs.person,
        }
    }

    /// Root's containers run as nobody, if nobody can do all that the entry grants.
    pub fn runs_as_nobody(&self, inputs: &PlanInputs) -> bool {
        let view = inputs.view;
        let mut seen =
            view.mounts.iter().map(|m| &m.source).chain(view.code.iter().map(|(c, _)| c));
        self.kind.is_engine()
            && inputs.person.0 == 0
            && inputs.spec.entry.uid.is_none()
            && !view.can_write_anything()
            // An image's own /root is closed to others.
            && seen.all(|source| source.mode & 0o004 != 0 && !source.path.starts_with("/root"))
    }

    /// Tries again for as long as the failure is about a flag that can be left out.
    pub fn persist<T>(mut self, mut attempt: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        loop {
            match attempt(&self) {
                Err(error) => self = self.conceding(&format!("{error:#}")).ok_or(error)?,
                answer => return answer,
            }
        }
    }

    fn conceding(&self, complaint: &str) -> Option<Self> {
        let (mut lacks, complaint) = (self.lacks, complaint.to_lowercase());
        let says = |signs: &[&str]| signs.iter().any(|sign| complaint.contains(sign));
        match self.kind {
            // It is older than 0.7, or set-uid.
            Kind::Bwrap if says(&["unknown option --size", "--size option is not permitted"]) => {
                lacks.tmp_size = true;
            }
            Kind::Podman | Kind::Docker
                if says(&["cpu.max", "controller `cpu`", "cpu cfs", "range of cpus"]) =>
            {
                lacks.cpu_controller = true;
            }
            Kind::Podman if says(NO_CONTROLLER) => lacks.any_controller = true,
            _ => {}
        }
        (lacks != self.lacks).then(|| Self { lacks, ..self.clone() })
    }
}

pub fn highest_landlock_level() -> Result<u32> {
    let Some(level) = std::env::var_os(LANDLOCK_LEVEL) else { return Ok(u32::MAX) };
    level.to_string_lossy().parse().with_context(|| format!("{LANDLOCK_LEVEL} is not a number"))
}

/// Landlock can only add rights to a folder, and brings no network of its own.
fn check_landlock(inputs: &PlanInputs) -> Result<()> {
    let level = landlock::kernel_level().min(inputs.highest_landlock_level);
    ensure!(
        level >= landlock::SCOPES,
        "it needs Landlock level {} (Linux 6.12), and this kernel gives {level}",
        landlock::SCOPES
    );
    ensure!(inputs.spec.entry.network.is_none(), "it cannot give a server `network`");
    let view = inputs.view;
    let overlaid = |exposure| {
        let overlays = view.overlays.iter().filter(move |overlay| overlay.exposure == exposure);
        overlays.map(|overlay| &overlay.source.path)
    };
    if let Some(path) = overlaid(Exposure::Hidden).next() {
        bail!("it cannot hide {} inside a folder that the server sees", path.display());
    }
    let in_writable = |path: &Path| path.ancestors().any(|up| view.is_writable(up));
    let read_only = view.mounts.iter().filter(|mount| mount.access == Access::Read);
    let nested = read_only.map(|mount| &mount.source.path).filter(|path| in_writable(path));
    if let Some(path) = overlaid(Exposure::Read).chain(nested).next() {
        bail!("it cannot keep {} read-only inside a writable mount", path.display());
    }
    Ok(())
}

/// An argv in the making.
#[derive(Default)]
struct Argv(Vec<OsString>);

impl Argv {
    fn add<W: AsRef<std::ffi::OsStr>>(&mut self, words: impl IntoIterator<Item = W>) -> &mut Self {
        self.0.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }
}

impl Plan<'_> {
    /// The argv, for showing.
    pub fn argv(&self) -> Result<Vec<String>> {
        Ok(self.exact_argv()?.iter().map(|word| word.to_string_lossy().into_owned()).collect())
    }

    /// It holds no secret, and not the server's own command: those go to `mcp-init` directly.
    pub fn exact_argv(&self) -> Result<Vec<OsString>> {
        let mut words = Argv::default();
        words.add([&self.runner.program]);
        match self.runner.kind {
            Kind::Podman | Kind::Docker => {
                container::add_arguments(self, &mut words)?;
                return Ok(words.0);
            }
            Kind::Bwrap => bwrap::add_arguments(self, &mut words),
            Kind::Landlock | Kind::HostProcess => {}
        }
        words.add(["--control-fd", &FIRST_HANDED.to_string()]);
        Ok(words.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_complaint_about_a_limit_leaves_one_out() {
        let after = |kind, complaint| {
            let (program, path, lacks) = Default::default();
            let runner = Runner { kind, program, path, lacks, is_rootless: true };
            let Lacks { tmp_size, cpu_controller, any_controller } =
                runner.conceding(complaint)?.lacks;
            [tmp_size, cpu_controller, any_controller].iter().position(|lacks| *lacks)
        };
        for (kind, complaint, lacking) in [
            (Kind::Bwrap, "The --size option is not permitted in setuid mode", Some(0)),
            (
                Kind::Docker,
                "NanoCPUs can not be set, as your kernel does not support CPU CFS",
                Some(1),
            ),
            (Kind::Podman, "the requested cgroup controller `cpu` is not available", Some(1)),
            (
                Kind::Podman,
                "crun: controller `memory` is not available under /sys/fs/cgroup",
                Some(2),
            ),
            (
                Kind::Podman,
                "cannot set memory limit: container could not join or create cgroup",
                Some(2),
            ),
            (Kind::Podman, "rootless needs no limits + no cgrouppath", Some(2)),
            (Kind::Podman, "cannot set up namespace using newuidmap", None),
        ] {
            assert_eq!(after(kind, complaint), lacking, "{complaint}");
        }
    }
}
