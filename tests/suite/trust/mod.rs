//! `mcp-trust`, on the scripted server.

mod add;
mod amend;
mod apparmor;
mod approve;
mod batch;
mod catalog;
mod consent;
pub mod dialog;
mod doctor;
mod list;
mod repair;
mod review;

use serde_json::{Value, json};

use crate::support::{Ran, World, example_path, tool};

/// One tool that claims to read, one that claims to destroy, and one that claims nothing.
fn three_tools() -> Value {
    let claiming = |name, hints| {
        let mut tool = tool(name, "Does what its name says.");
        tool["annotations"] = hints;
        tool
    };
    json!({"tools": [
        claiming("look", json!({"readOnlyHint": true})),
        claiming("sink", json!({"readOnlyHint": false, "destructiveHint": true})),
        tool("poke", "Pokes."),
    ]})
}

#[track_caller]
fn trust(world: &World, words: &[&str]) -> Ran {
    world.run(&[&["mcp-trust"], words].concat())
}

/// `mcp-trust add NAME FLAGS…` of the mock, with [`three_tools`].
#[track_caller]
fn add_words(world: &World, name: &str, flags: &[&str]) -> Vec<String> {
    world.write("mock/script.json", three_tools().to_string());
    let mock = example_path("mock-server");
    let start = ["mcp-trust", "add", name, "--command", mock.to_str().unwrap(), "--mount", "mock"];
    [&start[..], flags, &["--", "${workspace}/mock"]]
        .concat()
        .into_iter()
        .map(String::from)
        .collect()
}

/// The two files, to show that a command left them alone.
fn files_of(world: &World) -> (String, String) {
    (world.read(&world.config), std::fs::read_to_string(&world.lock).unwrap_or_default())
}

fn offered(world: &World, server: &str) -> Vec<String> {
    world.session(&[server]).tool_names()
}
