//! A server's proposed approval: reading its code and manifest, and recording them in the lock.

use anyhow::Result;

use super::record::EditLock;
use super::repair;
use super::reviewed::Reviewed;
use crate::enforce::causes::Evidence;
use crate::enforce::code::{self, BuildError, Pull};
use crate::enforce::guard::{self, Live};
use crate::enforce::{consent, managed, sandbox};
use crate::mcp::manifest::Manifest;
use crate::policy::config::Entry;
use crate::policy::lock::{Approval, Code};
use crate::policy::managed::Policies;
use crate::policy::spec::Spec;
use crate::policy::workspaces;
use crate::tools::images;

pub struct Proposal {
    /// The proposed entry, with the current approval if there is one.
    pub spec: Spec,
    /// The entry as the config has it, if it does.
    pub(super) written: Option<Entry>,
    pub code: Code,
    pub live: Live,
    /// What the user has answered about hosts while the server ran for this review.
    pub(super) asker: guard::ReviewAsker,
}

/// Makes the entry's images and packages ready, and gives the code that approval would pin.
pub fn pull(spec: &Spec, how: Pull) -> Result<Code> {
    // The policy can judge local code only once it is found, which may need its `base_image`. So
    // for now it judges only what the entry states, that image included.
    if spec.entry.package.is_some() || spec.entry.image.is_some() {
        managed::require_entry(spec)?;
    } else {
        Policies::read()?.require(&managed::of_entry(&spec.entry))?;
    }
    for image in spec.entry.image.iter().chain(&spec.entry.base_image) {
        images::pull_image(images::engine_for(spec), &image.to_string())?;
        images::prepare_first_start(spec)?;
    }
    let pulled = code::pull(spec, how, &|launch, writable| {
        // Install scripts get the server's network, though none of its files or keys.
        let mut for_job = spec.clone();
        let mut missing = if spec.agreed { Vec::new() } else { consent::missing(spec)? };
        missing.retain(|ask| ask.kind == consent::Kind::PrivateHost);
        if !missing.is_empty() {
            consent::drop_private_hosts(&mut for_job.entry);
        }
        sandbox::one_off::run_job(&for_job, launch, writable)
    });
    pulled.map_err(|error| match error.is::<BuildError>() {
        true => {
            Evidence { entry: &spec.entry, text: &format!("{error:#}"), refused: None }.into_error()
        }
        false => error,
    })
}

impl Proposal {
    /// Starts the server, confined as its entry says, to read its manifest. The caller has made
    /// sure that the user agrees to that. If it fails, a terminal is offered the likely fix.
    pub fn read(mut spec: Spec, written: Option<Entry>, how: Pull) -> Result<Self> {
        let asker = guard::ReviewAsker::default();
        loop {
            match Self::read_with(spec.clone(), written.clone(), how, asker.clone(), None) {
                Err(error) => repair::offer(error, &mut spec, written.is_none())?,
                read => return read,
            }
        }
    }

    /// As `read`, for an entry as the config has it.
    pub fn of_config(spec: Spec) -> Result<Self> {
        let written = Some(spec.entry.clone());
        Self::read(spec, written, Pull::IfNeeded)
    }

    /// A local server is started twice, to check that its manifest is the same each time, unless
    /// the first start lists the `expected` one.
    pub(super) fn read_with(
        spec: Spec,
        written: Option<Entry>,
        how: Pull,
        asker: guard::ReviewAsker,
        expected: Option<&Manifest>,
    ) -> Result<Self> {
        crate::policy::suffixes::check(&spec)?;
        let Spec { places, entry, .. } = &spec;
        match spec.approval.as_ref().map(|approval| &approval.grants.entry) {
            None => super::remove::check_inherits_nothing(places, entry)?,
            Some(old) => super::remove::check_succeeds(places, old, entry, written.is_some())?,
        }
        let is_update = written.as_ref().is_some_and(|old| old.package != spec.entry.package);
        // Without its approval, a package starts from the newly resolved tree and not the locked one.
        let mut to_start = spec.clone();
        to_start.agreed = true;
        to_start.approval.take_if(|_| is_update || how == Pull::Newest);
        let code = pull(&to_start, how)?;
        to_start.approval.take_if(|approval| approval.code != code);
        managed::require(&to_start)?;
        let start = || guard::read_live(&to_start, "review", Some(&asker));
        let mut live = start()?;
        if spec.entry.url.is_none() && !spec.entry.dev && expected != Some(&live.manifest) {
            live.manifest = repair::steady_manifest(&spec, &live.manifest, &start()?.manifest)?;
        }
        Ok(Self { spec, written, code, live, asker })
    }

    /// Records what was shown, so that a later `--yes` approves exactly these grants, code and
    /// manifest.
    pub fn note_as_reviewed(&self) -> Result<()> {
        self.reviewed().save(&self.code, &self.live.manifest)
    }

    pub(super) fn reviewed(&self) -> Reviewed<'_> {
        Reviewed::of(&self.spec, self.written.as_ref())
    }

    pub(super) fn record(&self) -> Result<()> {
        let approval = Approval {
            code: self.code.clone(),
            grants: self.spec.grants(),
            manifest: self.live.manifest.pin()?,
            protocol: self.live.protocol,
            features: self.live.features,
        };
        let edit_lock = EditLock::acquire(&self.spec.places)?;
        edit_lock.approve(self.written.as_ref(), &self.spec.entry, &approval)?;
        let mut approved = self.spec.clone();
        approved.approval = Some(approval);
        consent::give(&approved)?;
        workspaces::approve(&self.spec)?;
        self.reviewed().forget();
        Ok(())
    }
}
