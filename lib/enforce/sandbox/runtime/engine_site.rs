//! Where an engine runs and as whom, told from its settings. Asking the engine would be slow.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, bail};
use nix::unistd::geteuid;
use serde_json::Value;

use crate::base::text::excerpt;
use crate::base::{digest, files, places};

/// Set to 1, it has any local engine treated as one in a virtual machine.
pub const VM_VARIABLE: &str = "MCP_CONFINE_ENGINE_VM";

/// In the socket's path: Docker Desktop, Colima, Lima, Rancher Desktop and podman machine.
#[rustfmt::skip]
const VM_SOCKETS: &[&str] = &[
    "/.docker/desktop/", "/.colima/", "/.config/colima/", "/.lima/", "/.rd/", "/podman/machine/",
    "/podman-machine-",
];
/// A Mac has no Linux kernel of its own.
const ALWAYS_IN_VM: bool = crate::os::IS_MACOS;

pub struct Site {
    pub is_in_vm: bool,
    pub is_rootless: bool,
}

impl Site {
    pub fn of_podman() -> Result<Self> {
        let site = variable("CONTAINER_HOST").map_or_else(Self::here, |it| Self::at(&it))?;
        // A podman machine has a user with the person's uid.
        Ok(Self { is_rootless: site.is_rootless || ALWAYS_IN_VM, ..site })
    }

    pub fn of_docker() -> Result<Self> {
        let site = Self::at(docker_address().as_deref().unwrap_or("unix:///var/run/docker.sock"))?;
        // On a Mac the socket is always the person's, and shares let any uid stand for them.
        Ok(Self { is_rootless: site.is_rootless && !ALWAYS_IN_VM, ..site })
    }

    fn here() -> Result<Self> {
        let is_told = match variable(VM_VARIABLE).as_deref() {
            None | Some("0") => false,
            Some("1") => true,
            Some(other) => bail!("{VM_VARIABLE} is `{}`; set it to 1, or unset it", excerpt(other)),
        };
        Ok(Self { is_in_vm: is_told || ALWAYS_IN_VM, is_rootless: !geteuid().is_root() })
    }

    fn at(address: &str) -> Result<Self> {
        let mut site = Self::here()?;
        if let Some(socket) = address.strip_prefix("unix://") {
            let real = files::resolved(Path::new(socket));
            site.is_in_vm |= VM_SOCKETS.iter().any(|sign| real.to_string_lossy().contains(sign));
            // The folder is checked too, because people `chown` the socket of a rootful engine.
            let is_own = |path| fs::metadata(path).is_ok_and(|it| it.uid() == geteuid().as_raw());
            site.is_rootless &= real.ancestors().take(2).all(is_own);
        } else if is_ssh_to_loopback(address) {
            site.is_in_vm = true;
        } else {
            // The address itself may hold a password.
            bail!(
                "its engine is on another machine, over {}, and a container there cannot reach \
                 this machine's folders; use a local one",
                excerpt(address.split(':').next().unwrap_or_default())
            );
        }
        Ok(site)
    }
}

/// Whether this is an address such as a podman machine has.
fn is_ssh_to_loopback(address: &str) -> bool {
    let authority = address.strip_prefix("ssh://").and_then(|rest| rest.split('/').next());
    let host = authority.and_then(|it| it.rsplit('@').next()?.split(':').next());
    matches!(host, Some("127.0.0.1" | "localhost"))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Reads the daemon's address from Docker's settings, which is quicker than asking `docker`.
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
