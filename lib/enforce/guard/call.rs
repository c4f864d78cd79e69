//! A client's request on its way through the guard.

use crate::enforce::confirm::Subject;
use crate::mcp::manifest::Kind;
use crate::mcp::protocol::Request;

/// Who answers a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Greeting,
    /// A list that is served from the lock.
    Pinned(Kind),
    /// Listed live, but no reason to start a lazy server for the first time.
    Resources,
    LogLevel,
    Server,
}

/// A request may be dispatched several times. Every check but an answered question runs each time.
pub struct Call {
    pub request: Request,
    pub route: Route,
    /// The folders that this request need not be asked about again.
    pub granted: Vec<Subject>,
    /// The circumstances in which the person confirmed it. The yes holds only while they do.
    pub confirmed: Option<String>,
    /// The ticket with which it came. Each further round has a new one.
    pub first_ticket: u64,
    /// How often a modern server has answered `input_required`.
    pub rounds: u32,
    /// The id of that server, and the params that it asked to have added.
    pub continuation: Option<(u64, Vec<(&'static str, String)>)>,
    /// How often a remote server turned it away for an expired session.
    pub expiries: u8,
    /// How often a server ended without having read it.
    pub unread_retries: u8,
}

impl Call {
    /// `None` for a method that the guard does not serve.
    pub fn of(request: Request) -> Option<Self> {
        let route = match request.method.as_str() {
            _ if request.is_greeting() => Route::Greeting,
            "tools/call" | "prompts/get" | "completion/complete" => Route::Server,
            "resources/read" | "resources/subscribe" | "resources/unsubscribe" => Route::Server,
            "resources/list" => Route::Resources,
            "logging/setLevel" => Route::LogLevel,
            method => {
                Route::Pinned(Kind::ALL.into_iter().find(|kind| kind.list_method() == method)?)
            }
        };
        Some(Self {
            first_ticket: request.ticket,
            rounds: 0,
            continuation: None,
            request,
            route,
            granted: Vec::new(),
            confirmed: None,
            expiries: 0,
            unread_retries: 0,
        })
    }
}
