//! What a request is answered from. A change of policy or server replaces the whole view, so a
//! request never sees half of one.

use std::sync::Arc;

use super::provenance::Provenance;
use super::refusal::Refusal;
use super::served::Served;
use super::upstream::Server;
use crate::enforce::credentials::LiveBindings;
use crate::mcp::protocol::Topic;
use crate::policy::spec::Spec;

/// The effective policy at one moment, with the state that the checks derive from it.
pub struct Snapshot {
    pub spec: Spec,
    pub bindings: LiveBindings,
    pub provenance: Provenance,
}

#[derive(Clone)]
pub struct View {
    pub policy: Arc<Snapshot>,
    pub served: Arc<Served>,
    /// The last server that passed the pin under this policy. It may have ended since.
    pub server: Option<Arc<Server>>,
    /// The answer to every call, while the server is withheld or its config cannot be read.
    pub refusal: Option<Refusal>,
}

impl View {
    /// Serves nothing yet.
    pub fn of(spec: Spec) -> Self {
        let (bindings, provenance) = (LiveBindings::of(&spec), Provenance::new(&spec));
        let policy = Arc::new(Snapshot { spec, bindings, provenance });
        Self { policy, served: Arc::default(), server: None, refusal: None }
    }

    pub fn spec(&self) -> &Spec {
        &self.policy.spec
    }

    /// The lists that a client must read again when `next` replaces this view.
    pub fn changes_to(&self, next: &Self) -> Vec<Topic> {
        let mut changed = self.served.changes_to(&next.served);
        // Resources are listed live, so they come and go with the server itself.
        let source = |view: &Self| (view.server.as_ref().map(|it| it.id), view.refusal.is_some());
        if self.served.features.resources
            && source(self) != source(next)
            && !changed.contains(&Topic::Resources)
        {
            changed.push(Topic::Resources);
        }
        changed
    }
}
