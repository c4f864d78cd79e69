//! Control groups of both versions: making one where that is allowed, and reading any.

use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = "/sys/fs/cgroup";
const CPU_PERIOD: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Controller {
    /// Its limit is in bytes.
    Memory,
    Pids,
    /// Its limit is in thousandths of a processor.
    Cpu,
}

impl fmt::Display for Controller {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Controller {
    fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Pids => "pids",
            Self::Cpu => "cpu",
        }
    }
}

/// One controller's side of a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub folder: PathBuf,
    controller: Controller,
    is_unified: bool,
}

/// The groups that a process is in.
pub struct Membership(String);

impl Membership {
    pub fn of(pid: u32) -> Option<Self> {
        fs::read_to_string(format!("/proc/{pid}/cgroup")).ok().map(Self)
    }

    pub fn group(&self, controller: Controller) -> Option<Group> {
        let group = Group::locate(Path::new(ROOT), &self.0, controller)?;
        // A container's first process is told the host's path, and has its own group at the top.
        if std::process::id() == 1 && !group.folder.exists() {
            let below_root = if group.is_unified { "" } else { controller.name() };
            return Some(Group { folder: Path::new(ROOT).join(below_root), ..group });
        }
        Some(group)
    }

    /// Whether one of the groups has this name.
    pub fn is_in(&self, name: &str) -> bool {
        self.0.lines().any(|line| line.rsplit('/').next() == Some(name))
    }
}

impl Group {
    fn locate(root: &Path, membership: &str, controller: Controller) -> Option<Self> {
        let lines =
            || membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
        let name = controller.name();
        let (folder, is_unified) =
            match lines().find(|(names, _)| names.split(',').any(|listed| listed == name)) {
                Some((_, path)) => (root.join(name).join(path), false),
                None => (root.join(lines().find(|(names, _)| names.is_empty())?.1), true),
            };
        Some(Self { folder, controller, is_unified })
    }

    pub fn parent(&self) -> Option<Self> {
        Some(Self { folder: self.folder.parent()?.to_owned(), ..*self })
    }

    pub fn is_unified(&self) -> bool {
        self.is_unified
    }

    /// Whether this is a group of version 2 whose children can be given the controller.
    pub fn is_available(&self) -> bool {
        let listed = self.read("cgroup.controllers").unwrap_or_default();
        listed.split_whitespace().any(|name| name == self.controller.name())
    }

    /// Where a member of this group may make a group called `name`.
    ///
    /// In version 2 a group with members has no children, so the new one goes beside it, and only
    /// in the tree that systemd delegates to the user. It gets no processor limit there: systemd
    /// turns that controller off whenever none of its own groups needs it, and the limit goes too.
    pub fn place_for(&self, name: &str) -> Option<Self> {
        let is_delegated = |group: &Self| {
            group.controller != Controller::Cpu
                && group.folder.iter().any(|part| part.as_encoded_bytes().starts_with(b"user@"))
        };
        let parent =
            if self.is_unified { self.parent().filter(is_delegated)? } else { self.clone() };
        nix::unistd::access(&parent.folder, nix::unistd::AccessFlags::W_OK).ok()?;
        Some(Self { folder: parent.folder.join(name), ..parent })
    }

    /// Makes the group with a limit, and gives the file by which a process joins it.
    pub fn create(&self, limit: u64) -> Option<File> {
        // In version 2 the controllers share one folder.
        let _ = fs::create_dir(&self.folder);
        let set = |file: &str, value: String| {
            let mut file = File::options().write(true).open(self.folder.join(file)).ok()?;
            file.write_all(value.as_bytes()).ok()
        };
        let quota = limit * CPU_PERIOD / 1000;
        match (self.controller, self.is_unified) {
            (Controller::Memory, true) => {
                set("memory.max", limit.to_string())?;
                // Here and below: a kernel that does not count swap has no such file.
                set("memory.swap.max", "0".into());
            }
            (Controller::Memory, false) => {
                set("memory.limit_in_bytes", limit.to_string())?;
                set("memory.memsw.limit_in_bytes", limit.to_string());
            }
            (Controller::Pids, _) => set("pids.max", limit.to_string())?,
            (Controller::Cpu, _) => set("cpu.cfs_quota_us", quota.to_string())?,
        }
        // Moving one thread spares the kernel a lock that takes milliseconds.
        let join_file = if self.is_unified { "cgroup.procs" } else { "tasks" };
        File::options().write(true).open(self.folder.join(join_file)).ok()
    }

    /// `None` if there is no limit.
    pub fn limit(&self) -> Option<u64> {
        let word =
            |file, index| self.read(file)?.split_whitespace().nth(index)?.parse::<u64>().ok();
        let share = |quota: u64, period| (quota * 1000).checked_div(period);
        match (self.controller, self.is_unified) {
            (Controller::Memory, true) => word("memory.max", 0),
            (Controller::Memory, false) => word("memory.limit_in_bytes", 0),
            (Controller::Pids, _) => word("pids.max", 0),
            (Controller::Cpu, true) => share(word("cpu.max", 0)?, word("cpu.max", 1)?),
            (Controller::Cpu, false) => {
                share(word("cpu.cfs_quota_us", 0)?, word("cpu.cfs_period_us", 0)?)
            }
        }
    }

    /// Whether a member was killed for memory, or refused a process.
    pub fn has_met_its_limit(&self) -> bool {
        let (file, counter) = match (self.controller, self.is_unified) {
            (Controller::Memory, true) => ("memory.events", "oom_kill "),
            (Controller::Memory, false) => ("memory.oom_control", "oom_kill "),
            (Controller::Pids, _) => ("pids.events", "max "),
            (Controller::Cpu, _) => return false,
        };
        let counters = self.read(file).unwrap_or_default();
        counters.lines().filter_map(|line| line.strip_prefix(counter)).any(|count| count != "0")
    }

    fn read(&self, file: &str) -> Option<String> {
        fs::read_to_string(self.folder.join(file)).ok()
    }
}

/// The child of `command` starts inside the groups that these files lead into.
pub fn start_inside(command: &mut Command, join_files: Vec<File>) {
    let join = move || join_files.iter().try_for_each(|mut join_file| join_file.write_all(b"0"));
    // SAFETY: the closure only calls `write`, and allocates nothing.
    unsafe { command.pre_exec(join) };
}

/// Whether version 2 has this controller at all.
pub fn is_in_kernel(controller: Controller) -> bool {
    Group { folder: ROOT.into(), controller, is_unified: true }.is_available()
}

/// The folder of every group that can be seen, in every hierarchy.
pub fn all() -> Vec<PathBuf> {
    let mut found = vec![PathBuf::from(ROOT)];
    let mut next = 0;
    while let Some(folder) = found.get(next) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let groups = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        found.extend(groups.map(|entry| entry.path()));
        next += 1;
    }
    found
}

/// The processes in the group at `folder`.
pub fn members(folder: &Path) -> Vec<u32> {
    let listed = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
    listed.lines().filter_map(|pid| pid.parse().ok()).filter(|pid| *pid != 0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DESKTOP: &str = "user.slice/user-1000.slice/user@1000.service/app.slice";

    #[test]
    fn version_2_gets_a_sibling_in_the_delegated_tree_and_nothing_elsewhere() {
        let root = tempfile::tempdir().unwrap();
        let place = |path: &str, controller| {
            fs::create_dir_all(root.path().join(path)).unwrap();
            let own = Group::locate(root.path(), &format!("0::/{path}\n"), controller)?;
            own.place_for("new")
        };
        assert_eq!(place("user.slice/user-1000.slice/session-4.scope", Controller::Pids), None);
        let terminal = format!("{DESKTOP}/terminal.scope");
        assert_eq!(place(&terminal, Controller::Cpu), None);
        let group = place(&terminal, Controller::Pids).unwrap();
        assert_eq!(group.folder, root.path().join(DESKTOP).join("new"));

        assert!(group.create(500).is_none(), "the controller is not delegated");
        for file in ["pids.max", "cgroup.procs"] {
            fs::write(group.folder.join(file), "").unwrap();
        }
        assert!(group.create(500).is_some());
        assert_eq!(group.limit(), Some(500));

        fs::write(group.folder.join("cpu.max"), "50000 100000").unwrap();
        assert_eq!(Group { controller: Controller::Cpu, ..group }.limit(), Some(500));
    }

    #[test]
    fn version_1_wins_where_both_are_mounted() {
        let membership = "4:cpuset:/a\n3:cpu,cpuacct:/b\n0::/c\n";
        let folder = |of| Group::locate(Path::new("/g"), membership, of).unwrap().folder;
        assert_eq!(folder(Controller::Cpu), Path::new("/g/cpu/b"));
        assert_eq!(folder(Controller::Pids), Path::new("/g/c"));
    }
}
