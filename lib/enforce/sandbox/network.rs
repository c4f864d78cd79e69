//! How a server with no network interface finds the proxy: by names, and by proxy variables.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::control::{Dns, Forward, NameRange};
use crate::base::net::{Host, HostRule};
use crate::policy::config::{Entry, Network, OnUnlisted};

/// Each listener is an open file. Past this many, a listed name gets its own when it is looked up.
const EARLY_LISTENERS: usize = 256;
/// The C library tries a refused name again with the machine's domain added, which would put names
/// in the log that nobody asked for. It is given this domain instead, whose names are not logged.
pub const SEARCH_DOMAIN: &str = "mcp-confine.invalid";
const FIRST_PROXY_PORT: u16 = 43128;
/// Where `mcp-init` takes DNS queries.
pub const NAME_SERVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 0, 0, 53)), 53);

#[derive(Clone, Debug, Default)]
pub struct Routes {
    pub forwards: Vec<Forward>,
    /// Lines for `/etc/hosts`.
    pub hosts: String,
    pub variables: Vec<(String, String)>,
    pub dns: Dns,
    pub range: NameRange,
    /// Whether a name gets a listener on any port that the server tries, so that it can be asked about.
    pub watches_connections: bool,
    /// The hosts that these routes were made for.
    network: Network,
}

impl Routes {
    pub fn of(entry: &Entry, range: NameRange) -> Self {
        let asks = entry.on_unlisted == OnUnlisted::Ask;
        let dns = match entry.network {
            // No name is unlisted, so there is nothing to report. An address would serve every port
            // only where connections are watched, and fetchers refuse one of loopback.
            Network::Public(_) if !asks || entry.proxy_only || range == NameRange::Loopback => {
                Dns::Off
            }
            _ if entry.proxy_only => Dns::Report,
            _ => Dns::Answer,
        };
        let mut routes = Self { dns, range, network: entry.network.clone(), ..Self::default() };
        routes.watches_connections = asks;
        if !entry.may_use_network() {
            return routes;
        }
        let mut direct = ["localhost", "127.0.0.1", "::1"].map(String::from).to_vec();
        for (host, number) in entry.hosts().iter().zip(range.before_listed().to_bits() + 1..) {
            let addresses: Vec<IpAddr> = match host {
                Host::Name(_) if host.is_this_machine() => {
                    vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
                }
                Host::Address(address) if host.is_this_machine() => {
                    direct.push(address.to_string());
                    vec![*address]
                }
                _ if dns == Dns::Answer && routes.forwards.len() >= EARLY_LISTENERS => continue,
                Host::Name(name) if !entry.proxy_only => {
                    let address = Ipv4Addr::from_bits(number);
                    routes.hosts += &format!("{address} {name}\n");
                    direct.push(name.clone());
                    vec![address.into()]
                }
                _ => continue,
            };
            let rules = entry.network.listed().iter().filter(|rule| rule.host.covers(host));
            for port in rules.flat_map(|rule| rule.ports()) {
                for &address in &addresses {
                    routes.add(SocketAddr::new(address, port), Some(format!("{host}:{port}")));
                }
            }
        }

        let mut proxy = SocketAddr::from((Ipv4Addr::LOCALHOST, FIRST_PROXY_PORT));
        while !routes.add(proxy, None) {
            proxy.set_port(proxy.port() + 1);
        }
        let (url, direct) = (format!("http://{proxy}"), direct.join(","));
        for (name, value) in [("HTTP", &url), ("HTTPS", &url), ("ALL", &url), ("NO", &direct)] {
            let name = format!("{name}_PROXY");
            routes.variables.extend([(name.to_lowercase(), value.clone()), (name, value.clone())]);
        }
        routes.variables.push(("NODE_USE_ENV_PROXY".into(), "1".into()));
        routes
    }

    /// The same routes for a sandbox without namespaces, whose broker sees every connection.
    pub fn through_broker(mut self) -> Self {
        self.watches_connections = true;
        // There is no `/etc/hosts`, and some resolvers reject the broker's replies. Their clients
        // can still reach a listed name through the proxy.
        let is_local = |host: &&str| *host == "localhost" || host.parse::<IpAddr>().is_ok();
        for (name, value) in &mut self.variables {
            if name.eq_ignore_ascii_case("no_proxy") {
                *value = value.split(',').filter(is_local).collect::<Vec<_>>().join(",");
            }
        }
        self.variables.push(("LOCALDOMAIN".into(), SEARCH_DOMAIN.into()));
        self
    }

    /// The same hosts for a server that can reach only one port of the host's loopback, with this
    /// login, or none. Every connection goes through the proxy variables, also one to `localhost`.
    pub fn through_gate(&self, gate: Option<(SocketAddr, &str)>) -> Self {
        let mut routes = Self { network: self.network.clone(), ..Self::default() };
        if let Some((address, login)) = gate {
            routes.add(address, None);
            routes.dns = Dns::Report;
            let url = format!("http://{login}@{address}");
            for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"] {
                routes
                    .variables
                    .extend([name.into(), name.to_lowercase()].map(|it| (it, url.clone())));
            }
            routes.variables.push(("NODE_USE_ENV_PROXY".into(), "1".into()));
        }
        routes
    }

    pub fn proxy(&self) -> Option<SocketAddr> {
        self.forwards.iter().find(|forward| forward.tunnel.is_none()).map(|forward| forward.listen)
    }

    /// Whether the sandbox needs the proxy's socket.
    pub fn reach_proxy(&self) -> bool {
        self.dns != Dns::Off || self.proxy().is_some()
    }

    /// Whether a sandbox with these routes can reach every host of another list.
    pub fn can_serve(&self, next: &Network) -> bool {
        let known = self.network.listed();
        let mut added = next.listed().iter().filter(|rule| !rule.is_within(known));
        let is_named = |it: &&HostRule| matches!(it.host, Host::Name(_));
        self.network.is_public() == next.is_public()
            && added.all(|HostRule { host, .. }| match host {
                _ if host.is_this_machine() => false,
                // A name in `/etc/hosts` is never looked up, so nothing would listen on its new port.
                _ if known.iter().filter(is_named).any(|it| host.covers(&it.host)) => {
                    self.dns == Dns::Report || self.watches_connections
                }
                Host::Name(_) | Host::Wildcard(_) if self.dns == Dns::Answer => true,
                _ => self.proxy().is_some(),
            })
    }

    fn add(&mut self, listen: SocketAddr, tunnel: Option<String>) -> bool {
        let is_free = self.forwards.iter().all(|forward| forward.listen != listen);
        if is_free {
            self.forwards.push(Forward { listen, tunnel });
        }
        is_free
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routes(keys: &str) -> (Routes, Vec<String>) {
        let entry = toml::from_str(&format!("name = \"a\"\n{keys}")).unwrap();
        let routes = Routes::of(&entry, NameRange::Loopback);
        let show = |to: &Forward| format!("{} {}", to.listen, to.tunnel.as_deref().unwrap_or("-"));
        let shown = routes.forwards.iter().map(show).collect();
        (routes, shown)
    }

    #[test]
    fn names_get_an_address_each_and_the_proxy_a_free_port() {
        let (routes, forwards) =
            routes(r#"network = ["a.test", "a.test:443", "localhost:43128", "192.0.2.1:22"]"#);
        assert_eq!(routes.hosts, "127.77.0.1 a.test\n");
        let expected = [
            "127.77.0.1:443 a.test:443",
            "127.77.0.1:80 a.test:80",
            "127.0.0.1:43128 localhost:43128",
            "[::1]:43128 localhost:43128",
            "127.0.0.1:43129 -",
        ];
        assert_eq!(forwards, expected);
        assert!(
            routes
                .variables
                .contains(&("no_proxy".into(), "localhost,127.0.0.1,::1,a.test".into()))
        );
    }

    #[test]
    fn a_new_name_needs_no_new_sandbox_but_a_new_listener_does() {
        let (routes, _) = routes("network = [\"a.test\"]");
        let serves = |list: &str| routes.can_serve(&serde_json::from_str(list).unwrap());
        for list in ["[]", r#"["a.test:443", "b.test:5432", "192.0.2.1"]"#] {
            assert!(serves(list), "{list}");
        }
        for list in [r#"["a.test:8443"]"#, r#"["localhost:8080"]"#, r#""public""#] {
            assert!(!serves(list), "{list}");
        }
    }

    #[test]
    fn proxy_only_leaves_names_out_of_both() {
        let (routes, forwards) = routes("network = [\"a.test\"]\nproxy_only = true");
        assert_eq!(
            (routes.hosts.as_str(), &forwards[..]),
            ("", &["127.0.0.1:43128 -".to_owned()][..])
        );
        assert!(routes.variables.iter().all(|(_, value)| !value.contains("a.test")));
    }
}
