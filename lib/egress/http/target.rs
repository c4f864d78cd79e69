//! Where a request is meant to go.

use super::{Rejection, Request};
use crate::net::{Host, HostRule};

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
            Ok(HostRule { host, port: Some(port) }) => Ok(Self { host, port, is_secure: false }),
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
    /// With the query.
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
        let HostRule { host, port } = authority.parse().ok()?;
        let slash = if path.starts_with('/') { "" } else { "/" };
        let target = Target { host, port: port.unwrap_or(usual_port), is_secure };
        Some(Self { target, path: format!("{slash}{path}") })
    }

    /// The `Host` header to send on: the request's own in normal form, if it names the target.
    pub fn host_header(&self, request: &Request) -> Result<String, Rejection> {
        let Target { host, port, .. } = &self.target;
        let written = match request.headers.values("host").collect::<Vec<_>>()[..] {
            [] => HostRule { host: host.clone(), port: None },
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
        Ok(HostRule { port, ..written }.to_string())
    }
}

fn other_host(place: &str, host: &Host, port: Option<u16>) -> Rejection {
    let named = HostRule { host: host.clone(), port };
    Rejection::new(403, format!("the {place} names another host, {named}"))
}
