//! Proposing what a package needs in order to start, from what its registry says. None of its code
//! runs.

use anyhow::{Context, Result};

use super::fetch::resolve_newest;
use super::resolve::Resolved;
use crate::base::places::Places;
use crate::policy::config::{Entry, Package};
use crate::policy::lock::Code;

/// The constraint for a server that was written for version 1 of the Python MCP SDK.
pub const OLD_SDK: &str = "mcp<2";

/// Sets the entry's package to today's exact release, with any `build` or constraint that it needs.
/// Gives a line for each of those. A release that is exact already is not looked up.
pub fn fit_package(places: &Places, entry: &mut Entry, written: &str) -> Result<Vec<String>> {
    entry.package = written.parse().ok();
    if entry.package.is_some() {
        return Ok(Vec::new());
    }
    let Resolved { code, is_whole, needs_native_build, names_new_sdk } =
        resolve_newest(places, entry, written)?;
    let package: &Package = code.package().context("no package was resolved")?;
    entry.package = Some(package.clone());

    let mut lines = Vec::new();
    if has_new_sdk(&code) && !names_new_sdk {
        let mut older = entry.clone();
        older.constraints.push(OLD_SDK.to_owned());
        // This fails if the package asks for the new SDK.
        if resolve_newest(places, &older, &package.to_string()).is_ok() {
            *entry = older;
            lines.push(format!(
                "it was written for version 1 of the MCP SDK, so it gets `{OLD_SDK}`"
            ));
        }
    }
    if !is_whole || needs_native_build {
        entry.build = true;
        let cause = if is_whole { "a native module" } else { "a release that has no wheel" };
        lines.push(format!("it needs {cause}, so `build = true` builds that, in a sandbox"));
    }
    Ok(lines)
}

fn has_new_sdk(code: &Code) -> bool {
    let Code::Pypi { tree, .. } = code else { return false };
    tree.iter().any(|it| {
        it.name == "mcp" && !it.version.starts_with("1.") && !it.version.starts_with("0.")
    })
}
