//! `mcp-bind`, the sources of values, and the rule that a key is bound for every host.

mod bindings;
mod commands;
mod keychain;
mod sources;
mod unreadable;

use serde_json::json;

use crate::support::{Client, Mock, Ran, Run, World, text_of};

const KEY: &str = "tide-demo-7Qx2Lm9v";

/// The server `tides`, which holds `tide-key` in `TIDE_KEY`. `source` is a line of TOML.
fn world_with_source(source: &str) -> (World, Mock) {
    let world = World::new();
    world.set_config(&format!("[[credential]]\nname = \"tide-key\"\n{source}\n"));
    let keys =
        "network = [\"api.tides.test\"]\ncredential = \"tide-key\"\nposition = \"env:TIDE_KEY\"";
    let mock = world.add_mock("tides", json!({}), keys);
    world.run(&["mcp-bind", "grant", "tide-key", "api.tides.test"]).ok();
    (world, mock)
}

fn set(world: &World, value: impl Into<Vec<u8>>) -> Ran {
    world.command(&["mcp-bind", "set", "tide-key"]).run_with(value)
}

/// What the server finds in `TIDE_KEY`, with no guard to redact it.
#[track_caller]
fn key_given_by(command: std::process::Command) -> String {
    let mut server = Client::spawn(command);
    server.initialize();
    let steps = json!({"steps": [{"env": "TIDE_KEY"}]});
    text_of(&server.call("do", steps))
}
