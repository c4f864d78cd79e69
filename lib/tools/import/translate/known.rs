//! What well-known servers need but their entries do not say. It is proposed, and still needs
//! approval.

use crate::policy::config::Package;
use crate::tools::import::foreign::Variables;

#[derive(Clone, Copy, Default)]
pub struct ServerHints {
    /// Whether its job is to change the paths that it is given.
    pub writes: bool,
    /// Whether it has nothing to work on unless it is given a path.
    pub needs_a_path: bool,
    /// Whether its job is to reach any public host.
    pub fetches: bool,
    pub hosts: &'static [&'static str],
    /// A variable whose key it sends in `Authorization` alone, so that a stand-in serves.
    pub stand_in: &'static str,
    /// A variable that it reads in place of `--api-key`.
    api_key: &'static str,
}

impl ServerHints {
    /// Looks up the hints for a package or an image.
    pub fn of(source: Option<&str>) -> Self {
        let source = source.unwrap_or_default();
        let name = match Package::split(source) {
            Ok((_, name, _)) => name,
            Err(_) => source.split([':', '@']).next().unwrap_or_default(),
        };
        let reaching = |hosts| Self { hosts, ..Self::default() };
        match name.trim_start_matches("@modelcontextprotocol/") {
            "server-filesystem" | "mcp-server-git" | "mcp-server-sqlite" => {
                Self { writes: true, needs_a_path: true, ..Self::default() }
            }
            "server-memory" => Self { writes: true, ..Self::default() },
            "mcp-server-fetch" | "mcp/fetch" => Self { fetches: true, ..Self::default() },
            "@notionhq/notion-mcp-server" | "mcp/notion" => {
                Self { stand_in: "NOTION_TOKEN", ..reaching(&["api.notion.com"]) }
            }
            "server-github" | "ghcr.io/github/github-mcp-server" => {
                Self { stand_in: "GITHUB_PERSONAL_ACCESS_TOKEN", ..reaching(&["api.github.com"]) }
            }
            "@upstash/context7-mcp" => {
                Self { api_key: "CONTEXT7_API_KEY", ..reaching(&["context7.com"]) }
            }
            "tavily-mcp" => reaching(&["api.tavily.com"]),
            "server-slack" => reaching(&["slack.com"]),
            "server-brave-search" | "@brave/brave-search-mcp-server" => {
                reaching(&["api.search.brave.com"])
            }
            _ => Self::default(),
        }
    }

    pub fn move_key_to_variable(self, args: &mut Vec<String>, env: &mut Variables) {
        let flag = args.iter().position(|word| word == "--api-key");
        if let Some(at) = flag.filter(|at| !self.api_key.is_empty() && at + 1 < args.len()) {
            env.insert(self.api_key.to_owned(), args.remove(at + 1));
            args.remove(at);
        }
    }
}
