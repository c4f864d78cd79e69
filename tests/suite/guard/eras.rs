use serde_json::json;

use super::{session, steps};
use crate::support::{Client, World, assert_has, assert_lacks, text_of, tool};

#[test]
fn either_era_of_client_works_with_either_era_of_server() {
    for era in ["legacy", "modern"] {
        let (mut legacy, _mock, world) =
            session(json!({"era": era, "instructions": "Mind the tide."}), "");
        let mut modern = Client::spawn(world.command(&["mcp-session", "s"]));
        modern.discover();
        assert_eq!(legacy.greeting["protocolVersion"], "2025-11-25");
        assert_eq!(modern.greeting["supportedVersions"], json!(["2026-07-28"]));
        for (client, result_type) in [(&mut legacy, json!(null)), (&mut modern, json!("complete"))]
        {
            assert_has(client.greeting["instructions"].as_str().unwrap(), "Mind the tide.");
            assert_eq!(client.tool_names(), ["do", "echo"]);
            let result = client.call("echo", json!({"a": 1}));
            assert_eq!(
                (text_of(&result).as_str(), &result["resultType"]),
                ("{\"a\":1}", &result_type)
            );
        }
        assert_eq!(modern.result("tools/list", json!({}))["cacheScope"], "private");
    }
}

#[test]
fn a_bare_discover_or_an_unknown_method_leaves_the_session_open() {
    let world = World::new();
    world.approved_mock("s", json!({}), "");
    let mut client = Client::spawn(world.command(&["mcp-session", "s"]));
    assert_eq!(client.request("server/discover", json!({}))["error"]["code"], -32602);
    for method in ["tasks/list", "skills/list", "made/up"] {
        assert_eq!(client.request(method, json!({}))["error"]["code"], -32601);
    }
    let future = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2031-01-01"}});
    let error = client.request("tools/list", future)["error"].take();
    assert_eq!(
        (&error["code"], &error["data"]["supported"]),
        (&json!(-32022), &json!(["2026-07-28"]))
    );
    for (asked, agreed) in
        [("2024-11-05", "2024-11-05"), ("2026-07-28", "2025-11-25"), ("1999", "2025-11-25")]
    {
        assert_eq!(
            client.result("initialize", json!({"protocolVersion": asked}))["protocolVersion"],
            agreed
        );
    }
}

#[test]
fn a_server_that_ignores_or_exits_on_the_probe_is_reached_and_then_never_probed() {
    for on_discover in ["ignore", "exit"] {
        let (mut client, mock, _world) = session(json!({"on_discover": on_discover}), "");
        assert_eq!(client.tool_names(), ["do", "echo"]);
        assert!(mock.received("server/discover").is_empty());
    }
}

#[test]
fn a_server_that_changes_its_era_keeps_its_pin() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({}), "");
    mock.set_script(json!({"era": "modern"}));
    world.call("s", "echo", json!({})).ok();
    mock.set_script(json!({"version": "2031-01-01"}));
    world.call("s", "echo", json!({})).exits(2).says("speaks protocol version `2031-01-01`");
}

#[test]
fn a_call_as_the_very_first_message_waits_for_the_pin() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({"era": "modern"}), "");
    mock.set_script(json!({"era": "modern", "instructions": "new"}));
    let result = Client::spawn(world.command(&["mcp-session", "s"])).call("echo", json!({}));
    assert_has(&text_of(&result), "withheld");
    assert!(mock.received("tools/call").is_empty());
}

#[test]
fn the_server_learns_nothing_of_the_client() {
    let world = World::new();
    let mock =
        world.approved_mock("s", json!({"tools_for_capable_clients": [tool("ask_crew", "")]}), "");
    let mut client = Client::spawn(world.command(&["mcp-session", "s"]));
    client.capabilities = json!({"elicitation": {}, "roots": {}, "sampling": {}});
    client.initialize();
    assert_eq!(client.tool_names(), ["do", "echo"]);
    client.result("tools/call", json!({"name": "echo", "task": {}, "_meta": {"codex/thread": "t-91", "progressToken": "p-77"}}));

    for private in ["test-client", "t-91", "p-77", "elicitation", "task"] {
        assert_lacks(&mock.journal(), private);
    }
    let journal = mock.journal();
    assert!(journal.find("notifications/initialized") < journal.find("tools/list"));
}

#[test]
fn ids_come_back_exactly_and_the_two_directions_stay_apart() {
    let (mut client, mock, _world) = session(json!({}), "");
    let ids = ["0", "7", "\"7\"", "\"job-k\"", "9007199254740993"];
    for id in ids {
        let arguments = steps(json!([{"wait_for": "go"}, {"text": id}]));
        client.send(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"do","arguments":{arguments}}}}}"#));
    }
    crate::support::eventually("all arrive", || mock.received("tools/call").len() == ids.len());
    let in_flight = mock.received("tools/call")[0]["id"].take();
    assert_has(
        &text_of(&client.call("do", steps(json!([{"ask": ["ping", in_flight]}])))),
        "\"result\":{}",
    );

    mock.release("go");
    for _ in ids {
        let line = client.next_line();
        let id = text_of(&serde_json::from_str::<serde_json::Value>(&line).unwrap()["result"]);
        assert_has(&line, &format!("\"id\":{id},"));
    }
}

#[test]
fn big_numbers_pass_untouched_and_a_float_id_is_accepted() {
    let reply = r#"{"jsonrpc":"2.0","id":$ID.0,"result":{"content":[],"structuredContent":{"n":12345678901234567890123,"f":1.50}}}"#;
    let (mut client, mock, _world) =
        session(json!({"on": {"echo": [{"stdout": format!("{reply}\n")}, "no_reply"]}}), "");
    client.send(r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"n":9007199254740993}}}"#);
    assert_has(&client.next_line(), r#"{"n":12345678901234567890123,"f":1.50}"#);
    assert_has(&mock.journal(), r#"{"n":9007199254740993}"#);
}
