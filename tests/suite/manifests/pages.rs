use serde_json::{Value, json};

use crate::support::{Ran, World, tool};

fn read(script: Value) -> Ran {
    let world = World::new();
    world.add_mock("s", script, "");
    world.run(&["mcp-hash", "read", "s"])
}

fn tools(count: usize) -> Vec<Value> {
    (0..count).map(|n| tool(&format!("t{n}"), "")).collect()
}

#[test]
fn every_page_is_read_however_the_list_ends() {
    let whole = read(json!({"tools": tools(5)})).ok().stdout;
    for last_cursor in ["absent", "null", "empty"] {
        assert_eq!(
            read(json!({"tools": tools(5), "page_size": 2, "last_cursor": last_cursor}))
                .ok()
                .stdout,
            whole
        );
    }
    assert_eq!(
        read(json!({"tools": tools(5), "page_size": 3, "last_cursor": "stuck"})).ok().stdout,
        whole
    );
}

#[test]
fn a_cursor_that_repeats_ends_the_list_at_the_pages_that_can_be_reached() {
    let stuck = read(json!({"tools": tools(5), "page_size": 2, "last_cursor": "stuck"})).ok();
    assert_eq!(stuck.stdout, read(json!({"tools": tools(4)})).ok().stdout);
}

#[test]
fn a_list_that_cannot_be_read_whole_is_never_returned() {
    read(json!({"page_size": 1, "last_cursor": "endless"})).exits(2).says("limit of 1000 pages");
    read(json!({"tools": [tool("a", "one"), tool("a", "two")], "page_size": 1}))
        .exits(2)
        .says("listed twice");
    let failing = json!({"prompts": [{"name": "p"}], "on": {"prompts/list": [{"error": {"code": 1, "message": "no"}}]}});
    assert_eq!(read(failing).exits(2).says("prompts/list").stdout, "");
}

#[test]
fn manifests_are_read_up_to_their_limits_and_refused_past_them() {
    assert_eq!(
        read(json!({"tools": tools(10_000)})).ok().json()["tools"].as_array().unwrap().len(),
        10_000
    );
    read(json!({"tools": tools(10_001)})).exits(2).says("limit of 10000 items");
    read(json!({"instructions": "x".repeat(17 << 20)})).exits(2).says("limit of 16 MiB");
}
