//! Where a request goes: answered from the offer, held for the supervisor, or on to the checks.

use std::time::Duration;

use super::Guard;
use super::calls::{self, Refused};
use super::offer::{Offer, RESULTS_ARE_DATA};
use super::state::{Call, Phase, State, Task};
use crate::mcp::manifest::Kind;
use crate::mcp::protocol::{Answer, Request, code};
use crate::os::Locked;

/// A list is served without a new check if the last is no older, and no call has been made since.
const PIN_KEEPS: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Greeting,
    Pinned(Kind),
    /// Listed live, but never a reason to start the server.
    Resources,
    LogLevel,
    Server,
}

impl Route {
    fn of(request: &Request) -> Option<Self> {
        Some(match request.method.as_str() {
            _ if request.is_greeting() => Self::Greeting,
            "tools/call" | "prompts/get" | "completion/complete" => Self::Server,
            "resources/read" | "resources/subscribe" | "resources/unsubscribe" => Self::Server,
            "resources/list" => Self::Resources,
            "logging/setLevel" => Self::LogLevel,
            method => {
                Self::Pinned(Kind::ALL.into_iter().find(|kind| kind.list_method() == method)?)
            }
        })
    }
}

impl Guard {
    pub(super) fn dispatch(&'static self, mut call: Call) {
        let Some(route) = Route::of(&call.request) else {
            return self.client.fail(
                call.request.ticket,
                code::METHOD_NOT_FOUND,
                "Method not found",
            );
        };
        let mut state = self.state.locked();
        if let Some(task) = task_for(&state, route, &call) {
            if task == Task::Start {
                state.phase = Phase::Starting;
            }
            self.request_task(&mut state, task);
        }
        let is_released = std::mem::take(&mut call.is_released);
        let must_wait = match state.phase {
            Phase::Starting => true,
            Phase::Running if route != Route::Greeting => match state.task {
                Some(Task::CheckPin) | None if is_released => false,
                task => task.is_some() || state.is_busy,
            },
            _ => false,
        };
        if must_wait {
            return state.held.push(call);
        }
        state.has_shown_offer = true;
        state.called_since_check |= route == Route::Server;
        let offer = state.offer.clone();
        let server = match (&state.phase, &state.server) {
            (Phase::Running, Some(server)) if state.checked_at.is_some() => {
                Ok((server.clone(), state.generation))
            }
            (Phase::Closed(refused), _) => Err(refused.clone()),
            _ => Err(Refused::new(
                calls::UNCHECKED,
                "The server's manifest could not be checked, so nothing was sent.",
            )),
        };
        let is_running = state.phase == Phase::Running;
        drop(state);

        let ticket = call.request.ticket;
        match route {
            Route::Greeting => {
                self.client.greet(
                    &call.request,
                    offer.features,
                    &format!("{RESULTS_ARE_DATA}\n\n{}", offer.instructions),
                );
            }
            Route::Pinned(kind) => self.list(&call.request, kind, &offer),
            Route::LogLevel => {
                self.set_log_level(&call.request, server.ok().map(|(server, _)| server), &offer)
            }
            Route::Resources if !is_running || !offer.features.resources => {
                self.client.answer(ticket, Answer::new().with("resources", "[]"));
            }
            Route::Resources | Route::Server => self.check_and_send(call, offer, server),
        }
    }

    fn list(&self, request: &Request, kind: Kind, offer: &Offer) {
        if request.fields().get("cursor").is_some() {
            return self.client.fail(request.ticket, code::INVALID_PARAMS, "Unknown cursor");
        }
        self.client.answer(
            request.ticket,
            Answer::new().with(kind.key(), offer.list(kind, request.client.revision)),
        );
    }

    pub(super) fn cancel(&self, ticket: u64) {
        let mut state = self.state.locked();
        state.held.retain(|call| call.request.ticket != ticket);
        let server = state.server.clone();
        drop(state);
        if server.is_some_and(|server| server.peer.cancel(ticket)) {
            self.witness
                .note("mcp.result", &serde_json::json!({"call": ticket, "outcome": "cancelled"}));
        }
    }
}

/// What the supervisor must do before this request can be answered.
fn task_for(state: &State, route: Route, call: &Call) -> Option<Task> {
    match (&state.phase, route) {
        (Phase::Idle, Route::Server) => {
            calls::is_offered(&call.request, &state.offer).then_some(Task::Start)
        }
        (Phase::Running, _) if call.is_released || state.is_busy => None,
        (Phase::Running, Route::Server | Route::Resources) => {
            state.checked_at.is_none().then_some(Task::CheckPin)
        }
        (Phase::Running, Route::Pinned(_)) => {
            let is_fresh = state.checked_at.is_some_and(|at| at.elapsed() < PIN_KEEPS)
                && !state.called_since_check;
            (!is_fresh).then_some(Task::CheckPin)
        }
        _ => None,
    }
}
