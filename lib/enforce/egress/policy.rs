//! What `mcp-egress` is told on its first line of input, and what it answers when it is ready.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::net::{Consent, Host, HostRule};
use crate::base::places::Places;
use crate::policy::config::{Binding, Credential, Name, Network, Position, PrivateNetwork};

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

/// The keys that the proxy holds in the server's place. They are named here, never given.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StandIns {
    pub places: Places,
    pub bindings: Vec<Binding>,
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
}

impl Policy {
    /// What the person has said of a host and port, or the reason for refusing it, with the fix.
    pub fn consent(&self, host: &Host, port: u16) -> Result<Consent, String> {
        let Network::Hosts(rules) = &self.allow else { return Ok(Consent::Unlisted) };
        if rules.iter().any(|rule| rule.allows(host, port)) {
            return Ok(Consent::listed(self.private_network.covers(host)));
        }
        let nuance = match host {
            _ if rules.iter().any(|rule| rule.host == *host) => " on this port",
            Host::Address(_) => " (an address does not stand for a name)",
            Host::Name(_) => "",
        };
        let rule = HostRule::for_reaching(host.clone(), port).to_string();
        let fix =
            crate::base::text::shell_line(["mcp-trust", "allow", self.server.as_str(), &rule]);
        Err(format!("{NOT_LISTED}{nuance}; `{fix}` adds \"{rule}\" to its `network`"))
    }
}
