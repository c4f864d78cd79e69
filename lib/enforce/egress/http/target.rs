//! Where a request is meant to go.

use super::head::Request;
use super::rejection::Rejection;
use crate::base::net::{Host, HostPort};

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub host: Host,
    pub port: u16,
    /// Whether the proxy itself speaks TLS to the host.
    pub is_secure: bool,
}

impl Target {
    pub fn of_connect(request: &Request) -> Result<Self, Rejection> {
        match request.target.parse() {
            Ok(HostPort { host, port: Some(port) }) => Ok(Self { host, port, is_secure: false }),
            _ => Err(Rejection::malformed("CONNECT needs HOST:PORT")),
        }
    }

    /// Whether `name`, in a header or a TLS hello, means this host.
    pub fn is_called(&self, name: &Host) -> bool {
        *name == self.host || (name.is_this_machine() && self.host.is_this_machine())
    }

    fn usual_port(&self) -> u16 {
        if self.is_secure { 443 } else { 80 }
    }
}

/// A request's target, and what it asks of it.
#[derive(Debug, PartialEq)]
pub struct Destination {
    pub target: Target,
    /// The path and the query.
    pub path: String,
}

impl Destination {
    /// Inside a tunnel the target is the tunnel's, and elsewhere that of the request's whole URL.
    pub fn of(request: &Request, tunnel: Option<&Target>) -> Result<Self, Rejection> {
        let written = request.target.split('#').next().unwrap_or_default();
        if written.starts_with('/') || written == "*" {
            let target = tunnel.cloned().ok_or_else(|| {
                Rejection::malformed("not a proxy request: send CONNECT or a whole URL")
            })?;
            return Ok(Self { target, path: written.to_owned() });
        }
        let whole = Self::of_url(written).ok_or_else(|| {
            Rejection::malformed(
                "the URL is not http://HOST/… or https://HOST/…, with no user name",
            )
        })?;
        match tunnel {
            Some(tunnel) if *tunnel != whole.target => {
                Err(other_host("URL", &whole.target.host, Some(whole.target.port)))
            }
            _ => Ok(whole),
        }
    }

    fn of_url(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://")?;
        let (is_secure, usual_port) = match &*scheme.to_ascii_lowercase() {
            "http" | "ws" => (false, 80),
            "https" | "wss" => (true, 443),
            _ => return None,
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let HostPort { host, port } = authority.parse().ok()?;
        let slash = if path.starts_with('/') { "" } else { "/" };
        let target = Target { host, port: port.unwrap_or(usual_port), is_secure };
        Some(Self { target, path: format!("{slash}{path}") })
    }

    /// The `Host` header to send on: the request's own in normal form, if it names the target.
    pub fn host_header(&self, request: &Request) -> Result<String, Rejection> {
        let Target { host, port, .. } = &self.target;
        let written = match request.headers.values("host").collect::<Vec<_>>()[..] {
            [] => HostPort { host: host.clone(), port: None },
            [value] => str::from_utf8(value)
                .ok()
                .and_then(|value| value.parse().ok())
                .ok_or_else(|| Rejection::malformed("the Host header is not a host"))?,
            _ => return Err(Rejection::malformed("there are several Host headers")),
        };
        if !self.target.is_called(&written.host) || written.port.is_some_and(|p| p != *port) {
            return Err(other_host("Host header", &written.host, written.port));
        }
        let port = written.port.or((*port != self.target.usual_port()).then_some(*port));
        Ok(HostPort { port, ..written }.to_string())
    }
}

fn other_host(place: &str, host: &Host, port: Option<u16>) -> Rejection {
    let named = HostPort { host: host.clone(), port };
    Rejection::new(403, format!("the {place} names another host, {named}"))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    fn jumble(pieces: &'static [&str]) -> impl Strategy<Value = String> {
        vec(select(pieces), 0..5).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::base::testing::seeded() })]

        #[test]
        fn an_accepted_url_means_what_a_browser_takes_it_to_mean(
            rest in jumble(&["a.test", "B.test", "@", ":", ":81", "/", "\\", "?", "#", "%2e", ".", "[::1]"])
        ) {
            let written = format!("http://{rest}");
            let request = Request { method: "GET".into(), target: written.clone(), is_old: false, headers: Default::default(), body: vec![] };
            if let (Ok(ours), Ok(url)) = (Destination::of(&request, None), url::Url::parse(&written)) {
                prop_assert_eq!(ours.target.host, Host::of_url(&url).unwrap());
                prop_assert_eq!(Some(ours.target.port), url.port_or_known_default());
                prop_assert!(ours.path.starts_with('/'));
            }
        }

        #[test]
        fn a_request_is_written_so_that_it_can_be_read_in_one_way_only(
            headers in jumble(&["Host: a.test\r\n", "Host: b.test\n", "X:", "X: y", "\r", "\n", "\r\n", " ", "\0"])
        ) {
            let bytes = format!("GET http://a.test/ HTTP/1.1\r\n{headers}\r\n\r\n");
            if let Ok(Some((request, _))) = Request::parse(bytes.as_bytes()) {
                let written = String::from_utf8(request.to_bytes()).unwrap();
                prop_assert!(!written.replace("\r\n", "").contains(['\r', '\n', '\0']));
                if Destination::of(&request, None).unwrap().host_header(&request).is_ok() {
                    prop_assert!(!written.contains("\nHost: b.test"));
                }
                prop_assert_eq!(Request::parse(written.as_bytes()), Ok(Some((request, written.len()))));
            }
        }
    }
}
