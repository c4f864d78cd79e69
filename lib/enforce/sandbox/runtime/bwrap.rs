//! Bubblewrap's arguments, and what to do when it may not make namespaces.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Argv;
use crate::enforce::sandbox::plan::{HOST_NAME, INIT, PROXY_SOCKET, Plan};
use crate::enforce::sandbox::view::Exposure;
use crate::os::linux::descriptors::FIRST_HANDED;

/// Generated files are read from the descriptors after the control connection's.
pub(super) fn add_arguments(plan: &Plan, words: &mut Argv) {
    // `--unshare-all` alone goes on without a user namespace. New ones are denied by the filter,
    // since `--disable-userns` would keep `mcp-init` from listening on low ports.
    words.add(["--unshare-all", "--unshare-user", "--as-pid-1", "--die-with-parent"]);
    words.add(["--new-session", "--clearenv", "--hostname", HOST_NAME, "--cap-drop", "ALL"]);
    if plan.routes.has_low_port() {
        // `mcp-init` listens, then takes the server's user, then drops these.
        words.add(["--uid", "0", "--gid", "0", "--cap-add", "CAP_NET_BIND_SERVICE"]);
        words.add(["--cap-add", "CAP_SETFCAP"]);
    } else {
        words.add(["--uid", &plan.user.0.to_string(), "--gid", &plan.user.1.to_string()]);
    }

    if !plan.late_binds.is_empty() {
        // `mcp-init` mounts them, then drops this.
        words.add(["--cap-add", "CAP_SYS_ADMIN"]);
    }

    words.add(["--proc", "/proc", "--dev", "/dev"]);
    for folder in ["/dev/shm", "/tmp"] {
        if !plan.runner.lacks.tmp_size {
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
    if plan.routes.proxy().is_some() {
        words.add(["--ro-bind"]).add([plan.inputs.run.proxy_socket()]).add([PROXY_SOCKET]);
    }
    for bind in &plan.binds {
        let flag = if bind.exposure == Exposure::Write { "--bind" } else { "--ro-bind" };
        words.add([flag]).add([&plan.source_of(bind), &bind.target]);
    }
    // Or else stray writes would succeed and vanish.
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

pub fn is_denied_namespaces(complaint: &str) -> bool {
    ["uid map", "uid_map", "RTM_NEWADDR", "RTM_NEWLINK", "new namespace"]
        .iter()
        .any(|sign| complaint.contains(sign))
}

/// Ubuntu 24.04 and later let only programs with such a profile use user namespaces.
pub fn apparmor_fix(program: &Path) -> String {
    let program = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    format!(
        "On Ubuntu 24.04 and later, save this AppArmor profile as /etc/apparmor.d/bwrap and run \
         `sudo apparmor_parser -r /etc/apparmor.d/bwrap`:\n\n\
         abi <abi/4.0>,\ninclude <tunables/global>\n\
         profile bwrap {program:?} flags=(unconfined) {{\n  userns,\n}}\n\n\
         Elsewhere, see the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone."
    )
}
