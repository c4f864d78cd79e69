//! Parsing and normalising host names, in the same way for rules and for requests.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};
use serde::{Deserialize, Deserializer, de};

use crate::base::text::{excerpt, serialize_as_text};

/// A lower-case ASCII name without a final dot, or an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Host {
    Name(String),
    Address(IpAddr),
    /// Every name below this domain. It comes only from `or_wildcard`, and never from a request.
    Wildcard(String),
}

impl Host {
    /// Whether this is the machine itself. `*.localhost` is not: a resolver may send it anywhere.
    pub fn is_this_machine(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost",
            Self::Address(address) => address.is_loopback(),
            Self::Wildcard(_) => false,
        }
    }

    /// Parses a host, or a wildcard such as `*.example.com`.
    pub fn or_wildcard(written: &str) -> Result<Self> {
        let Some(domain) = written.strip_prefix("*.") else { return written.parse() };
        match domain.parse()? {
            Self::Name(name) if name.contains('.') => Ok(Self::Wildcard(name)),
            Self::Name(name) => bail!("`*.{name}`: {name} is a public suffix; list each host"),
            _ => bail!("`{}`: a wildcard stands before a name, not an address", excerpt(written)),
        }
    }

    pub fn is_wildcard(&self) -> bool {
        matches!(self, Self::Wildcard(_))
    }

    /// Whether `other` is this host, or lies wholly below this wildcard.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            (Self::Wildcard(domain), Self::Name(name) | Self::Wildcard(name)) => {
                name.strip_suffix(domain.as_str()).is_some_and(|rest| rest.ends_with('.'))
            }
            _ => false,
        }
    }

    /// Whether some host matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.covers(other) || other.covers(self)
    }

    pub fn of_url(url: &url::Url) -> Result<Self> {
        url.host_str().context("the URL has no host")?.parse()
    }
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        if let Ok(address) = written.parse() {
            return Ok(Self::Address(address));
        }
        if written.contains('*') {
            bail!("`{}`: a wildcard is written `*.example.com`", excerpt(written));
        }
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_')
        };
        match url::Host::parse(written) {
            Ok(url::Host::Ipv4(address)) => return Ok(Self::Address(address.into())),
            Ok(url::Host::Ipv6(address)) => return Ok(Self::Address(address.into())),
            Ok(url::Host::Domain(name)) => {
                let name = name.strip_suffix('.').unwrap_or(&name);
                if name.len() <= 253 && name.split('.').all(is_label) {
                    return Ok(Self::Name(name.to_owned()));
                }
            }
            Err(_) => {}
        }
        bail!("`{}` is not a host name or an address", excerpt(written))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Wildcard(domain) => write!(f, "*.{domain}"),
            Self::Address(IpAddr::V4(address)) => address.fmt(f),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

/// A host and perhaps a port, as a URL or a `Host` header has them.
#[derive(Clone, Debug, PartialEq)]
pub struct HostPort {
    pub host: Host,
    pub port: Option<u16>,
}

impl FromStr for HostPort {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let (host, port) = split_port(written);
        let port = port.map(|port| port_number(port, written)).transpose()?;
        Ok(Self { host: host.parse()?, port })
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.host.fmt(f)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

pub(super) fn split_port(written: &str) -> (&str, Option<&str>) {
    let is_bare_ipv6 = written.ends_with(']') || written.parse::<IpAddr>().is_ok();
    let split = written.rsplit_once(':').filter(|_| !is_bare_ipv6);
    split.map_or((written, None), |(host, port)| (host, Some(port)))
}

pub(super) fn port_number(port: &str, written: &str) -> Result<u16> {
    match port.parse() {
        Ok(number @ 1..) if !port.starts_with('+') => Ok(number),
        _ => bail!("`{}`: the port is not a number from 1 to 65535", excerpt(written)),
    }
}

serialize_as_text!(Host);

impl<'de> Deserialize<'de> for Host {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::or_wildcard(&String::deserialize(from)?).map_err(de::Error::custom)
    }
}
