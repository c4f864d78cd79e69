//! The clients whose configs are known: where each keeps them, and how it writes an entry.

use std::fmt;

use clap::ValueEnum;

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
    #[value(aliases = ["devin", "devin-desktop"])]
    Windsurf,
    Zed,
    #[value(name = "opencode")]
    OpenCode,
    #[value(alias = "copilot-cli")]
    Copilot,
}

/// What is known of a client.
///
/// In a path, `*` is any one name. A path of `own` starts at the home, or at one of [`FOLDERS`].
pub struct Facts {
    pub own: &'static [&'static str],
    pub in_project: &'static [&'static str],
    /// How an entry names the client's variable `V`, so that an unset one arrives empty.
    pub reference: Option<&'static str>,
    /// Whether it expands `$V` as well as `${V}`.
    pub has_bare_variables: bool,
    /// Whether it supports elicitation, and so can ask the user to confirm a call.
    pub has_elicitation: bool,
    /// Whether an entry's `timeout` counts seconds, and not milliseconds.
    pub counts_seconds: bool,
}

/// Where paths start: a name, the variable that moves it, and its usual place in the home.
pub const FOLDERS: [(&str, &str, &str); 8] = [
    ("$CONFIG", "XDG_CONFIG_HOME", ".config"),
    #[cfg(not(target_os = "macos"))]
    ("$APPS", "XDG_CONFIG_HOME", ".config"),
    #[cfg(target_os = "macos")]
    ("$APPS", "", "Library/Application Support"),
    ("$CLAUDE_HOME", "CLAUDE_CONFIG_DIR", ""),
    ("$CLAUDE", "CLAUDE_CONFIG_DIR", ".claude"),
    ("$CODEX", "CODEX_HOME", ".codex"),
    ("$COPILOT", "COPILOT_HOME", ".copilot"),
    ("$GEMINI_HOME", "GEMINI_CLI_HOME", ""),
    ("$OPENCODE_FILE", "OPENCODE_CONFIG", ".config/opencode/opencode.json"),
];

const PLAIN: Facts = Facts {
    own: &[],
    in_project: &[],
    reference: None,
    has_bare_variables: false,
    has_elicitation: false,
    counts_seconds: false,
};

impl Client {
    pub fn facts(self) -> Facts {
        match self {
            Self::ClaudeCode => Facts {
                own: &["$CLAUDE_HOME/.claude.json"],
                in_project: &[".mcp.json"],
                reference: Some("${V:-}"),
                has_elicitation: true,
                ..PLAIN
            },
            Self::ClaudeDesktop => {
                Facts { own: &["$APPS/Claude/claude_desktop_config.json"], ..PLAIN }
            }
            Self::Cursor => Facts {
                own: &[".cursor/mcp.json"],
                in_project: &[".cursor/mcp.json"],
                reference: Some("${env:V}"),
                has_elicitation: true,
                ..PLAIN
            },
            Self::VsCode => Facts {
                own: &[
                    "$APPS/Code/User/mcp.json",
                    "$APPS/Code/User/settings.json",
                    "$APPS/Code/User/profiles/*/mcp.json",
                    "$APPS/Code - Insiders/User/mcp.json",
                    "$APPS/Code - Insiders/User/profiles/*/mcp.json",
                    ".vscode-server/data/User/mcp.json",
                    ".vscode-server/data/User/profiles/*/mcp.json",
                    ".vscode-server/data/Machine/settings.json",
                    ".vscode-server-insiders/data/User/mcp.json",
                ],
                in_project: &[".vscode/mcp.json", ".vscode/settings.json"],
                reference: Some("${env:V}"),
                has_elicitation: true,
                ..PLAIN
            },
            Self::Codex => Facts {
                own: &["$CODEX/config.toml"],
                in_project: &[".codex/config.toml"],
                has_elicitation: true,
                ..PLAIN
            },
            Self::Gemini => Facts {
                own: &[
                    "$GEMINI_HOME/.gemini/settings.json",
                    "$GEMINI_HOME/.gemini/extensions/*/gemini-extension.json",
                ],
                in_project: &[
                    ".gemini/settings.json",
                    ".gemini/extensions/*/gemini-extension.json",
                ],
                reference: Some("${V:-}"),
                has_bare_variables: true,
                ..PLAIN
            },
            Self::Windsurf => Facts {
                own: &[
                    "$CONFIG/devin/mcp_config.json",
                    "$CONFIG/devin/config.json",
                    ".codeium/windsurf/mcp_config.json",
                ],
                in_project: &[
                    ".devin/mcp_config.json",
                    ".devin/mcp_config.local.json",
                    ".devin/config.json",
                    ".devin/config.local.json",
                ],
                reference: Some("${env:V}"),
                ..PLAIN
            },
            Self::Zed => Facts {
                own: &["$CONFIG/zed/settings.json"],
                in_project: &[".zed/settings.json"],
                counts_seconds: true,
                ..PLAIN
            },
            Self::OpenCode => Facts {
                own: &[
                    "$CONFIG/opencode/opencode.json",
                    "$CONFIG/opencode/opencode.jsonc",
                    "$CONFIG/opencode/config.json",
                    "$OPENCODE_FILE",
                ],
                in_project: &[
                    ".opencode/opencode.json",
                    ".opencode/opencode.jsonc",
                    "opencode.json",
                    "opencode.jsonc",
                ],
                reference: Some("{env:V}"),
                ..PLAIN
            },
            Self::Copilot => Facts {
                own: &["$COPILOT/mcp-config.json"],
                in_project: &[".github/mcp.json", ".mcp.json"],
                reference: Some("${V}"),
                has_bare_variables: true,
                ..PLAIN
            },
        }
    }

    /// How an entry's `env` names one of the client's own variables.
    pub fn reference_to(self, variable: &str) -> Option<String> {
        self.facts().reference.map(|form| form.replace('V', variable))
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
