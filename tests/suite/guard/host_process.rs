use serde_json::json;

use super::{refusal, steps};
use crate::support::{Client, World, assert_has, example_path, text_of};

#[test]
fn a_command_that_is_no_sandbox_is_refused_before_it_runs_unless_policy_allows() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({}), "");
    let guard = || {
        let mut command = world.command(&["mcp-guard", "s", "--"]);
        command.arg(example_path("mock-server")).arg(&mock.folder).env("HOST_ONLY", "private");
        Client::spawn(command)
    };
    let mut refused = guard();
    assert_eq!(refusal(&refused.call("echo", json!({}))), "withheld");
    refused.wait_for_stderr("allow_host_mcp");
    assert!(!mock.was_started());

    world.set_config(&format!("[policy]\nallow_host_mcp = true\n{}", world.read(&world.config)));
    let mut allowed = guard();
    assert_eq!(text_of(&allowed.call("do", steps(json!([{"env": "HOST_ONLY"}])))), "");
    assert_has(&allowed.result("tools/list", json!({})).to_string(), "UNCONFINED");
    allowed.wait_for_stderr("s: UNCONFINED");
}

#[test]
fn a_report_counts_only_if_it_is_of_this_server() {
    let world = World::new();
    world.approved_mock("s", json!({}), "");
    let other = world.approved_mock("other", json!({}), "");
    let call = |words: &[&str]| {
        Client::spawn(world.command(&[&["mcp-guard", "s", "--"], words].concat()))
            .call("echo", json!({}))
    };
    assert_eq!(text_of(&call(&["sh", "-c", "cat | mcp-run s"])), "{}");
    assert_eq!(refusal(&call(&["mcp-run", "other"])), "withheld");
    assert!(other.received("tools/call").is_empty());
}
