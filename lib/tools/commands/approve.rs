//! `mcp-trust approve`.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::trust::Trust;
use crate::base::cli::{Exit, Format, Refusal, output};
use crate::enforce::code::Pull;
use crate::policy::spec::Spec;
use crate::tools::trust::decision::ApprovalArgs;
use crate::tools::trust::proposal::Proposal;
use crate::tools::trust::reviewed::Reviewed;
use crate::tools::trust::{batch, dialog};

impl Trust {
    /// Approves each server. One failure does not stop the others, and the worst sets the exit status.
    pub fn approve(&self, names: &[String], args: &ApprovalArgs) -> Result<Exit> {
        let (catalog, mut seen) = (self.catalog()?, BTreeSet::new());
        let names: Vec<_> =
            names.iter().map(String::as_str).filter(|it| seen.insert(*it)).collect();
        let mut specs = names.iter().map(|name| catalog.spec(name)).collect::<Result<Vec<_>>>()?;
        if !args.yes && !dialog::is_possible() {
            let (verb, name) = if let [name] = names[..] { ("is", name) } else { ("are", "NAME") };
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
        let (mut approved, mut has_failure) = (0, false);
        if args.yes {
            for (name, spec) in names.iter().zip(specs) {
                match self.approve_one(spec, args) {
                    Ok(_) => approved += 1,
                    Err(error) => {
                        has_failure |= !error.is::<Refusal>();
                        output::say(format_args!("{name}: {error:#}"));
                    }
                }
            }
        } else {
            let decided = batch::review(specs, args);
            (approved, has_failure) = (decided.approved.len(), decided.has_failure);
            if self.format == Format::Json {
                decided.approved.iter().try_for_each(output::print_json)?;
            }
        }
        Ok(if has_failure { Exit::CouldNotTell } else { Exit::yes_if(approved == names.len()) })
    }

    fn approve_one(&self, spec: Spec, args: &ApprovalArgs) -> Result<Exit> {
        if args.yes {
            Reviewed::of(&spec, None).check_grants()?;
        } else {
            dialog::confirm_start(&spec, false)?;
        }
        let written = Some(spec.entry.clone());
        self.conclude(&Proposal::read(spec, written, Pull::IfNeeded)?.decide(args)?, "--yes")
    }
}
