//! Adding a host to a spec, together with the keys that may go there.

use super::config::{Binding, Name, Position, PrivateNetwork};
pub use super::events::{HostGrant, KeyGrant};
use super::spec::Spec;
use crate::base::net::{Host, HostRule};

impl HostGrant {
    pub fn rule(&self) -> HostRule {
        HostRule::for_reaching(self.host.clone(), self.port)
    }

    /// Adds every other key that would reach the host once it is listed: those that the server
    /// holds, and stand-ins that are bound to it already.
    pub fn with_implied_keys(mut self, spec: &Spec) -> Self {
        for used in spec.entry.credential_uses().into_iter().filter(|_| !self.reachable) {
            let position = match bindings_of(spec, &used.name, &self.host).next() {
                _ if !used.stand_in => used.position,
                Some(binding) => {
                    let mut named = binding.positions.iter().filter(|it| it.is_in_request());
                    named.next().cloned().unwrap_or(Position::Bearer)
                }
                None => continue,
            };
            self.keys.retain(|key| key.credential != used.name);
            self.keys.push(KeyGrant { credential: used.name, position });
        }
        self
    }

    /// Adds the grant to a running session's spec. It never reaches a private network.
    pub fn add_for_session(&self, spec: &mut Spec) {
        let implied = self.clone().with_implied_keys(spec).keys;
        // The entry may have gained a key since the person was asked.
        if !implied.iter().all(|key| self.keys.iter().any(|it| it.credential == key.credential)) {
            return;
        }
        if spec.entry.private_network == PrivateNetwork::All(true) {
            spec.entry.private_network = PrivateNetwork::Hosts(spec.entry.hosts());
        }
        let rules = spec.entry.network.listed_mut();
        if !self.reachable && !rules.contains(&self.rule()) {
            rules.push(self.rule());
        }
        for key in &self.keys {
            let binding = key.binding(spec, &self.host);
            spec.bindings.extend(binding.clone());
            spec.session_bindings.extend(binding);
        }
    }
}

impl KeyGrant {
    /// The binding that lets this key go to `host`. `None` if the server has no such key, or if it
    /// is bound there already: a binding that the person has narrowed is not widened. One with
    /// `auth` leaves the place open, so it can gain another for the same methods.
    pub fn binding(&self, spec: &Spec, host: &Host) -> Option<Binding> {
        let used =
            spec.entry.credential_uses().into_iter().find(|it| it.name == self.credential)?;
        let bound: Vec<_> = bindings_of(spec, &used.name, host).collect();
        let open = bound.iter().find(|it| it.positions.contains(&Position::Auth));
        let is_new_place = self.position.is_in_request()
            && bound.iter().all(|it| !it.positions.contains(&self.position));
        let mut positions = vec![used.position];
        positions.extend(self.position.is_in_request().then(|| self.position.clone()));
        let new =
            Binding::for_any_method(spec.credential(&used.name).ok()?.class(), host, positions);
        match open {
            _ if bound.is_empty() => Some(new),
            Some(open) if is_new_place => Some(Binding { methods: open.methods.clone(), ..new }),
            _ => None,
        }
    }

    /// Whether this would make the key's first binding to `host`.
    pub fn is_first(&self, spec: &Spec, host: &Host) -> bool {
        bindings_of(spec, &self.credential, host).next().is_none()
            && self.binding(spec, host).is_some()
    }
}

fn bindings_of<'a>(
    spec: &'a Spec,
    key: &Name,
    host: &'a Host,
) -> impl Iterator<Item = &'a Binding> + use<'a> {
    let class = spec.credential(key).ok().map(|credential| credential.class());
    spec.bindings.iter().filter(move |it| Some(&it.class) == class && it.host.covers(host))
}
