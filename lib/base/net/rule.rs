//! One item of a server's `network` list.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};

use super::host::{Host, HostPort, port_number, split_port};
use crate::base::text::{excerpt, serde_as_text};

/// Each port of a range needs a listener in the sandbox.
pub const RANGE_PORTS: usize = 1_024;

/// A host or a wildcard, with a port or a range of them. With neither, it has ports 443 and 80.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostRule {
    pub host: Host,
    pub port: Option<Ports>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Ports {
    first: u16,
    last: u16,
}

impl HostRule {
    /// The rule that a person would write to allow this host and port.
    pub fn for_reaching(host: Host, port: u16) -> Self {
        let is_implied = matches!(port, 443 | 80) && !host.is_this_machine();
        Self { host, port: (!is_implied).then_some(port.into()) }
    }

    /// The rule for exactly the host and port of a URL.
    pub fn of_url(url: &url::Url) -> Option<Self> {
        Some(Self {
            host: Host::of_url(url).ok()?,
            port: Some(url.port_or_known_default()?.into()),
        })
    }

    pub fn ranges(&self) -> Vec<Ports> {
        self.port.map_or_else(|| vec![443.into(), 80.into()], |ports| vec![ports])
    }

    pub fn ports(&self) -> impl Iterator<Item = u16> + use<> {
        self.ranges().into_iter().flat_map(|ports| ports.first..=ports.last)
    }

    pub fn allows(&self, host: &Host, port: u16) -> bool {
        let is_inside = |ports: Ports| (ports.first..=ports.last).contains(&port);
        self.host.covers(host) && self.port.map_or(matches!(port, 443 | 80), is_inside)
    }

    /// Whether `rules` allow everything that this one does.
    pub fn is_within(&self, rules: &[Self]) -> bool {
        self.ports().all(|port| rules.iter().any(|rule| rule.allows(&self.host, port)))
    }
}

impl FromStr for HostRule {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        if written.contains('/') {
            let example = url::Url::parse(written)
                .ok()
                .and_then(|url| Some(HostPort { host: Host::of_url(&url).ok()?, port: url.port() }))
                .map_or("api.example.com".to_owned(), |rule| rule.to_string());
            bail!("a host is listed without a scheme, a path or a mask: write `{example}`");
        }
        let (host, port) = split_port(written);
        let host = Host::or_wildcard(host)?;
        let Some(port) = port else { return Ok(Self { host, port: None }) };
        let (first, last) = port.split_once('-').unwrap_or((port, port));
        let (first, last) = (port_number(first, written)?, port_number(last, written)?);
        ensure!(
            (1..=RANGE_PORTS).contains(&(first..=last).len()),
            "`{}`: a range goes from a lower port to a higher one, and has at most {RANGE_PORTS}",
            excerpt(written)
        );
        Ok(Self { host, port: Some(Ports { first, last }) })
    }
}

impl From<u16> for Ports {
    fn from(port: u16) -> Self {
        Self { first: port, last: port }
    }
}

impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { first, last } = self;
        if first == last { write!(f, "{first}") } else { write!(f, "{first}-{last}") }
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.host.fmt(f)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

serde_as_text!(HostRule);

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

    #[test]
    fn a_wildcard_covers_the_names_below_its_domain_and_a_range_its_ports() {
        for host in ["a.tides.test", "a.b.Tides.test"] {
            assert!(allows("*.tides.test", host, 443) && allows("*.tides.test:81-83", host, 83));
            assert!(!allows("*.tides.test", host, 81) && !allows("*.tides.test:81-83", host, 80));
        }
        for host in ["tides.test", "atides.test", "a.tides.test.evil.test"] {
            assert!(!allows("*.tides.test", host, 443), "{host}");
        }
        for rule in [
            "*",
            "*.test",
            "a.*.test",
            "*a.b.test",
            "*.*.b.test",
            "*.10.0.0.1",
            "a:2-1",
            "a:1-1025",
        ] {
            assert!(rule.parse::<HostRule>().is_err(), "{rule}");
        }
        assert!("*.tides.test:443".parse::<HostPort>().is_err());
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
