//! Stock machines that a test can imitate, with stand-ins for programs and a few variables.
//!
//! A test runs on one if it is in a module of that name, or if `MCP_TEST_MACHINE` names it.

use std::path::PathBuf;

use toml_edit::{DocumentMut, table, value};

use super::{engines, rig};

/// How bubblewrap fails where it may not make namespaces.
pub const BLOCKED_BWRAP: &str = "[ \"$1\" = --version ] && { echo bubblewrap 0.9.0; exit; }\n\
                                 echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Machine {
    /// Like Ubuntu 24.04: bubblewrap is blocked, and Landlock has no scopes.
    Landlock4,
    /// Like Ubuntu 25.04: the child of bubblewrap gets no capability.
    NoCapabilities,
    /// Like a Mac: podman and Docker are reached only through their standard streams.
    EngineInVm,
    /// Likewise, and no other runtime works, so every local server is given a `base_image`.
    OnlyEngineInVm(&'static str),
}

impl Machine {
    const NAMES: [(&str, Self); 5] = [
        ("at_landlock_4", Self::Landlock4),
        ("without_capabilities", Self::NoCapabilities),
        ("in_a_virtual_machine", Self::EngineInVm),
        ("with_only_podman_machine", Self::OnlyEngineInVm("podman")),
        ("with_only_docker_desktop", Self::OnlyEngineInVm("docker")),
    ];

    pub fn current() -> Option<Self> {
        let named = |name: &str| Self::NAMES.iter().find(|it| it.0 == name).map(|it| it.1);
        let of_test = std::thread::current().name().and_then(|it| it.split("::").find_map(named));
        let of_run = std::env::var("MCP_TEST_MACHINE").ok();
        of_test.or(of_run.map(|name| named(&name).expect("MCP_TEST_MACHINE names no machine")))
    }

    /// The name and the text of each script that stands in for a program.
    pub fn scripts(self) -> Vec<(&'static str, String)> {
        let blocked = ("bwrap", BLOCKED_BWRAP.to_owned());
        match self {
            Self::Landlock4 => vec![blocked],
            Self::NoCapabilities => {
                let real = which::which("bwrap").unwrap_or("/usr/bin/bwrap".into());
                let drop = "${@/#--cap-add/--cap-drop}";
                vec![(
                    "bwrap",
                    format!("exec /bin/bash -c 'exec \"$0\" \"{drop}\"' {real:?} \"$@\""),
                )]
            }
            Self::EngineInVm => Vec::new(),
            Self::OnlyEngineInVm(engine) => vec![blocked, (engine, with_hosts_programs(engine))],
        }
    }

    pub fn landlock_level(self) -> Option<&'static str> {
        match self {
            Self::Landlock4 => Some("4"),
            // As on a real machine's shares.
            Self::OnlyEngineInVm(_) => Some("0"),
            _ => None,
        }
    }

    /// The engine and the image in which every local server must run, if there are such.
    pub fn base_image(self) -> Option<(&'static str, String)> {
        let Self::OnlyEngineInVm(engine) = self else { return None };
        Some((engine, engines::image(engine, "base")))
    }

    /// The config with what this machine needs in it, unless it has that already.
    pub fn adapt(self, config: &str) -> Option<String> {
        let ((engine, image), mut toml) = (self.base_image()?, config.parse::<DocumentMut>().ok()?);
        toml.entry("mcp")
            .or_insert(table())
            .as_table_mut()?
            .entry("engine")
            .or_insert(value(engine));
        let servers = toml.get_mut("server").and_then(|it| it.as_array_of_tables_mut());
        for server in servers.into_iter().flat_map(|it| it.iter_mut()) {
            if server.contains_key("command") && !server.contains_key("image") {
                server.entry("base_image").or_insert(value(&image));
            }
        }
        Some(toml.to_string()).filter(|adapted| adapted != config)
    }
}

/// An engine whose containers also hold the host's programs. An image with all the clients that
/// the tests run would take minutes to make.
fn with_hosts_programs(engine: &str) -> String {
    let system = ["/usr", "/etc/alternatives", "/etc/ssl/certs"].map(PathBuf::from);
    let folders = system.into_iter().chain(["node20", "node24", "fetch"].map(rig));
    let mount = |folder| format!(" --mount=type=bind,source={folder:?},target={folder:?},readonly");
    let mounts: String = folders.filter(|folder| folder.exists()).map(mount).collect();
    let real = rig("bin").join(engine);
    format!("[ \"$1\" = run ] && shift && set -- run{mounts} \"$@\"\nexec {real:?} \"$@\"")
}
