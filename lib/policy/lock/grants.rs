//! What a server is granted, in the form that the lock keeps.

use serde::{Deserialize, Serialize};

use crate::policy::config::{Binding, Credential, Entry, Network, Position};

/// Every key of the entry except time-outs and `start`, with the credentials and bindings it uses.
/// Lists whose order means nothing are sorted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grants {
    pub entry: Entry,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<Credential>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bindings: Vec<Binding>,
}

impl Grants {
    /// `credentials` and `bindings` are all of the config's.
    pub fn of(entry: &Entry, credentials: &[Credential], bindings: &[Binding]) -> Self {
        let mut entry = Entry {
            credentials: entry.credential_uses(),
            credential: None,
            position: None,
            stand_in: false,
            disabled: false,
            start: None,
            start_timeout: None,
            call_timeout: None,
            ..entry.clone()
        };
        entry.credentials.sort();
        entry.mounts.sort();
        entry.host_mounts.sort();
        entry.tools.retain(|_, tool| tool.on);
        if let Network::Hosts(rules) = &mut entry.network {
            rules.sort();
            rules.dedup();
        }

        let mut credentials = credentials.to_vec();
        credentials
            .retain(|credential| entry.credentials.iter().any(|used| used.name == credential.name));
        credentials.sort_by(|a, b| a.name.cmp(&b.name));

        let hosts = entry.hosts();
        let mut bindings = bindings.to_vec();
        bindings.retain(|binding| {
            hosts.contains(&binding.host)
                && (binding.positions.contains(&Position::Argument)
                    || credentials.iter().any(|credential| *credential.class() == binding.class))
        });
        for binding in &mut bindings {
            binding.positions.sort();
            binding.methods.iter_mut().for_each(|method| method.make_ascii_uppercase());
            binding.methods.sort();
        }
        bindings.sort();
        Self { entry, credentials, bindings }
    }
}
