//! What a PyPI release's own wheel says about the Python and the MCP SDK that it was written for.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::pypi::recorded_files;
use super::tool;
use super::uv::Uv;
use crate::base::{files, input_limits};
use crate::policy::config::Package;

const NEW_SDK_SIGNS: [&str; 3] =
    ["mcp.server.mcpserver", "mcp.server import MCPServer", "on_list_tools="];

#[derive(Default)]
pub struct Release {
    /// Its `Requires-Python`, if that has an upper bound, which uv ignores.
    pub pythons: Option<String>,
    /// Whether its code uses what came with version 2 of the SDK.
    pub names_new_sdk: bool,
}

impl Release {
    /// Unpacks the wheel, and runs none of it. uv keeps the download for the install.
    pub fn read(uv: &Uv, package: &Package) -> Result<Self> {
        let folder = tempfile::tempdir_in(uv.scratch)?;
        let request = format!("{}=={}", package.name, package.version);
        tool::run(uv.install(folder.path())?.args(["--no-deps", "--", &request]))?;
        let mut release = Self::default();
        for file in recorded_files(package, folder.path())? {
            if file.extension().is_some_and(|end| end == "py") {
                let code = text_of(&folder.path().join(file));
                release.names_new_sdk |= NEW_SDK_SIGNS.iter().any(|sign| code.contains(sign));
            }
        }
        for child in fs::read_dir(folder.path())? {
            let about = text_of(&child?.path().join("METADATA"));
            let range = about.lines().find_map(|line| line.strip_prefix("Requires-Python:"));
            let bounded = range.filter(|it| ["<", "~=", "=="].iter().any(|sign| it.contains(sign)));
            release.pythons = bounded.map(|it| it.replace(' ', "")).or(release.pythons);
        }
        Ok(release)
    }
}

/// A file that cannot be read says nothing.
fn text_of(file: &Path) -> String {
    files::read_text(file, input_limits::CONFIG_BYTES).ok().flatten().unwrap_or_default()
}
