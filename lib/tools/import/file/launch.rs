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

/// Further launch keys, which describe a remote server's login. A client may refuse its whole
/// config if one of them stays beside a `command`.
pub const LOGIN_KEYS: [&str; 4] =
    ["oauth_resource", "scopes", "targetAudience", "targetServiceAccount"];

/// Launch keys with their values, in the order in which they are written.
pub type Launch = Vec<(String, Value)>;

pub fn launch_of(entry: &Value) -> Launch {
    let present = |key: &&str| Some((key.to_string(), entry.get(key)?.clone()));
    LAUNCH_KEYS.iter().chain(&LOGIN_KEYS).filter_map(present).collect()
}

pub fn is_launch_key(key: &str) -> bool {
    LAUNCH_KEYS.contains(&key) || LOGIN_KEYS.contains(&key)
}
