//! The commands that change the person's files, each set up so that it can be run again and again.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::packages::registry::{self, Registry};
use crate::remote::server::stateless;
use crate::remote::site::Site;
use crate::support::{Run, World, need_program};

/// The content of each file, if it exists.
type Contents = Vec<Option<String>>;

pub struct Change {
    pub world: World,
    /// A line for `sh`, which ends by becoming the command.
    line: String,
    files: Vec<PathBuf>,
    old: Contents,
    new: Contents,
    /// What else must hold, whether or not the command has finished.
    is_usable: fn(&World),
    _peers: (Option<Site>, Option<Registry>),
}

impl Change {
    pub fn approve() -> Self {
        let (world, site) = (World::new(), Site::start(stateless));
        world.set_config(&format!("# mine\n[[server]]\nname = \"s\"\nurl = \"{}\"", site.mcp()));
        world.run(&["mcp-trust", "approve", "s", "--yes", "--write", "*"]).ok();
        let line = "exec mcp-trust approve s --yes --read '*'";
        let is_usable = |world: &World| _ = world.run(&["mcp-trust", "show", "s"]).ok();
        Self::new(world, line, &[], is_usable, (Some(site), None))
    }

    pub fn set() -> Self {
        let world = World::new();
        world.command(&["mcp-bind", "set", "key"]).run_with("old-value").ok();
        world.write("value", "new-value".repeat(1000));
        let stored = world.data.join("secrets/key.json");
        let is_usable = |world: &World| _ = world.run(&["mcp-bind", "list"]).ok();
        Self::new(world, "exec mcp-bind set key < value", &[stored], is_usable, (None, None))
    }

    /// One entry is approved and gets wrapped, and the other is new to the config.
    pub fn wrap() -> Self {
        let (world, site) = (World::new(), Site::start(stateless));
        let (known, fresh) = (json!({"url": site.mcp()}), json!({"url": site.mcp() + "2"}));
        world.write("client.json", json!({"mcpServers": {"s": known}}).to_string());
        world.run(&["mcp-trust", "import", "client.json"]);
        world.approve("s");
        let both = json!({"mcpServers": {"s": known, "t": fresh}});
        let file = world.write("client.json", format!("// mine\n{both:#}\n"));
        let is_usable = |world: &World| {
            let now = world.read("client.json");
            if now.contains("mcp-session") {
                world.run(&["mcp-trust", "unwrap", "client.json"]).ok();
                assert!(!world.read("client.json").contains("mcp-session"));
            }
        };
        let line = "exec mcp-trust import client.json --wrap";
        let change = Self::new(world, line, &[file], is_usable, (Some(site), None));
        assert!(change.new[2].as_ref().unwrap().contains("mcp-session"));
        change
    }

    pub fn pull() -> Option<Self> {
        need_program("npm").then_some(())?;
        let (world, registry) = (World::new(), Registry::start());
        registry.use_in(&world);
        registry.publish_server("1.0.0", json!({}), "'ebb'");
        registry::add(&world, "s", "npm:tide-mcp@1.0.0").ok();
        Command::new("chmod").args(["-R", "u+w"]).arg(&world.data).run().ok();
        fs::remove_dir_all(world.data.join("packages")).unwrap();
        let is_usable = |world: &World| {
            let ran = world.call("s", "tell", json!({}));
            assert!(ran.stdout.contains("ebb") || ran.stderr.contains("not installed"), "{ran:?}");
        };
        Some(Self::new(world, "exec mcp-trust pull", &[], is_usable, (None, Some(registry))))
    }

    fn new(
        world: World,
        line: &str,
        files: &[PathBuf],
        is_usable: fn(&World),
        _peers: (Option<Site>, Option<Registry>),
    ) -> Self {
        let files = [&[world.config.clone(), world.lock.clone()], files].concat();
        Command::new("cp").arg("-a").arg(&world.home).arg(world.root.join("pristine")).run().ok();
        let (line, old, new) = (line.to_owned(), Vec::new(), Vec::new());
        let mut change = Self { world, line, files, old, new, is_usable, _peers };
        change.old = change.contents();
        change.command(&[]).run();
        change.new = change.contents();
        change.reset();
        change
    }

    fn contents(&self) -> Contents {
        self.files.iter().map(|file| fs::read_to_string(file).ok()).collect()
    }

    /// The command, behind the words of a wrapper if any are given.
    pub fn command(&self, wrapper: &[&str]) -> Command {
        let words = [wrapper, &["sh", "-c", &self.line]].concat();
        let mut command = self.world.program(words[0]);
        command.args(&words[1..]);
        // These would override the world's own registry.
        for (name, _) in
            registry::trust_command(&self.world, &[]).get_envs().filter(|it| it.1.is_none())
        {
            command.env_remove(name);
        }
        command
    }

    /// The old home is moved aside, since a killed command's npm may still be writing in it.
    pub fn reset(&self) {
        let script = "mv home \"$(mktemp -d used.XXXXXX)\" && cp -a pristine home";
        Command::new("sh").args(["-c", script]).current_dir(&self.world.root).run().ok();
    }

    #[track_caller]
    pub fn assert_whole(&self, when: &str) {
        for (index, now) in self.contents().iter().enumerate() {
            let is_whole = [&self.old[index], &self.new[index]].contains(&now);
            assert!(is_whole, "{when}, {} holds {now:?}", self.files[index].display());
        }
        (self.is_usable)(&self.world);
    }

    #[track_caller]
    pub fn assert_done(&self, when: &str) {
        assert_eq!(self.contents(), self.new, "{when}");
    }

    /// Whatever an interrupted run has left, the next one finishes the job.
    #[track_caller]
    pub fn assert_recovers(&self, when: &str) {
        self.assert_whole(when);
        let again = self.command(&[]).run();
        assert!(matches!(again.code, Some(0 | 1)), "{when}, the next run failed: {again:?}");
        assert_eq!(self.contents(), self.new, "{when}");
        self.reset();
    }
}
