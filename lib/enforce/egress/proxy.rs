//! The one place where a connection to a host is allowed and opened.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use anyhow::Result;

use super::http::{Rejection, Request, Target};
use super::policy::{Order, Policy, Ready, Rules};
use super::report::Report;
use super::stand_in::{Keys, Signer};
use super::stream::{Reader, Stream};
use crate::base::net::{self, Consent, DialError, Dialer, Host, tls};
use crate::enforce::managed;
use crate::os::Locked;
use crate::policy::config::Network;
use crate::policy::events::Event;
use crate::policy::hosts::HostGrant;
use crate::policy::managed::Policies;

/// How many hosts are remembered as ones whose TLS cannot be ended here.
const OPAQUE_HOSTS: usize = 1_000;

/// What all connections of one proxy share.
pub struct Proxy {
    rules: Mutex<Arc<Rules>>,
    /// Open connections, each with the consent that allowed it, so that new rules can end them.
    open: Mutex<Vec<(Target, Consent, Weak<Stream>)>>,
    /// Whether the guard asks the person about unlisted hosts.
    asks: OnceLock<bool>,
    /// Held during a question, so that connections that need the same answer share it.
    asking: Mutex<()>,
    /// Hosts for which the server did not accept the proxy's certificate.
    opaque: Mutex<HashSet<Host>>,
    dialer: Dialer,
    own_address: Option<SocketAddr>,
    pub(super) keys: Option<Keys>,
    pub(super) report: Report,
}

/// An open connection to a host that was allowed.
pub(super) struct Origin {
    pub target: Target,
    pub reader: Reader,
    /// Set if the connection ends at the person's own proxy, which needs whole URLs.
    pub upstream: Option<&'static net::Proxy>,
}

/// What a connection is opened for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    PlainHttp,
    Bytes,
}

/// Holds a list of hosts to the managed policy, whoever sent it.
fn require_allowed(network: &Network) -> Result<()> {
    Policies::read()?.require(&managed::of_network(network))
}

impl Proxy {
    /// Reads the keys that it holds for the server. The result lives as long as the process.
    pub fn open(policy: Policy, own_address: Option<SocketAddr>) -> Result<&'static Self> {
        let Policy { server, allow, private_network, stand_ins } = policy;
        require_allowed(&allow)?;
        let (bindings, session_bindings) = stand_ins
            .as_ref()
            .map(|it| (it.bindings.clone(), it.session_bindings.clone()))
            .unwrap_or_default();
        let rules = Rules { allow, private_network, bindings, session_bindings };
        Ok(Box::leak(Box::new(Self {
            keys: stand_ins.map(|held| Keys::load(held, &rules)).transpose()?,
            rules: Mutex::new(Arc::new(rules)),
            open: Mutex::default(),
            asks: OnceLock::new(),
            asking: Mutex::default(),
            opaque: Mutex::default(),
            report: Report::new(server.to_string()),
            dialer: Dialer::from_environment(),
            own_address,
        })))
    }

    pub fn ready(&self, listen: String) -> Ready {
        match &self.keys {
            Some(keys) => keys.ready(listen),
            None => Ready { listen, ..Ready::default() },
        }
    }

    pub fn obey(&self, order: Order) {
        match order {
            Order::Attach { asks, .. } => {
                self.asks.get_or_init(|| asks);
                self.report.attach_guard();
            }
            Order::Update(mut rules) => {
                let applied = require_allowed(&rules.allow).is_ok();
                if !applied {
                    rules.allow = Network::default();
                }
                self.replace_rules(rules);
                self.report.send(&Event::Updated { applied });
            }
            Order::Resume { id } => self.report.resume(id),
        }
    }

    /// Swaps the rules, and ends every connection that they would not have allowed in the same way.
    fn replace_rules(&self, rules: Rules) {
        self.keys.iter().for_each(|keys| keys.rebind(&rules));
        let open = self.open.locked();
        let stale =
            open.iter().filter(|(to, was, _)| rules.consent(&to.host, to.port) != Some(*was));
        stale.filter_map(|(_, _, stream)| stream.upgrade()).for_each(|stream| stream.hang_up());
        *self.rules.locked() = Arc::new(rules);
    }

    fn rules(&self) -> Arc<Rules> {
        Arc::clone(&self.rules.locked())
    }

    fn asks(&self) -> bool {
        self.asks.get() == Some(&true)
    }

    /// The ports on which the sandbox should accept connections for a name. It is not looked up.
    pub(super) fn ports_for(&self, host: &Host) -> Result<Vec<u16>, Rejection> {
        let rules = self.rules();
        let mut ports = rules.ports(host);
        if self.may_ask_about(&rules, host) || rules.allow.is_public() && net::may_be_public(host) {
            ports.extend([443, 80]);
        }
        match ports.is_empty() {
            true => Err(Rejection::new(403, rules.refusal(&self.report.server, host, 443))),
            false => Ok(ports),
        }
    }

    /// Why a connection that the sandbox has no route for was refused.
    pub(super) fn unrouted(&self, Target { host, port, .. }: &Target) -> Rejection {
        let rules = self.rules();
        Rejection::new(
            403,
            match rules.consent(host, *port) {
                Some(_) => {
                    "the server ignores the proxy variables, and so needs a name for this address"
                        .into()
                }
                None => rules.refusal(&self.report.server, host, *port),
            },
        )
    }

    /// No answer can grant this machine, or a host that may be on a private network.
    fn may_ask_about(&self, rules: &Rules, host: &Host) -> bool {
        let may_be_private = rules.private_network.covers(host) && !rules.ports(host).is_empty();
        self.asks() && !may_be_private && net::may_be_public(host) && !net::stands_for_a_name(host)
    }

    /// Whether a connection to the target would lead to a question.
    pub(super) fn would_ask(&self, Target { host, port, .. }: &Target) -> bool {
        let rules = self.rules();
        rules.consent(host, *port).is_none() && self.may_ask_about(&rules, host)
    }

    /// Has the person asked about the target if it is unlisted, and about any stand-in in the
    /// request that is not bound there. A yes has changed the rules by the time that this returns.
    pub(super) fn ask_if_needed(
        &self,
        target: &Target,
        request: Option<(&Request, Option<&Signer>)>,
    ) {
        let question = || {
            let (host, reachable) = (target.host.clone(), !self.would_ask(target));
            let may_get_keys = self.asks() && target.is_secure && net::may_be_public(&host);
            let keys = match (&self.keys, request) {
                (Some(keys), Some((request, signer))) if may_get_keys => {
                    keys.unbound_in(request, signer, &host)
                }
                _ => Vec::new(),
            };
            let is_listed = || self.rules().consent(&target.host, target.port).is_some();
            (!reachable || !keys.is_empty() && is_listed()).then_some(HostGrant {
                host,
                port: target.port,
                reachable,
                keys,
            })
        };
        if self.asks() && question().is_some() {
            let _turn = self.asking.locked();
            question().into_iter().for_each(|it| self.report.wait_for_guard(Some(it)));
        }
    }

    /// Whether to end TLS for a host that has no key yet, to see if a request carries a stand-in.
    pub(super) fn looks_for_stand_ins(&self, host: &Host) -> bool {
        self.asks() && self.keys.is_some() && !self.opaque.locked().contains(host)
    }

    /// From now on, TLS to this host is relayed as it is, unless a key is bound there.
    pub(super) fn mark_opaque(&self, host: &Host) {
        let mut opaque = self.opaque.locked();
        if opaque.len() < OPAQUE_HOSTS {
            opaque.insert(host.clone());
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
        let unlisted =
            || Rejection::new(403, self.rules().refusal(&self.report.server, host, *port));
        let consent = self.rules().consent(host, *port).ok_or_else(unlisted)?;
        let dialled = self.dialer.connect(host, *port, consent, purpose == Purpose::PlainHttp);
        let (stream, upstream) = dialled.map_err(|error| match error {
            DialError::Refused(reason) => Rejection::new(403, reason),
            error => Rejection::new(502, format!("unreachable: {error}")),
        })?;

        let (reader, mut open) = (Reader::new(stream), self.open.locked());
        // The rules may have been replaced while it was dialled.
        if self.rules().consent(host, *port) != Some(consent) {
            return Err(unlisted());
        }
        open.retain(|(_, _, stream)| stream.strong_count() > 0);
        open.push((target.clone(), consent, Arc::downgrade(&reader.stream)));
        Ok(Origin { target: target.clone(), reader, upstream })
    }

    /// Starts TLS on a connection, and verifies the host against the person's roots.
    pub(super) fn secure(&self, origin: &mut Origin) -> Result<(), Rejection> {
        tls::client_of(&origin.target.host)
            .and_then(|client| origin.reader.start_tls(client).map_err(tls::explain_failure))
            .map_err(|error| Rejection::new(502, format!("TLS failed: {error:#}")))
    }

    pub(super) fn report_allowed(&self, method: &str, target: &Target) {
        let reason = if self.rules().consent(&target.host, target.port) == Some(Consent::Unlisted) {
            "public"
        } else {
            "listed"
        };
        self.report.allowed(method, target, reason);
    }

    fn is_itself(&self, Target { host, port, .. }: &Target) -> bool {
        self.own_address.is_some_and(|own| {
            own.port() == *port && (host.is_this_machine() || *host == Host::Address(own.ip()))
        })
    }
}
