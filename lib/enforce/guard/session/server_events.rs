//! What a session does when its server speaks unasked, wants a host or ends.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::actions::Session;
use crate::enforce::confirm::Question;
use crate::enforce::guard::inputs::Inputs;
use crate::enforce::guard::lifecycle::{End, Event};
use crate::enforce::guard::upstream::{Ending, Observer, Server};
use crate::enforce::guard::view::View;
use crate::mcp::protocol::{Topic, code, error_object};
use crate::os::Locked;
use crate::policy::hosts::HostGrant;

impl Session {
    /// The view, if calls go to this server now.
    fn view_of(&self, server: &Server) -> Option<Arc<View>> {
        let (machine, _) = &*self.machine.locked();
        machine.is_serving(server.id).then(|| Arc::clone(machine.view()))
    }
}

impl Observer for Session {
    fn notice(&self, server: &Server, method: &str, params: Option<&str>) {
        if Topic::of_method(method).is_some() {
            self.handle(Event::ListChanged);
        }
        // Nothing of a server's passes before its pin has been checked.
        if let Some(view) = self.view_of(server).filter(|view| view.refusal.is_none()) {
            self.notices.pass(&self.context, &view.policy, server, method, params.unwrap_or("{}"));
        }
    }

    fn elicit(&self, server: &Server, id: &str, params: &str) -> bool {
        // Nothing says which call a legacy request belongs to, so it is taken for the latest.
        let calls =
            server.peer.waiting_ids().into_iter().filter(|it| self.context.client.is_open(*it));
        let Some((ticket, view)) = calls.max().zip(self.view_of(server)) else { return false };
        if self.has_open_form.swap(true, Ordering::AcqRel) {
            return false;
        }
        let (id, params) = (id.to_owned(), params.to_owned());
        self.spawn(move |session| {
            let (context, forms) = (&session.context, &session.forms);
            let Some(server) = &view.server else { return };
            let filled =
                Inputs { context, view: &view, server, forms, ticket, first_ticket: ticket }
                    .fill_form(&params);
            let filled = filled.map_err(|error| {
                context.reporter.warn(format_args!("{error:#}"));
                error_object(code::INVALID_PARAMS, "The form was not put to the user")
            });
            session.has_open_form.store(false, Ordering::Release);
            server.peer.respond(&id, filled.as_deref().map_err(String::as_str));
        });
        true
    }

    fn wants_host(&self, server: &Server, grant: HostGrant) {
        let (view, spec) = (Arc::clone(self.machine.locked().0.view()), server.proxy.spec());
        let grant = grant.with_implied_keys(&spec);
        let question =
            Question::about_host(&spec, grant.clone(), self.context.caller.actor.clone());
        if self.asker.ask(&view, None, &question).is_ok() {
            server.proxy.grant(&grant);
            self.handle(Event::PolicyChanged);
        }
    }

    fn ended(&self, server: &Server, ending: &Ending) {
        // The end of a server that is starting or being stopped is reported by that job.
        if self.view_of(server).is_some() {
            self.context.reporter.warn(format_args!("will be restarted: {}", ending.for_person()));
        }
        let end = match (ending.is_stale, server.was_of_use()) {
            (true, _) => End::Stale,
            (false, true) => End::Late,
            (false, false) => End::Early,
        };
        self.handle(Event::ServerEnded(server.id, end));
    }
}
