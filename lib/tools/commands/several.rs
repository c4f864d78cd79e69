//! The subcommands of `mcp-trust` that go through several servers. One failure does not stop the
//! others, and the worst sets the exit status.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::trust::Trust;
use crate::base::cli::{Exit, Format, Refusal, output};
use crate::enforce::approval;
use crate::enforce::code::{self, Depth, Integrity, Pull};
use crate::policy::lock::Approval;
use crate::policy::spec::{Catalog, Spec};
use crate::tools::trust::decision::ApprovalArgs;
use crate::tools::trust::join::join;
use crate::tools::trust::list::Listing;
use crate::tools::trust::outdated::{State, Versions};
use crate::tools::trust::proposal::{self, Proposal};
use crate::tools::trust::reviewed::Reviewed;
use crate::tools::trust::{batch, dialog};

impl Trust {
    pub fn approve(&self, names: &[String], args: &ApprovalArgs) -> Result<Exit> {
        let (catalog, mut seen) = (self.catalog()?, BTreeSet::new());
        let names: Vec<_> =
            names.iter().map(String::as_str).filter(|it| seen.insert(*it)).collect();
        let mut specs = names.iter().map(|name| catalog.spec(name)).collect::<Result<Vec<_>>>()?;
        if !args.yes && !dialog::is_possible() {
            let (verb, name) = if let [name] = names[..] { ("is", name) } else { ("are", "NAME") };
            let name = self.places.in_a_command(name);
            bail!(Refusal(format!(
                "{} {verb} not approved, since there is no terminal to ask; \
                 read `mcp-trust review {name}`, then add --yes",
                names.join(", ")
            )));
        }
        if specs.len() == 1 {
            return self.approve_one(specs.remove(0), args);
        }
        ensure!(args.expect.is_none(), "--expect is the hash of one manifest; name one server");
        if !args.yes {
            let (approved, exit) = batch::review(specs, args);
            if self.format == Format::Json {
                approved.iter().try_for_each(output::print_json)?;
            }
            return Ok(exit.max(Exit::yes_if(approved.len() == names.len())));
        }
        let mut exit = Exit::Yes;
        for (name, spec) in names.iter().zip(specs) {
            exit.attempt(name, self.approve_one(spec, args));
        }
        Ok(exit)
    }

    fn approve_one(&self, spec: Spec, args: &ApprovalArgs) -> Result<Exit> {
        if args.yes {
            Reviewed::of(&spec, None).check_grants()?;
        } else {
            dialog::confirm_start(&spec, false)?;
        }
        self.conclude(&Proposal::of_config(spec)?.decide(args)?, "--yes")
    }

    pub fn pull(&self, names: &[String]) -> Result<Exit> {
        let mut exit = Exit::Yes;
        for spec in &self.catalog()?.named_or_enabled(names)? {
            exit.attempt(spec.name().as_str(), self.pull_one(spec));
        }
        Ok(exit)
    }

    fn pull_one(&self, spec: &Spec) -> Result<Exit> {
        let (name, source) = (spec.name(), spec.entry.source().to_string());
        proposal::pull(spec, Pull::ForThisShell)?;
        self.places.mark_changed()?;
        let check = |it: &Approval| code::check(spec, &it.code, Depth::Cached);
        let is_locked = spec.approval.as_ref().map(check).transpose()? == Some(Integrity::Same);
        let standing = match is_locked {
            true => "as the lock has it".to_owned(),
            false => format!("and is not approved; {}", approval::advice(spec)),
        };
        self.print(
            format_args!("{name}: {source} is ready, {standing}"),
            &json!({"server": name, "source": source, "locked": is_locked}),
        )
    }

    pub fn join(&self, names: &[String], yes: bool) -> Result<Exit> {
        let catalog = Catalog::open(self.places.of_nearest_project()?)?;
        let (specs, config) = (catalog.named_or_enabled(names)?, catalog.places.config.display());
        ensure!(!specs.is_empty(), "{config} has no server");
        let mut exit = Exit::Yes;
        for spec in &specs {
            exit.attempt(spec.name().as_str(), join(spec, yes));
        }
        catalog.places.mark_changed()?;
        output::report(self.format, &Listing::of(&catalog)?).map(|()| exit)
    }

    pub fn outdated(&self, names: &[String]) -> Result<Exit> {
        let versions = self.versions(names)?;
        output::report(self.format, &versions).map(|()| versions.exit())
    }

    pub fn update_all(&self, args: &ApprovalArgs) -> Result<Exit> {
        let (versions, mut exit) = (self.versions(&[])?, Exit::Yes);
        for row in &versions.0 {
            let name = row.name.as_str();
            row.reason.iter().for_each(|why| output::say(format_args!("{name}: {why}")));
            if row.state == State::CouldNotTell {
                exit = Exit::CouldNotTell;
            } else if let Some(version) = &row.newer {
                let updated = exit.attempt(name, self.update(name, Some(version), args));
                exit = exit.max(updated.unwrap_or(Exit::No));
            }
        }
        if versions.exit() == Exit::Yes {
            output::say("no package has a newer version to take");
        }
        Ok(exit)
    }

    fn versions(&self, names: &[String]) -> Result<Versions> {
        let specs = self.catalog()?.named_or_enabled(names)?;
        // A scheduled job that was pointed at the wrong file must not pass.
        let config = self.places.config.display();
        ensure!(!specs.is_empty(), "{config} has no server; --config names another file");
        Ok(Versions::of(&specs))
    }
}
