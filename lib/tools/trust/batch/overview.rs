//! Servers at a glance, with a row for each.

use std::env;

use crate::base::layout;
use crate::base::text::{clip, count, joined, one_line};
use crate::mcp::manifest::Kind;
use crate::policy::config::{Access, Effect, OnUnlisted, Source, Transport};
use crate::policy::spec::Spec;
use crate::tools::trust::proposal::Proposal;
use crate::tools::trust::tools;

/// Wide enough for the reference servers' packages. A longer source shifts only its own row.
const SOURCE_WIDTH: usize = 56;

/// A row for each server, with all that it may reach. Nothing in it is cut short.
pub fn of_grants<'a>(specs: impl IntoIterator<Item = &'a Spec>) -> String {
    let heading = ["NAME", "SOURCE", "MAY REACH"].map(String::from);
    let rows = specs.into_iter().map(|spec| [spec.name().to_string(), source(spec), reach(spec)]);
    let rows: Vec<_> = [heading].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(move |row| row[column].chars().count());
    let names = width(0).max().unwrap_or(0);
    let sources = width(1).max().unwrap_or(0).min(SOURCE_WIDTH);
    let row = |[name, source, reach]: &[String; 3]| {
        layout::hanging(&format!("  {name:names$}  {source:sources$}  "), &one_line(reach))
    };
    rows.iter().map(row).collect()
}

fn source(spec: &Spec) -> String {
    let source = match spec.entry.source() {
        Source::Image(image) => image.name.clone(),
        other => other.to_string(),
    };
    one_line(&source).into_owned()
}

fn reach(Spec { entry, places, .. }: &Spec) -> String {
    if entry.transport() == Transport::HostProcess {
        return "everything: UNCONFINED".to_owned();
    }
    let is_here = env::current_dir().is_ok_and(|it| it == places.workspace);
    let inside = entry.mounts.iter().map(|mount| match (is_here, mount.path.as_str()) {
        (true, ".") => ("the workspace".to_owned(), mount.access),
        (true, path) => (path.to_owned(), mount.access),
        (false, path) => (places.workspace.join(path).display().to_string(), mount.access),
    });
    let outside = entry.host_mounts.iter().map(|mount| (mount.path.clone(), mount.access));
    let folders = inside.chain(outside).map(|(path, access)| match access {
        Access::Read => format!("reads {path}"),
        Access::Write => format!("WRITES {path}"),
    });
    let mut parts: Vec<_> = folders.collect();
    parts.extend(entry.url.as_ref().map(|_| format!("runs at {}", entry.destination())));
    parts.extend(entry.network.is_public().then(|| "ANY public host".to_owned()));
    parts.extend(Some(joined(entry.network.listed(), ", ")).filter(|hosts| !hosts.is_empty()));
    parts.extend(entry.credential_uses().iter().map(|used| format!("the key {}", used.name)));
    match (parts.join("; "), entry.on_unlisted == OnUnlisted::Ask) {
        (listed, false) if listed.is_empty() => "nothing".to_owned(),
        (listed, true) if listed.is_empty() => "nothing without asking you".to_owned(),
        (listed, false) => listed,
        (listed, true) => listed + "; asks you for more",
    }
}

/// A row for each server, with the number of its tools in each state and the start of their names.
pub fn of_tools(proposals: &[Proposal]) -> String {
    let row = |Proposal { spec, live, .. }: &Proposal| {
        let names: Vec<_> = live.manifest.items(Kind::Tool).map(|(name, _)| name).collect();
        let effects = || names.iter().map(|name| tools::effect_of(&spec.entry.tools, name));
        let read = effects().filter(|it| *it == Some(Effect::Read)).count();
        let off = effects().filter(Option::is_none).count();
        let mut offers =
            Vec::from_iter(live.manifest.instructions.as_ref().map(|_| "instructions".into()));
        for (kind, noun) in [(Kind::Prompt, "prompt"), (Kind::Template, "template")] {
            let number = live.manifest.items(kind).count();
            offers.extend((number > 0).then(|| count(number, noun)));
        }
        offers.push(names.join(", "));
        let offers = clip(&one_line(&offers.join("; ")), 56).into_owned();
        let [read, confirmed, off] = [read, names.len() - read - off, off].map(|it| it.to_string());
        [spec.name().to_string(), read, confirmed, off, offers]
    };
    layout::table("  ", ["NAME", "READ", "CONFIRMED", "OFF", "OFFERS"], proposals.iter().map(row))
}
