//! Limits on memory, processes and processor time: setting them, learning which really hold, and
//! noticing when one is met.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::abilities::Abilities;
use super::machine::Machine;
use super::systemd::{Obstacle, UserManager};
use crate::base::host_programs::HostPrograms;
use crate::os::cgroup::{Controller, Group, Membership};
use crate::os::processes;
use crate::policy::config::{Entry, Size};

const DEFAULT_MEMORY: Size = Size::mebibytes(1024);
const DEFAULT_PIDS: u32 = 256;
const DEFAULT_TMP: Size = Size::mebibytes(64);
/// The keys of an entry that a control group enforces.
const CONTROLLERS: [(&str, Controller); 3] =
    [("memory", Controller::Memory), ("pids", Controller::Pids), ("cpus", Controller::Cpu)];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub memory: Size,
    pub pids: u32,
    /// `None` if the machine has no more processors than that.
    pub cpus: Option<f64>,
    pub tmp: Size,
}

impl Limits {
    pub fn of(entry: &Entry) -> Self {
        Self {
            memory: entry.memory.unwrap_or(DEFAULT_MEMORY),
            pids: entry.pids.map_or(DEFAULT_PIDS, u32::from),
            cpus: Some(entry.cpus.unwrap_or(2.0)).filter(|cpus| *cpus < processes::processors()),
            tmp: entry.tmp.unwrap_or(DEFAULT_TMP),
        }
    }

    fn by_controller(&self) -> impl Iterator<Item = (Controller, u64)> {
        let cpus = self.cpus.map(|cpus| (Controller::Cpu, (cpus * 1000.0).ceil() as u64));
        [(Controller::Memory, self.memory.bytes()), (Controller::Pids, self.pids.into())]
            .into_iter()
            .chain(cpus)
    }
}

/// What a monitor in a virtual machine found, for the one on the host.
#[derive(Serialize, Deserialize)]
pub struct Holds {
    /// In the order of the report.
    limits: Vec<Enforcement>,
    data_bytes: Option<u64>,
    processes: Option<u64>,
}

/// The control groups made for one run. They are removed with its run folder.
#[derive(Default)]
pub struct OwnGroups(Vec<(Group, u64)>);

impl OwnGroups {
    /// Chooses the groups that this user may make. There are none if the runtime makes its own.
    pub fn new(abilities: Abilities, limits: Limits, name: &str) -> Self {
        if !abilities.confines_host_programs() {
            return Self::default();
        }
        let own = Membership::of(std::process::id());
        let place = |of| own.as_ref()?.group(of)?.place_for(name);
        Self(limits.by_controller().filter_map(|(of, limit)| Some((place(of)?, limit))).collect())
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        self.0.iter().map(|(group, _)| group.folder.clone()).collect()
    }

    /// Makes the groups, and gives the files by which a process joins them.
    pub fn create(&self) -> Vec<File> {
        let mut made: Vec<_> = self
            .0
            .iter()
            .filter_map(|(group, limit)| Some((&group.folder, group.create(*limit)?)))
            .collect();
        made.dedup_by_key(|(folder, _)| *folder);
        made.into_iter().map(|(_, join_file)| join_file).collect()
    }
}

/// The keys for which this user can get no control group, and how to get one for the first.
pub fn without_control_group() -> Option<(Vec<&'static str>, String)> {
    let own = Membership::of(std::process::id());
    let has_no_place = |of| own.as_ref().and_then(|own| own.group(of)?.place_for("")).is_none();
    let (keys, obstacles): (Vec<_>, Vec<_>) = CONTROLLERS
        .into_iter()
        .filter(|(_, of)| has_no_place(*of))
        .filter_map(|(key, of)| Some((key, Obstacle::find(of)?)))
        .unzip();
    Some((keys, obstacles.first()?.advice(Machine::this())))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Enforcement {
    /// For the server as a whole.
    InForce,
    /// For each of its processes, which guards against accidents.
    PerProcess,
    NotInForce,
}

#[derive(Clone, Debug, Serialize)]
pub struct Limit {
    /// Its key in an entry.
    pub name: &'static str,
    pub value: String,
    pub hold: Enforcement,
}

impl Limit {
    /// Whether the entry asks for this limit, and so must not run without it. A value above the
    /// default only loosens the limit.
    fn is_demanded_by(&self, entry: &Entry) -> bool {
        match self.name {
            "memory" => entry.memory.is_some_and(|memory| memory <= DEFAULT_MEMORY),
            "pids" => entry.pids.is_some_and(|pids| pids.get() <= DEFAULT_PIDS),
            "cpus" => entry.cpus.is_some(),
            _ => entry.tmp.is_some_and(|tmp| tmp <= DEFAULT_TMP),
        }
    }

    fn controller(&self) -> Option<Controller> {
        CONTROLLERS.into_iter().find(|(key, _)| *key == self.name).map(|(_, of)| of)
    }
}

/// Which limits are in force in a ready sandbox. It asks the kernel, because an engine may
/// accept a limit and ignore it.
pub struct ResourceMonitor {
    abilities: Abilities,
    limits: Limits,
    counts: bool,
    init: Option<u32>,
    memory: Option<Group>,
    pids: Option<Group>,
    /// No control group limits its memory, so `end_overgrown` does.
    is_watched: bool,
    pub data_bytes: Option<u64>,
    pub processes: Option<u64>,
    pub report: Vec<Limit>,
    /// Why systemd gave no scope, if it was asked for one.
    pub scope_failure: Option<String>,
}

impl ResourceMonitor {
    /// `counts` says whether `RLIMIT_NPROC` would count the server's processes alone.
    pub fn read(abilities: Abilities, limits: Limits, counts: bool, init: Option<u32>) -> Self {
        let membership = init.and_then(Membership::of);
        let holder = |controller| {
            let (_, wanted) = limits.by_controller().find(|(of, _)| *of == controller)?;
            let own = membership.as_ref()?.group(controller)?;
            // An engine may put the container one group below the one with its limits.
            let above = own.parent().filter(|_| abilities.runs_images);
            [Some(own), above]
                .into_iter()
                .flatten()
                .find(|g| g.limit().is_some_and(|l| l <= wanted))
        };
        let (memory, pids) = (holder(Controller::Memory), holder(Controller::Pids));
        let processes = (pids.is_none() && counts).then_some(limits.pids.into());

        let hold_if = |holds| if holds { Enforcement::InForce } else { Enforcement::NotInForce };
        let limit =
            |name, value: &dyn ToString, hold| Limit { name, value: value.to_string(), hold };
        let cpus = limits.cpus.unwrap_or_else(processes::processors);
        let report = vec![
            limit(
                "memory",
                &limits.memory,
                memory.as_ref().map_or(Enforcement::PerProcess, |_| Enforcement::InForce),
            ),
            limit("pids", &limits.pids, hold_if(pids.is_some() || counts)),
            limit(
                "cpus",
                &cpus,
                hold_if(limits.cpus.is_none() || holder(Controller::Cpu).is_some()),
            ),
            limit("tmp", &limits.tmp, hold_if(abilities.caps_tmp)),
        ];
        // An engine's processes may belong to another user.
        let is_watched =
            memory.is_none() && abilities.confines() && init.is_some_and(processes::can_signal);
        // The last resort, since `RLIMIT_DATA` also counts memory that is only reserved.
        let data_bytes = (memory.is_none() && !is_watched).then_some(limits.memory.bytes());
        Self {
            abilities,
            limits,
            counts,
            init,
            memory,
            pids,
            is_watched,
            data_bytes,
            processes,
            report,
            scope_failure: None,
        }
    }

    /// Asks systemd for a scope, if that would put in force the memory limit or one that the entry
    /// demands. Asking slows a start, so the other defaults are not reason enough.
    pub fn with_scope(self, entry: &Entry, label: &str, programs: &HostPrograms) -> Self {
        let wanted: Vec<_> = self
            .missing()
            .filter(|limit| limit.name == "memory" || limit.is_demanded_by(entry))
            .filter_map(Limit::controller)
            .collect();
        if let Some(init) = self.init
            && self.abilities.confines_host_programs()
            && !wanted.is_empty()
            && let Some(manager) = UserManager::find()
            && wanted.iter().any(|controller| manager.has(*controller))
        {
            let error = manager.enclose(init, label, self.limits.by_controller(), programs).err();
            let scope_failure = error.map(|error| {
                format!(
                    "systemd's user manager made no control group ({error:#}): see \
                     `journalctl --user --since -5min`"
                )
            });
            let now = Self::read(self.abilities, self.limits, self.counts, self.init);
            return Self { scope_failure, ..now };
        }
        self
    }

    fn missing(&self) -> impl Iterator<Item = &Limit> {
        self.report.iter().filter(|limit| limit.hold != Enforcement::InForce)
    }

    /// Names the default limits that are not in force. Fails if the entry itself sets one of them.
    pub fn unenforced(&self, entry: &Entry) -> Result<Vec<String>> {
        let mut unenforced = Vec::new();
        for limit @ Limit { name, value, hold } in self.missing() {
            if limit.is_demanded_by(entry) {
                let needs = self.needs(limit);
                bail!(
                    "it cannot enforce `{name}` = {value} here, which needs {needs}; or remove the key"
                );
            }
            unenforced.push(match hold {
                Enforcement::PerProcess => format!("total {name} limit (each process is held to {value}, not counting shared memory)"),
                _ => format!("{name} limit"),
            });
        }
        Ok(unenforced)
    }

    /// What would put a limit in force, and how to get that.
    fn needs(&self, limit: &Limit) -> String {
        if self.abilities.runs_images && !self.abilities.shares_inodes {
            return "a control group, and the engine's virtual machine gave it none".into();
        }
        let Some(controller) = limit.controller() else {
            return "bubblewrap 0.7 or later that is not set-uid, or an engine".into();
        };
        if crate::os::IS_MACOS {
            return "a control group, and macOS has none: give it a `base_image`".into();
        }
        let advice = Obstacle::find(controller).map(|it| it.advice(Machine::this()));
        let advice = advice.or_else(|| self.scope_failure.clone());
        format!(
            "a control group, and {}",
            advice.as_deref().unwrap_or("this runtime got none: try another `runtime`")
        )
    }

    #[cfg(target_os = "linux")]
    pub fn holds(&self) -> Holds {
        let limits = self.report.iter().map(|limit| limit.hold).collect();
        Holds { limits, data_bytes: self.data_bytes, processes: self.processes }
    }

    /// Takes the findings of a monitor inside, whose control groups cannot be seen from here.
    pub fn adopt(&mut self, holds: Holds) {
        self.report.iter_mut().zip(holds.limits).for_each(|(limit, hold)| limit.hold = hold);
        (self.data_bytes, self.processes) = (holds.data_bytes, holds.processes);
    }

    /// Kills each watched process that uses more memory than the limit. `report` is called first.
    pub fn end_overgrown(&self, mut report: impl FnMut()) {
        let inside = self.init.filter(|_| self.is_watched).map(processes::descendants);
        for pid in inside.unwrap_or_default() {
            if processes::used_bytes(pid).is_some_and(|used| used > self.limits.memory.bytes()) {
                report();
                let _ = processes::end(pid);
            }
        }
    }

    /// The limits that have been met. `crash_bytes` is the peak memory of a server that failed.
    pub fn met(&self, crash_bytes: Option<u64>) -> impl Iterator<Item = &Limit> {
        // The kernel does not count refusals under an rlimit, so being close counts as meeting it.
        let needs_counting = self.memory.is_none() || self.processes.is_some();
        let inside =
            self.init.filter(|_| needs_counting).map(processes::descendants).unwrap_or_default();
        let is_near = |used: u64, limit: u64| used >= limit / 10 * 9;
        let memory = self.memory.as_ref().map_or_else(
            || {
                let limit = self.limits.memory.bytes();
                let measure =
                    if self.is_watched { processes::used_bytes } else { processes::data_bytes };
                crash_bytes.is_some_and(|peak| peak >= limit / 10 * 7)
                    || inside.iter().filter_map(|pid| measure(*pid)).any(|b| is_near(b, limit))
            },
            Group::has_met_its_limit,
        );
        let tasks = || {
            let all =
                inside.iter().chain(&self.init).filter_map(|pid| processes::status(*pid).ok());
            all.map(|status| status.threads).sum::<u64>()
        };
        let pids = self.pids.as_ref().is_some_and(Group::has_met_its_limit)
            || self.processes.is_some_and(|limit| tasks() + 2 >= limit);
        self.report.iter().zip([memory, pids]).filter_map(|(limit, is_met)| is_met.then_some(limit))
    }
}
