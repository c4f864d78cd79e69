//! Opening a connection to a host: at an address that was checked, or through the user's proxy.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context, Result};

use super::Host;
use super::address::{self, Consent, Kind};
use super::chain::open_tunnel;
use super::upstream::{Proxy, Upstream};
use crate::os::socket;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub enum DialError {
    /// The address rules forbid it. The text says why, and the fix if there is one.
    Refused(String),
    Unreachable(anyhow::Error),
}

impl fmt::Display for DialError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused(reason) => f.write_str(reason),
            Self::Unreachable(error) => write!(f, "{error:#}"),
        }
    }
}

impl std::error::Error for DialError {}

impl From<anyhow::Error> for DialError {
    fn from(error: anyhow::Error) -> Self {
        Self::Unreachable(error)
    }
}

pub struct Dialer {
    upstream: Upstream,
}

impl Dialer {
    pub fn from_environment() -> Self {
        // Even a value that is not UTF-8 means that there is a proxy, which must not be bypassed.
        let variable = |name: &str| Some(env::var_os(name)?.to_string_lossy().into_owned());
        Self { upstream: Upstream::read(variable) }
    }

    /// Opens a byte stream to the host, with no time-outs set.
    ///
    /// Many proxies tunnel only to port 443. So a stream for `plain_http` may end at the proxy,
    /// which is then returned, and requests must carry absolute URLs.
    pub fn connect(
        &self,
        host: &Host,
        port: u16,
        consent: Consent,
        plain_http: bool,
    ) -> Result<(TcpStream, Option<&Proxy>), DialError> {
        let Some(proxy) = self.upstream.proxy_for(host, port, plain_http)? else {
            let addresses = permitted(host, look_up(host, port)?, consent)?;
            return Ok((connect_to_any(&addresses)?, None));
        };
        // The proxy resolves names, and this machine may be unable to. Still, refuse an address or
        // an unlisted name that is known here to be forbidden.
        if (consent == Consent::Unlisted || matches!(host, Host::Address(_)))
            && let Ok(addresses) = look_up(host, port)
        {
            for address in addresses {
                permitted(host, vec![address], consent)?;
            }
        }
        let stream = look_up(&proxy.host, proxy.port).and_then(|found| connect_to_any(&found));
        let takes_urls = plain_http && !proxy.is_socks;
        let chained = stream.and_then(|stream| {
            if !takes_urls {
                open_tunnel(&stream, proxy, host, port)?;
            }
            Ok((stream, takes_urls.then_some(proxy)))
        });
        Ok(chained.with_context(|| format!("your proxy {}:{}", proxy.host, proxy.port))?)
    }
}

/// False for this machine and for an address that is not public. A name is not looked up.
pub fn may_be_public(host: &Host) -> bool {
    match host {
        Host::Name(_) | Host::Wildcard(_) => !host.is_this_machine(),
        Host::Address(it) => permitted(host, vec![(*it, 0).into()], Consent::Unlisted).is_ok(),
    }
}

fn look_up(host: &Host, port: u16) -> Result<Vec<SocketAddr>> {
    Ok(match host {
        Host::Address(address) => vec![(*address, port).into()],
        Host::Name(_) if host.is_this_machine() => {
            vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
        }
        Host::Wildcard(_) => Vec::new(),
        Host::Name(name) => (name.as_str(), port).to_socket_addrs()?.collect(),
    })
}

/// Keeps the addresses that may be dialled. If there are none, fails with why the first was
/// refused.
fn permitted(
    host: &Host,
    mut addresses: Vec<SocketAddr>,
    consent: Consent,
) -> Result<Vec<SocketAddr>, DialError> {
    // Listing this machine's addresses is slow, so it is done only where they can change the verdict.
    let own_matter = match consent {
        Consent::Unlisted => true,
        Consent::Listed => matches!(host, Host::Name(_)) && !host.is_this_machine(),
        Consent::ListedPrivate => false,
    };
    let own = if own_matter { socket::own_addresses()? } else { Vec::new() };
    let mut first_refusal = None;
    addresses.retain(|address| {
        address::verdict(host, address.ip(), consent, &own)
            .map_err(|kind| first_refusal.get_or_insert((address.ip(), kind)))
            .is_ok()
    });
    match first_refusal {
        Some((address, kind)) if addresses.is_empty() => {
            Err(DialError::Refused(explain(host, address, kind, consent)))
        }
        _ => Ok(addresses),
    }
}

fn explain(host: &Host, address: IpAddr, kind: Kind, consent: Consent) -> String {
    let cause = match host {
        // A server must not be able to map the user's network by asking for names.
        Host::Name(_) if consent == Consent::Unlisted => format!("{host} resolves to {kind}"),
        Host::Name(_) => format!("{host} resolves to {address}, {kind}"),
        _ => format!("{host} is {kind}"),
    };
    match consent {
        Consent::Unlisted => format!("{cause}, and only public hosts are allowed"),
        _ if kind.is_private() => {
            format!("{cause}; to allow that, write private_network = [\"{host}\"] in the entry")
        }
        _ if kind == Kind::Loopback => {
            format!("{cause}; a service of this machine is listed as localhost:PORT")
        }
        _ => format!("{cause}, which is never allowed"),
    }
}

fn connect_to_any(addresses: &[SocketAddr]) -> Result<TcpStream> {
    Ok(socket::connect_to_any(addresses, CONNECT_TIMEOUT)?)
}
