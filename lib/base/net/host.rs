//! Parsing and normalising host names, in the same way for rules and for requests.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};

use crate::base::text::{excerpt, serde_as_text};

/// A lower-case ASCII name without a final dot, or an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Host {
    Name(String),
    Address(IpAddr),
}

impl Host {
    /// Whether this is the machine itself. `*.localhost` is not: a resolver may send it anywhere.
    pub fn is_this_machine(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost",
            Self::Address(address) => address.is_loopback(),
        }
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
            bail!("`{}`: there are no wildcards; list each host", excerpt(written));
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
            Self::Address(IpAddr::V4(address)) => address.fmt(f),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

/// One entry of a server's `network` list: `host`, for ports 443 and 80, or `host:port`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostRule {
    pub host: Host,
    pub port: Option<u16>,
}

impl HostRule {
    /// The rule that a person would write to allow this host and port.
    pub fn for_reaching(host: Host, port: u16) -> Self {
        let is_implied = matches!(port, 443 | 80) && !host.is_this_machine();
        Self { host, port: (!is_implied).then_some(port) }
    }

    pub fn ports(&self) -> &[u16] {
        match &self.port {
            Some(port) => std::slice::from_ref(port),
            None => &[443, 80],
        }
    }

    pub fn allows(&self, host: &Host, port: u16) -> bool {
        self.host == *host && self.ports().contains(&port)
    }
}

impl FromStr for HostRule {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        if written.contains('/') {
            let example = url::Url::parse(written)
                .ok()
                .and_then(|url| Some(Self { host: Host::of_url(&url).ok()?, port: url.port() }))
                .map_or("api.example.com".to_owned(), |rule| rule.to_string());
            bail!("a host is listed without a scheme, a path or a mask: write `{example}`");
        }
        let is_bare_ipv6 = written.ends_with(']') || written.parse::<IpAddr>().is_ok();
        let Some((host, port)) = written.rsplit_once(':').filter(|_| !is_bare_ipv6) else {
            return Ok(Self { host: written.parse()?, port: None });
        };
        match port.parse() {
            Ok(number @ 1..) if !port.starts_with('+') => {
                Ok(Self { host: host.parse()?, port: Some(number) })
            }
            _ => bail!("`{}`: the port is not a number from 1 to 65535", excerpt(written)),
        }
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.host.fmt(f)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

serde_as_text!(Host, HostRule);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NAME: &str = "[a-w][a-z0-9]{0,8}(\\.[a-w][a-z0-9]{0,8}){0,3}";

    fn allows(rule: &str, host: &str, port: u16) -> bool {
        rule.parse::<HostRule>().unwrap().allows(&host.parse().unwrap(), port)
    }

    #[test]
    fn names_and_addresses_have_one_spelling() {
        for (written, normal) in [
            ("Bücher.test", "xn--bcher-kva.test"),
            ("0x7f.1:80", "127.0.0.1:80"),
            ("2001:DB8:0::1", "[2001:db8::1]"),
            ("[2001:db8::1]:8443", "[2001:db8::1]:8443"),
        ] {
            assert_eq!(written.parse::<HostRule>().unwrap().to_string(), normal);
        }
    }

    #[test]
    fn a_rule_that_could_never_match_is_an_error() {
        for rule in
            ["", ".tides.test", "a..test", "a b", "a.test:", "a.test:+1", "u@a.test", "10.0.0.0/8"]
        {
            assert!(rule.parse::<HostRule>().is_err(), "{rule}");
        }
    }

    proptest! {
        #![proptest_config(crate::base::testing::seeded())]

        #[test]
        fn case_and_a_final_dot_do_not_matter(name in NAME) {
            let shouted = name.to_uppercase() + ".";
            prop_assert!(allows(&name, &shouted, 443) && allows(&shouted, &name, 80));
        }

        #[test]
        fn no_other_name_or_port_matches(name in NAME, extra in "[a-w]{1,3}", port in 444..u16::MAX) {
            for joint in ["", ".", "-"] {
                for other in [format!("{extra}{joint}{name}"), format!("{name}{joint}{extra}")] {
                    prop_assert!(!allows(&name, &other, 443) && !allows(&other, &name, 443));
                }
            }
            let with_port = format!("{name}:{port}");
            prop_assert!(allows(&with_port, &name, port));
            prop_assert!(!allows(&with_port, &name, 443) && !allows(&name, &name, port));
        }

        #[test]
        fn whatever_parses_prints_as_plain_text_that_parses_the_same(
            written in "[a-fA-FxX0-9.:%_üß。\\[\\]-]{0,14}"
        ) {
            if let Ok(rule) = written.parse::<HostRule>() {
                let printed = rule.to_string();
                prop_assert!(printed.bytes().all(|b| b.is_ascii_graphic() && b != b'%'));
                prop_assert_eq!(printed.parse::<HostRule>().unwrap(), rule);
            }
        }
    }
}
