//! Files as the first release wrote them. They are never regenerated: every release must read them.
//!
//! The manifests in the lock are those of the time and memory servers of the Model Context
//! Protocol project (github.com/modelcontextprotocol/servers).

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Run, World, need};

#[test]
fn a_config_a_lock_a_stored_key_and_a_log_of_format_1_open_whole() {
    let world = World::new();
    world.set_config(include_str!("format-1/mcp.toml"));
    world.write(&world.lock, include_str!("format-1/mcp.lock"));
    let report = world.run(&["mcp-hash", "check", "--offline"]).ok().json();
    assert_eq!(report["servers"].as_array().unwrap().len(), 2);

    world.write(
        world.data.join("log/20261225T080000.000000Z+0+time.jsonl"),
        include_str!("format-1/log.jsonl"),
    );
    world.run(&["mcp-audit", "verify"]).ok();
    assert_eq!(
        world.run(&["mcp-audit", "summary"]).json()["servers"]["time"]["calls"]["get_current_time"],
        1
    );

    world.write(world.data.join("secrets/tide-key.json"), include_str!("format-1/stored-key.json"));
    world.approved_mock("s", json!({}), "");
    world
        .command(&["mcp-call", "s", "echo"])
        .run_with("{\"a\": \"tide-demo-7Qx2Lm9v\"}")
        .exits(1)
        .prints("class tide-key");
}

/// A home in which the first release installed, approved and called a server that has a host mount
/// and a confirm program.
fn home_of_format_1() -> World {
    let world = World::new();
    let files: BTreeMap<String, Value> =
        serde_json::from_str(include_str!("format-1/home.json")).unwrap();
    for (path, file) in files {
        let path = world.write(world.home.join(path), file["text"].as_str().unwrap_or_default());
        if let Some(target) = file["link"].as_str() {
            fs::remove_file(&path).unwrap();
            symlink(target, path).unwrap();
        } else {
            let mode = file["mode"].as_u64().unwrap() as u32;
            fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        }
    }
    world.write(world.home.join("Documents/note"), "private words");
    world
}

#[test]
fn a_server_that_the_first_release_set_up_works_on_until_its_grants_change() {
    if !need(Path::new("/usr/bin/node").exists(), "/usr/bin/node") {
        return;
    }
    let world = home_of_format_1();
    let (lock, tell) = (world.read(&world.lock), || world.call("tide", "tell", json!({})));
    tell().ok().prints("private words");
    world.run(&["mcp-hash", "check"]).ok().prints("does not pin [mcp]");
    assert_eq!(world.read(&world.lock), lock);

    world.edit_config("[\"true\"]", "[\"env\"]");
    tell().exits(1).says("run `env` to answer confirms");
    world.run(&["mcp-trust", "approve", "tide", "--yes"]).ok();
    tell().ok();
    world.edit_config("[\"env\"]", "[\"true\"]");
    world.run(&["mcp-hash", "check", "--offline"]).exits(1);
}

#[test]
fn a_pulled_lock_of_format_1_needs_consent() {
    let world = home_of_format_1();
    // Use under the person's own config does not vouch for a project's copy of it.
    world.write("mcp.toml", world.read(&world.config));
    world.write("mcp.lock", world.read(&world.lock));
    world.run(&["mcp-call", "tide", "tell", "--config", "mcp.toml"]).exits(1).says("your consent");
    // Nor does it if the person used their own server in that very project.
    fs::remove_dir_all(world.data.join("consents")).unwrap();
    for log in fs::read_dir(world.data.join("log")).unwrap().map(|it| it.unwrap().path()) {
        let mut events: Vec<Value> =
            world.read(&log).lines().flat_map(serde_json::from_str).collect();
        events[0]["workspace"] = json!(world.workspace);
        world.write(log, events.iter().map(|it| format!("{it}\n")).collect::<String>());
    }
    world.run(&["mcp-call", "tide", "tell", "--config", "mcp.toml"]).exits(1).says("your consent");

    fs::remove_dir_all(world.data.join("log")).unwrap();
    world.run(&["mcp-hash", "check", "--offline"]).ok();
    world.call("tide", "tell", json!({})).exits(1).says("your consent");
}

#[test]
fn a_home_of_the_first_release_carries_consent_over_when_its_logs_are_gone() {
    let world = home_of_format_1();
    fs::remove_dir_all(world.data.join("log")).unwrap();
    let id = Sha256::digest(world.config.as_os_str().as_encoded_bytes());
    let id: String = id[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    fs::create_dir_all(world.data.join("homes/tide").join(id)).unwrap();
    if need(Path::new("/usr/bin/node").exists(), "/usr/bin/node") {
        world.call("tide", "tell", json!({})).ok().prints("private words");
    }
}
