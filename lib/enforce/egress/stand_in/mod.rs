//! Keys that the server never holds. It has a stand-in, which is swapped on the way to a bound host.

mod advice;
mod authority;
mod fields;
mod key;
mod place;
mod shape;
pub mod sigv4;
mod swaps;
mod usual;

use std::io::Read;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use secrecy::{ExposeSecret, SecretString};

use self::authority::Authority;
pub use self::fields::Fields;
use self::key::Key;
pub use self::swaps::Swaps;
use self::swaps::Watched;
use super::http::{Rejection, Request, Target};
use super::policy::{Ready, Rules, StandIns};
use super::report::Report;
use crate::base::net::Host;
use crate::base::places::Places;
use crate::enforce::credentials::{LiveBindings, Question, Verdict, stand_in_positions};
use crate::os::Locked;
use crate::os::process::forbid_tracing;
use crate::policy::config::{Binding, Position};
use crate::policy::hosts::KeyGrant;

const IN_BODY: &str = "a request's body";

pub struct Keys {
    keys: Vec<Key>,
    places: Places,
    bound: Mutex<Arc<Bound>>,
    pub authority: Authority,
}

/// The key with whose stand-in a request was signed, and how.
pub struct Signer {
    key: usize,
    recipe: sigv4::Recipe,
}

/// The bindings of these keys to listed hosts.
struct Bound {
    approved: Vec<Binding>,
    /// The same, less those that have been revoked since.
    live: LiveBindings,
}

impl Bound {
    fn of(keys: &[Key], places: &Places, rules: &Rules) -> Arc<Self> {
        let mut approved = rules.bindings.clone();
        approved.retain(|binding| {
            !rules.ports(&binding.host).is_empty()
                && keys.iter().any(|key| !positions_for(key, binding).is_empty())
        });
        let (config, for_session) = (places.config.clone(), rules.session_bindings.clone());
        Arc::new(Self { live: LiveBindings::new(config, approved.clone(), for_session), approved })
    }
}

impl Keys {
    pub fn load(StandIns { places, keys, .. }: StandIns, rules: &Rules) -> Result<Self> {
        forbid_tracing()?;
        let seed = key::seed(&places)?;
        let keys = keys.into_iter().map(|used| Key::load(&places, &seed, used));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let bound = Mutex::new(Bound::of(&keys, &places, rules));
        Ok(Self { keys, places, bound, authority: Authority::new()? })
    }

    pub fn rebind(&self, rules: &Rules) {
        *self.bound.locked() = Bound::of(&self.keys, &self.places, rules);
    }

    fn bound(&self) -> Arc<Bound> {
        Arc::clone(&self.bound.locked())
    }

    /// Finds the stand-in that signed a request. `body` matters only if no header states its hash.
    pub fn signer_of(&self, request: &Request, body: &[u8]) -> Option<Signer> {
        self.keys.iter().enumerate().find_map(|(key, Key { given, .. })| {
            Some(Signer { key, recipe: sigv4::Recipe::of(request, body, given)? })
        })
    }

    /// The stand-ins in a request whose keys are not bound to the host at all, or are bound to the
    /// usual places and stand at none of them.
    pub fn unbound_in(
        &self,
        request: &Request,
        signer: Option<&Signer>,
        host: &Host,
    ) -> Vec<KeyGrant> {
        let bound = self.bound();
        let grant = |key: &Key| {
            let stand_ins = key.stand_ins();
            let signs = signer.is_some_and(|it| std::ptr::eq(&self.keys[it.key], key));
            let places = positions_at(key, host, None, &bound.approved, request);
            let is_elsewhere = !signs && places.contains(&Position::Auth) && {
                let mut copy = request.clone();
                places.iter().all(|at| place::replace(&mut copy, at, &stand_ins, "").is_none())
            };
            if !places.is_empty() && !is_elsewhere {
                return None;
            }
            let position = if signs { Position::Bearer } else { place::find(request, &stand_ins)? };
            Some(KeyGrant { credential: key.credential.name.clone(), position })
        };
        self.keys.iter().filter_map(grant).collect()
    }

    /// The `ready` event, with what the server is given.
    pub fn ready(&self, listen: String) -> Ready {
        let mut ready = Ready { listen, ca: self.authority.pem.clone(), ..Ready::default() };
        for Key { credential, position, given, .. } in &self.keys {
            match position {
                Position::Inline => ready.inline.insert(credential.name.clone(), given.clone()),
                _ => ready.stand_ins.insert(position.clone(), given.clone()),
            };
        }
        ready
    }

    pub fn go_to(&self, host: &Host) -> bool {
        self.bound().approved.iter().any(|binding| binding.host.covers(host))
    }

    /// Reacts to a bound host's 401 or 403. A key may have been rotated, or be needed in a way that
    /// the proxy cannot see.
    pub fn note_denial(&self, status: u16, host: &Host, report: &Report) {
        self.keys.iter().filter(|_| status == 401).for_each(Key::expire_soon);
        for key in self.bound_to(host).filter(|key| !key.was_used.load(Ordering::Relaxed)) {
            report.notice(format!(
                "{host} answered {status}, and no request has carried `{}` yet; if the server signs \
                 with that key or encodes it, {}",
                key.credential.name,
                advice::real_key(&report.server, key)
            ));
        }
    }

    /// Tells the person that the keys of a host cannot be swapped, because of `cause`.
    pub fn note_obstacle(&self, host: &Host, cause: &str, report: &Report) {
        // A host that is not bound yet could be meant for any key.
        let is_bound = self.go_to(host);
        for key in self.bound_to(host).chain(self.keys.iter().filter(|_| !is_bound)) {
            let fix = advice::real_key(&report.server, key);
            report.notice(format!("{cause}, so no stand-in is swapped; if {host} needs it, {fix}"));
        }
    }

    fn bound_to(&self, host: &Host) -> impl Iterator<Item = &Key> {
        let bound = self.bound();
        self.keys.iter().filter(move |key| {
            bound
                .approved
                .iter()
                .any(|it| it.host.covers(host) && !positions_for(key, it).is_empty())
        })
    }

    fn value_of(&self, key: &Key, report: &Report) -> Result<SecretString, Rejection> {
        key.was_used.store(true, Ordering::Relaxed);
        key.value(&self.places).map_err(|error| {
            // Only the person is told the cause, which may name their files and commands.
            report.notice(format!("{error:#}"));
            Rejection::new(502, "the key cannot be read")
        })
    }

    /// Puts keys in place of stand-ins where they are bound. If the host is one that gets keys,
    /// the result takes them out of its reply again.
    pub fn swap_in(
        &self,
        request: &mut Request,
        signer: Option<&Signer>,
        target: &Target,
        report: &Report,
    ) -> Result<Option<Swaps>, Rejection> {
        let (mut swaps, bound) = (Swaps::default(), self.bound());
        for key in &self.keys {
            let stand_ins = key.stand_ins();
            // A stand-in that is left in this copy is at a position that is not bound.
            let mut elsewhere = request.clone();
            for position in positions_at(key, &target.host, None, &bound.approved, request) {
                if place::replace(&mut elsewhere, &position, &stand_ins, "").is_none()
                    || !self.may_send(key, request, target, position.clone(), report)
                {
                    continue;
                }
                let value = self.value_of(key, report)?;
                let basic = place::replace(request, &position, &stand_ins, value.expose_secret());
                basic.into_iter().flatten().for_each(|(sent, given)| swaps.add(&sent, &given));
            }
            let place = match place::is_in_head(&elsewhere, &stand_ins) {
                true => "a request's URL or headers",
                false if place::is_in_body(&elsewhere, &stand_ins) => IN_BODY,
                false => continue,
            };
            let at = place::find(&elsewhere, &stand_ins).filter(|_| may_carry_keys(target));
            report.notice(advice::stray(&report.server, key, &target.host, place, at));
        }
        if !bound.approved.iter().any(|binding| binding.host.covers(&target.host)) {
            return Ok(None);
        }
        match signer.map(|Signer { key, recipe }| (&self.keys[*key], recipe)) {
            Some((key, recipe))
                if self.may_send(key, request, target, Position::Bearer, report) =>
            {
                // Whoever has the new signature could send the request again, so replies lose it.
                let signatures = recipe.sign(request, self.value_of(key, report)?.expose_secret());
                signatures.iter().for_each(|(sent, given)| swaps.add(sent, given));
            }
            None if sigv4::is_signed(request) => {
                let cause = "it signed a request in a way that the proxy cannot repeat";
                self.note_obstacle(&target.host, cause, report);
            }
            _ => {}
        }
        self.keys.iter().for_each(|key| key.add_to(&mut swaps));
        Ok(Some(swaps))
    }

    /// A request's body, unchanged. A stand-in in it is reported.
    pub fn watch(&self, body: impl Read, target: &Target, report: &Report) -> impl Read {
        let stand_ins = self.keys.iter().map(|key| key.given.as_bytes()).collect();
        Watched::new(body, stand_ins, |index| {
            let key = &self.keys[index];
            report.notice(advice::stray(&report.server, key, &target.host, IN_BODY, None));
        })
    }

    fn may_send(
        &self,
        key: &Key,
        request: &Request,
        target: &Target,
        position: Position,
        report: &Report,
    ) -> bool {
        let (class, host) = (key.credential.class().clone(), target.host.clone());
        let method = request.method.as_str();
        let is_bound = |bindings: &[Binding]| {
            positions_at(key, &host, Some(method), bindings, request).contains(&position)
        };
        let bound = self.bound();
        let refusal = match bound.live.current() {
            Err(error) => Some(format!("{error:#}")),
            _ if !may_carry_keys(target) => Some(format!(
                "plain http carries a key only to this machine; {}",
                advice::real_key(&report.server, key)
            )),
            _ if !is_bound(&bound.approved) => Some(format!("it is not bound for {method}")),
            Ok(current) => (!is_bound(&current)).then(|| "its binding was revoked".to_owned()),
        };
        if let Some(reason) = &refusal {
            report.notice(format!("{host} got the stand-in for `{class}`, not the key: {reason}"));
        }
        let allowed = refusal.is_none();
        let verdict = Verdict { allowed, reason: refusal.unwrap_or("bound".to_owned()) };
        let question = Question { class, host, method: method.to_owned(), position };
        report.send(&question.event(&report.server, verdict));
        allowed
    }
}

fn may_carry_keys(target: &Target) -> bool {
    target.is_secure || target.host.is_this_machine()
}

/// Where `bindings` let a key go in requests to a host: with one method, or with any.
fn positions_at(
    key: &Key,
    host: &Host,
    method: Option<&str>,
    bindings: &[Binding],
    request: &Request,
) -> Vec<Position> {
    let applies = |b: &&Binding| b.host.covers(host) && method.is_none_or(|m| b.allows_method(m));
    let named = bindings.iter().filter(applies).flat_map(|binding| positions_for(key, binding));
    let mut positions: Vec<_> = named.collect();
    if positions.contains(&Position::Auth) {
        positions.extend(place::in_request(request).filter(|it| usual::takes_keys(it, &key.given)));
    }
    positions
}

fn positions_for(key: &Key, binding: &Binding) -> Vec<Position> {
    match binding.class == *key.credential.class() {
        true => stand_in_positions(binding, &key.position),
        false => Vec::new(),
    }
}
