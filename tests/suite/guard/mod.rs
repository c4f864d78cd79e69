//! One server behind its guard.

mod confirms;
mod disguises;
mod dying;
mod eras;
mod exfiltration;
mod features;
mod framing;
mod host_process;
mod inputs;
mod ordinary_text;
mod own_code;
mod pin;
mod questions;
mod reload;
mod restart;
pub mod results;
mod sdks;
mod terminal;

use serde_json::{Value, json};

use crate::support::{Client, Mock, World};

/// A world with one approved mock named `s`, and a legacy session with it.
fn session(script: Value, keys: &str) -> (Client, Mock, World) {
    let world = World::new();
    let mock = world.approved_mock("s", script, keys);
    (world.session(&["s"]), mock, world)
}

/// The arguments of the mock's `do` tool.
fn steps(steps: Value) -> Value {
    json!({"steps": steps})
}

/// Which check refused a call.
fn refusal(result: &Value) -> &str {
    result["_meta"]["mcp-confine/refusal"].as_str().unwrap_or("not refused")
}
