//! Sending a request to the one member that it is for.

use std::thread;

use super::lists::with_field;
use super::{Router, names, owners};
use crate::base::json::{self, Object, ObjectWriter, quote};
use crate::mcp::manifest::Kind;
use crate::mcp::protocol::{Failure, Reply, Request};
use crate::os::Locked;

/// What a request names: a tool or prompt, or else a URI, and whether inside a completion's `ref`.
struct Target {
    kind: Option<Kind>,
    exposed: String,
    in_ref: bool,
}

impl Target {
    fn of(request: &Request) -> Self {
        let (fields, in_ref) = (request.fields(), request.method == "completion/complete");
        let holder = if in_ref { fields.object("ref").unwrap_or_default() } else { fields };
        let kind = match (request.method.as_str(), holder.string("type").as_deref()) {
            ("tools/call", _) => Some(Kind::Tool),
            ("prompts/get", _) | ("completion/complete", Some("ref/prompt")) => Some(Kind::Prompt),
            _ => None,
        };
        Self { exposed: holder.string(Self::key(kind)).unwrap_or_default().into(), kind, in_ref }
    }

    fn key(kind: Option<Kind>) -> &'static str {
        if kind.is_some() { "name" } else { "uri" }
    }
}

impl Router {
    pub(super) fn forward(&'static self, request: Request) {
        let target = Target::of(&request);
        if let Some((index, own)) = self.find(&target) {
            return self.send(index, &request, &target, &own);
        }
        // A client may call before it lists, so fetch the lists before refusing.
        thread::spawn(move || {
            let members = self.ready_members();
            let owner = self.member_by_prefix(&target.exposed);
            match target.kind {
                Some(kind) => {
                    drop(self.merged(
                        kind,
                        &Vec::from_iter(owner.filter(|owner| members.contains(owner))),
                    ))
                }
                None => drop(self.resources(&members, None)),
            }
            // Send it to the likeliest guard anyway, which can say why it is not offered and logs
            // the attempt.
            let guessed = match target.kind {
                Some(_) => owner.zip(
                    target.exposed.split_once(names::SEPARATOR).map(|(_, own)| own.to_owned()),
                ),
                None => {
                    self.only_member_with_resources().map(|index| (index, target.exposed.clone()))
                }
            };
            match self.find(&target).or(guessed) {
                Some(_) if !self.client.is_open(request.ticket) => {}
                Some((index, own)) => self.send(index, &request, &target, &own),
                None => self.client.refuse(
                    request.ticket,
                    &request.method,
                    "not-offered",
                    "No server offers that.",
                ),
            }
        });
    }

    /// The member, and its own name or URI for the target.
    fn find(&self, target: &Target) -> Option<(usize, String)> {
        let Target { kind, exposed, .. } = target;
        let state = self.state.locked();
        match (kind, owners::unqualified(exposed)) {
            (Some(kind), _) => Some((
                self.member_by_prefix(exposed)?,
                state.names.get(&(*kind, exposed.clone()))?.clone(),
            )),
            (None, Some((name, own))) => {
                Some((self.members().iter().position(|member| member.name == name)?, own.into()))
            }
            (None, None) => Some((state.owners.of(exposed)?, exposed.clone())),
        }
    }

    fn member_by_prefix(&self, exposed: &str) -> Option<usize> {
        let (prefix, _) = exposed.split_once(names::SEPARATOR)?;
        self.members().iter().position(|member| member.prefix == prefix)
    }

    fn only_member_with_resources(&self) -> Option<usize> {
        let mut candidates =
            (0..self.members().len()).filter(|index| self.member(*index).features.resources);
        candidates.next().filter(|_| candidates.next().is_none())
    }

    /// Forwards a request with the client's envelope, so that the guard answers in the client's
    /// revision.
    fn send(&'static self, index: usize, request: &Request, target: &Target, own: &str) {
        let (fields, key, ticket) = (request.fields(), Target::key(target.kind), request.ticket);
        let mut params = ObjectWriter::new();
        for (name, value) in fields.fields() {
            let inner = || Object::parse(value).unwrap_or_default();
            match name {
                "_meta" => {
                    params.json(name, &with_field(&inner(), "progressToken", &ticket.to_string()))
                }
                "ref" if target.in_ref => {
                    params.json(name, &with_field(&inner(), key, &quote(own)))
                }
                _ if name == key && !target.in_ref => params.string(name, own),
                _ => params.json(name, value),
            };
        }
        let method = request.method.clone();
        let peer = &self.member(index).link.peer;
        peer.send(ticket, &request.method, &params.finish(), None, move |reply| {
            self.relay(index, ticket, &method, reply)
        });
    }

    /// Rewrites a result's resource links so that they route to the server that gave them. `None`
    /// if all already do.
    fn claim_links(&self, index: usize, result: &str) -> Option<String> {
        memchr::memmem::find(result.as_bytes(), b"\"resource_link\"")?;
        let (fields, mut is_changed) = (Object::parse(result).ok()?, false);
        let relink = |json: &str| {
            let block = Object::parse(json).unwrap_or_default();
            match block.string("uri").filter(|uri| !self.state.locked().owners.claim(index, uri)) {
                Some(uri) => {
                    is_changed = true;
                    with_field(
                        &block,
                        "uri",
                        &quote(&owners::qualified(&self.member(index).name, &uri)),
                    )
                }
                None => json.to_owned(),
            }
        };
        let blocks = json::join(fields.list("content")?.map(relink));
        is_changed.then(|| with_field(&fields, "content", &blocks))
    }

    fn relay(&self, index: usize, ticket: u64, method: &str, reply: Reply) {
        match reply {
            Ok(result) => {
                let relinked = self.claim_links(index, result);
                self.client.relay(ticket, Ok(relinked.as_deref().unwrap_or(result)));
            }
            Err(Failure::Error(error)) => self.client.relay(ticket, Err(&error)),
            Err(failure) => {
                let reason = format!("Server \"{}\" {failure}.", self.member(index).name);
                self.client.refuse(ticket, method, "failed", &reason);
            }
        }
    }
}
