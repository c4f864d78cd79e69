//! Finding out whether a server requires a login.

use anyhow::{Context, Result};
use serde_json::json;
use ureq::http::{HeaderMap, Method, StatusCode};

use crate::base::json::Object;
use crate::enforce::remote::connection::Connection;
use crate::enforce::remote::endpoint::{Endpoint, reach_of};
use crate::enforce::remote::keys::Keys;
use crate::enforce::remote::mirror::Mirrors;
use crate::enforce::remote::oauth::Challenge;
use crate::enforce::remote::timeout::Timeout;
use crate::mcp::protocol::{self, Revision, meta};
use crate::policy::config::Entry;

/// Whether the server refuses a client that has no credential.
pub fn needs_login(entry: &Entry) -> Result<bool> {
    Ok(probe(entry, "tools/list")?.is_some())
}

/// The server's challenge, which may be empty. Some servers list their tools for anyone and
/// challenge only a call, so a tool that no server has is called then.
pub fn find_challenge(entry: &Entry) -> Result<Challenge> {
    let of_a_call = || probe(entry, "tools/call").ok().flatten();
    Ok(probe(entry, "tools/list")?.or_else(of_a_call).unwrap_or_default())
}

/// Sends a request with no credential. Returns the server's challenge, or `None` if it needs no
/// login.
fn probe(entry: &Entry, method: &str) -> Result<Option<Challenge>> {
    let endpoint = Endpoint::new(entry, Keys::none(&entry.name))?;
    let (url, connection) = (&endpoint.url, Connection::new(&reach_of(entry)?));
    connection.set_timeout(Timeout::of(entry.start_timeout()));
    let send = |method, headers, body: &str| {
        (endpoint.exchange(&connection, &method, url, headers, body))
            .with_context(|| format!("{} at {}", entry.name, url.authority()))
    };

    // A modern request opens no session, and servers of any age look for the token first.
    let version = Revision::MODERN.name();
    let mut params = json!({"_meta": {
        meta::VERSION: version,
        meta::CLIENT_CAPABILITIES: {},
        meta::CLIENT_INFO: {"name": "mcp-confine", "version": env!("CARGO_PKG_VERSION")},
    }});
    if method == "tools/call" {
        params["name"] = "mcp-confine-login-probe".into();
    }
    let params = params.to_string();
    let headers = Mirrors::default().headers(version, method, &Object::parse(&params)?)?;
    let request = protocol::request("0", method, Some(&params));
    let mut reply = send(Method::POST, headers, &request)?;
    if matches!(reply.status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) {
        reply = send(Method::GET, HeaderMap::new(), "")?;
    }
    Ok(Challenge::of_refusal(&reply))
}
