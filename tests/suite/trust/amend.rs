//! `mcp-trust tool` and `allow`.

use super::{files_of, offered, three_tools, trust};
use crate::support::{World, assert_has};

#[test]
fn turning_a_tool_on_needs_a_yes_and_turning_it_off_does_not() {
    let world = World::new();
    let mock = world.add_mock("tide", three_tools(), "");
    trust(&world, &["approve", "tide", "--yes", "--read", "look"]).ok();
    let before = files_of(&world);
    mock.forget();
    trust(&world, &["tool", "tide", "--write", "sink"]).exits(1).says("sink as write");
    assert_eq!(files_of(&world), before);

    trust(&world, &["tool", "tide", "--write", "sink", "--yes"]).ok();
    let listed = trust(&world, &["tool", "tide", "--off", "look"]).ok().json();
    assert_eq!([&listed[0]["state"], &listed[2]["state"]], ["off", "write"]);
    assert!(!mock.was_started());
    assert_eq!(offered(&world, "tide"), ["sink"]);
    trust(&world, &["tool", "tide", "--read", "sink"]).exits(1).says("sink as read");
}

#[test]
fn a_small_change_does_not_carry_another_edit_into_the_lock() {
    let world = World::new();
    world.add_mock("tide", three_tools(), "env = { A = \"1\" }");
    trust(&world, &["approve", "tide", "--yes"]).ok();
    world.edit_config("A = \"1\"", "A = \"2\"");
    let before = files_of(&world);
    trust(&world, &["tool", "tide", "--read", "*", "--yes"]).exits(1).says("env.A");
    trust(&world, &["allow", "tide", "api.tides.test", "--yes"]).exits(1).says("env.A");
    assert_eq!(files_of(&world), before);
}

#[test]
fn allow_lists_a_host_in_the_config_and_the_lock() {
    let world = World::new();
    world.approved_mock("tide", three_tools(), "network = [\"a.test\"] # the API");
    trust(&world, &["allow", "tide", "B.test:8443"]).exits(1).says("b.test:8443");
    let allowed = trust(&world, &["allow", "tide", "B.test:8443", "a.test:443", "--yes"]).ok();
    assert_eq!(allowed.json()["added"], serde_json::json!(["b.test:8443"]));
    assert_has(&world.read(&world.config), "network = [\"a.test\", \"b.test:8443\"] # the API");
    world.run(&["mcp-hash", "check", "--offline"]).ok();
    trust(&world, &["allow", "tide", "*.test", "--yes"]).exits(2);
}
