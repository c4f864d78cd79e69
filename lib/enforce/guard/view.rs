//! What a request is answered from. A change of policy or server replaces the whole view, so a
//! request never sees half of one.

use std::sync::Arc;
use std::time::Instant;

use super::grants::SessionGrants;
use super::provenance::Provenance;
use super::refusal::Refusal;
use super::served::Served;
use super::upstream::Server;
use crate::enforce::credentials::LiveBindings;
use crate::mcp::protocol::Topic;
use crate::policy::spec::Spec;

/// The effective policy at one moment, with the state that the checks derive from it.
pub struct Snapshot {
    /// With the grants of this session.
    pub spec: Spec,
    /// The spec without them, if there are any.
    approved: Option<Spec>,
    pub made_at: Instant,
    pub bindings: LiveBindings,
    pub provenance: Provenance,
}

impl Snapshot {
    /// The spec as the config, the lock and the consent on this machine have it.
    pub fn approved(&self) -> &Spec {
        self.approved.as_ref().unwrap_or(&self.spec)
    }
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
    /// A view of this policy that serves nothing yet.
    pub fn of(approved: Spec, grants: &SessionGrants) -> Self {
        let made_at = Instant::now();
        let (spec, approved) = match grants.extend(&approved) {
            Some(extended) => (extended, Some(approved)),
            None => (approved, None),
        };
        let (bindings, provenance) = (LiveBindings::of(&spec), Provenance::new(&spec));
        let policy = Arc::new(Snapshot { spec, approved, made_at, bindings, provenance });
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
