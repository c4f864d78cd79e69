use serde_json::json;

use super::running_mocks;
use crate::support::{
    Client, World, assert_has, assert_lacks, eventually, is_error, text_of, tool,
};

fn one_tool() -> serde_json::Value {
    json!({"tools": [tool("t", "")]})
}

#[test]
fn servers_connect_at_once_and_are_listed_in_the_configs_order() {
    let world = World::new();
    let mocks = ["c", "a", "b"].map(|name| world.approved_mock(name, one_tool(), ""));
    for mock in &mocks {
        mock.set_script(json!({"tools": [tool("t", "")], "start": [{"wait_for": "all-started"}]}));
    }
    let mut client = Client::spawn(world.command(&["mcp-session", "a", "b", "c"]));
    eventually("all three have started", || mocks.iter().all(|mock| mock.was_started()));
    mocks.iter().rev().for_each(|mock| mock.release("all-started"));
    client.initialize();
    assert_eq!(client.tool_names(), ["c__t", "a__t", "b__t"]);
    client.call("a__t", json!({}));
    assert_eq!(mocks.each_ref().map(|mock| mock.received("tools/call").len()), [0, 1, 0]);

    let starts = world.logged("session.start");
    let sessions: Vec<_> = starts
        .iter()
        .filter(|line| line["purpose"] == "session")
        .map(|line| &line["session"])
        .collect();
    assert_eq!(sessions, [sessions[0]; 3]);
}

#[test]
fn one_that_hangs_floods_or_dies_leaves_the_others_working() {
    let world = World::new();
    let [hangs, floods, dies, _] =
        ["hangs", "floods", "dies", "good"].map(|name| world.approved_mock(name, one_tool(), ""));
    let starting = |step| json!({"tools": [tool("t", "")], "start": [step]});
    hangs.set_script(starting(json!({"wait_for": "go"})));
    dies.set_script(starting(json!({"exit": 1})));
    let notice = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "x"}});
    floods.set_script(json!({"tools": [tool("t", "")], "on": {"t": [{"flood": notice}]}}));

    let mut client = world.session(&[]);
    assert_has(client.greeting["instructions"].as_str().unwrap(), "\"hangs\" is still starting");
    assert_eq!(client.tool_names(), ["floods__t", "good__t"]);
    client.start_call("floods__t", json!({}));
    client.wait_for_stderr("floods its notices");
    assert_eq!(text_of(&client.call("good__t", json!({}))), "{}");
    assert_has(&text_of(&client.call("dies__t", json!({}))), "could not be started");

    hangs.release("go");
    client.wait_for_method("notifications/tools/list_changed");
    assert_eq!(client.tool_names()[0], "hangs__t");
}

#[test]
fn a_damaged_lock_entry_takes_down_only_its_server() {
    let world = World::new();
    ["a", "b"].iter().for_each(|name| drop(world.approved_mock(name, one_tool(), "")));
    world.write(&world.lock, world.read(&world.lock).replacen("\"protocol\"", "\"protocl\"", 1));
    let mut client = world.session(&[]);
    assert_eq!(client.tool_names(), ["b__t"]);
    client.wait_for_stderr("a: withheld");
}

#[test]
fn a_server_with_no_tool_on_is_not_started() {
    let world = World::new();
    world.approved_mock("used", one_tool(), "");
    let idle = world.approved_mock("idle", one_tool(), "");
    world.run(&["mcp-trust", "tool", "idle", "--off", "*"]).ok();
    let mut client = world.session(&[]);
    assert_eq!(client.tool_names(), ["used__t"]);
    assert!(is_error(&client.call("idle__t", json!({}))));
    assert!(running_mocks(&client) == 1 && !idle.was_started());
}

#[test]
fn with_no_names_the_workspace_and_the_role_decide() {
    let world = World::new();
    std::fs::create_dir(world.home.join("other")).unwrap();
    world.approved_mock("here", one_tool(), "workspaces = [\"~/project\"]");
    let elsewhere = world.approved_mock("elsewhere", one_tool(), "workspaces = [\"~/project\"]");
    world.approved_mock("admins", one_tool(), "min_role = \"admin\"");
    let config = world.read(&world.config);
    let at = config.rfind("~/project").unwrap();
    world.set_config(&format!("{}{}", &config[..at], config[at..].replacen("project", "other", 1)));

    let mut client = world.session(&[]);
    assert_eq!(client.tool_names(), ["here__t"]);
    assert_lacks(&client.greeting.to_string(), "admins");
    world.call("elsewhere", "t", json!({})).exits(1).prints("not offered in this workspace");
    assert!(!elsewhere.was_started());
}

#[test]
fn drift_under_stop_ends_the_whole_session() {
    let world = World::new();
    world.approved_mock("good", one_tool(), "");
    world.approved_mock("drifts", one_tool(), "on_drift = \"stop\"").set_script(json!({}));
    assert_eq!(Client::spawn(world.command(&["mcp-session"])).wait(), Some(1));
}
