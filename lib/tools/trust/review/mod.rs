//! The review: grants first, then what changed since approval, or else a line per item.

mod dependencies;
mod grants;
mod items;
mod rewording;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Result;
use serde::Serialize;

use dependencies::Dependencies;
pub use grants::Granted;
pub use items::{ItemLine, details, lines_of, notes_on, outline, table, tool_table};

use super::hints;
use super::proposal::Proposal;
use crate::base::json::Json;
use crate::base::{layout, text};
use crate::enforce::approval::Drift;
use crate::enforce::code::{self, Depth, Integrity};
use crate::mcp::manifest::{Diff, Kind, Manifest};
use crate::policy::config::Name;
use crate::policy::lock::{self, Approval, Code};
use crate::policy::workspaces;

const INSTRUCTION_LINES: usize = 12;

pub enum Detail {
    Summary,
    /// The summary, and then every item in full.
    Full,
    /// Only the items that match, in full.
    Of(Vec<String>),
}

#[derive(Serialize)]
pub struct Review {
    server: Name,
    /// `new`, `changed` or `approved`.
    state: &'static str,
    /// The manifest's hash.
    hash: String,
    #[serde(flatten)]
    granted: Granted,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Changes>,
    instructions: Option<String>,
    tools: Vec<ItemLine>,
    prompts: Vec<ItemLine>,
    templates: Vec<ItemLine>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    details: BTreeMap<String, Json>,
    #[serde(skip)]
    only_details: bool,
}

#[derive(Serialize)]
struct Changes {
    dependencies: Dependencies,
    #[serde(flatten)]
    drift: Drift,
}

impl Review {
    pub fn of(proposal: &Proposal, detail: &Detail) -> Result<Self> {
        let (spec, manifest) = (&proposal.spec, &proposal.live.manifest);
        let changes =
            spec.approval.as_ref().map(|old| Changes::since(old, proposal)).transpose()?;
        let changes = changes.filter(|it| !it.drift.is_empty() || !it.dependencies.is_empty());
        let mut granted = Granted::of(spec);
        describe_code(&mut granted, proposal)?;
        if spec.approval.is_some() && !workspaces::is_approved(spec).unwrap_or(false) {
            let folder = spec.places.workspace.display();
            granted.warnings.push(format!("it is not yet approved for the workspace {folder}"));
        }
        if spec.has_approval_of_format_1() {
            granted.warnings.push(lock::NOT_YET_PINNED.to_owned());
        }
        let unknown = spec.entry.tools.keys().filter(|it| manifest.item(Kind::Tool, it).is_none());
        let names = text::joined(unknown.map(|name| text::excerpt(name)), ", ");
        if !names.is_empty() {
            granted.warnings.push(format!("the entry names tools that it does not list: {names}"));
        }
        let patterns = match detail {
            Detail::Summary => &[][..],
            Detail::Full => &["*".to_owned()],
            Detail::Of(patterns) => patterns,
        };
        Ok(Self {
            server: spec.name().clone(),
            state: match (&spec.approval, &changes) {
                (None, _) => "new",
                (_, Some(_)) => "changed",
                (_, None) => "approved",
            },
            hash: manifest.hash(),
            granted,
            changes,
            instructions: manifest.instructions.clone(),
            tools: lines_of(manifest, Kind::Tool, &spec.entry.tools),
            prompts: lines_of(manifest, Kind::Prompt, &spec.entry.tools),
            templates: lines_of(manifest, Kind::Template, &spec.entry.tools),
            details: details(manifest, patterns)?.into_iter().collect(),
            only_details: matches!(detail, Detail::Of(_)),
        })
    }

    /// Leaves out the grants and warnings that the user has just read.
    pub fn without(mut self, shown: Option<&Granted>) -> Self {
        shown.inspect(|shown| self.granted.remove(shown));
        self
    }

    fn write_summary(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let state = match self.state {
            "new" => "new",
            "changed" => "changed since approval",
            _ => "as approved",
        };
        write!(f, "{} ({state})\n{}", self.server, self.granted)?;
        if let Some(changes) = &self.changes {
            changes.write(f, !self.details.is_empty())?;
        }
        // After a diff, only what is new or has a note gets a line.
        let diff = self.changes.as_ref().map(|changes| &changes.drift.manifest);
        let changed = diff.map(Diff::items);
        let added = diff.iter().flat_map(|diff| &diff.0);
        let added = added.filter(|change| change.path.is_empty() && change.old.is_none());
        let added: BTreeSet<_> = added.flat_map(|change| &change.items).collect();
        let is_news = |label: String, has_notes: bool| {
            added.contains(&label)
                || changed.as_ref().is_none_or(|it| has_notes && it.contains(&*label))
        };
        if let Some(text) =
            self.instructions.as_ref().filter(|_| is_news("instructions".into(), true))
        {
            write_instructions(f, text)?;
        }
        for (kind, noun, lines) in [
            (Kind::Tool, "tool", &self.tools),
            (Kind::Prompt, "prompt", &self.prompts),
            (Kind::Template, "resource template", &self.templates),
        ] {
            let shown: Vec<_> = lines
                .iter()
                .filter(|it| is_news(kind.label(&it.name), !it.notes.is_empty()))
                .collect();
            if !shown.is_empty() {
                let which = if changed.is_some() { " new or changed" } else { "" };
                let caveat = "; CLAIMS is the server's word, which nothing checks";
                let caveat = if kind == Kind::Tool { caveat } else { "" };
                let count = text::count(shown.len(), noun);
                write!(f, "\n{count}{which}{caveat}\n{}", table(&shown))?;
            }
        }
        writeln!(f, "\nManifest {}", self.hash)?;
        if self.details.is_empty() {
            writeln!(f, "The model reads more than these lines; --full shows all of it.")?;
        }
        Ok(())
    }
}

fn write_instructions(f: &mut fmt::Formatter, text: &str) -> fmt::Result {
    writeln!(f, "\nIts instructions to the model")?;
    let quoted = items::quoted("  ", text);
    quoted.lines().take(INSTRUCTION_LINES).try_for_each(|line| writeln!(f, "{line}"))?;
    if let more @ 1.. = quoted.lines().count().saturating_sub(INSTRUCTION_LINES) {
        writeln!(f, "  and {}", text::count(more, "more line"))?;
    }
    let notes = items::notes_on(&Json::String(text.to_owned()));
    notes.iter().try_for_each(|note| f.write_str(&layout::hanging("  ! ", note)))
}

fn describe_code(granted: &mut Granted, proposal: &Proposal) -> Result<()> {
    let coverage = code::coverage(&proposal.spec)?;
    let pinned = match &proposal.code {
        Code::Image { .. } => "the image, by its digest".to_owned(),
        Code::Folder { .. } => {
            "the folder, less .git and __pycache__; not its interpreter".to_owned()
        }
        Code::Program { .. } => "each file below, but not what it loads".to_owned(),
        Code::Remote => "no code, since someone else runs it; only the manifest".to_owned(),
        packages => {
            format!("{}, each by its hash", text::count(packages.releases().len(), "package"))
        }
    };
    granted.add("Pinned", pinned);
    coverage.files.into_iter().for_each(|file| granted.add("Pinned", file));
    coverage.gaps.into_iter().for_each(|gap| granted.add("Pinned", format!("NOT {gap}")));
    granted.warnings.extend(hints::on_code(&proposal.spec, &proposal.code));
    Ok(())
}

impl Changes {
    fn write(&self, f: &mut fmt::Formatter, in_full: bool) -> fmt::Result {
        let Self { dependencies, drift } = self;
        let mut rest = Drift { manifest: Diff::default(), ..drift.clone() };
        // The list of dependencies already shows this change.
        rest.grants.0.retain(|change| change.path != "package" || dependencies.is_empty());
        let manifest = match in_full {
            true => drift.manifest.to_string(),
            false => rewording::shorten(&drift.manifest),
        };
        write!(f, "\nChanges\n{dependencies}{rest}{manifest}")
    }

    fn since(old: &Approval, proposal: &Proposal) -> Result<Self> {
        let dependencies = Dependencies::between(&old.code, &proposal.code);
        let mut code = Vec::new();
        if old.code != proposal.code && dependencies.is_empty() {
            let otherwise = match old.code.package() {
                None => "the lock does not yet pin every code file that the entry names",
                Some(_) => "its packages are the same, and are arranged in another way",
            };
            code = match code::check(&proposal.spec, &old.code, Depth::Cached)? {
                Integrity::Differs(lines) => lines,
                _ => vec![otherwise.to_owned()],
            };
        }
        // Treat a damaged pin as empty, so that approving can repair it.
        let approved = Manifest::from_pin(&old.manifest).unwrap_or_default();
        let drift = Drift {
            code,
            grants: proposal.spec.grants().beyond(&old.grants)?,
            manifest: Diff::of_manifests(&approved, &proposal.live.manifest),
        };
        Ok(Self { dependencies, drift })
    }
}

impl fmt::Display for Review {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.only_details {
            self.write_summary(f)?;
        }
        self.details.iter().try_for_each(|(label, item)| write!(f, "\n{}", outline(label, item)))
    }
}
