//! `mcp-trust import` and `unwrap`.

#[cfg(target_os = "linux")]
mod as_root;
mod browsers;
mod carried;
mod clients;
mod dialects;
mod files;
mod keys;
mod new_entries;
mod own_project;
mod proposals;
mod server_json;
mod wrapping;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, Ran, World, example_path};

/// What a desktop client gives its servers.
const BARE_PATH: &str = "/usr/bin:/bin";

/// An entry for the example server, whose tools are `echo` and `read_text_file`.
fn example(args: &[&str]) -> Value {
    json!({"command": example_path("example-server"), "args": args})
}

/// A file of no known client, with these servers.
fn file_with(world: &World, servers: Value) -> PathBuf {
    world.write("client.json", format!("{:#}\n", json!({"mcpServers": servers})))
}

fn trust_command(world: &World, words: &[&str]) -> Command {
    world.command(&[&["mcp-trust"], words].concat())
}

fn import(world: &World, file: &Path, flags: &[&str]) -> Ran {
    world.run(&[&["mcp-trust", "import", file.to_str().unwrap()], flags].concat())
}

fn unwrap(world: &World, file: &Path) -> Ran {
    world.run(&["mcp-trust", "unwrap", file.to_str().unwrap()])
}

/// The report on one entry.
#[track_caller]
fn row(ran: &Ran, name: &str) -> Value {
    let reports = ran.json_lines();
    let mut rows = reports.iter().flat_map(|report| report["servers"].as_array().unwrap());
    rows.find(|row| row["name"] == name).unwrap_or_else(|| panic!("no {name}: {ran:?}")).clone()
}

#[track_caller]
fn assert_state(ran: &Ran, name: &str, state: &str) {
    assert_eq!(row(ran, name)["state"], state, "{}", row(ran, name));
}

#[track_caller]
fn assert_refused(ran: &Ran, name: &str, cause: &str) {
    assert_state(ran, name, "unconfined");
    crate::support::assert_has(row(ran, name)["reason"].as_str().unwrap(), cause);
}

#[track_caller]
fn assert_noted(ran: &Ran, name: &str, part: &str) {
    crate::support::assert_has(&row(ran, name)["notes"].to_string(), part);
}

/// A server's entry in `mcp.toml`, less the variables that describe whoever runs the tests.
#[track_caller]
fn entry(world: &World, name: &str) -> Value {
    let mut entry = whole_entry(world, name);
    if let Some(env) = entry.get_mut("env").and_then(Value::as_object_mut) {
        env.retain(|name, _| !["TZ", "USER", "LOGNAME"].contains(&name.as_str()));
    }
    entry.as_object_mut().unwrap().retain(|_, value| *value != json!({}));
    entry
}

#[track_caller]
fn whole_entry(world: &World, name: &str) -> Value {
    world.run(&["mcp-trust", "show", name]).ok().json()["entry"].take()
}

/// A client's file, in JSON with comments or in TOML.
fn parsed(world: &World, file: &Path) -> Value {
    let text = world.read(file);
    let text = text.trim_start_matches('\u{feff}');
    if file.extension().is_some_and(|end| end == "toml") {
        return toml::from_str(text).unwrap();
    }
    jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap()
}

/// Starts an entry as a desktop client would: elsewhere, and with next to no variables.
#[track_caller]
fn start(world: &World, entry: &Value) -> Client {
    let mut command = Command::new(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    command.current_dir("/").env_clear().env("PATH", BARE_PATH).env("HOME", &world.home);
    command.env("MCP_CONFINE_RUN", &world.run_folder);
    for (name, value) in entry["env"].as_object().into_iter().flatten() {
        command.env(name, value.as_str().unwrap());
    }
    let mut client = Client::spawn(command);
    client.initialize();
    client
}

/// Imports, approves and wraps.
#[track_caller]
fn wrap(world: &World, file: &Path, servers: &[&str]) -> Ran {
    import(world, file, &[]);
    servers.iter().for_each(|server| world.approve(server));
    import(world, file, &["--wrap"])
}
