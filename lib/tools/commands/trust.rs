//! `mcp-trust`.

use std::fmt::Display;

use anyhow::{Context, Result};
use serde_json::{Value, json};

pub use crate::policy::config::Role;
pub use crate::tools::trust::add::AddArgs;
pub use crate::tools::trust::decision::ApprovalArgs;
pub use crate::tools::trust::set::SetupArgs;
pub use crate::tools::trust::tools::ToolArgs;

use crate::base::cli::{Exit, Format, output};
use crate::base::places::Places;
use crate::base::text::joined;
use crate::enforce::approval::{self, Standing};
use crate::enforce::consent;
use crate::mcp::manifest::Kind;
use crate::policy::config::{Config, Entry};
use crate::policy::flags::{FormatArgs, PlaceArgs};
use crate::policy::spec::Catalog;
use crate::policy::workspaces;
use crate::tools::catalog;
use crate::tools::colour;
use crate::tools::doctor::Findings;
use crate::tools::trust::decision::Outcome;
use crate::tools::trust::list::Listing;
use crate::tools::trust::proposal::Proposal;
use crate::tools::trust::review::{self, Detail, Review};
use crate::tools::trust::reviewed::Reviewed;
use crate::tools::trust::{add, amend, dialog, remove, set, update};

/// The flags that every subcommand takes, resolved.
pub struct Trust {
    pub(super) places: Places,
    pub(super) format: Format,
}

impl Trust {
    pub fn new(places: &PlaceArgs, format: &FormatArgs) -> Result<Self> {
        colour::enable();
        Ok(Self { places: places.find()?, format: format.choose() })
    }

    pub fn add(&self, args: &AddArgs) -> Result<Exit> {
        let outcome = add::add(&self.places, args)?;
        let command = format!("mcp-trust approve {} --yes", self.places.in_a_command(args.name()));
        self.conclude(&outcome, &format!("Its entry is written, and `{command}`"))
    }

    pub fn search_catalog(&self, words: &[String]) -> Result<Exit> {
        let found = catalog::Listing::search(catalog::all(), words)?;
        output::report(self.format, &found).map(|()| Exit::yes_if(!found.is_empty()))
    }

    pub fn review(&self, name: &str, items: Vec<String>, full: bool, yes: bool) -> Result<Exit> {
        let spec = self.catalog()?.spec(name)?;
        if !yes {
            dialog::confirm_start(&spec, false)?;
        }
        let proposal = Proposal::of_config(spec)?;
        let detail = match (full, items.is_empty()) {
            (true, _) => Detail::Full,
            (false, true) => Detail::Summary,
            (false, false) => Detail::Of(items),
        };
        let review = Review::of(&proposal, &detail)?;
        proposal.note_as_reviewed()?;
        output::report(self.format, &review).map(|()| Exit::Yes)
    }

    pub fn update(&self, name: &str, version: Option<&str>, args: &ApprovalArgs) -> Result<Exit> {
        let mut spec = self.catalog()?.spec(name)?;
        let written = spec.entry.clone();
        if !args.yes {
            dialog::confirm_start(&spec, true)?;
        } else if matches!(approval::standing(&spec, None)?, Standing::Approved) {
            // Agreeing to an update is not consent to what someone else has put in the lock.
            consent::require(&spec).with_context(|| format!("{name} is not updated"))?;
        }
        let how = update::aim(&mut spec, version)?;
        if args.yes {
            Reviewed::of(&spec, Some(&written)).check_grants()?;
        }
        let mut proposal = Proposal::read(spec, Some(written), how)?;
        if args.tools.is_empty() && args.expect.is_none() && update::is_current(&proposal)? {
            let source = proposal.spec.entry.source().to_string();
            let review = Review::of(&proposal, &Detail::Summary)?;
            let text = format!("{name} is up to date, at {source}.");
            return self.print(text, &json!({"approved": true, "review": review}));
        }
        self.conclude(&proposal.decide(args)?, "The old version is still in use, and --yes")
    }

    pub fn tool(&self, name: &str, args: &ToolArgs, yes: bool) -> Result<Exit> {
        let spec = match args.is_empty() {
            true => self.catalog()?.spec(name)?,
            false => amend::set_tools(&self.places, name, args, yes)?,
        };
        let (manifest, tools) = (amend::approved_manifest(&spec)?, &spec.entry.tools);
        let lines = review::lines_of(&manifest, Kind::Tool, tools);
        self.print(review::tool_table(&manifest, tools), &json!(lines))
    }

    pub fn allow(
        &self,
        name: &str,
        hosts: &[String],
        keys: &[String],
        from_log: bool,
        yes: bool,
    ) -> Result<Exit> {
        let mut rules = hosts.iter().map(|host| host.parse()).collect::<Result<Vec<_>>>()?;
        if from_log {
            rules.extend(amend::refused_hosts(&self.places, name)?);
        }
        let added = amend::allow(&self.places, name, rules, keys, yes)?;
        let text = match &added[..] {
            [] if from_log => format!(
                "There is no new host to allow for {name}. A refused port of this machine may not be \
                 logged; `mcp-trust allow {} localhost:PORT` allows one.",
                self.places.in_a_command(name)
            ),
            [] => format!("There is no new host to allow for {name}."),
            hosts => format!("{name} may now reach {}.", joined(hosts, ", ")),
        };
        self.print(text, &json!({"server": name, "added": added}))
    }

    pub fn allow_real_keys(&self, name: &str, keys: &[String], yes: bool) -> Result<Exit> {
        amend::give_real_keys(&self.places, name, keys, yes)?;
        let text = format!("{name} now holds {} itself.", keys.join(", "));
        self.print(text, &json!({"server": name, "added": keys}))
    }

    pub fn allow_mounts(&self, name: &str, mounts: &[String], yes: bool) -> Result<Exit> {
        let mounts = mounts.iter().map(|mount| mount.parse()).collect::<Result<Vec<_>>>()?;
        let added = amend::allow_mounts(&self.places, name, &mounts, yes)?;
        let text = match &added[..] {
            [] => format!("There is no new folder to allow for {name}."),
            folders => format!("{name} now has {}.", joined(folders, ", ")),
        };
        self.print(text, &json!({"server": name, "added": added}))
    }

    pub fn set(&self, name: &str, setup: &SetupArgs, variables: &[String]) -> Result<Exit> {
        let (old, new) = set::set(&self.places, name, setup, variables)?;
        let changed = new.entry != old.entry;
        let state = match (changed, new.grants() == old.grants()) {
            (false, _) => "already says that".to_owned(),
            (true, true) => "is changed, and needs no new approval".to_owned(),
            (true, false) => {
                format!("is changed; `mcp-trust approve {}` puts it to use", new.in_a_command())
            }
        };
        let text = format!("The entry of {name} {state}.");
        self.print(text, &json!({"server": name, "changed": changed}))
    }

    pub fn list(&self) -> Result<Exit> {
        output::report(self.format, &Listing::of(&self.catalog()?)?).map(|()| Exit::Yes)
    }

    pub fn doctor(&self) -> Result<Exit> {
        let findings = Findings::gather(&self.places);
        output::report(self.format, &findings)?;
        Ok(Exit::yes_if(!findings.has_problem()))
    }

    /// Prints the servers that a session would offer. This is only a filter: the guards enforce the
    /// same rules.
    pub fn names(&self, names: &[String], role: Role) -> Result<Exit> {
        let config = Config::load(&self.places.config)?;
        for name in names {
            config.server(name).with_context(|| self.places.config.display().to_string())?;
        }
        let is_offered = |entry: &Entry| {
            !entry.disabled
                && role >= entry.min_role()
                && workspaces::is_offered(entry, &self.places)
        };
        let wanted = config.servers.iter().filter(|entry| match names {
            [] => is_offered(entry),
            names => names.iter().any(|name| name == entry.name.as_str()),
        });
        let wanted: Vec<_> = wanted.map(|entry| entry.name.as_str()).collect();
        match self.format {
            Format::Text => wanted.iter().try_for_each(output::print_text)?,
            Format::Json => output::print_json(&wanted)?,
        }
        Ok(Exit::Yes)
    }

    pub fn show(&self, names: &[String]) -> Result<Exit> {
        let catalog = self.catalog()?;
        for name in names {
            let spec = catalog.spec(name)?;
            output::print_json_text(match self.format {
                Format::Json => serde_json::to_string(&spec)?,
                Format::Text => serde_json::to_string_pretty(&spec)?,
            })?;
        }
        Ok(Exit::Yes)
    }

    pub fn remove(&self, name: &str, purge: bool) -> Result<Exit> {
        remove::remove(&self.places, name, purge)?;
        let kept = if purge { "Any credentials" } else { "Its private home and any credentials" };
        let text =
            format!("Removed {name}. {kept} are kept; `mcp-sweep --packages` frees its code.");
        self.print(text, &json!({"server": name, "removed": true, "purged": purge}))
    }

    pub(super) fn catalog(&self) -> Result<Catalog> {
        Catalog::open(self.places.clone())
    }

    pub(super) fn conclude(&self, outcome: &Outcome, way_on: &str) -> Result<Exit> {
        output::report(self.format, outcome)?;
        if outcome.approved {
            self.places.mark_changed()?;
        } else {
            output::say(format_args!(
                "not approved, with no terminal to ask. {way_on} approves this."
            ));
        }
        Ok(Exit::yes_if(outcome.approved))
    }

    /// Reports a success.
    pub(super) fn print(&self, text: impl Display, json: &Value) -> Result<Exit> {
        match self.format {
            Format::Text => output::print_text(text)?,
            Format::Json => output::print_json(json)?,
        }
        Ok(Exit::Yes)
    }
}
