//! The revisions of MCP, and what a server can offer under them.

use serde::{Deserialize, Serialize};

use crate::base::json::{Object, ObjectWriter};

/// Our name and version, for servers and clients. It never varies, so that a manifest cannot depend
/// on it.
pub const IDENTITY: &str = r#"{"name":"mcp-confine","version":"1"}"#;

/// Keys of `_meta`: those of the modern era, then our own.
pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

    /// Marks everything that a server wrote.
    pub const ORIGIN: &str = "mcp-confine/origin";
    /// Marks a result that the guard wrote instead, with the check that refused the call, or
    /// `failed`.
    pub const REFUSAL: &str = "mcp-confine/refusal";
}

/// The supported revisions, oldest first. The first four are the legacy era, which opens with
/// `initialize`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Revision {
    #[serde(rename = "2024-11-05")]
    November2024,
    #[serde(rename = "2025-03-26")]
    March2025,
    #[serde(rename = "2025-06-18")]
    June2025,
    #[serde(rename = "2025-11-25")]
    November2025,
    #[serde(rename = "2026-07-28")]
    July2026,
}

impl Revision {
    pub const ALL: [Self; 5] =
        [Self::November2024, Self::March2025, Self::June2025, Self::November2025, Self::July2026];
    pub const NEWEST_LEGACY: Self = Self::November2025;
    pub const MODERN: Self = Self::July2026;

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|revision| revision.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::November2024 => "2024-11-05",
            Self::March2025 => "2025-03-26",
            Self::June2025 => "2025-06-18",
            Self::November2025 => "2025-11-25",
            Self::July2026 => "2026-07-28",
        }
    }

    pub fn is_modern(self) -> bool {
        self >= Self::MODERN
    }
}

/// The capabilities that a guard passes on. They hold no text of the server's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Features {
    pub tools: bool,
    pub prompts: bool,
    pub resources: bool,
    pub subscribe: bool,
    pub completions: bool,
    pub logging: bool,
}

impl Features {
    pub fn of(capabilities: &Object) -> Self {
        let has = |name| capabilities.get(name).is_some();
        let resources = capabilities.object("resources").unwrap_or_default();
        Self {
            tools: has("tools"),
            prompts: has("prompts"),
            resources: has("resources"),
            subscribe: resources.get("subscribe") == Some("true"),
            completions: has("completions"),
            logging: has("logging"),
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            tools: self.tools || other.tools,
            prompts: self.prompts || other.prompts,
            resources: self.resources || other.resources,
            subscribe: self.subscribe || other.subscribe,
            completions: self.completions || other.completions,
            logging: self.logging || other.logging,
        }
    }

    /// The capabilities announced to a client. Every list can change, since a server can be
    /// withheld at any time.
    pub fn capabilities(self) -> String {
        let changing = r#"{"listChanged":true}"#;
        let resources = format!(r#"{{"listChanged":true,"subscribe":{}}}"#, self.subscribe);
        ObjectWriter::new()
            .json("tools", changing)
            .optional("prompts", self.prompts.then_some(changing))
            .optional("resources", self.resources.then_some(&resources))
            .optional("completions", self.completions.then_some("{}"))
            .optional("logging", self.logging.then_some("{}"))
            .finish()
    }
}
