//! The pin: comparing a live manifest with the approved one, and what is served as a result.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::context::Context;
use super::served::{Served, Terms};
use super::withheld::Withheld;
use crate::base::text::excerpt;
use crate::enforce::approval::Drift;
use crate::mcp::manifest::{self, Diff, Kind, Manifest};
use crate::mcp::protocol::Features;
use crate::policy::config::{Entry, OnDrift, Start};
use crate::policy::spec::Spec;

/// So that a server that drifts without end fills neither stderr nor the log.
const REPORTED_DRIFTS: usize = 30;

pub struct Pin {
    /// The lock's manifest. In dev mode it is the last that the server had.
    approved: Manifest,
    /// In dev mode, the tools that the lock has. Any other is new.
    locked_tools: Option<BTreeSet<String>>,
    pub features: Features,
    /// What is served while nothing has drifted.
    pub whole: Arc<Served>,
    is_host_process: bool,
    /// The live manifest, while it differs under `withhold-changed`.
    drifted: Option<Manifest>,
    /// The hashes of the drifted manifests that were reported.
    reported: Vec<String>,
}

impl Pin {
    pub fn of(spec: &Spec, context: &Context, is_host_process: bool) -> Result<Self> {
        let pinned = spec.approval.as_ref().map(|approval| Manifest::from_pin(&approval.manifest));
        let approved = pinned.transpose()?.unwrap_or_default();
        warn_of_unusable(&approved, context);
        let tools = approved.items(Kind::Tool).map(|(name, _)| name.to_owned());
        let locked_tools = spec.entry.dev.then(|| tools.collect());
        let features = spec.approval.as_ref().map(|approval| approval.features).unwrap_or_default();
        let (whole, drifted, reported) = Default::default();
        let pin =
            Self { approved, locked_tools, features, whole, is_host_process, drifted, reported };
        Ok(Self { whole: pin.serve(spec, context, &pin.approved), ..pin })
    }

    /// In dev mode, keeps the lists of `earlier`, so that a restart does not bring back the lock's.
    pub fn take_over(&mut self, earlier: &Self, spec: &Spec, context: &Context) {
        (self.approved, self.features) = (earlier.live().clone(), earlier.features);
        self.whole = self.serve(spec, context, &self.approved);
    }

    /// Whether the server is started before it is called. With every tool off there is little to
    /// start it for; a request for a prompt or a resource still starts it.
    pub fn starts_eagerly(&self, spec: &Spec, context: &Context) -> bool {
        // Only the server itself can say what it has now.
        if spec.entry.dev {
            return true;
        }
        let served = &self.whole;
        let has_tools = self.approved.items(Kind::Tool).next().is_some();
        if has_tools && served.tools.is_empty() {
            let name = spec.in_a_command();
            context
                .reporter
                .warn(format_args!("no tool is on; `mcp-trust tool {name} …` turns one on"));
            return false;
        }
        let is_of_use = has_tools || served.features.resources || !served.prompts.is_empty();
        is_of_use && spec.start() == Start::Eager
    }

    /// The manifest that the server had at the last check.
    pub fn live(&self) -> &Manifest {
        self.drifted.as_ref().unwrap_or(&self.approved)
    }

    /// Whether a server that passed `earlier` need not be restarted for this pin.
    pub fn continues(&self, earlier: &Self) -> bool {
        self.approved == earlier.approved || self.approved == *earlier.live()
    }

    pub fn compare(
        &mut self,
        spec: &Spec,
        context: &Context,
        live: Manifest,
    ) -> Result<Arc<Served>, Withheld> {
        if spec.entry.dev {
            return self.accept(spec, context, live);
        }
        if live == self.approved {
            self.drifted = None;
            return Ok(Arc::clone(&self.whole));
        }
        let withheld = || {
            let manifest = Diff::of_manifests(&self.approved, &live);
            Withheld::for_drift(spec, Drift { manifest, ..Drift::default() })
        };
        if spec.on_drift() != OnDrift::WithholdChanged {
            return Err(withheld());
        }
        let hash = live.hash();
        if self.reported.len() < REPORTED_DRIFTS && self.reported.last() != Some(&hash) {
            withheld().report("withheld in part", &context.reporter);
            self.reported.push(hash);
        }
        let served = self.serve(spec, context, &self.approved.shared_with(&live));
        self.drifted = Some(live);
        Ok(served)
    }

    /// Takes a live manifest for the approved one, in dev mode.
    fn accept(
        &mut self,
        spec: &Spec,
        context: &Context,
        live: Manifest,
    ) -> Result<Arc<Served>, Withheld> {
        if live != self.approved {
            if let Some(hit) = context.reporter.scanner()?.find(&live.to_string(), false).first() {
                let reason = format!("its manifest holds a credential of class {}", hit.class);
                return Err(Withheld::because("its manifest holds a key", reason));
            }
            warn_of_unusable(&live, context);
            self.approved = live;
        }
        self.whole = self.serve(spec, context, &self.approved);
        Ok(Arc::clone(&self.whole))
    }

    fn serve(&self, spec: &Spec, context: &Context, kept: &Manifest) -> Arc<Served> {
        let destination = match self.is_host_process {
            true => Entry::UNCONFINED.to_owned(),
            false => spec.entry.destination(),
        };
        let (features, locked_tools) = (self.features, self.locked_tools.as_ref());
        let terms = Terms {
            entry: &spec.entry,
            role: context.caller.role,
            features,
            destination,
            locked_tools,
        };
        Arc::new(Served::new(terms, &self.approved, kept))
    }
}

fn warn_of_unusable(manifest: &Manifest, context: &Context) {
    for kind in Kind::ALL {
        for (name, item) in manifest.items(kind) {
            if let Some(why) = manifest::why_unusable(kind, item) {
                let label = excerpt(&kind.label(name));
                context.reporter.warn(format_args!("{label} is left out: {why}"));
            }
        }
    }
}
