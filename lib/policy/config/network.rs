//! The hosts that a server may reach.

use std::fmt;

use anyhow::{Result, ensure};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::loose::Loose;
use crate::base::net::{Host, HostRule};
use crate::base::text::joined;

const PUBLIC: &str = "public";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Network {
    /// With none listed, there is no network.
    Hosts(Vec<HostRule>),
    /// Any public host, and those that are listed beside it.
    Public(Vec<HostRule>),
}

impl Network {
    /// Reads the values of `--network`, which takes `none` as the commands print it.
    pub fn from_words(words: &[impl AsRef<str>]) -> Result<Self> {
        if words.iter().any(|word| word.as_ref().eq_ignore_ascii_case("none")) {
            ensure!(words.len() == 1, "the network `none` cannot stand beside a host");
            return Ok(Self::default());
        }
        Ok(Self::of(words.iter().map(|word| word.as_ref().parse()).collect::<Result<_>>()?))
    }

    /// The network of a list, in which the name `public` stands for any public host.
    pub fn of(mut rules: Vec<HostRule>) -> Self {
        let listed = rules.len();
        rules.retain(|rule| rule.to_string() != PUBLIC);
        if rules.len() < listed { Self::Public(rules) } else { Self::Hosts(rules) }
    }

    pub fn is_public(&self) -> bool {
        matches!(self, Self::Public(_))
    }

    pub fn listed_mut(&mut self) -> &mut Vec<HostRule> {
        let (Self::Hosts(rules) | Self::Public(rules)) = self;
        rules
    }

    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }

    pub fn listed(&self) -> &[HostRule] {
        let (Self::Hosts(rules) | Self::Public(rules)) = self;
        rules
    }
}

impl Default for Network {
    fn default() -> Self {
        Self::Hosts(Vec::new())
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let public = self.is_public().then(|| "any public host".to_owned());
        let all = public.into_iter().chain(self.listed().iter().map(HostRule::to_string));
        f.write_str(&if self.is_none() { "none".to_owned() } else { joined(all, ", ") })
    }
}

impl Serialize for Network {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Hosts(rules) => rules.serialize(to),
            Self::Public(rules) if rules.is_empty() => to.serialize_str(PUBLIC),
            Self::Public(rules) => to.collect_seq(
                [PUBLIC.to_owned()].into_iter().chain(rules.iter().map(HostRule::to_string)),
            ),
        }
    }
}

impl<'de> Deserialize<'de> for Network {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Loose::read(from)? {
            Loose::List(rules) => Ok(Self::of(rules)),
            Loose::Word(word) if word == PUBLIC => Ok(Self::Public(Vec::new())),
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
            Self::Hosts(hosts) => hosts.iter().any(|listed| listed.covers(host)),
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
