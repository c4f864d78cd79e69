//! The bubblewrap runtime: the host's programs, in namespaces.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::interface::{Advice, Argv, Kind, Runtime};
use crate::enforce::sandbox::abilities::{Abilities, Account};
use crate::enforce::sandbox::control::{CANNOT_MOUNT, CANNOT_ROUTE, Isolation, NameRange};
use crate::enforce::sandbox::instance::{self, Instance, Startup};
use crate::enforce::sandbox::machine::{self, PROFILED_BWRAP};
use crate::enforce::sandbox::plan::{HOST_NAME, INIT, NOBODY, PROXY_SOCKET, Plan, PlanInputs};
use crate::enforce::sandbox::run_folder::MARK;
use crate::enforce::sandbox::view::{self, Exposure};
use crate::os::native::FIRST_HANDED;
use crate::os::{fd, processes};

pub static BWRAP: Kind = Kind {
    name: "bwrap",
    abilities: Abilities {
        isolation: Isolation::Namespaces,
        overlays_files: true,
        owns_network: true,
        name_range: NameRange::PublicLooking,
        caps_tmp: true,
        ..Abilities::CHILD_PROCESS
    },
    differences: &[
        "Started by root, it is uid 65534 inside but opens files as root, with no capabilities",
    ],
    alternatives: Some(
        "runtime = \"landlock\" needs no namespaces, and a `base_image` uses podman or Docker",
    ),
    find: |inputs| {
        let program = inputs.view.host_programs.find("bwrap");
        let program = program.context("it is not installed; install the `bubblewrap` package")?;
        Ok(Box::new(Bwrap::new(program)))
    },
};

/// Bubblewrap takes at most 9,000 arguments, and each bind needs three.
const MOST_BINDS: usize = 2900;

struct Bwrap {
    program: PathBuf,
    /// False if it is older than 0.7, or set-uid.
    caps_tmp: bool,
    /// False before Linux 5.12, if it is set-uid, or if AppArmor denies its child every capability.
    /// It then mounts every overlay itself, which confines as much and takes longer.
    init_may_mount: bool,
    /// False if `mcp-run` has no power over its network, as when it is set-uid.
    may_route: bool,
}

impl Runtime for Bwrap {
    fn kind(&self) -> &'static Kind {
        &BWRAP
    }

    fn abilities(&self) -> Abilities {
        let name_range =
            if self.may_route { NameRange::PublicLooking } else { NameRange::Loopback };
        Abilities { caps_tmp: self.caps_tmp, name_range, ..BWRAP.abilities }
    }

    fn account(&self, inputs: &PlanInputs) -> Account {
        // Root only appears as uid 65534: on the host, the server's files still belong to root.
        let ids = if inputs.person.0 == 0 { (NOBODY, NOBODY) } else { inputs.person };
        Account { ids, is_nobody: false, has_own_user_namespace: true }
    }

    fn check(&self, plan: &mut Plan) -> Result<()> {
        if self.init_may_mount {
            plan.late_binds = view::take_late_binds(&mut plan.binds);
        }
        ensure!(
            plan.binds.len() <= MOST_BINDS,
            "protecting its files takes {} bind mounts, and the limit here is {MOST_BINDS}; mount \
             fewer repositories",
            plan.binds.len()
        );
        Ok(())
    }

    fn argv(&self, plan: &Plan) -> Result<Argv> {
        let mut argv = Argv::new(&self.program);
        add_arguments(plan, &mut argv);
        argv.add(["--control-fd", &FIRST_HANDED.to_string()]);
        Ok(argv)
    }

    fn launch(&self, plan: &Plan, startup: &Startup) -> Result<Instance> {
        let files =
            plan.files.iter().map(|(_, content)| fd::anonymous_file(content).map(Into::into));
        let mut command = instance::bare_command(&self.argv(plan)?.0);
        // With its own process group, a Ctrl-C reaches only `mcp-run`, which ends things in order.
        command.process_group(0).env(MARK, plan.inputs.run.label());
        let files = files.collect::<io::Result<_>>()?;
        let mut instance = Instance::start_child(plan, startup, command, files)?;
        instance.init = processes::children(instance.runtime_pid()).first().copied();
        Ok(instance)
    }

    fn drop_unsupported_limit(&mut self, failure: &str) -> bool {
        let has_any = |signs: [&str; 2]| signs.iter().any(|sign| failure.contains(sign));
        has_any(["unknown option --size", "--size option is not permitted"])
            && std::mem::take(&mut self.caps_tmp)
            || has_any([CANNOT_MOUNT, "--cap-add in setuid mode"])
                && std::mem::take(&mut self.init_may_mount)
            || failure.contains(CANNOT_ROUTE) && std::mem::take(&mut self.may_route)
            || is_refused_namespaces(failure) && self.use_profiled_copy()
    }

    fn advice(&self, failure: &str) -> Option<Advice> {
        is_refused_namespaces(failure).then(|| Advice {
            summary: format!(
                "it may not make user namespaces ({failure}); `mcp-trust doctor` prints the fix"
            ),
            fix: machine::namespace_fix(),
        })
    }
}

impl Bwrap {
    fn new(program: PathBuf) -> Self {
        Self { program, caps_tmp: true, init_may_mount: true, may_route: true }
    }

    /// Switches to the copy that `mcp-trust apparmor install` made. True if there is one to try.
    fn use_profiled_copy(&mut self) -> bool {
        let copy = Path::new(PROFILED_BWRAP);
        copy.exists() && std::mem::replace(&mut self.program, copy.into()) != copy
    }
}

fn is_refused_namespaces(failure: &str) -> bool {
    let signs = ["uid map", "uid_map", "rtm_new", "new namespace", "mount proc", "make / slave"];
    signs.iter().any(|sign| failure.to_lowercase().contains(sign))
}

/// Generated files are read from the descriptors that follow the control connection's.
fn add_arguments(plan: &Plan, words: &mut Argv) {
    // `--unshare-all` alone goes on without a user namespace. New ones are denied by the filter,
    // since older releases lack `--disable-userns`.
    words.add(["--unshare-all", "--unshare-user", "--as-pid-1", "--die-with-parent"]);
    // It is started with no other variable, and releases before 0.5 lack `--clearenv`.
    words.add(["--new-session", "--unsetenv", MARK, "--hostname", HOST_NAME, "--cap-drop", "ALL"]);
    let (user, group) = plan.account.ids;
    words.add(["--uid", &user.to_string(), "--gid", &group.to_string()]);
    if !plan.late_binds.is_empty() {
        // `mcp-init` mounts them, then drops this.
        words.add(["--cap-add", "CAP_SYS_ADMIN"]);
    }

    words.add(["--proc", "/proc", "--dev", "/dev"]);
    for folder in ["/dev/shm", "/tmp"] {
        if plan.abilities.caps_tmp {
            words.add(["--size", &plan.limits.tmp.bytes().to_string()]);
        }
        words.add(["--tmpfs", folder]);
    }
    let scaffolds = scaffolds_in_tmp(plan);
    for folder in &scaffolds {
        words.add(["--tmpfs"]).add([folder]);
    }
    for (link, target) in &plan.links {
        words.add(["--symlink"]).add([target, link]);
    }
    for (descriptor, (target, _)) in (FIRST_HANDED + 1..).zip(&plan.files) {
        words.add(["--file", &descriptor.to_string()]).add([target]);
    }
    words.add(["--ro-bind"]).add([plan.inputs.init]).add([INIT]);
    words.add(["--bind"]).add([&plan.home_on_host, &plan.home]);
    if plan.routes.reach_proxy() {
        words.add(["--ro-bind"]).add([plan.inputs.run.proxy_socket()]).add([PROXY_SOCKET]);
    }
    for bind in &plan.binds {
        let flag = if bind.exposure == Exposure::Write { "--bind" } else { "--ro-bind" };
        words.add([flag]).add([&plan.source_of(bind), &bind.target]);
    }
    // These are tmpfs folders, where a stray write would otherwise succeed and then be lost.
    for folder in scaffolds.iter().map(PathBuf::as_path).chain(["/dev", "/"].map(Path::new)) {
        words.add(["--remount-ro"]).add([folder]);
    }
    words.add(["--chdir", "/", "--", INIT]);
}

/// The folders of `/tmp` that exist only to hold mount points.
fn scaffolds_in_tmp(plan: &Plan) -> BTreeSet<PathBuf> {
    let targets = || plan.binds.iter().map(|bind| &bind.target);
    let tops = targets().filter(|at| at.starts_with("/tmp")).map(|at| at.iter().take(3).collect());
    let mut tops: BTreeSet<PathBuf> = tops.collect();
    tops.retain(|top| targets().all(|target| target != top));
    tops
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_size_flag_is_left_out_once() {
        let mut bwrap = Bwrap::new(PathBuf::new());
        let failure = "the --size option is not permitted in setuid mode";
        assert!(bwrap.drop_unsupported_limit(failure) && !bwrap.abilities().caps_tmp);
        assert!(!bwrap.drop_unsupported_limit(failure));
    }
}
