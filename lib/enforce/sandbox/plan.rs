//! Everything about one sandbox, decided before any of it is made. Each runtime makes its argv
//! from this.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::abilities::{Abilities, Account};
use super::arguments;
use super::control::{AnyPath, Dns, Grant, InitSetup, Isolation, LogSetup};
use super::network::{NAME_SERVER, Routes};
use super::resources::Limits;
use super::run_folder::{self, RunName};
use super::view::system::{self, System};
use super::view::{Bind, Exposure, Git, View};
use crate::base::digest;
use crate::enforce::code::Launch;
use crate::os::rights::Right;
use crate::policy::config::is_env_name;
use crate::policy::spec::Spec;

/// Where a server in namespaces sees the sandbox's own files.
pub const INIT: &str = "/.mcp-confine/init";
pub const CONTROL_SOCKET: &str = "/.mcp-confine/control";
pub const PROXY_SOCKET: &str = "/.mcp-confine/proxy";
const OWN: &str = "/.mcp-confine";

pub const HOST_NAME: &str = "mcp-confine";
pub const NOBODY: u32 = 65534;
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// What a plan is made from, beside the runtime.
pub struct PlanInputs<'a> {
    pub spec: &'a Spec,
    pub launch: &'a Launch,
    pub view: &'a View,
    pub run: &'a RunName,
    /// `mcp-init` on the host.
    pub init: &'a Path,
    /// The person's user and group.
    pub person: (u32, u32),
    pub highest_landlock_level: u32,
    /// False for a one-off task, whose home goes when it ends.
    pub keeps_home: bool,
}

pub struct Plan<'a> {
    pub inputs: &'a PlanInputs<'a>,
    pub abilities: Abilities,
    pub account: Account,
    /// What the runtime mounts.
    pub binds: Vec<Bind>,
    /// What `mcp-init` mounts after that.
    pub late_binds: Vec<Bind>,
    /// What to tell the person at the start.
    pub notices: Vec<String>,
    /// Symbolic links: where each is, and its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Generated files: where each is seen, and its content.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    pub home_on_host: PathBuf,
    pub home: PathBuf,
    pub tmp: PathBuf,
    pub routes: Routes,
    pub limits: Limits,
    /// The server's variables, without its credentials.
    pub env: BTreeMap<String, String>,
}

impl<'a> Plan<'a> {
    /// Fails if a runtime with these abilities cannot enforce what the entry declares.
    pub fn new(inputs: &'a PlanInputs, abilities: Abilities, account: Account) -> Result<Self> {
        abilities.check(&inputs.spec.entry, inputs.view)?;
        let PlanInputs { spec, view, run, .. } = inputs;
        let system = match abilities.confines_host_programs() {
            // A copied file cannot be hidden, since only a mount can be overlaid.
            true => System::survey(abilities.has_namespaces() && !view.hides_a_system_file()),
            false => System::default(),
        };
        let mut name = match spec.entry.shared_home {
            true => "shared".to_owned(),
            false => digest::file_name_for(spec.places.workspace.as_os_str().as_encoded_bytes()),
        };
        if account.is_nobody {
            name += "-nobody";
        }
        let home_on_host = if inputs.keeps_home {
            spec.places.homes(spec.name().as_str()).join(name)
        } else {
            run.folder.join("home")
        };
        let (home, tmp) = match abilities.isolation {
            Isolation::Namespaces => (Path::new(OWN).join("home"), "/tmp".into()),
            _ => (home_on_host.clone(), run.folder.join("tmp")),
        };
        let mut plan = Self {
            inputs,
            abilities,
            account,
            binds: view.binds(&system.read_only),
            late_binds: Vec::new(),
            notices: Vec::new(),
            links: system.links,
            files: system.copies,
            home_on_host,
            home,
            tmp,
            routes: match abilities.isolation {
                _ if !abilities.owns_network => Routes::default(),
                Isolation::Landlock => {
                    Routes::of(&spec.entry, abilities.name_range).through_broker()
                }
                _ => Routes::of(&spec.entry, abilities.name_range),
            },
            limits: Limits::of(&spec.entry),
            env: BTreeMap::new(),
        };
        if plan.in_namespaces() {
            plan.add_settings();
        }
        plan.add_variables();
        if !spec.entry.keys_in_arguments().is_empty() {
            arguments::SCRIPTS.iter().for_each(|(name, text)| drop(plan.add_file(name, *text)));
        }
        Ok(plan)
    }

    pub fn in_namespaces(&self) -> bool {
        self.abilities.has_namespaces()
    }

    /// Adds a generated file, and gives the path at which the server sees it.
    pub fn add_file(&mut self, name: &str, content: impl Into<Vec<u8>>) -> String {
        let path = self.own_folder().join(name);
        self.files.push((path.clone(), content.into()));
        path.display().to_string()
    }

    /// Replaces the routes and their variables. A variable that the entry sets stays.
    pub fn reroute(&mut self, routes: Routes) {
        let old = std::mem::replace(&mut self.routes, routes).variables;
        self.env.retain(|name, value| !old.iter().any(|it| (&it.0, &it.1) == (name, &*value)));
        for (name, value) in self.routes.variables.clone() {
            self.env.entry(name).or_insert(value);
        }
    }

    /// Where the server sees the generated files.
    pub fn own_folder(&self) -> &Path {
        if self.in_namespaces() { Path::new(OWN) } else { &self.inputs.run.folder }
    }

    /// Writes the generated files to the run folder.
    pub fn write_files(&self) -> Result<()> {
        let mut files = self.files.iter();
        files
            .try_for_each(|(at, content)| run_folder::write(&self.file_on_host(at), content, 0o444))
    }

    /// Where a generated file is written, for a runtime that takes it from the disk.
    pub fn file_on_host(&self, seen_at: &Path) -> PathBuf {
        self.inputs.run.folder.join(seen_at.file_name().unwrap_or_default())
    }

    pub fn source_of(&self, bind: &Bind) -> PathBuf {
        match bind.exposure {
            Exposure::Hidden if bind.source.is_folder => self.blank_folder(),
            Exposure::Hidden => self.blank_file(),
            _ => bind.source.path.clone(),
        }
    }

    /// An empty folder, which is mounted over hidden ones.
    pub fn blank_folder(&self) -> PathBuf {
        self.inputs.run.folder.join("empty")
    }

    /// An empty file that nobody may open, which is mounted over hidden ones.
    pub fn blank_file(&self) -> PathBuf {
        self.inputs.run.folder.join("blank")
    }

    /// Replaces `${workspace}` and `${home}`.
    pub fn expand(&self, word: &str) -> String {
        let (workspace, home) = (&self.inputs.spec.places.workspace, self.home.to_string_lossy());
        // In one pass, so that a path which itself holds `${home}` stays as it is.
        let parts: Vec<_> =
            word.split("${workspace}").map(|p| p.replace("${home}", &home)).collect();
        parts.join(&workspace.to_string_lossy())
    }

    /// Where the server starts. An image's own entrypoint starts where the image says.
    pub fn folder(&self) -> Option<PathBuf> {
        let PlanInputs { spec, view, .. } = self.inputs;
        let workspace = &spec.places.workspace;
        let can_see_it = match self.abilities.isolation {
            Isolation::Namespaces => {
                !spec.entry.mounts.is_empty()
                    || spec.entry.follow_workspace && view.mount_of(workspace).is_some()
            }
            Isolation::Landlock | Isolation::Seatbelt => view.mount_of(workspace).is_some(),
            Isolation::None => true,
        };
        spec.entry.image.is_none().then(|| if can_see_it { workspace } else { &self.home }.clone())
    }

    /// What `mcp-init` does before the server starts.
    pub fn setting(&self) -> InitSetup {
        let is_the_person = !self.account.is_nobody;
        let is_host_root = self.inputs.person.0 == 0 && is_the_person;
        let view = self.inputs.view;
        InitSetup {
            isolation: self.abilities.isolation,
            highest_landlock_level: self.inputs.highest_landlock_level,
            grants: self.grants(),
            overlays: self.late_binds.iter().map(|bind| self.grant_of(bind)).collect(),
            reserved: self.as_seen(view.unguarded.iter().chain(&view.tripwires)),
            projects: self.as_seen(view.projects.iter()),
            logs: self.inputs.keeps_home.then(|| self.log_setup()),
            // Root owns the host's devices, whose modes it could change.
            brokered: self.abilities.isolation == Isolation::Landlock || is_host_root,
            owned_file: (!self.abilities.passes_descriptors && is_the_person)
                .then(|| CONTROL_SOCKET.into()),
            proxy_socket: match self.in_namespaces() {
                true => PROXY_SOCKET.into(),
                false => self.inputs.run.proxy_socket(),
            },
            forwards: self.routes.forwards.clone(),
            dns: self.routes.dns,
            range: self.routes.range,
            watches_connections: self.routes.watches_connections,
        }
    }

    /// A write to a mount is never diverted, since it may be what the person asked for.
    fn log_setup(&self) -> LogSetup {
        let PlanInputs { spec, view, .. } = self.inputs;
        // An image's code is in the folder that it starts in, and its logs may go to `/var/log`.
        let of_image = spec.entry.image.iter().flat_map(|_| [".", "/var"].map(PathBuf::from));
        let mounts = view.mounts.iter().flat_map(|it| it.aliases.iter().chain([&it.source.path]));
        let others = mounts.chain([&self.home, &self.tmp]).cloned();
        let code = view.code.iter().map(|(_, target)| target.clone());
        let regions = of_image.map(|it| (AnyPath(it), true));
        let regions = regions.chain(others.map(|it| (AnyPath(it), false)));
        let regions = regions.chain(code.map(|it| (AnyPath(it), true))).collect();
        LogSetup { regions, home: AnyPath(self.home.clone()) }
    }

    fn grants(&self) -> Vec<Grant> {
        let mut grants = Vec::new();
        let mut allow = |path: &Path, right| {
            grants.push(Grant { path: AnyPath(path.into()), right, identity: None })
        };
        allow(&self.home, Right::Write);
        allow(&self.tmp, Right::Write);
        if self.in_namespaces() {
            allow(Path::new("/"), Right::Read);
            allow(Path::new("/dev"), Right::Device);
            allow(Path::new("/dev/shm"), Right::Write);
        } else {
            DEVICES.iter().for_each(|device| allow(Path::new(device), Right::Device));
            system::WITHOUT_NAMESPACES.iter().for_each(|file| allow(Path::new(file), Right::Read));
            self.files.iter().for_each(|(file, _)| allow(file, Right::Read));
            allow(self.inputs.init, Right::Read);
        }
        let shown = self.binds.iter().filter(|bind| bind.exposure != Exposure::Hidden);
        grants.extend(shown.map(|bind| self.grant_of(bind)));
        grants
    }

    fn grant_of(&self, bind: &Bind) -> Grant {
        let path = if self.in_namespaces() { &bind.target } else { &bind.source.path };
        let right = if bind.exposure == Exposure::Write { Right::Write } else { Right::Read };
        let identity = self.abilities.shares_inodes.then_some(bind.source.identity);
        Grant { path: AnyPath(path.clone()), right, identity }
    }

    /// Every path at which the server sees these paths of the host.
    fn as_seen<'p>(&self, paths: impl Iterator<Item = &'p PathBuf>) -> Vec<AnyPath> {
        let mut seen = Vec::new();
        for path in paths {
            seen.push(AnyPath(path.clone()));
            for mount in self.inputs.view.mounts.iter().filter(|_| self.in_namespaces()) {
                let Ok(rest) = path.strip_prefix(&mount.source.path) else { continue };
                let aliases = mount.aliases.iter().filter(|alias| **alias != mount.source.path);
                seen.extend(aliases.map(|alias| AnyPath(alias.iter().chain(rest).collect())));
            }
        }
        seen
    }

    fn add_settings(&mut self) {
        let ((user, group), home) = (self.account.ids, self.home.display());
        let hosts = &self.routes.hosts;
        // Some programs read the user's name from the variables, and others from this file.
        let env = &self.inputs.spec.entry.env;
        let name = env.get("USER").filter(|it| env.get("LOGNAME") == Some(it) && is_env_name(it));
        let name = name.map_or("mcp", String::as_str);
        let sources = if self.routes.dns == Dns::Off { "files" } else { "files dns" };
        let settings = [
            ("/etc/passwd", format!("{name}:x:{user}:{group}::{home}:/bin/sh\n")),
            ("/etc/group", format!("mcp:x:{group}:\n")),
            ("/etc/hosts", format!("127.0.0.1 localhost {HOST_NAME}\n::1 localhost\n{hosts}")),
            ("/etc/nsswitch.conf", format!("passwd: files\ngroup: files\nhosts: {sources}\n")),
            ("/etc/resolv.conf", format!("nameserver {}\n", NAME_SERVER.ip())),
        ];
        self.files.extend(settings.map(|(path, content)| (path.into(), content.into_bytes())));
    }

    fn add_variables(&mut self) {
        let PlanInputs { spec, launch, view, .. } = self.inputs;
        let (home, tmp) = (self.home.display().to_string(), self.tmp.display().to_string());
        self.set([("HOME", home), ("TMPDIR", tmp)]);
        self.set([("TZ", "UTC"), ("LANG", "C.UTF-8"), ("USER", "mcp"), ("LOGNAME", "mcp")]);
        if self.abilities.reveals_paths() {
            // Git gives up on a system config that it may not read.
            self.set([("GIT_CONFIG_NOSYSTEM", "1")]);
        }
        if let Some(git) = &view.git {
            self.add_git(git);
        }
        self.set(self.routes.variables.clone());
        let written = launch.env.iter().map(|(name, value)| (name, value)).chain(&spec.entry.env);
        let written: Vec<_> =
            written.map(|(name, value)| (name.clone(), self.expand(value))).collect();
        self.set(written);
    }

    fn add_git(&mut self, git: &Git) {
        let mut settings =
            vec![("core.excludesFile", self.add_file("gitignore", &*git.ignore_rules))];
        for (key, part, value) in
            [("user.name", "NAME", &git.name), ("user.email", "EMAIL", &git.email)]
        {
            if let Some(value) = value {
                settings.push((key, value.clone()));
                // Libraries such as GitPython read only these.
                self.set(["AUTHOR", "COMMITTER"].map(|role| (format!("GIT_{role}_{part}"), value)));
            }
        }
        self.set([("GIT_CONFIG_COUNT", settings.len().to_string())]);
        for (index, (key, value)) in settings.into_iter().enumerate() {
            self.set([
                (format!("GIT_CONFIG_KEY_{index}"), key),
                (format!("GIT_CONFIG_VALUE_{index}"), &value),
            ]);
        }
    }

    fn set(&mut self, pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) {
        self.env.extend(pairs.into_iter().map(|(name, value)| (name.into(), value.into())));
    }
}
