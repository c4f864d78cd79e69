//! Remote servers: `mcp-http` alone, behind the guard, and with OAuth.

#[cfg(target_os = "linux")]
mod as_root;
mod cookies;
mod credentials;
mod departures;
mod failures;
mod login;
mod login_flags;
mod provider;
mod refresh;
pub mod server;
mod sessions;
pub mod site;
mod streams;
mod transports;

use serde_json::{Value, json};

use crate::support::{Client, World};
use site::Site;

const SESSION_EXPIRED: i64 = -31001;
const UNDELIVERED: i64 = -31002;

impl World {
    /// Adds the unapproved entry `tides`. `keys` are more lines of TOML for it.
    fn add_remote(&self, site: &Site, keys: &str) {
        self.add_config(&format!("[[server]]\nname = \"tides\"\nurl = \"{}\"\n{keys}", site.mcp()));
    }

    fn with_remote(site: &Site, keys: &str) -> Self {
        let world = Self::new();
        world.add_remote(site, keys);
        world
    }

    /// `mcp-http tides`, to which nothing has been sent.
    fn transport(&self) -> Client {
        Client::spawn(self.command(&["mcp-http", "tides"]))
    }

    #[track_caller]
    fn legacy_transport(&self) -> Client {
        let mut client = self.transport();
        client.initialize();
        client
    }
}

fn echo() -> Value {
    json!({"name": "echo", "arguments": {"text": "hello"}})
}

/// The message of a response that must be a transport's failure.
#[track_caller]
fn undelivered(response: &Value) -> &str {
    assert_eq!(response["error"]["code"], UNDELIVERED, "{response}");
    response["error"]["message"].as_str().unwrap()
}
