//! An entry that runs `sandbox-probe` under a chosen runtime, and a way to talk to it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    Client, Run, World, descendants, engines, eventually, example_path, is_running, need,
    need_program, need_rig,
};

pub const IS_MACOS: bool = cfg!(target_os = "macos");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    Bwrap,
    Landlock,
    Podman,
    Docker,
    /// On Linux, a stand-in for `sandbox-exec` applies a model of macOS to the real profile.
    Seatbelt,
}

impl Runtime {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn is_engine(self) -> bool {
        matches!(self, Self::Podman | Self::Docker)
    }

    pub fn test(self, test: impl FnOnce(&Stage)) {
        let is_here = match self {
            Self::Bwrap => need_program("bwrap"),
            Self::Landlock => need(kernel() >= (6, 7), "Linux 6.7"),
            Self::Podman | Self::Docker => need_rig("containers/docker.sock"),
            Self::Seatbelt => need(IS_MACOS || cfg!(debug_assertions), "a debug build"),
        };
        if is_here {
            let stage = Stage { world: World::new(), runtime: self };
            if self == Self::Seatbelt && !IS_MACOS {
                stage.set_sandbox_exec(&format!("exec {:?} \"$@\"", example_path("sandbox-exec")));
            }
            test(&stage);
        }
    }

    /// The engine's own command.
    pub fn engine(self, arguments: &[&str]) -> Command {
        engines::command(&self.name(), arguments)
    }

    /// One of the rig's images by its digest, pulled if need be.
    pub fn image(self, name: &str) -> String {
        engines::image(&self.name(), name)
    }
}

pub fn kernel() -> (u32, u32) {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let mut numbers =
        release.split(|c: char| !c.is_ascii_digit()).map(|part| part.parse().unwrap());
    (numbers.next().unwrap(), numbers.next().unwrap())
}

pub struct Stage {
    pub world: World,
    pub runtime: Runtime,
}

impl Stage {
    /// The lines of an entry that choose this runtime.
    pub fn runtime_keys(&self) -> String {
        let image = self
            .runtime
            .is_engine()
            .then(|| format!("base_image = {:?}\n", self.runtime.image("base")));
        format!("runtime = {:?}\n{}", self.runtime.name(), image.unwrap_or_default())
    }

    pub fn add(&self, name: &str, keys: &str) {
        add_probe(&self.world, name, &format!("{}{keys}", self.runtime_keys()));
    }

    /// Adds the entry `probe`, and starts it.
    pub fn start(&self, keys: &str) -> Probe {
        self.add("probe", keys);
        Probe::of(self.world.command(&["mcp-run", "probe"]))
    }

    /// The same program with no sandbox, as a control.
    pub fn unconfined(&self) -> Probe {
        Probe::of(self.world.program(example_path("sandbox-probe")))
    }

    /// The errno that is expected in namespaces, or the one under Landlock alone.
    pub fn either(&self, in_namespaces: &'static str, landlock: &'static str) -> &'static str {
        self.refusal(if self.runtime == Runtime::Landlock { landlock } else { in_namespaces })
    }

    /// The errno of a refusal on Linux, or the only one that Seatbelt gives.
    pub fn refusal(&self, on_linux: &'static str) -> &'static str {
        if self.runtime == Runtime::Seatbelt { "EPERM" } else { on_linux }
    }

    /// Whether the server also sees its mounts below `/workspace`.
    pub fn has_namespaces(&self) -> bool {
        !matches!(self.runtime, Runtime::Landlock | Runtime::Seatbelt)
    }

    /// Installs a script that a debug build for Linux starts in place of `sandbox-exec`.
    pub fn set_sandbox_exec(&self, script: &str) {
        self.world.write_script(self.world.data.join("sandbox-exec"), script);
        fs::set_permissions(&self.world.data, PermissionsExt::from_mode(0o700)).unwrap();
    }

    pub fn path(&self, in_workspace: &str) -> String {
        text(&self.world.workspace.join(in_workspace))
    }

    /// Gives the server a name that no other test's has, by which its containers can be found.
    pub fn unique_name(&self) -> String {
        self.world.root.file_name().unwrap().to_string_lossy().into_owned()
    }

    pub fn containers(&self, server: &str) -> Vec<String> {
        if !self.runtime.is_engine() {
            return Vec::new();
        }
        let filter = format!("label=mcp-confine.server={server}");
        let listed = self
            .runtime
            .engine(&["ps", "-a", "--filter", &filter, "--format", "{{.Names}}"])
            .run()
            .ok();
        listed.stdout.lines().map(str::to_owned).collect()
    }

    /// The pid of `mcp-init`, for a server that has been started below `owner`.
    pub fn init(&self, server: &str, owner: u32) -> u32 {
        if let [container] = &self.containers(server)[..] {
            let state =
                self.runtime.engine(&["inspect", "--format", "{{.State.Pid}}", container]).run();
            return state.ok().stdout.trim().parse().unwrap();
        }
        descendants(owner).iter().find(|(_, name)| name.ends_with("init")).unwrap().0
    }

    /// Every process below `owner` or in the server's container.
    pub fn processes(&self, server: &str, owner: u32) -> Vec<u32> {
        let init = self.init(server, owner);
        let below = descendants(owner).into_iter().chain(descendants(init));
        below.map(|(pid, _)| pid).chain([init]).collect()
    }

    #[track_caller]
    pub fn wait_until_gone(&self, server: &str, processes: &[u32]) {
        eventually("its processes have ended", || !processes.iter().any(|pid| is_running(*pid)));
        eventually("its container is gone", || self.containers(server).is_empty());
    }
}

pub fn add_probe(world: &World, name: &str, keys: &str) {
    let program = example_path("sandbox-probe");
    world.add_config(&format!("[[server]]\nname = {name:?}\ncommand = [{program:?}]\n{keys}"));
}

pub fn run_folders(world: &World) -> Vec<String> {
    let parents = [world.run_folder.clone(), world.data.join("runs")];
    let entries = parents.iter().flat_map(fs::read_dir).flatten().flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    names.filter(|name| name.starts_with("run-")).collect()
}

pub fn text(path: &Path) -> String {
    path.to_str().unwrap().to_owned()
}

pub struct Probe(pub Client);

impl Probe {
    pub fn of(command: Command) -> Self {
        Self(Client::spawn(command))
    }

    #[track_caller]
    pub fn next_answer(&mut self) -> Result<String, String> {
        let answer: Value = serde_json::from_str(&self.0.next_line()).unwrap();
        let field = |name| answer.get(name).and_then(Value::as_str).map(str::to_owned);
        field("ok").ok_or_else(|| field("error").unwrap())
    }

    #[track_caller]
    pub fn tries(&mut self, words: &[&str]) -> Result<String, String> {
        self.0.send(json!(words));
        self.next_answer()
    }

    #[track_caller]
    pub fn can(&mut self, words: &[&str]) -> String {
        match self.tries(words) {
            Ok(text) => text,
            Err(errno) => panic!("{words:?} failed with {errno}\n{}", self.0.stderr()),
        }
    }

    /// `errnos` lists, with spaces between them, the errors that show a refusal.
    #[track_caller]
    pub fn cannot(&mut self, words: &[&str], errnos: &str) {
        match self.tries(words) {
            Ok(text) => panic!("{words:?} worked, and gave {text:?}"),
            Err(errno) => assert!(
                errnos.split(' ').any(|it| it == errno),
                "{words:?} gave {errno}, not {errnos}"
            ),
        }
    }

    /// The attempt fails here, and then works for `control`.
    #[track_caller]
    pub fn cannot_unlike(&mut self, control: &mut Self, words: &[&str], errnos: &str) {
        self.cannot(words, errnos);
        control.can(words);
    }
}
