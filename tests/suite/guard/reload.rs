//! A running session follows the config and the lock.

use serde_json::json;

use super::restart::server_pid;
use super::{refusal, session, steps};
use crate::support::{World, assert_has, eventually, is_error, text_of, tool};

const LIST_CHANGED: &str = "notifications/tools/list_changed";

#[test]
fn a_tool_is_off_from_the_next_call_and_on_again_without_a_restart() {
    let (mut client, mock, world) = session(json!({}), "");
    world.run(&["mcp-trust", "tool", "s", "--off", "echo"]).ok();
    assert_eq!(refusal(&client.call("echo", json!({}))), "not-offered");
    client.wait_for_method(LIST_CHANGED);

    world.run(&["mcp-trust", "tool", "s", "--read", "echo", "--yes"]).ok();
    client.wait_for_method(LIST_CHANGED);
    assert_eq!(text_of(&client.call("echo", json!({}))), "{}");
    assert_eq!(mock.received("initialize").len(), 1);
}

#[test]
fn a_removed_or_disabled_server_is_stopped_without_waiting_for_a_call() {
    for is_removed in [true, false] {
        let (mut client, mock, world) = session(json!({}), "");
        match is_removed {
            true => _ = world.run(&["mcp-trust", "remove", "s"]).ok(),
            false => world.edit_config("mounts", "disabled = true\nmounts"),
        }
        client.wait_for_method(LIST_CHANGED);
        eventually("it has stopped", || server_pid(&client).is_none());
        assert_eq!(refusal(&client.call("echo", json!({}))), "withheld");
        assert!(mock.received("tools/call").is_empty());
    }
}

#[test]
fn a_mount_counts_once_it_is_approved_and_is_gone_at_the_next_call() {
    let (mut client, mock, world) = session(json!({}), "");
    let note = world.write("docs/note", "High tide is at noon.");
    let mut read = || text_of(&client.call("do", steps(json!([{"read": note}]))));
    world.edit_config("mounts = [", "mounts = [\"docs\", ");
    assert_has(&read(), "No such file");
    assert_eq!(mock.received("initialize").len(), 1, "an edit that only adds costs no restart");

    world.approve("s");
    assert_has(&read(), "High tide");
    world.edit_config("\"docs\", ", "");
    assert_has(&read(), "No such file");
}

#[test]
fn an_unapproved_edit_is_not_picked_up_by_a_restart_or_beside_a_narrowing() {
    let (mut client, _mock, world) = session(json!({}), "");
    let read = steps(json!([{"read": world.write("docs/note", "High tide")}]));
    let mut by_name =
        crate::support::Client::spawn(world.command(&["mcp-guard", "s", "--", "mcp-run", "s"]));
    by_name.initialize();
    world.edit_config("mounts = [", "mounts = [\"docs\", ");
    for (client, expected) in [(&mut client, "No such file"), (&mut by_name, "its grants changed")]
    {
        client.call("do", steps(json!([{"exit": 1}])));
        assert_has(&text_of(&client.call("do", read.clone())), expected);
    }

    world.edit_config("\"docs\", ", "");
    assert!(!is_error(&by_name.call("echo", json!({}))));
    world.edit_config("s-folder:write", "docs");
    assert_eq!(refusal(&client.call("echo", json!({}))), "withheld");
}

#[test]
fn a_config_that_cannot_be_read_refuses_calls_and_keeps_the_server() {
    let (mut client, mock, world) = session(json!({}), "");
    world.edit_config("[[server]]", "[[server");
    assert_eq!(refusal(&client.call("echo", json!({}))), "unchecked");
    client.wait_for_stderr("calls are refused until this is mended");
    world.edit_config("[[server", "[[server]]");
    assert_eq!(text_of(&client.call("echo", json!({}))), "{}");
    assert_eq!(mock.received("initialize").len(), 1);
}

#[test]
fn an_approval_reaches_a_session_that_had_withheld_the_server() {
    for on_drift in ["withhold-server", "withhold-changed"] {
        let world = World::new();
        let mock = world.add_mock("s", json!({}), &format!("on_drift = '{on_drift}'"));
        let mut client = world.session(&["s"]);
        assert!(client.tool_names().is_empty());
        world.approve("s");
        client.wait_for_method(LIST_CHANGED);
        assert_eq!(text_of(&client.call("echo", json!({}))), "{}");

        let pid = server_pid(&client);
        mock.set_script(json!({"tools": [tool("echo", "Reworded")]}));
        assert!(client.tool_names().is_empty());
        world.approve("s");
        assert_eq!(client.tool_names(), ["echo"]);
        assert!(!is_error(&client.call("echo", json!({}))));
        assert_eq!(server_pid(&client) == pid, on_drift == "withhold-changed");
    }
}

#[test]
fn a_server_that_is_added_joins_a_session_of_all_and_disturbs_no_other() {
    let world = World::new();
    let first = world.approved_mock("a", json!({}), "");
    let mut client = world.session(&[]);
    assert_eq!(client.tool_names(), ["a__do", "a__echo"]);
    world.approved_mock("b", json!({}), "");
    eventually("it has joined", || client.tool_names().len() == 4);
    assert_eq!(text_of(&client.call("b__echo", json!({}))), "{}");
    world.run(&["mcp-trust", "remove", "b"]).ok();
    assert_eq!(client.tool_names(), ["a__do", "a__echo"]);
    assert_eq!(first.received("initialize").len(), 1);
}

#[test]
fn a_spec_file_is_followed_only_when_asked() {
    let world = World::new();
    world.approved_mock("s", json!({}), "");
    world.write("spec.json", world.run(&["mcp-trust", "show", "s"]).ok().stdout);
    world.run(&["mcp-trust", "tool", "s", "--off", "echo"]).ok();
    for (flags, refused) in [(&[][..], "not refused"), (&["--follow"], "not-offered")] {
        let words = [&["mcp-guard", "--spec", "spec.json"], flags].concat();
        let mut client = crate::support::Client::spawn(world.command(&words));
        client.initialize();
        assert_eq!(refusal(&client.call("echo", json!({}))), refused);
    }
    let stale =
        ["mcp-guard", "--follow", "--spec", "spec.json", "--", "mcp-run", "--spec=spec.json"];
    world.run(&stale).exits(2).says("as a word of its own");
}
