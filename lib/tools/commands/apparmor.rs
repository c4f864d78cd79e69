//! `mcp-trust apparmor`: allows sandboxes where AppArmor restricts user namespaces.
//!
//! The profile attaches to a root-owned copy of bubblewrap. A profile on `/usr/bin/bwrap` would
//! change Flatpak, and would clash with the one that later releases of Ubuntu bring.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use nix::unistd::geteuid;

use crate::base::cli::{Exit, output};
use crate::base::{files, text};
use crate::enforce::sandbox::machine::{Machine, PROFILED_BWRAP, SYSTEM_BWRAP};
use crate::enforce::sandbox::plan::NOBODY;

const PROFILE: &str = "/etc/apparmor.d/mcp-confine";
const PARSER: &str = "/usr/sbin/apparmor_parser";

#[derive(Clone, Copy, ValueEnum)]
pub enum Action {
    /// Install and load the profile if this machine needs it, or bring it up to date
    Install,
    /// Unload and delete what `install` made
    Remove,
    /// Print the profile, and change nothing
    Print,
}

pub fn run(action: Action) -> Result<Exit> {
    match action {
        Action::Print => output::print_text(profile())?,
        Action::Install => install()?,
        Action::Remove => remove()?,
    }
    Ok(Exit::Yes)
}

/// Bubblewrap may use capabilities in the namespaces that it makes, and what it starts may not. So
/// the copy gives other programs no way around the restriction by starting them.
fn profile() -> String {
    // Confining the server is the sandbox's job, so both profiles allow everything else.
    let rest = "file rwlkm /{**,},\n  userns, mount, umount, pivot_root,\n  \
                network, unix, dbus, signal, ptrace, mqueue, io_uring,";
    let flags = "flags=(attach_disconnected,mediate_deleted)";
    format!(
        "# Written by `mcp-trust apparmor install`; `mcp-trust apparmor remove` undoes it.
abi <abi/4.0>,

profile mcp-confine-bwrap {PROFILED_BWRAP} {flags} {{
  capability,
  # With no_new_privs set, a child can only be given a profile on top of this one.
  px /** -> mcp-confine-bwrap//&mcp-confine-sandbox,
  {rest}
}}

profile mcp-confine-sandbox {flags} {{
  deny capability,
  pix /** -> &mcp-confine-sandbox,
  {rest}
}}
"
    )
}

fn install() -> Result<()> {
    let (copy, is_restricted) = (Path::new(PROFILED_BWRAP), Machine::this() == Machine::AppArmor);
    if !copy.exists() && !is_restricted {
        output::say("nothing to do: this is not a host where AppArmor restricts user namespaces");
        return Ok(());
    }
    require_root()?;
    let program = fs::read(SYSTEM_BWRAP)
        .with_context(|| format!("install the `bubblewrap` package first: {SYSTEM_BWRAP}"))?;
    let is_new = !copy.exists();
    if is_new && try_as_nobody(SYSTEM_BWRAP).is_ok() {
        output::say(format!("nothing to do: AppArmor already allows {SYSTEM_BWRAP}"));
        return Ok(());
    }
    let put_in_place = || {
        let folder = files::folder_of(copy);
        fs::create_dir_all(folder)
            .and_then(|()| fs::set_permissions(folder, Permissions::from_mode(0o755)))
            .with_context(|| format!("cannot make {}", folder.display()))?;
        files::replace(copy, &program, 0o755)?;
        files::replace(Path::new(PROFILE), profile().as_bytes(), 0o644)?;
        run_parser("--replace")?;
        try_as_nobody(PROFILED_BWRAP)
    };
    match put_in_place() {
        Err(error) if is_new => {
            delete_files()?;
            return Err(error.context("the profile does not work here, so it is not installed"));
        }
        outcome => outcome?,
    }
    output::say(format!("loaded {PROFILE}; `mcp-trust apparmor remove` undoes this"));
    Ok(())
}

fn remove() -> Result<()> {
    if [PROFILE, PROFILED_BWRAP].iter().any(|path| Path::new(path).exists()) {
        require_root()?;
        delete_files()?;
        output::say(format!("removed {PROFILE} and {PROFILED_BWRAP}"));
    }
    Ok(())
}

fn delete_files() -> Result<()> {
    // This fails if the profile is not loaded. One that stays loaded attaches to nothing.
    let _ = run_parser("--remove");
    for path in [PROFILED_BWRAP, PROFILE] {
        files::if_found(fs::remove_file(path)).with_context(|| format!("cannot delete {path}"))?;
    }
    let _ = fs::remove_dir(files::folder_of(Path::new(PROFILED_BWRAP)));
    Ok(())
}

fn require_root() -> Result<()> {
    ensure!(geteuid().is_root(), "only root can change AppArmor's profiles; run this with sudo");
    Ok(())
}

fn run_parser(action: &str) -> Result<()> {
    succeed(Command::new(PARSER).args([action, "--skip-cache", PROFILE]))
}

/// Makes an empty sandbox as an ordinary user, since the restriction does not apply to root.
fn try_as_nobody(bwrap: &str) -> Result<()> {
    let words = ["--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "/bin/true"];
    succeed(Command::new(bwrap).args(words).uid(NOBODY).gid(NOBODY))
}

fn succeed(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let ran = command.env_clear().current_dir("/").output();
    let ran = ran.with_context(|| format!("cannot start {name}"))?;
    let said = String::from_utf8_lossy(&ran.stderr);
    ensure!(ran.status.success(), "{name} failed: {}", text::one_line(said.trim()));
    Ok(())
}
