//! The hosts that a server may reach.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::loose::Loose;
use crate::base::net::{Host, HostRule};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Network {
    /// With none listed, there is no network.
    Hosts(Vec<HostRule>),
    Public,
}

impl Network {
    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }

    pub fn listed(&self) -> &[HostRule] {
        match self {
            Self::Hosts(rules) => rules,
            Self::Public => &[],
        }
    }
}

impl Default for Network {
    fn default() -> Self {
        Self::Hosts(Vec::new())
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Public => f.write_str("any public host"),
            Self::Hosts(rules) if rules.is_empty() => f.write_str("none"),
            Self::Hosts(rules) => {
                f.write_str(&rules.iter().map(HostRule::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl Serialize for Network {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Hosts(rules) => rules.serialize(to),
            Self::Public => to.serialize_str("public"),
        }
    }
}

impl<'de> Deserialize<'de> for Network {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Loose::read(from)? {
            Loose::List(rules) => Ok(Self::Hosts(rules)),
            Loose::Word(word) if word == "public" => Ok(Self::Public),
            _ => Err(de::Error::custom("`network` is a list of hosts, or \"public\"")),
        }
    }
}

/// Which listed hosts may resolve to private addresses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum PrivateNetwork {
    All(bool),
    Hosts(Vec<Host>),
}

impl PrivateNetwork {
    pub fn covers(&self, host: &Host) -> bool {
        match self {
            Self::All(all) => *all,
            Self::Hosts(hosts) => hosts.contains(host),
        }
    }
}

impl Default for PrivateNetwork {
    fn default() -> Self {
        Self::All(false)
    }
}

impl<'de> Deserialize<'de> for PrivateNetwork {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Loose::read(from)? {
            Loose::Flag(all) => Ok(Self::All(all)),
            Loose::List(hosts) => Ok(Self::Hosts(hosts)),
            _ => Err(de::Error::custom("`private_network` is true, false or a list of hosts")),
        }
    }
}
