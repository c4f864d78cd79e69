//! Getting a control group from systemd's user manager, and naming the fix where none can be had.
//!
//! A process outside the manager's tree, as over SSH, cannot move itself in. The manager can move
//! it, so it is asked for a scope around a ready sandbox, before any code of the server has run.
//! `mcp-run` and the lifeline stay as they are, and systemd removes the scope once it is empty.

use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::machine::Machine;
use crate::base::host_programs::HostPrograms;
use crate::base::{places, text};
use crate::os::cgroup::{self, Controller, Membership};
use crate::os::{fd, native};

/// How long the manager has to make a scope. It usually takes some milliseconds.
const TIMEOUT: Duration = Duration::from_secs(5);
const MANAGER: [&str; 3] =
    ["org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"];

pub struct UserManager {
    bus: PathBuf,
    groups: Membership,
}

impl UserManager {
    /// Finds the manager as the process that listens on the user's bus. One in an outer pid
    /// namespace, as from a toolbox container, is not found: it would take our pids for others.
    pub fn find() -> Option<Self> {
        let bus = places::login_folder()?.join("bus");
        let groups = Membership::of(native::peer_process(&UnixStream::connect(&bus).ok()?)?)?;
        groups.is_in("init.scope").then_some(Self { bus, groups })
    }

    /// Whether the system has delegated this controller to the manager.
    pub fn has(&self, controller: Controller) -> bool {
        let tree = self.groups.group(controller).and_then(|own| own.parent());
        tree.is_some_and(|tree| tree.is_available())
    }

    /// Moves a process into a new scope with these limits, and returns once it is there.
    pub fn enclose(
        &self,
        pid: u32,
        label: &str,
        limits: impl Iterator<Item = (Controller, u64)>,
        programs: &HostPrograms,
    ) -> Result<()> {
        let busctl = programs.find("busctl").context("its `busctl` is not on PATH")?;
        let deadline = Instant::now() + TIMEOUT;
        // A run that tries a second runtime has the same label.
        let unit = format!("{label}.{pid}.scope");
        let mut properties = vec![
            format!("PIDs au 1 {pid}"),
            "CollectMode s inactive-or-failed".to_owned(),
            // Otherwise systemd stops the whole scope when one process is killed for memory, and
            // the cause is lost. Scopes have `OOMPolicy` only in recent versions.
            "Delegate b true".to_owned(),
            "MemorySwapMax t 0".to_owned(),
        ];
        properties.extend(limits.map(|(controller, limit)| match controller {
            Controller::Memory => format!("MemoryMax t {limit}"),
            Controller::Pids => format!("TasksMax t {limit}"),
            Controller::Cpu => format!("CPUQuotaPerSecUSec t {}", limit * 1000),
        }));
        let (count, properties) = (properties.len(), properties.join(" "));
        let start =
            format!("StartTransientUnit ssa(sv)a(sa(sv)) {unit} fail {count} {properties} 0");
        self.call(&busctl, &start, deadline)?;
        // The reply comes before the work is done. A scope that fails is forgotten at once.
        while !Membership::of(pid).is_some_and(|groups| groups.is_in(&unit)) {
            self.call(&busctl, &format!("GetUnit s {unit}"), deadline)?;
        }
        Ok(())
    }

    /// Calls a method of the manager. Spaces divide `words` into the arguments of `busctl call`.
    fn call(&self, busctl: &Path, words: &str, deadline: Instant) -> Result<()> {
        let mut command = Command::new(busctl);
        command.arg(format!("--address=unix:path={}", self.bus.display()));
        command.arg("call").args(MANAGER).args(words.split(' ')).env_clear();
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().with_context(|| busctl.display().to_string())?;
        // busctl's own time-out does not cover connecting.
        let left = deadline.saturating_duration_since(Instant::now());
        let has_ended = native::exit_of(child.id())
            .is_ok_and(|exit| fd::wait_readable(exit.as_fd(), Some(left)));
        if !has_ended {
            let _ = child.kill();
        }
        let status = child.wait()?;
        ensure!(has_ended, "it did not answer within {} s", TIMEOUT.as_secs());
        if let Some(mut stderr) = child.stderr.take().filter(|_| !status.success()) {
            let mut said = String::new();
            let _ = stderr.read_to_string(&mut said);
            bail!("{}", text::excerpt(said.trim()));
        }
        Ok(())
    }
}

/// What keeps the user's manager from applying a controller's limit, in the order of mending.
#[derive(Clone, Copy, Debug)]
pub enum Obstacle {
    NoSystemd,
    Version1,
    OffInKernel(Controller),
    NoManager,
    /// Before version 252, systemd keeps the cpu controller from users.
    NotDelegated(Controller),
}

impl Obstacle {
    pub fn find(controller: Controller) -> Option<Self> {
        let own = Membership::of(std::process::id()).and_then(|own| own.group(controller));
        if !Path::new("/run/systemd/system").exists() {
            Some(Self::NoSystemd)
        } else if !own.is_some_and(|own| own.is_unified()) {
            Some(Self::Version1)
        } else if !cgroup::is_in_kernel(controller) {
            Some(Self::OffInKernel(controller))
        } else if let Some(manager) = UserManager::find() {
            (!manager.has(controller)).then_some(Self::NotDelegated(controller))
        } else {
            Some(Self::NoManager)
        }
    }

    /// The cause and its fix, in words that follow a mention of a control group.
    pub fn advice(self, machine: Machine) -> String {
        match (self, machine) {
            (Self::NoSystemd | Self::Version1, Machine::Wsl2) => {
                "WSL gives one only with systemd and cgroup v2: put `systemd=true` under `[boot]` \
                 in /etc/wsl.conf, then run `wsl --update` and `wsl --shutdown` in Windows"
                    .into()
            }
            (
                Self::NoSystemd | Self::Version1 | Self::OffInKernel(_),
                Machine::Container { .. },
            ) => "none can be made inside this container: run the client outside it, or give the \
                 container itself that limit (`runArgs` in devcontainer.json)"
                .into(),
            (Self::NoSystemd, _) => {
                "there is no systemd here to make one: use Docker, which makes its own, with an \
                 `image` or a `base_image`"
                    .into()
            }
            (Self::Version1, _) => {
                "cgroup v1 gives users none: boot with `systemd.unified_cgroup_hierarchy=1`".into()
            }
            (Self::OffInKernel(controller), _) => format!(
                "the kernel's {controller} controller is off: boot with \
                 `cgroup_enable={controller}`, and without `cgroup_disable`"
            ),
            (Self::NoManager, _) => "systemd's user manager is not running, or has no bus: run \
                 `sudo loginctl enable-linger $USER`, with the package dbus-user-session installed"
                .into(),
            (Self::NotDelegated(controller), _) => format!(
                "systemd keeps the {controller} controller from users: run \
                 `sudo systemctl edit user@.service`, put `Delegate=cpu memory pids` under \
                 `[Service]`, and reboot"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fix_suits_the_machine() {
        let container = Machine::Container { on_restricting_host: false };
        for (obstacle, machine, fix) in [
            (Obstacle::NoSystemd, Machine::Wsl2, "systemd=true"),
            (Obstacle::Version1, Machine::Wsl2, "wsl --update"),
            (Obstacle::NoManager, Machine::Wsl2, "enable-linger"),
            (Obstacle::NoSystemd, container, "runArgs"),
            (Obstacle::NoSystemd, Machine::Other, "base_image"),
            (Obstacle::Version1, Machine::Other, "unified_cgroup_hierarchy=1"),
            (Obstacle::OffInKernel(Controller::Memory), Machine::Other, "cgroup_enable=memory"),
            (Obstacle::NotDelegated(Controller::Cpu), Machine::AppArmor, "Delegate=cpu"),
        ] {
            assert!(obstacle.advice(machine).contains(fix), "{obstacle:?} on {machine:?}");
        }
    }
}
