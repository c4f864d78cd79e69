use serde_json::json;

use super::{refusal, steps};
use crate::support::{Client, World, assert_has, command_path, example_path, text_of};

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
    world.approve("s");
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
    assert_eq!(
        text_of(&call(&["sh", "-c", &format!("cat | {:?} s", command_path("mcp-run"))])),
        "{}"
    );
    assert_eq!(refusal(&call(&["mcp-run", "other"])), "withheld");
    assert!(other.received("tools/call").is_empty());
}

#[test]
fn a_program_that_is_only_named_like_a_step_is_never_started() {
    let world = World::new();
    world.approved_mock("s", json!({}), "");
    let [alike, twin] =
        ["mcp-run-python", "mcp-run"].map(|name| world.write_script(name, "touch ran"));
    let (alike, twin) = (alike.to_str().unwrap(), twin.to_str().unwrap());
    for words in [&[alike][..], &[twin], &[alike, "mcp-run"]] {
        let mut client = Client::spawn(world.command(&[&["mcp-guard", "s", "--"], words].concat()));
        assert_eq!(refusal(&client.call("echo", json!({}))), "withheld");
    }
    assert!(!world.workspace.join("ran").exists());
}
