//! A scratch user, with a home, a workspace, a config and data of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::machine::Machine;
use super::{Client, Ran, Run, assert_has, command_path, rig};

pub struct World {
    pub root: PathBuf,
    pub home: PathBuf,
    pub workspace: PathBuf,
    pub config: PathBuf,
    pub lock: PathBuf,
    pub data: PathBuf,
    pub run_folder: PathBuf,
    machine: Option<Machine>,
    policy: Option<PathBuf>,
    _removed_on_drop: TempDir,
}

impl World {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("mcp-test-").tempdir_in("/tmp").unwrap();
        let root = folder.path().canonicalize().unwrap();
        let home = root.join("home");
        let world = Self {
            workspace: home.join("project"),
            config: home.join(".config/mcp-confine/mcp.toml"),
            lock: home.join(".config/mcp-confine/mcp.lock"),
            data: home.join(".local/share/mcp-confine"),
            run_folder: root.join("run"),
            home,
            root,
            machine: Machine::current(),
            policy: None,
            _removed_on_drop: folder,
        };
        fs::create_dir_all(&world.workspace).unwrap();
        world.set_config("");
        for (program, script) in world.machine.into_iter().flat_map(Machine::scripts) {
            world.stand_in_for(program, &script);
        }
        world
    }

    /// Puts a script before a program on the imitated machine's `PATH`.
    pub fn stand_in_for(&self, program: &str, script: &str) {
        assert!(self.machine.is_some());
        self.write_script(self.root.join("machine").join(program), script);
    }

    /// The level to which the imitated machine lowers Landlock.
    pub fn landlock_level(&self) -> Option<&'static str> {
        self.machine?.landlock_level()
    }

    pub fn has_engine_in_vm(&self) -> bool {
        matches!(self.machine, Some(Machine::EngineInVm | Machine::OnlyEngineInVm(_)))
    }

    /// Whether every local server is given a `base_image`.
    pub fn has_only_images(&self) -> bool {
        matches!(self.machine, Some(Machine::OnlyEngineInVm(_)))
    }

    /// Writes a file, with its folders. A relative path starts at the workspace.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes an executable `sh` script.
    pub fn write_script(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.write(path, "");
        // A file that this process wrote could still be open in another test's forked child, and
        // starting it would then fail with ETXTBSY.
        let mut writer = Command::new("/bin/sh");
        writer.args(["-c", "cat > \"$0\" && chmod +x \"$0\""]).arg(&path);
        writer.run_with(format!("#!/bin/sh\n{body}\n")).ok();
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    pub fn set_config(&self, toml: &str) {
        self.write(&self.config, toml);
    }

    pub fn add_config(&self, toml: &str) {
        self.set_config(&format!("{}\n{toml}\n", self.read(&self.config)));
    }

    /// Replaces text that must be in the config.
    #[track_caller]
    pub fn edit_config(&self, from: &str, to: &str) {
        let config = self.read(&self.config);
        assert_has(&config, from);
        self.set_config(&config.replacen(from, to, 1));
    }

    /// Any program, run as this user in the workspace, with the product's commands on `PATH`.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let inherited = std::env::var("PATH").unwrap_or_default();
        let mut path =
            format!("{}:{}:{inherited}", command_path("").display(), rig("bin").display());
        if let Some(machine) = self.machine {
            path.insert_str(0, &format!("{}/machine:", self.root.display()));
            let config = fs::read_to_string(&self.config).ok();
            config.and_then(|it| machine.adapt(&it)).inspect(|it| self.set_config(it));
        }
        let mut command = Command::new(program);
        command.envs(self.landlock_level().map(|level| ("MCP_CONFINE_LANDLOCK_LEVEL", level)));
        command.envs(self.has_engine_in_vm().then_some(("MCP_CONFINE_ENGINE_VM", "1")));
        command.current_dir(&self.workspace).env("HOME", &self.home).env("PATH", path);
        command.env("MCP_CONFINE_RUN", &self.run_folder).env("TZ", "UTC").env("NO_COLOR", "1");
        for name in [
            "CLAUDE_CONFIG_DIR",
            "CODEX_HOME",
            "COPILOT_HOME",
            "GEMINI_CLI_HOME",
            "OPENCODE_CONFIG",
        ] {
            command.env_remove(name);
        }
        for name in ["MCP_CONFINE_CONFIG", "MCP_CONFINE_DATA", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
            command.env_remove(name);
        }
        command.env("MCP_CONFINE_POLICY", self.policy.as_deref().unwrap_or(Path::new("")));
        command
    }

    /// Writes a managed policy, which this user's commands are given from now on.
    pub fn set_policy(&mut self, toml: &str) -> PathBuf {
        let file = self.root.join("policy.toml");
        fs::rename(self.write(self.root.join("draft"), toml), &file).unwrap();
        self.policy.insert(file).clone()
    }

    /// One of the product's commands, with its arguments.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = self.program(command_path(words[0]));
        command.args(&words[1..]);
        if words.starts_with(&["mcp-trust", "add"]) && !words.contains(&"--url") {
            let image = self.machine.and_then(Machine::base_image);
            command.args(image.map(|(_, image)| format!("--base-image={image}")));
        }
        command
    }

    #[track_caller]
    pub fn run(&self, words: &[&str]) -> Ran {
        self.command(words).run()
    }

    /// Approves a server with every tool on as `read`.
    #[track_caller]
    pub fn approve(&self, server: &str) {
        self.run(&["mcp-trust", "approve", server, "--yes", "--read", "*"]).ok();
    }

    #[track_caller]
    pub fn call(&self, server: &str, tool: &str, arguments: Value) -> Ran {
        self.command(&["mcp-call", server, tool]).run_with(arguments.to_string())
    }

    /// A legacy client of `mcp-session ARGS…` that has finished its handshake.
    #[track_caller]
    pub fn session(&self, args: &[&str]) -> Client {
        let mut client = Client::spawn(self.command(&[&["mcp-session"], args].concat()));
        client.initialize();
        client
    }

    /// Every line of every log file with this `event`.
    pub fn logged(&self, event: &str) -> Vec<Value> {
        let mut files: Vec<_> = fs::read_dir(self.data.join("log"))
            .map(|entries| entries.map(|entry| entry.unwrap().path()).collect())
            .unwrap_or_default();
        files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
        files.sort();
        let text: String = files.iter().filter_map(|file| fs::read_to_string(file).ok()).collect();
        let lines = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.filter(|line| line["event"] == event).collect()
    }
}
