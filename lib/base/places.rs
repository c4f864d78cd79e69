//! Where the config, the lock, the data and the commands themselves are.

use std::env;
use std::ffi::OsStr;
use std::fmt::Display;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};

use crate::base::{digest, files, text};

/// Absolute paths, fixed once so that every step of a session uses the same ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Places {
    pub config: PathBuf,
    pub data: PathBuf,
    /// The workspace, with links resolved.
    pub workspace: PathBuf,
    /// The config was found by `--project` and not named, so each server needs consent to run at all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_project: bool,
}

const PROJECT_CONFIG: &str = "mcp.toml";
const OWN_CONFIG: &str = "mcp-confine/mcp.toml";
const CONFIG_VARIABLE: &str = "MCP_CONFINE_CONFIG";

impl Places {
    /// Works out the paths from flags, variables and defaults. The current folder is never searched
    /// for a config, since a cloned repository could then choose programs to run.
    pub fn find(config: Option<&Path>, workspace: Option<&Path>) -> Result<Self> {
        let config = config.map(Path::to_owned).or_else(|| variable(CONFIG_VARIABLE));
        let config = config.map_or_else(default_config, Ok)?;
        let data = match variable("MCP_CONFINE_DATA") {
            Some(data) => data,
            None => base_folder("XDG_DATA_HOME", ".local/share")?.join("mcp-confine"),
        };
        let workspace = workspace.unwrap_or(Path::new("."));
        let workspace = crate::os::native::real_path(workspace)
            .with_context(|| format!("workspace {}", workspace.display()))?;
        if !workspace.is_dir() {
            bail!("workspace {} is not a folder", workspace.display());
        }
        let (config, data) = (path::absolute(config)?, path::absolute(data)?);
        Ok(Self { config, data, workspace, is_project: false })
    }

    /// The places of the project whose top folder, without links, is `top`.
    pub fn for_project(&self, top: PathBuf) -> Self {
        let (config, data) = (top.join(PROJECT_CONFIG), self.data.clone());
        Self { config, data, workspace: top, is_project: true }
    }

    /// The places of the project whose config is in the workspace, or nearest above it.
    pub fn of_nearest_project(&self) -> Result<Self> {
        let top = self.workspace.ancestors().find(|up| up.join(PROJECT_CONFIG).is_file());
        let top = top.with_context(|| {
            format!(
                "there is no {PROJECT_CONFIG} in or above {}; `mcp-trust import FILE --shared` makes one",
                self.workspace.display()
            )
        })?;
        Ok(self.for_project(top.to_owned()))
    }

    /// The flags that make any command use this config.
    pub fn config_flags(&self) -> Vec<&OsStr> {
        match self.is_project {
            true => vec!["--project".as_ref()],
            false => vec!["--config".as_ref(), self.config.as_ref()],
        }
    }

    /// Whether a command finds this config with no flag and no variable.
    pub fn has_usual_config(&self) -> bool {
        !self.is_project
            && home().is_ok_and(|it| self.config == it.join(".config").join(OWN_CONFIG))
    }

    /// For a command that a message suggests: `names`, and any flags that it needs to act on this
    /// config. Another config may have servers of the same names.
    pub fn in_a_command(&self, names: impl Display) -> String {
        let is_default = default_config().is_ok_and(|own| own == self.config)
            && variable(CONFIG_VARIABLE).is_none_or(|named| named == self.config);
        if is_default && !self.is_project {
            return names.to_string();
        }
        // A client may start a session in `/`, which is not where its user will type the command.
        let here =
            env::current_dir().ok().filter(|here| here.parent().is_some()).unwrap_or_default();
        let flags = self.config_flags().into_iter().map(Path::new);
        let flags = flags.map(|word| word.strip_prefix(&here).unwrap_or(word).to_string_lossy());
        format!("{names} {}", text::shell_line(flags))
    }

    pub fn config_folder(&self) -> &Path {
        files::folder_of(&self.config)
    }

    /// An id for this config, used in file names to separate servers of the same name in two
    /// configs.
    pub fn config_id(&self) -> String {
        digest::file_name_for(files::resolved(&self.config).as_os_str().as_encoded_bytes())
    }

    pub fn lock(&self) -> PathBuf {
        self.config_folder().join("mcp.lock")
    }

    /// A file that is written after each approval, install, login and new key. Running sessions
    /// watch it beside the config and the lock, and so need not know where those are stored.
    pub fn change_marker(&self) -> PathBuf {
        self.data.join("changed")
    }

    /// Tells running sessions to reload their policy.
    pub fn mark_changed(&self) -> Result<()> {
        files::private_folder(self.data.clone())?;
        files::write_private(&self.change_marker(), digest::random_hex::<8>()?.as_bytes())
    }

    /// The folder of the credential store.
    pub fn secrets(&self) -> PathBuf {
        self.data.join("secrets")
    }

    /// Holds the private homes of this config's server, one for each workspace.
    pub fn homes(&self, server: &str) -> PathBuf {
        self.data.join("homes").join(server).join(self.config_id())
    }

    /// A link to the home of the server's latest start, by which people find what it has saved.
    /// A project's link ends in a part of its config's id, so it cannot pass for the user's own.
    pub fn saved(&self, server: &str) -> PathBuf {
        let suffix = self.is_project.then(|| format!("+{:.8}", self.config_id()));
        self.data.join("saved").join(server.to_owned() + &suffix.unwrap_or_default())
    }

    /// The folder to which private homes are moved before they are deleted.
    pub fn discarded(&self) -> PathBuf {
        self.data.join("discarded")
    }

    /// Holds the run folders of containers in a virtual machine, which may share only the home.
    pub fn shared_runs(&self) -> PathBuf {
        self.data.join("runs")
    }

    /// A folder inside the data folder, created if need be.
    pub fn data_folder(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        files::private_folder(self.data.join(name))
    }

    /// Resolves a path from the config: `~/` is the home, and a relative path starts at the
    /// config's folder.
    pub fn configured_path(&self, written: &str) -> Result<PathBuf> {
        Ok(match written.strip_prefix("~/").or((written == "~").then_some("")) {
            Some(rest) => home()?.join(rest),
            None => self.config_folder().join(written),
        })
    }
}

/// The user's own config, which is used when no other is named.
pub fn default_config() -> Result<PathBuf> {
    Ok(base_folder("XDG_CONFIG_HOME", ".config")?.join(OWN_CONFIG))
}

pub fn home() -> Result<PathBuf> {
    env::home_dir().filter(|home| home.is_absolute()).context("HOME is not an absolute path")
}

/// A path as it was typed, made absolute and spelled with `~` where it is inside the home.
pub fn from_home(typed: &str) -> Result<String> {
    if typed.starts_with('~') {
        return Ok(typed.to_owned());
    }
    let mut path = path::absolute(typed)?;
    if path.components().any(|part| part == path::Component::ParentDir) {
        path = path.canonicalize().with_context(|| text::excerpt(typed))?;
    }
    Ok(match path.strip_prefix(home()?) {
        Ok(inside) if inside.as_os_str().is_empty() => "~".to_owned(),
        Ok(inside) => format!("~/{}", inside.display()),
        Err(_) => path.display().to_string(),
    })
}

/// This user's folder for sockets and other files that last only as long as a session.
///
/// It ignores `TMPDIR` and `XDG_RUNTIME_DIR`, because clients pass on different variables and all
/// their sessions must use the same folder. The path is short enough for a socket.
pub fn run_folder() -> Result<PathBuf> {
    let user = geteuid().as_raw();
    let folder = files::private_folder(match (variable("MCP_CONFINE_RUN"), login_folder()) {
        (Some(folder), _) => path::absolute(folder)?,
        (None, Some(login)) => login.join("mcp-confine"),
        (None, None) => PathBuf::from(format!("/tmp/mcp-confine-{user}")),
    })?;
    let status = folder.symlink_metadata()?;
    if !status.is_dir() || status.uid() != user || status.mode() & 0o077 != 0 {
        bail!(
            "the run folder {} is not a folder of this user with mode 0700; \
             remove it, or name another in MCP_CONFINE_RUN",
            folder.display()
        );
    }
    Ok(folder)
}

/// The real file of the running command.
pub fn this_program() -> Result<PathBuf> {
    let this = env::current_exe().context("cannot find this program's own path")?;
    // macOS gives the path that it was started by, which may be a link.
    Ok(if crate::os::IS_MACOS { files::resolved(&this) } else { this })
}

/// Whether the environment names an X11 or Wayland display.
pub fn has_display() -> bool {
    variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some()
}

/// The folder that the system makes for a user who is logged in, if there is one.
pub fn login_folder() -> Option<PathBuf> {
    Some(PathBuf::from(format!("/run/user/{}", geteuid()))).filter(|folder| folder.is_dir())
}

/// The path of another command of this toolkit, taken from beside this one and never from `PATH`.
pub fn sibling(command: &str) -> Result<PathBuf> {
    let sibling = this_program()?.with_file_name(command);
    if !sibling.is_file() {
        bail!("{} is missing; install all of mcp-confine into one folder", sibling.display());
    }
    Ok(sibling)
}

/// The path in an environment variable. An empty one counts as unset.
pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn base_folder(name: &str, under_home: &str) -> Result<PathBuf> {
    // The XDG rules ignore a relative path, which here would also mean the current folder.
    match variable(name).filter(|folder| folder.is_absolute()) {
        Some(folder) => Ok(folder),
        None => Ok(home()?.join(under_home)),
    }
}
