//! A well-behaved MCP server with one tool, to which a test adds the one fault that it is about.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::site::{Out, Request, Site};

/// The result that such a server gives to a request, in either era.
pub fn answer(request: &Request, description: &str) -> Value {
    let capabilities = json!({"tools": {"listChanged": true}});
    request.result(match request.method() {
        "initialize" => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": capabilities,
            "serverInfo": {"name": "tides", "version": "1"},
        }),
        "server/discover" => {
            json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
        }
        "tools/list" => json!({"tools": [
            {"name": "echo", "description": description, "inputSchema": {"type": "object"}},
        ]}),
        "tools/call" => {
            let text = &request.message["params"]["arguments"]["text"];
            json!({"content": [{"type": "text", "text": text}]})
        }
        _ => json!({}),
    })
}

/// Keeps no session, and speaks both eras.
pub fn stateless(request: &Request, out: &mut Out) {
    match (&*request.verb, request.message.get("id")) {
        ("POST", Some(_)) => out.json(200, &answer(request, "Says it back")),
        ("POST", None) => out.reply(202, "", ""),
        _ => out.reply(405, "", ""),
    }
}

/// A legacy server that knows one session at a time.
pub struct Stateful {
    pub site: Site,
    state: Arc<Mutex<State>>,
}

pub struct State {
    opened: usize,
    session: Option<String>,
    pub description: &'static str,
    /// How it refuses a session that it does not know.
    pub refusal: (u16, &'static str),
}

impl Stateful {
    pub fn start() -> Self {
        Self::with(|_, _| false)
    }

    /// `first` sees each request of a known session, and returns true if it has dealt with it.
    pub fn with(first: impl Fn(&Request, &mut Out) -> bool + Send + Sync + 'static) -> Self {
        let state =
            State { opened: 0, session: None, description: "Says it back", refusal: (404, "") };
        let state = Arc::new(Mutex::new(state));
        let shared = Arc::clone(&state);
        let site = Site::start(move |request, out| {
            let mut state = shared.lock().unwrap();
            let reply = answer(request, state.description);
            if request.method() == "initialize" {
                state.opened += 1;
                let id = format!("s{}", state.opened);
                let headers = format!("Content-Type: application/json\r\nMcp-Session-Id: {id}\r\n");
                state.session = Some(id);
                return out.reply(200, &headers, &reply.to_string());
            }
            match request.headers.get("mcp-session-id") {
                None => return out.reply(400, "", "no session"),
                id if id != state.session.as_ref() => {
                    return out.reply(state.refusal.0, "", state.refusal.1);
                }
                _ => drop(state),
            }
            match request.method() {
                _ if first(request, out) => {}
                "tools/list" => out.json(200, &reply),
                _ => stateless(request, out),
            }
        });
        Self { site, state }
    }

    /// Forgets the session, and comes back as `change` leaves it.
    pub fn restart(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock().unwrap();
        state.session = None;
        change(&mut state);
    }
}
