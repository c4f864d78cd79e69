//! The keys of a client's entry that say how its server is started or reached.

use serde_json::Value;

/// The keys that say how a server is reached. Wrapping replaces these and keeps all others, such
/// as time-outs and tool filters.
#[rustfmt::skip]
const LAUNCH_KEYS: [&str; 26] = [
    "type", "transport", "transportType", "command", "args", "env", "environment", "env_vars",
    "envFile", "cwd", "url", "httpUrl", "serverUrl", "headers", "headersHelper", "http_headers",
    "env_http_headers", "http_headers_helper", "bearer_token_env_var", "bearer_token", "oauth",
    "auth", "authProviderType", "dev", "sandbox", "sandboxEnabled",
];

/// Launch keys with their values, in the order in which they are written.
pub type Launch = Vec<(String, Value)>;

pub fn launch_of(entry: &Value) -> Launch {
    let present = |key: &&str| Some((key.to_string(), entry.get(key)?.clone()));
    LAUNCH_KEYS.iter().filter_map(present).collect()
}

pub fn is_launch_key(key: &str) -> bool {
    LAUNCH_KEYS.contains(&key)
}
