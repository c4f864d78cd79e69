//! Files as the first release wrote them. They are never regenerated: every release must read them.
//!
//! The manifests in the lock are those of the time and memory servers of the Model Context
//! Protocol project (github.com/modelcontextprotocol/servers).

use crate::support::{Run, World};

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
    world.approved_mock("s", serde_json::json!({}), "");
    world
        .command(&["mcp-call", "s", "echo"])
        .run_with("{\"a\": \"tide-demo-7Qx2Lm9v\"}")
        .exits(1)
        .prints("class tide-key");
}
