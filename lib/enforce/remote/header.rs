//! The HTTP headers that the transport sets itself.

use anyhow::{Context, Result, ensure};
use ureq::http::HeaderName;

pub const SESSION: &str = "mcp-session-id";
pub const VERSION: &str = "mcp-protocol-version";
pub const LAST_EVENT: &str = "last-event-id";

/// Parses a header name from the config, refusing those that the transport sets itself.
pub fn own_header(name: &str) -> Result<HeaderName> {
    let name = HeaderName::try_from(name).with_context(|| format!("header {name}"))?;
    let ours = [
        "accept-encoding",
        "connection",
        "content-length",
        "expect",
        "host",
        "mcp-method",
        "mcp-name",
        "transfer-encoding",
        "upgrade",
        LAST_EVENT,
        SESSION,
        VERSION,
    ];
    ensure!(
        !ours.contains(&name.as_str()) && !name.as_str().starts_with("mcp-param-"),
        "the header {name} is set by the transport; remove it from the server's entry"
    );
    Ok(name)
}
