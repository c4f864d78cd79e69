//! The clients whose configs are known: where each keeps them, and how it spells a variable.

use std::env;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;

use crate::base::files::resolved;
use crate::base::places;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Client {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    #[value(name = "vscode", alias = "vs-code")]
    VsCode,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
    Windsurf,
    Zed,
}

/// A client's config, which need not exist.
#[derive(Clone, Debug)]
pub struct Location {
    pub path: PathBuf,
    pub client: Option<Client>,
    /// The project to which the whole file belongs.
    pub project: Option<PathBuf>,
}

impl Client {
    /// The user's own file, then the workspace's.
    pub fn locations(self, workspace: &Path) -> Result<Vec<Location>> {
        let mut paths = vec![self.user_file()?];
        paths.extend(self.project_file().map(|file| workspace.join(file)));
        paths.dedup_by(|one, other| resolved(one) == resolved(other));
        paths.iter().map(|path| Location::of(path, Some(self))).collect()
    }

    fn user_file(self) -> Result<PathBuf> {
        let home = places::home()?;
        let folder = |variable, usual: &str| {
            let named = env::var_os(variable).map(PathBuf::from);
            named.filter(|folder| folder.is_absolute()).unwrap_or_else(|| home.join(usual))
        };
        let settings = folder("XDG_CONFIG_HOME", ".config");
        let applications = match cfg!(target_os = "macos") {
            true => home.join("Library/Application Support"),
            false => settings.clone(),
        };
        Ok(match self {
            Self::ClaudeCode => folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
            Self::ClaudeDesktop => applications.join("Claude/claude_desktop_config.json"),
            Self::Cursor => home.join(".cursor/mcp.json"),
            Self::VsCode => applications.join("Code/User/mcp.json"),
            Self::Codex => folder("CODEX_HOME", ".codex").join("config.toml"),
            Self::Gemini => home.join(".gemini/settings.json"),
            Self::Windsurf => home.join(".codeium/windsurf/mcp_config.json"),
            Self::Zed => settings.join("zed/settings.json"),
        })
    }

    fn project_file(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode => Some(".mcp.json"),
            Self::Cursor => Some(".cursor/mcp.json"),
            Self::VsCode => Some(".vscode/mcp.json"),
            Self::Codex => Some(".codex/config.toml"),
            Self::Gemini => Some(".gemini/settings.json"),
            Self::Zed => Some(".zed/settings.json"),
            Self::ClaudeDesktop | Self::Windsurf => None,
        }
    }

    /// How an entry's `env` names one of the client's own variables, so that an unset one arrives
    /// empty and never as the placeholder itself.
    pub fn reference_to(self, variable: &str) -> Option<String> {
        match self {
            Self::ClaudeCode | Self::Gemini => Some(format!("${{{variable}:-}}")),
            Self::Cursor | Self::VsCode | Self::Windsurf => Some(format!("${{env:{variable}}}")),
            Self::ClaudeDesktop | Self::Codex | Self::Zed => None,
        }
    }

    /// Whether the client supports elicitation, and so can ask the user to confirm a call.
    pub fn has_elicitation(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Cursor | Self::VsCode | Self::Codex)
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

impl Location {
    /// Describes a config file. Its client is `client`, or else is inferred from the path.
    pub fn of(path: &Path, client: Option<Client>) -> Result<Self> {
        let path = std::path::absolute(path)?;
        for &known in Client::value_variants() {
            let client = client.or(Some(known));
            if resolved(&known.user_file()?) == resolved(&path) {
                return Ok(Self { path, client, project: None });
            }
            if let Some(file) = known.project_file().filter(|file| path.ends_with(file)) {
                let project = path.ancestors().nth(Path::new(file).iter().count()).map(resolved);
                return Ok(Self { path, client, project });
            }
        }
        Ok(Self { path, client, project: None })
    }
}
