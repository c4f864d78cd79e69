//! Putting a form to the client.
//!
//! A legacy client is sent a request. A modern one can only be asked in the answer to a request of
//! its own, which it then repeats. That request is parked meanwhile, so to the rest of the program
//! it simply stays open, and is never handled twice.

use super::parked::{Asker, Parked};
use super::{Downstream, Open};
use crate::base::digest;
use crate::base::json::{Json, Object, ObjectWriter, quote};
use crate::mcp::protocol::{Answer, Outcome, next_id, notification, request};
use crate::os::Locked;

/// At most this many answers are kept for a client that has not yet repeated its request.
const KEPT_ANSWERS: usize = 16;

impl Downstream {
    /// Sends a legacy client a request, and gives the id by which it can be withdrawn.
    pub fn ask(
        &self,
        method: &str,
        params: &str,
        answered: impl FnOnce(Outcome) + Send + 'static,
    ) -> u64 {
        let id = next_id();
        self.state.locked().asked.insert(id, Box::new(answered));
        self.send(&request(&id.to_string(), method, Some(params)));
        id
    }

    /// Puts a form to a client of either era, as part of the request with this ticket or else of
    /// any. It gives the id by which the form can be withdrawn, or `None` if nobody can be asked.
    pub fn elicit(
        &self,
        ticket: Option<u64>,
        key: &'static str,
        form: &str,
        answered: impl FnOnce(Outcome) + Send + 'static,
    ) -> Option<u64> {
        let mut guard = self.state.locked();
        let state = &mut *guard;
        let terms = ticket.map_or(state.legacy, |it| state.open.get(&it).map(|open| open.client));
        if terms.is_some_and(|client| client.can_elicit && !client.revision.is_modern()) {
            drop(guard);
            return Some(self.ask("elicitation/create", form, answered));
        }
        let open = state.open.iter_mut().filter(|(other, open)| {
            ticket.is_none_or(|ticket| ticket == **other)
                && open.id.is_some()
                && open.params.is_some()
        });
        let (&ticket, open) = open.max_by_key(|(ticket, _)| **ticket)?;
        let (id, token, params) =
            (next_id(), digest::random_hex::<16>().ok()?, open.params.clone()?);
        let (clients_id, revision) = (open.id.take()?, open.client.revision);
        state.tickets.remove(&clients_id);
        let mut answered_ones =
            state.parked.iter().filter(|parked| parked.answer.is_some()).count();
        state.parked.retain(|parked| {
            let is_dropped = parked.answer.is_some() && answered_ones >= KEPT_ANSWERS;
            answered_ones -= usize::from(is_dropped);
            !is_dropped
        });
        let question = Some((id, key, Box::new(answered) as Asker));
        state.parked.push(Parked { state: token.clone(), ticket, params, question, answer: None });
        drop(guard);

        let form = ObjectWriter::new()
            .string("method", "elicitation/create")
            .json("params", form)
            .finish();
        let requests = ObjectWriter::new().json(key, &form).finish();
        let answer = Answer::input_required()
            .with("inputRequests", requests)
            .with("requestState", quote(&token));
        self.send_response(&clients_id, "result", &answer.into_parts(revision, false));
        Some(id)
    }

    pub fn withdraw(&self, id: u64) {
        let mut state = self.state.locked();
        state.parked.iter_mut().for_each(|it| drop(it.question.take_if(|(own, ..)| *own == id)));
        if state.asked.remove(&id).is_some() {
            drop(state);
            let params = format!("{{\"requestId\":{id}}}");
            self.send(&notification("notifications/cancelled", Some(&params)));
        }
    }

    /// Lets a repeated request take the place of the parked one. False if it repeats none.
    pub(super) fn resume(&self, id: &str, retry: &Object, progress_token: Option<&str>) -> bool {
        let Some(token) = retry.string("requestState") else { return false };
        let mut state = self.state.locked();
        let Some(at) = state.parked.iter().position(|it| it.state == token) else { return false };
        let Parked { ticket, params, question, answer, .. } = state.parked.remove(at);
        let first = Object::parse(&params).unwrap_or_default();
        let canonical = |request: &Object, key| request.get(key).map(|it| Json::parse(it).ok());
        let is_same = ["name", "uri", "arguments"]
            .iter()
            .all(|key| canonical(&first, key) == canonical(retry, key));
        if let Some(Open { id: own_id, progress_token: own_token, .. }) =
            state.open.get_mut(&ticket).filter(|_| is_same)
        {
            (*own_id, *own_token) = (Some(id.to_owned()), progress_token.map(str::to_owned));
            state.tickets.insert(id.to_owned(), ticket);
        }
        drop(state);
        if let Some((member, json)) = answer.filter(|_| is_same) {
            self.send_response(id, member, &[json.into()]);
        }
        if let Some((_, key, answered)) = question {
            let response = retry.object("inputResponses").and_then(|it| it.get(key));
            answered(Ok(response.filter(|_| is_same).unwrap_or(r#"{"action":"cancel"}"#)));
        }
        is_same
    }

    /// Gives an open request a new ticket, for sending it to a server under a new id.
    pub fn renumber(&self, ticket: u64) -> Option<u64> {
        let (state, new) = (&mut *self.state.locked(), next_id());
        let open = state.open.remove(&ticket)?;
        state.tickets.extend(open.id.clone().map(|id| (id, new)));
        state.parked.iter_mut().filter(|it| it.ticket == ticket).for_each(|it| it.ticket = new);
        state.open.insert(new, open);
        Some(new)
    }
}
