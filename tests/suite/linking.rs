//! The commands that stay for a whole session carry no code that they do not need.

use memchr::memmem;
use serde_json::json;

use crate::support::{World, command_path, descendants, tool};

/// A crate's code brings the paths of its files with it, for its panic messages.
fn links(command: &str, crates: &[&'static str]) -> Vec<&'static str> {
    let program = std::fs::read(command_path(command)).unwrap();
    let has = |name: &&str| {
        let folder = format!("/{name}-");
        let is_version = |start: usize| program[start + folder.len()].is_ascii_digit();
        memmem::find_iter(&program, &folder).any(is_version)
    };
    crates.iter().copied().filter(has).collect()
}

#[test]
fn only_the_commands_that_speak_http_link_tls() {
    let heavy = ["rustls", "ring", "ureq", "rcgen", "flate2", "toml_edit"];
    assert_eq!(links("mcp-http", &heavy), ["rustls", "ring", "ureq"]);
    assert_eq!(links("mcp-egress", &heavy), ["rustls", "ring", "rcgen", "flate2"]);
    assert!(links("mcp-bind", &heavy).contains(&"toml_edit"));
    for command in ["mcp-session", "mcp-guard", "mcp-run", "mcp-init"] {
        assert_eq!(links(command, &heavy), [""; 0], "{command}");
    }
}

#[test]
fn the_driver_does_not_read_the_config() {
    let readers = ["toml", "url", "aho-corasick"];
    assert_eq!(links("mcp-trust", &readers), readers);
    assert_eq!(links("mcp-session", &readers), [""; 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_guard_and_its_runner_are_two_processes_of_one_program() {
    let world = World::new();
    world.approved_mock("tide", json!({"tools": [tool("look", "Looks.")]}), "");
    let mut client = world.session(&["tide"]);
    client.tool_names();
    let steps = descendants(client.pid());
    let program_of = |step: &str| {
        let (pid, _) = steps.iter().find(|(_, name)| name == step).unwrap();
        std::fs::read_link(format!("/proc/{pid}/exe")).unwrap()
    };
    assert_eq!(program_of("mcp-run"), program_of("mcp-guard"));
}
