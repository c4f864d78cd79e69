//! What a server is granted, in the form that the lock keeps.

use serde::{Deserialize, Serialize};

use super::settings::{self, Pinned};
use crate::policy::config::{Binding, Credential, Entry, Policy, Position, Settings};

/// A server's effective policy: every key of `[mcp]`, `[policy]` and its entry but the harmless
/// ones, with the credentials and bindings that it uses. Lists whose order means nothing are sorted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grants {
    pub entry: Entry,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<Credential>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bindings: Vec<Binding>,
    /// The pinned keys of `[mcp]` and `[policy]`. Absent in an approval of format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Pinned>,
}

impl Grants {
    /// Computes an entry's grants, picking those that apply from all of the config's `credentials`
    /// and `bindings`.
    pub fn of(
        entry: &Entry,
        settings: &Settings,
        policy: &Policy,
        credentials: &[Credential],
        bindings: &[Binding],
    ) -> Self {
        let settings = Some(settings::pinned(settings, policy, entry));
        let mut entry = Entry {
            credentials: entry.credential_uses(),
            credential: None,
            position: None,
            stand_in: false,
            disabled: false,
            start: None,
            start_timeout: None,
            call_timeout: None,
            idle_timeout: None,
            ..entry.clone()
        };
        entry.credentials.sort();
        entry.mounts.sort();
        entry.host_mounts.sort();
        entry.hide.sort();
        entry.ignore.sort();
        entry.tools.retain(|_, tool| tool.on);
        entry.network.listed_mut().sort();
        entry.network.listed_mut().dedup();

        let is_used = |it: &Credential| entry.credentials.iter().any(|used| used.name == it.name);
        let hosts = entry.hosts();
        let mut bindings = bindings.to_vec();
        bindings.retain(|binding| {
            hosts.iter().any(|host| host.overlaps(&binding.host))
                && (binding.positions.contains(&Position::Argument)
                    || credentials.iter().any(|it| is_used(it) && *it.class() == binding.class))
        });
        for binding in &mut bindings {
            binding.positions.sort();
            binding.methods.iter_mut().for_each(|method| method.make_ascii_uppercase());
            binding.methods.sort();
        }
        bindings.sort();

        // A credential's class also decides whether it may pass in the arguments of a call.
        let may_pass = |credential: &Credential| {
            let mut of_class = bindings.iter().filter(|it| it.class == *credential.class());
            of_class.any(|binding| binding.positions.contains(&Position::Argument))
        };
        let mut credentials = credentials.to_vec();
        credentials.retain(|credential| is_used(credential) || may_pass(credential));
        credentials.sort_by(|a, b| a.name.cmp(&b.name));
        Self { entry, credentials, bindings, settings }
    }

    pub fn is_of_format_1(&self) -> bool {
        self.settings.is_none()
    }

    /// The part of these grants that format 1 pinned.
    pub fn in_format_1(mut self) -> Self {
        self.credentials
            .retain(|it| self.entry.credentials.iter().any(|used| used.name == it.name));
        Self { settings: None, ..self }
    }
}
