//! Hints about what a server needs, which a user would otherwise learn only when it fails.

use crate::enforce::code;
use crate::policy::config::{Entry, Package};
use crate::policy::lock::Code;
use crate::policy::spec::Spec;
use crate::tools::catalog;

/// Packages by which servers start a browser.
const BROWSER_DRIVERS: [&str; 3] = ["playwright-core", "playwright", "puppeteer-core"];
const MOST_VARIABLES: usize = 12;

/// Adds to a new entry what its package is known to need. Gives a line for each addition.
pub fn complete(entry: &mut Entry) -> Vec<String> {
    let profile = entry.package.as_ref().and_then(|it| catalog::recognise(&it.to_string()));
    let added = profile.map(|profile| profile.complete(entry)).unwrap_or_default();
    // With no argument, this server takes its folders from its roots alone.
    let is_filesystem = |it: &Package| it.name == "@modelcontextprotocol/server-filesystem";
    entry.roots |= entry.package.as_ref().is_some_and(is_filesystem) && entry.args.is_empty();
    added
}

/// Hints about the server's code, as lines for the review.
pub fn on_code(spec: &Spec, code: &Code) -> Vec<String> {
    let (entry, mut lines) = (&spec.entry, Vec::new());
    let scripts = code.install_scripts().join(", ");
    if entry.build {
        lines.push(
            "install scripts or source builds ran, in a sandbox; no hash covers what they made"
                .to_owned(),
        );
    } else if !scripts.is_empty() {
        lines.push(format!(
            "the install scripts of {scripts} were not run; if the server needs them, \
             `--build` (build = true) runs them in a sandbox"
        ));
    }

    let mut words =
        entry.args.iter().chain(entry.env.iter().flat_map(|(name, value)| [name, value]));
    if BROWSER_DRIVERS.iter().any(|name| code.releases().contains_key(name))
        && !words.any(|word| word.to_lowercase().contains("sandbox"))
    {
        lines.push(
            "if it starts a browser, that must be headless, have `--no-sandbox`, and be in /usr or \
             a mount; it may also need `pids = 2048` and `tmp = \"1GiB\"`"
                .to_owned(),
        );
    }

    let is_new = spec.approval.is_none();
    let mut unset = if is_new { code::documented_variables(spec, code) } else { Vec::new() };
    unset.retain(|name| !entry.has_variable(name));
    let is_place = |name: &&String| ["_PATH", "_DIR", "_FILE"].iter().any(|it| name.ends_with(it));
    if let Some(place) = unset.iter().find(is_place) {
        lines.push(format!(
            "its code is read-only; if it keeps data at {place}, \
             set that to a path under ${{home}}, its private home"
        ));
    }
    if !unset.is_empty() {
        unset.truncate(MOST_VARIABLES);
        let names = unset.join(", ");
        lines
            .push(format!("it gets none of your variables; unset, of those it documents: {names}"));
    }
    lines
}
