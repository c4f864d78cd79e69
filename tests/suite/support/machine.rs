//! Stock machines that a test can imitate, with a stand-in for `bwrap` and a lower Landlock level.
//!
//! A test runs on one if it is in a module of that name, or if `MCP_TEST_MACHINE` names it.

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
}

impl Machine {
    const NAMES: [(&str, Self); 3] = [
        ("at_landlock_4", Self::Landlock4),
        ("without_capabilities", Self::NoCapabilities),
        ("in_a_virtual_machine", Self::EngineInVm),
    ];

    pub fn current() -> Option<Self> {
        let named = |name: &str| Self::NAMES.iter().find(|it| it.0 == name).map(|it| it.1);
        let of_test = std::thread::current().name().and_then(|it| it.split("::").find_map(named));
        let of_run = std::env::var("MCP_TEST_MACHINE").ok();
        of_test.or(of_run.map(|name| named(&name).expect("MCP_TEST_MACHINE names no machine")))
    }

    pub fn bwrap_script(self) -> Option<String> {
        match self {
            Self::Landlock4 => Some(BLOCKED_BWRAP.to_owned()),
            Self::EngineInVm => None,
            Self::NoCapabilities => {
                let real = which::which("bwrap").unwrap_or("/usr/bin/bwrap".into());
                let drop = "${@/#--cap-add/--cap-drop}";
                Some(format!("exec /bin/bash -c 'exec \"$0\" \"{drop}\"' {real:?} \"$@\""))
            }
        }
    }
}
