//! The one place where a connection to a host is allowed and opened.

use std::net::SocketAddr;

use anyhow::Result;

use super::http::{Rejection, Target};
use super::policy::{Policy, Ready};
use super::report::Report;
use super::stand_in::Keys;
use super::stream::Reader;
use crate::base::net::{DialError, Dialer, Host, Proxy, tls};
use crate::policy::config::Network;

/// What all connections of one proxy share.
pub struct Gate {
    policy: Policy,
    dialer: Dialer,
    own_address: Option<SocketAddr>,
    pub(super) keys: Option<Keys>,
    pub(super) report: Report,
}

/// An open connection to a host that was allowed.
pub(super) struct Origin {
    pub target: Target,
    pub reader: Reader,
    /// Set if the connection ends at the person's proxy, which needs whole URLs.
    pub proxy: Option<&'static Proxy>,
}

/// What a connection is opened for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    PlainHttp,
    Bytes,
}

impl Gate {
    /// Reads the keys that it holds for the server. It lives as long as the process.
    pub fn open(mut policy: Policy, own_address: Option<SocketAddr>) -> Result<&'static Self> {
        let keys =
            policy.stand_ins.take().map(|held| Keys::load(held, &policy.allow)).transpose()?;
        Ok(Box::leak(Box::new(Self {
            report: Report::new(policy.server.to_string()),
            dialer: Dialer::from_environment(),
            policy,
            own_address,
            keys,
        })))
    }

    pub fn ready(&self, listen: String) -> Ready {
        match &self.keys {
            Some(keys) => Ready { listen, ca: keys.authority.pem.clone(), stand_ins: keys.given() },
            None => Ready { listen, ..Ready::default() },
        }
    }

    pub(super) fn dial(
        &'static self,
        target: &Target,
        purpose: Purpose,
    ) -> Result<Origin, Rejection> {
        let Target { host, port, .. } = target;
        if self.is_itself(target) {
            return Err(Rejection::new(403, "that is the proxy itself"));
        }
        let consent = self.policy.consent(host, *port).map_err(|why| Rejection::new(403, why))?;
        let dialled = match purpose {
            Purpose::PlainHttp => self.dialer.connect_for_http(host, *port, consent),
            Purpose::Bytes => {
                self.dialer.connect(host, *port, consent).map(|stream| (stream, None))
            }
        };
        match dialled {
            Ok((stream, proxy)) => {
                Ok(Origin { target: target.clone(), reader: Reader::new(stream), proxy })
            }
            Err(DialError::Refused(reason)) => Err(Rejection::new(403, reason)),
            Err(error) => Err(Rejection::new(502, format!("unreachable: {error}"))),
        }
    }

    /// Starts TLS on a connection, and verifies the host against the person's roots.
    pub(super) fn secure(&self, origin: &mut Origin) -> Result<(), Rejection> {
        tls::client_of(&origin.target.host)
            .and_then(|client| origin.reader.start_tls(client).map_err(tls::explain_failure))
            .map_err(|error| Rejection::new(502, format!("TLS failed: {error:#}")))
    }

    pub(super) fn report_allowed(&self, method: &str, target: &Target) {
        let reason = if self.policy.allow == Network::Public { "public" } else { "listed" };
        self.report.allowed(method, target, reason);
    }

    fn is_itself(&self, Target { host, port, .. }: &Target) -> bool {
        self.own_address.is_some_and(|own| {
            own.port() == *port && (host.is_this_machine() || *host == Host::Address(own.ip()))
        })
    }
}
