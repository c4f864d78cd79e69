//! The members' lists, merged in the order of the config.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Duration;

use super::{Router, names, owners};
use crate::base::json::{self, Object, ObjectWriter, quote};
use crate::mcp::manifest::Kind;
use crate::mcp::protocol::{Answer, Failure, Request, code, next_id};
use crate::os::Locked;

/// How long to wait for a member's list before using its last one. Its guard still checks every
/// call.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

/// The cursor of each member that has more resources, by the member's index.
type Cursors = BTreeMap<usize, String>;

impl Router {
    pub(super) fn list(&self, request: &Request) {
        let members = self.ready_members();
        let cursor = request.fields().string("cursor");
        let kind = Kind::ALL.into_iter().find(|kind| kind.list_method() == request.method);
        let answer = match (kind, cursor.map(|cursor| serde_json::from_str(&cursor))) {
            (Some(kind), None) => Answer::new().with(kind.key(), self.merged(kind, &members)),
            (None, None) => self.resources(&members, None),
            (None, Some(Ok(cursors))) => self.resources(&members, Some(&cursors)),
            _ => return self.client.fail(request.ticket, code::INVALID_PARAMS, "Unknown cursor"),
        };
        self.client.answer(request.ticket, answer);
    }

    /// Merges the members' lists, and records which member each name belongs to.
    pub(super) fn merged(&self, kind: Kind, members: &[usize]) -> String {
        let replies = self
            .ask_each(kind.list_method(), members.iter().map(|index| (*index, "{}".to_owned())));
        let mut state = self.state.locked();
        let mut merged = Vec::new();
        for &index in members {
            if let Some(reply) = replies.get(&index) {
                state.lists.insert((index, kind), reply.clone().unwrap_or_default());
            }
            let result = state.lists.get(&(index, kind)).cloned().unwrap_or_default();
            let items: Vec<_> = items_of(&result, kind.key()).collect();
            let member = self.member(index);
            let key = kind.identity();
            let own: Vec<_> =
                items.iter().map(|item| item.string(key).unwrap_or_default()).collect();
            let own: Vec<&str> = own.iter().map(AsRef::as_ref).collect();
            let exposed = match kind {
                Kind::Template => own
                    .iter()
                    .map(|uri| {
                        if state.owners.claim_template(index, uri) {
                            uri.to_string()
                        } else {
                            owners::qualified(&member.name, uri)
                        }
                    })
                    .collect(),
                _ => names::exposed(&member.prefix, &own),
            };
            for ((item, own), exposed) in items.iter().zip(own).zip(exposed) {
                merged.push(with_field(item, key, &quote(&exposed)));
                state.names.insert((kind, exposed), own.to_owned());
            }
        }
        json::join(merged)
    }

    pub(super) fn resources(
        &self,
        members: &[usize],
        cursors: Option<&Cursors>,
    ) -> Answer<'static> {
        let members: Vec<_> = members
            .iter()
            .copied()
            .filter(|index| self.member(*index).features.resources)
            .collect();
        let asked = members.iter().filter_map(|index| match cursors {
            Some(cursors) => {
                Some((*index, ObjectWriter::new().string("cursor", cursors.get(index)?).finish()))
            }
            None => Some((*index, "{}".to_owned())),
        });
        let (mut merged, mut next) = (Vec::new(), Cursors::new());
        for (index, result) in self.ask_each("resources/list", asked) {
            let result = result.unwrap_or_default();
            for item in items_of(&result, "resources") {
                let mut uri = item.string("uri").unwrap_or_default().into_owned();
                if !self.state.locked().owners.claim(index, &uri) {
                    uri = owners::qualified(&self.member(index).name, &uri);
                }
                merged.push(with_field(&item, "uri", &quote(&uri)));
            }
            next.extend(
                Object::parse(&result)
                    .ok()
                    .and_then(|page| Some((index, page.string("nextCursor")?.into()))),
            );
        }
        let answer = Answer::new().with("resources", json::join(merged));
        if next.is_empty() {
            answer
        } else {
            answer.with("nextCursor", quote(&serde_json::json!(next).to_string()))
        }
    }

    /// Asks all members in parallel. One that is too slow is left out, and one that fails gives
    /// `None`.
    fn ask_each(
        &self,
        method: &str,
        asked: impl Iterator<Item = (usize, String)>,
    ) -> BTreeMap<usize, Option<String>> {
        let (sender, replies) = mpsc::channel();
        for (index, params) in asked {
            let sender = sender.clone();
            self.member(index).link.peer.send(
                next_id(),
                method,
                &params,
                Some(LIST_TIMEOUT),
                move |reply| {
                    if !matches!(reply, Err(Failure::TimedOut(_))) {
                        let _ = sender.send((index, reply.ok().map(str::to_owned)));
                    }
                },
            );
        }
        drop(sender);
        replies.into_iter().collect()
    }
}

fn items_of<'a>(result: &'a str, key: &str) -> impl Iterator<Item = Object<'a>> {
    let items = Object::parse(result).ok().and_then(|result| result.list(key));
    let objects = items.into_iter().flatten().filter(|item| item.starts_with('{'));
    objects.filter_map(|item| Object::parse(item).ok())
}

/// The object with one field's value replaced.
pub(super) fn with_field(object: &Object, key: &str, json: &str) -> String {
    let mut changed = ObjectWriter::new();
    for (name, value) in object.fields() {
        changed.json(name, if name == key { json } else { value });
    }
    changed.finish()
}
