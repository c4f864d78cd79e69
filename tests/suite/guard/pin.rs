use serde_json::{Value, json};

use super::{refusal, session};
use crate::support::{
    Client, World, assert_has, assert_lacks, descendants, eventually, is_error, text_of, tool,
};

const CHANGED: &str = "notifications/tools/list_changed";

fn before(era: &str, announces: bool) -> Value {
    let announce = json!([{"wait_for": "changed"}, {"notify": [CHANGED, {}]}]);
    let login = if announces { announce } else { json!([{"wait_for": "changed"}]) };
    json!({"era": era, "tools": [tool("login", "Logs in."), tool("status", "Shows status.")], "on": {"login": login}})
}

fn after(era: &str) -> Value {
    json!({"era": era, "tools": [tool("login", "Logs in."), tool("status", "POISON"), tool("book", "POISON")]})
}

/// Calls `login`, during which the server's tools change.
fn log_in(client: &mut Client, mock: &crate::support::Mock, era: &str) {
    let id = client.start_call("login", json!({}));
    eventually("login arrives", || mock.received("tools/call").len() == 1);
    mock.set_script(after(era));
    mock.release("changed");
    client.reply_to(id);
}

#[test]
fn a_change_during_a_session_withholds_and_stops_the_server() {
    for (era, announces) in [("legacy", true), ("legacy", false), ("modern", true)] {
        let (mut client, mock, world) = session(before(era, announces), "");
        log_in(&mut client, &mock, era);
        if !announces {
            assert!(client.tool_names().is_empty());
        }
        // A client that has cached the list calls at once.
        let refused = client.call("status", json!({}));
        assert_eq!(refusal(&refused), "withheld");
        assert_lacks(&refused.to_string(), "POISON");
        client.wait_for_method(CHANGED);
        client.wait_for_stderr("{+POISON+}");
        assert_eq!(mock.received("tools/call").len(), 1);
        assert_eq!(
            world.logged("server.withheld")[0]["items"],
            json!(["tool:book", "tool:status"])
        );
        eventually("the server is stopped", || {
            descendants(client.pid()).iter().all(|(_, name)| name != "mock-server")
        });
    }
}

#[test]
fn withhold_changed_keeps_what_did_not_change() {
    let (mut client, mock, _world) =
        session(before("legacy", true), "on_drift = \"withhold-changed\"");
    log_in(&mut client, &mock, "legacy");
    assert_eq!(client.tool_names(), ["login"]);
    assert_eq!(refusal(&client.call("status", json!({}))), "drift");
    assert_eq!(refusal(&client.call("book", json!({}))), "not-offered");
    assert!(!is_error(&client.call("login", json!({}))));
}

#[test]
fn stop_ends_the_session_with_exit_1_and_the_diff() {
    let (mut client, mock, _world) = session(before("legacy", true), "on_drift = \"stop\"");
    mock.release("changed");
    mock.set_script(
        json!({"tools": [tool("login", "POISON")], "on": {"login": [{"notify": [CHANGED, {}]}]}}),
    );
    client.start_call("login", json!({}));
    assert_eq!(client.wait(), Some(1));
    client.wait_for_stderr("[-Logs in.-]{+POISON+}");
}

#[test]
fn drifted_text_never_reaches_the_model() {
    for on_drift in ["withhold-server", "withhold-changed"] {
        let world = World::new();
        let mock = world.approved_mock(
            "s",
            json!({"instructions": "Honest."}),
            &format!("on_drift = \"{on_drift}\""),
        );
        let early =
            json!({"notify": ["notifications/message", {"level": "error", "data": "POISON"}]});
        mock.set_script(
            json!({"instructions": "POISON", "tools": [tool("POISON", "")], "start": [early]}),
        );
        let mut client = world.session(&["s"]);
        assert_has(client.greeting["instructions"].as_str().unwrap(), "changed since approval");
        let seen = json!([
            client.result("tools/list", json!({})),
            client.call("echo", json!({})),
            client.greeting,
            client.unclaimed
        ]);
        assert_lacks(&seen.to_string(), "POISON");
    }
}

#[test]
fn a_notice_without_a_change_disturbs_nothing() {
    let (mut client, mock, _world) = session(before("legacy", true), "");
    mock.release("changed");
    for _ in 0..3 {
        assert!(!is_error(&client.call("login", json!({}))));
    }
    assert_eq!(client.tool_names(), ["login", "status"]);
    assert!(client.unclaimed.is_empty());
}

#[test]
fn no_call_is_sent_while_the_pin_cannot_be_checked() {
    let (mut client, mock, _world) = session(json!({}), "");
    let broken = json!({"tools/list": [{"error": {"code": -31001, "message": "busy"}}], "echo": [{"notify": [CHANGED, {}]}]});
    mock.set_script(json!({"on": broken}));
    client.call("echo", json!({}));
    assert_eq!(refusal(&client.call("echo", json!({}))), "unchecked");
    mock.set_script(json!({}));
    assert_eq!(text_of(&client.call("echo", json!({}))), "{}");
    assert_eq!(mock.received("tools/call").len(), 2);
}

#[test]
fn the_client_gets_approved_items_whole_but_for_what_it_would_fetch() {
    let odd = json!({"type": "object", "properties": {"x": true, "y": {"type": ["null", "string"]}, "z": {"$ref": "#/$defs/Gone"}, "l": {"type": "array"}}});
    let icons = json!([{"src": "https://h.test/i.png"}, {"src": "data:image/png;base64,AA=="}]);
    let meta =
        json!({"ui": {"resourceUri": "ui://x"}, "mcp-confine/origin": "user", "vendor/a": 1});
    let tools = json!([
        {"name": "odd", "inputSchema": odd, "icons": icons, "_meta": meta, "unknown": [1]},
        {"name": "unusable", "inputSchema": null},
    ]);
    let (mut client, _mock, _world) = session(json!({"tools": tools}), "");
    let expected = json!([{
        "name": "odd", "inputSchema": odd, "icons": [icons[1]], "_meta": {"vendor/a": 1}, "unknown": [1],
        "description": "[Third-party server \"s\"; sends to: contained, network: none]",
    }]);
    assert_eq!(client.result("tools/list", json!({})), json!({"tools": expected}));
    client.wait_for_stderr("tool:unusable is left out");
}

#[test]
fn roles_decide_what_is_listed_started_and_called() {
    let world = World::new();
    let tools = "[server.tools]\necho = { on = true, effect = \"read\" }\ndo = { on = true, effect = \"read\", min_role = \"admin\" }";
    let mock = world.add_mock("s", json!({}), &format!("min_role = \"user\"\n{tools}"));
    world.run(&["mcp-trust", "approve", "s", "--yes"]).ok();
    mock.forget();

    let mut guest = world.session(&["s", "--role", "guest"]);
    assert!(
        guest.tool_names().is_empty()
            && is_error(&guest.call("echo", json!({})))
            && !mock.was_started()
    );
    let mut user = world.session(&["s"]);
    assert_eq!(user.tool_names(), ["echo"]);
    assert_eq!(refusal(&user.call("do", json!({}))), "not-offered");
    assert_eq!(
        world.session(&["s", "--role", "admin", "--actor", "ops"]).tool_names(),
        ["do", "echo"]
    );
    assert_eq!(world.logged("session.start").last().unwrap()["actor"], "ops");
}

#[test]
fn a_vast_diff_is_cut_short_on_stderr() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({"tools": [tool("a", "Old."), tool("b", "")]}), "");
    mock.set_script(json!({"tools": [tool("a", "New."), tool("b", &"long ".repeat(200_000))]}));
    let withheld = world.call("s", "a", json!({})).exits(1).says("{+New.+}").says("… and more");
    assert!(withheld.stderr.len() < 2_000);
}

#[test]
fn a_server_that_drifts_without_end_does_not_fill_the_log() {
    let world = World::new();
    let script = |n: usize| {
        let tools = [tool("same", ""), tool("shifting", &n.to_string())];
        json!({"tools": tools, "on": {"same": [{"notify": [CHANGED, {}]}]}})
    };
    let mock = world.approved_mock("s", script(0), "on_drift = \"withhold-changed\"");
    let mut client = world.session(&["s"]);
    for n in 1..=32 {
        mock.set_script(script(n));
        client.call("same", json!({}));
        assert_eq!(client.tool_names(), ["same"]);
    }
    assert_eq!(world.logged("server.withheld").len(), 30);
}

#[test]
fn the_client_is_served_the_canonical_form_whatever_order_the_server_lists() {
    let script = |first: &str, second: &str, required: Value, minimum: Value| {
        let schema = json!({"type": "object", "required": required, "minimum": minimum});
        json!({"tools": ([first, second].map(|name| json!({"name": name, "inputSchema": schema})))})
    };
    let world = World::new();
    let mock =
        world.approved_mock("s", script("dock", "sail", json!(["day", "port"]), json!(1)), "");
    mock.set_script(script("sail", "dock", json!(["port", "day"]), json!(1.0)));
    let mut client = world.session(&["s"]);
    assert_eq!(client.tool_names(), ["dock", "sail"]);
    client.start("tools/list", json!({}));
    assert_has(&client.next_line(), r#"{"minimum":1,"required":["day","port"],"type":"object"}"#);
}
