//! Real servers from the real registries, each doing its job.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::colleague_of;
use crate::support::{
    CONFIRM_CALLS_ONLY, Ran, Run, World, assert_has, eventually, is_error, is_running,
    need_program, need_rig, rig, text_of,
};

/// Runs `mcp-trust` so that it can install real packages.
#[track_caller]
pub fn trust(world: &World, words: &[&str]) -> Ran {
    with_registries(world.command(&[&["mcp-trust"], words].concat())).run()
}

/// Gives a command the registry settings and download caches of whoever runs the tests.
pub fn with_registries(mut command: Command) -> Command {
    let home = PathBuf::from(std::env::var_os("HOME").unwrap());
    for (name, path) in [
        ("npm_config_userconfig", ".npmrc"),
        ("npm_config_cache", ".npm"),
        ("UV_CACHE_DIR", ".cache/uv"),
    ] {
        if std::env::var_os(name).or(std::env::var_os(name.to_uppercase())).is_none() {
            command.env(name, home.join(path));
        }
    }
    command.env("npm_config_prefer_offline", "true");
    command
}

/// Every call that needs a confirm gets a yes.
#[track_caller]
fn world_with(name: &str, package: &str, more: &[&str]) -> Option<World> {
    need_program(if package.starts_with("npm") { "npm" } else { "uv" }).then(|| {
        let world = World::new();
        world.set_config(CONFIRM_CALLS_ONLY);
        world.write("docs/a.md", "high tide at noon");
        trust(&world, &[&["add", name, "--package", package, "--yes"], more].concat()).ok();
        world
    })
}

#[track_caller]
fn call(world: &World, server: &str, tool: &str, arguments: Value) -> String {
    text_of(&world.call(server, tool, arguments).ok().json())
}

#[test]
#[ignore = "needs scripts/test"]
fn the_filesystem_server_is_updated_with_a_short_diff_and_reads_its_mount() {
    let package = "npm:@modelcontextprotocol/server-filesystem@2025.8.21";
    let more = ["--mount", "docs", "--", "${workspace}"];
    let Some(world) = world_with("files", package, &more) else { return };
    let update = ["update", "files", "2026.8.31", "--yes", "--accept-hints", "--format", "text"];
    let shown = trust(&world, &update).ok().prints("server-filesystem@2025.8.21→2026.8.31").stdout;
    let lines: usize = shown.lines().map(|line| line.chars().count().div_ceil(100).max(1)).sum();
    assert!(lines <= 80, "{lines} lines:\n{shown}");

    let path = world.workspace.join("docs/a.md");
    assert_eq!(call(&world, "files", "read_text_file", json!({"path": path})), "high tide at noon");
    let outside = world.write("private.md", "not mounted");
    world.call("files", "read_text_file", json!({"path": outside})).exits(1).prints("ENOENT");
}

#[test]
#[ignore = "needs scripts/test"]
fn the_memory_server_keeps_its_data_between_sessions() {
    let package = "npm:@modelcontextprotocol/server-memory@2026.8.31";
    let Some(world) = world_with("memory", package, &["--accept-hints"]) else { return };
    let harbour = json!({"name": "harbour", "entityType": "place", "observations": ["sheltered"]});
    call(&world, "memory", "create_entities", json!({"entities": [harbour]}));
    assert_has(&call(&world, "memory", "read_graph", json!({})), "sheltered");
}

#[test]
#[ignore = "needs scripts/test"]
fn the_everything_server_serves_tools_prompts_and_resources() {
    let package = "npm:@modelcontextprotocol/server-everything@2026.8.31";
    let Some(world) = world_with("all", package, &["--accept-hints"]) else { return };
    let mut client = world.session(&["all"]);
    assert_has(&text_of(&client.call("get-sum", json!({"a": 19, "b": 23}))), "42");
    let prompt = client.result("prompts/get", json!({"name": "simple-prompt"}));
    assert_has(&prompt["messages"].to_string(), "simple prompt");
    let uri = client.result("resources/list", json!({}))["resources"][0]["uri"].take();
    assert_eq!(client.result("resources/read", json!({"uri": uri}))["contents"][0]["uri"], uri);
}

#[test]
#[ignore = "needs scripts/test"]
fn the_time_server_converts_and_its_lock_passes_the_gate_in_another_home() {
    let package = "pypi:mcp-server-time==2026.10.19";
    let Some(world) = world_with("time", package, &["--accept-hints"]) else { return };
    let other = colleague_of(&world);
    trust(&other, &["pull"]).ok();
    other.command(&["mcp-hash", "check"]).env("TZ", "Asia/Tokyo").run().ok();
    trust(&other, &["approve", "time", "--yes"]).ok();
    let noon = json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"});
    assert_has(&call(&other, "time", "convert_time", noon), "T21:00:00+09:00");
}

#[test]
#[ignore = "needs scripts/test"]
fn the_git_server_commits_as_the_person_and_cannot_write_a_hook() {
    if !need_program("uv") || !need_program("bwrap") {
        return;
    }
    let world = World::new();
    let git = |words: &[&str]| world.program("git").args(words).run().ok().stdout;
    world.write(
        world.home.join(".gitconfig"),
        "[user]\nname = Test Person\nemail = person@home.test\n",
    );
    git(&["init", "-q"]);
    world.write("a.md", "high tide");
    let add = ["add", "git", "--package", "pypi:mcp-server-git==2026.10.19", "--mount", ".:write"];
    trust(&world, &[&add[..], &["--yes", "--read", "*"]].concat()).ok();

    let (mut client, repository) = (world.session(&["git"]), &world.workspace);
    let added = client.call("git_add", json!({"repo_path": repository, "files": ["a.md"]}));
    assert!(!is_error(&added), "{added}");
    let committed = client.call("git_commit", json!({"repo_path": repository, "message": "Tides"}));
    assert!(!is_error(&committed), "{committed}");
    assert_eq!(git(&["log", "--format=%an <%ae> %s"]), "Test Person <person@home.test> Tides\n");

    let touch = |file: &str| {
        let file = world.workspace.join(file);
        world.run(&["mcp-run", "git", "--exec", "touch", file.to_str().unwrap()])
    };
    touch("b.md").ok();
    touch(".git/hooks/pre-commit").exits(1).says("Read-only file system");
}

#[test]
#[ignore = "needs scripts/test"]
fn one_session_lives_through_host_git_commands_kills_an_allow_an_update_and_a_remove() {
    if !need_program("uv") || !need_program("npm") || !need_rig("python-sdk") {
        return;
    }
    let world = World::new();
    world.write(world.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@home.test\n");
    ["docs/a", "notes/b"].iter().for_each(|file| drop(world.write(file, "high tide")));
    let git = "git init -q . && git init -q --bare ~/origin && git remote add origin ~/origin";
    world.program("sh").args(["-c", git]).run().ok();
    let files = "npm:@modelcontextprotocol/server-filesystem@2026.7.10";
    for words in [
        &["git", "--package", "pypi:mcp-server-git==2026.10.19", "--mount", ".:write"][..],
        &["files", "--package", files, "--mount", "docs", "--", "${workspace}"],
    ] {
        trust(&world, &[&["add", "--yes", "--read", "*"], words].concat()).ok();
    }

    let script = world.write(world.home.join("day.py"), include_str!("../../clients/day.py"));
    let mut client = with_registries(world.program(rig("python-sdk/bin/python")));
    let pids: Vec<u32> = serde_json::from_value(client.arg(script).run().ok().json()).unwrap();
    assert!(pids.len() > 20);
    eventually("nothing is left", || !pids.iter().any(|pid| is_running(*pid)));
}
