//! What kind of machine this is, and so why it refuses user namespaces and what the fix is.

use std::fs;

use crate::base::{places, text};

/// The distribution's bubblewrap.
pub const SYSTEM_BWRAP: &str = "/usr/bin/bwrap";
/// The copy of it that `mcp-trust apparmor install` makes, to which only our profile attaches.
pub const PROFILED_BWRAP: &str = "/usr/libexec/mcp-confine/bwrap";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    /// A container, such as a dev container.
    Container {
        /// Whether its host's AppArmor restricts user namespaces too.
        on_restricting_host: bool,
    },
    Wsl1,
    Wsl2,
    /// AppArmor restricts user namespaces, as on Ubuntu 24.04 and later.
    AppArmor,
    Other,
}

/// Reads a file, or gives `None` if there is none. Tests pass their own.
type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

fn read(path: &str) -> Option<String> {
    fs::read_to_string(path).ok()
}

impl Machine {
    pub fn this() -> Self {
        Self::of(&read)
    }

    /// A container comes first, since it shows its host's kernel and settings.
    fn of(files: Files) -> Self {
        let restricts = sysctl_is(files, "kernel.apparmor_restrict_unprivileged_userns", "1");
        let kernel = files("/proc/sys/kernel/osrelease").unwrap_or_default();
        let marks = [
            "/.dockerenv",
            "/run/.containerenv",
            "/run/secrets/kubernetes.io/serviceaccount/namespace",
        ];
        // A virtual machine or a WSL distribution that was made from an image keeps such a mark.
        let is_host = files("/proc/2/comm").is_some_and(|name| name == "kthreadd\n")
            || files("/proc/sys/fs/binfmt_misc/WSLInterop").is_some();
        if !is_host && marks.into_iter().any(|mark| files(mark).is_some()) {
            Self::Container { on_restricting_host: restricts }
        } else if restricts {
            Self::AppArmor
        } else if kernel.trim_end().ends_with("-Microsoft") {
            Self::Wsl1
        } else if kernel.contains("microsoft") {
            Self::Wsl2
        } else {
            Self::Other
        }
    }

    /// Its description for `doctor`, unless there is nothing special to say.
    pub fn description(self) -> Option<&'static str> {
        match self {
            Self::Container { .. } => Some("this is a container, such as a dev container"),
            Self::Wsl1 => Some("this is WSL 1, which has no Linux kernel and so no sandboxes"),
            Self::Wsl2 => Some("this is WSL 2"),
            Self::AppArmor => Some("AppArmor restricts user namespaces, as Ubuntu does by default"),
            Self::Other => None,
        }
    }
}

fn sysctl_is(files: Files, name: &str, value: &str) -> bool {
    files(&format!("/proc/sys/{}", name.replace('.', "/"))).is_some_and(|it| it.trim() == value)
}

/// The command that installs the AppArmor profile. It has this program's full path, because sudo
/// does not search the user's `PATH`.
pub fn apparmor_command() -> String {
    let program = places::sibling("mcp-trust").unwrap_or("mcp-trust".into());
    text::shell_line(["sudo", &program.to_string_lossy(), "apparmor", "install"])
}

/// What to do when bubblewrap is refused its namespaces.
pub fn namespace_fix() -> String {
    fix_for(&read, &apparmor_command())
}

fn fix_for(files: Files, apparmor_command: &str) -> String {
    let sysctls = [("user.max_user_namespaces", 15000), ("kernel.unprivileged_userns_clone", 1)];
    let turned_off = sysctls.into_iter().find(|(name, _)| sysctl_is(files, name, "0"));
    match (Machine::of(files), turned_off) {
        (Machine::Container { on_restricting_host: true }, _) => {
            "use the landlock runtime, which needs no namespaces; both the container's engine and \
             its host's AppArmor refuse them, and nothing inside can change that"
                .into()
        }
        (Machine::Container { .. }, _) => {
            "use the landlock runtime, which needs no namespaces; or start the container with \
             `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt \
             systempaths=unconfined` (`runArgs` in devcontainer.json), which weakens the container"
                .into()
        }
        (Machine::Wsl1, _) => "in Windows, run `wsl --set-version DISTRIBUTION 2`".into(),
        (_, Some((name, value))) => format!(
            "user namespaces are turned off; `sudo sysctl {name}={value}` turns them on for every \
             program until the next boot"
        ),
        (Machine::AppArmor, _) => apparmor_command.into(),
        (Machine::Wsl2, _) => {
            "in Windows, run `wsl --update`, and take any `kernel` line out of .wslconfig; \
             Microsoft's own kernel allows user namespaces"
                .into()
        }
        (Machine::Other, _) => {
            "no known setting forbids user namespaces here, so look for a sandbox or a security \
             policy around this program; the landlock runtime needs no namespaces"
                .into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type File = (&'static str, &'static str);
    const RESTRICTED: File = ("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");
    const LIFTED: File = (RESTRICTED.0, "0\n");
    const WSL1: File = ("/proc/sys/kernel/osrelease", "4.4.0-19041-Microsoft\n");
    const WSL2: File = (WSL1.0, "6.6.87.2-microsoft-standard-WSL2\n");
    const DOCKER: File = ("/.dockerenv", "");
    const NONE_LEFT: File = ("/proc/sys/user/max_user_namespaces", "0\n");

    fn fix(present: &[File]) -> String {
        let files = |path: &str| present.iter().find(|it| it.0 == path).map(|it| it.1.to_owned());
        fix_for(&files, "THE COMMAND")
    }

    #[test]
    fn each_machine_gets_its_own_fix_and_no_other() {
        let cases: [(&[File], &str); 14] = [
            (&[RESTRICTED], "THE COMMAND"),
            (&[DOCKER], "runArgs"),
            (&[("/run/.containerenv", "")], "runArgs"),
            (&[DOCKER, WSL2], "runArgs"),
            (&[DOCKER, RESTRICTED], "its host's AppArmor"),
            (&[DOCKER, RESTRICTED, ("/proc/2/comm", "kthreadd\n")], "THE COMMAND"),
            (&[DOCKER, WSL2, ("/proc/sys/fs/binfmt_misc/WSLInterop", "enabled\n")], "wsl --update"),
            (&[WSL1], "--set-version"),
            (&[WSL2], "wsl --update"),
            (&[WSL2, NONE_LEFT], "sysctl user.max_user_namespaces=15000"),
            (&[RESTRICTED, NONE_LEFT], "sysctl user.max_user_namespaces=15000"),
            (&[("/proc/sys/kernel/unprivileged_userns_clone", "0\n")], "userns_clone=1"),
            (&[LIFTED], "no known setting"),
            (&[], "no known setting"),
        ];
        for (files, expected) in cases {
            let fix = fix(files);
            for (_, sign) in cases {
                assert_eq!(fix.contains(sign), sign == expected, "{files:?}: {fix}");
            }
        }
    }
}
