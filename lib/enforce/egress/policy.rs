//! The lines that `mcp-egress` reads (a policy, then orders), and its first line of output.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::net::{Consent, Host, HostRule, is_never_reached, stands_for_a_name};
use crate::base::places::Places;
use crate::policy::config::{Binding, Credential, Name, Network, Position, PrivateNetwork};
use crate::policy::spec::Spec;

/// How the reason begins when the only thing against a host is that it is not listed.
pub const NOT_LISTED: &str = "not listed";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub server: Name,
    pub allow: Network,
    #[serde(default)]
    pub private_network: PrivateNetwork,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stand_ins: Option<StandIns>,
}

/// The keys that the proxy holds for the server. This names them, and holds no value.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StandIns {
    pub places: Places,
    pub bindings: Vec<Binding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub session_bindings: Vec<Binding>,
    pub keys: Vec<KeyUse>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyUse {
    pub credential: Credential,
    /// Where the server finds the stand-in.
    pub position: Position,
}

/// The `ready` event, with what the server needs if it is given stand-ins.
#[derive(Default, Serialize, Deserialize)]
#[serde(tag = "event", rename = "ready")]
pub struct Ready {
    pub listen: String,
    /// The certificate of this run's authority, as PEM.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub ca: String,
    /// By position.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stand_ins: BTreeMap<Position, String>,
    /// Those whose position is `inline`, by credential.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inline: BTreeMap<Name, String>,
}

/// What a guard tells the proxy of its server, through `mcp-run`.
#[derive(Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "lowercase")]
pub enum Order {
    /// The first order. From now on, each `egress.paused` is answered.
    Attach { server: Name, asks: bool },
    /// Replaces the rules. It is answered with `egress.updated`.
    Update(Rules),
    /// Lets a paused connection go on. It grants nothing: the rules alone decide.
    Resume { id: u64 },
}

/// The part of the policy that can change while the server runs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub allow: Network,
    pub private_network: PrivateNetwork,
    /// Those of the server's stand-ins.
    pub bindings: Vec<Binding>,
    pub session_bindings: Vec<Binding>,
}

impl Rules {
    pub fn of(spec: &Spec) -> Self {
        let stand_ins = spec.entry.credential_uses().into_iter().filter(|used| used.stand_in);
        let classes: Vec<_> =
            stand_ins.filter_map(|used| Some(spec.credential(&used.name).ok()?.class())).collect();
        let relevant = |all: &[Binding]| {
            all.iter().filter(|binding| classes.contains(&&binding.class)).cloned().collect()
        };
        Self {
            allow: spec.entry.network.clone(),
            private_network: spec.entry.private_network.clone(),
            bindings: relevant(&spec.bindings),
            session_bindings: relevant(&spec.session_bindings),
        }
    }

    /// What the person has allowed for a host and port; `None` if the connection is refused.
    pub fn consent(&self, host: &Host, port: u16) -> Option<Consent> {
        match self.allow.listed().iter().any(|rule| rule.allows(host, port)) {
            true => Some(Consent::listed(self.private_network.covers(host))),
            false if stands_for_a_name(host) => None,
            false => self.allow.is_public().then_some(Consent::Unlisted),
        }
    }

    /// The ports that are listed for a host.
    pub fn ports(&self, host: &Host) -> Vec<u16> {
        let rules = self.allow.listed().iter().filter(|rule| rule.host.overlaps(host));
        rules.flat_map(HostRule::ports).collect()
    }

    /// The reason for refusing an unlisted host, with the fix.
    pub fn refusal(&self, server: &str, host: &Host, port: u16) -> String {
        if is_never_reached(host) {
            return "link-local or a cloud's metadata service, which no entry can allow".to_owned();
        }
        let nuance = match host {
            _ if !self.ports(host).is_empty() => " on this port",
            Host::Address(_) => " (an address does not stand for a name)",
            _ => "",
        };
        let rule = HostRule::for_reaching(host.clone(), port).to_string();
        let fix = crate::base::text::shell_line(["mcp-trust", "allow", server, &rule]);
        format!("{NOT_LISTED}{nuance}; `{fix}` adds \"{rule}\" to its `network`")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn public_does_not_cover_the_addresses_that_stand_for_names() {
        let rules = Rules {
            allow: serde_json::from_str(r#"["public", "29.80.0.1"]"#).unwrap(),
            private_network: PrivateNetwork::default(),
            bindings: Vec::new(),
            session_bindings: Vec::new(),
        };
        let allows = |host: &str| rules.consent(&host.parse().unwrap(), 443).is_some();
        assert!(!allows("29.77.0.1") && !allows("29.255.0.1"));
        assert!(allows("29.76.0.1") && allows("30.77.0.1") && allows("29.80.0.1"));
    }

    #[test]
    fn a_refusal_names_no_fix_that_cannot_work() {
        let rules = Rules {
            allow: Network::default(),
            private_network: PrivateNetwork::default(),
            bindings: Vec::new(),
            session_bindings: Vec::new(),
        };
        let has_fix =
            |host: &str| rules.refusal("a", &host.parse().unwrap(), 80).contains("mcp-trust");
        assert!(!has_fix("169.254.0.1") && !has_fix("metadata.google.internal"));
        assert!(has_fix("10.0.0.1") && has_fix("127.0.0.1") && has_fix("a.test"));
    }
}
