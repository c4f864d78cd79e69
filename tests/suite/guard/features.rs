use serde_json::{Value, json};

use super::{session, steps};
use crate::support::{Client, assert_has, eventually, text_of};

fn script(era: &str) -> Value {
    json!({
        "era": era,
        "page_size": 2,
        "prompts": [{"name": "plan"}],
        "templates": [{"name": "day", "uriTemplate": "tide://day/{n}"}],
        "resources": (0..3).map(|n| json!({"name": "r", "uri": format!("tide://r/{n}"), "icons": [{"src": "https://h.test"}]})).collect::<Vec<_>>(),
    })
}

#[test]
fn prompts_resources_and_completions_work() {
    for era in ["legacy", "modern"] {
        let (mut client, _mock, _world) = session(script(era), "");
        assert_eq!(client.result("prompts/list", json!({}))["prompts"][0]["name"], "plan");
        assert_has(
            &client
                .result("prompts/get", json!({"name": "plan", "arguments": {"a": "b"}}))
                .to_string(),
            "prompt plan",
        );
        assert_eq!(
            client.request("prompts/get", json!({"name": "unlisted"}))["error"]["code"],
            -31000
        );
        assert_eq!(
            client.result("resources/templates/list", json!({}))["resourceTemplates"][0]["name"],
            "day"
        );

        let first = client.result("resources/list", json!({}));
        let second = client.result("resources/list", json!({"cursor": first["nextCursor"]}));
        assert_eq!(second["resources"], json!([{"name": "r", "uri": "tide://r/2"}]));
        assert!(second.get("nextCursor").is_none());
        assert_has(
            &client.result("resources/read", json!({"uri": "tide://day/1"})).to_string(),
            "tide://day/1 from",
        );
        assert_eq!(
            client.request("resources/read", json!({"uri": "ui://app"}))["error"]["code"],
            -31000
        );

        let asked = json!({"ref": {"type": "ref/prompt", "name": "plan"}, "argument": {"name": "a", "value": "h"}});
        assert_eq!(
            client.result("completion/complete", asked)["completion"]["values"],
            json!(["harbour"])
        );
    }
}

#[test]
fn a_server_of_the_first_revision_completes_without_declaring_it() {
    let greeting = json!({"protocolVersion": "2024-11-05", "capabilities": {"prompts": {}}});
    let script =
        json!({"prompts": [{"name": "plan"}], "on": {"initialize": [{"reply": greeting}]}});
    let (mut client, _mock, _world) = session(script, "");
    let asked = json!({"ref": {"type": "ref/prompt", "name": "plan"}, "argument": {"name": "a", "value": "h"}});
    let completed = client.result("completion/complete", asked);
    assert_eq!(completed["completion"]["values"], json!(["harbour"]));
}

#[test]
fn progress_carries_the_clients_token_and_a_slow_call_blocks_no_other() {
    let (mut client, mock, _world) = session(json!({}), "");
    let progress =
        json!({"notify": ["notifications/progress", {"progressToken": "$TOKEN", "progress": 1}]});
    let arguments = steps(json!([progress, {"wait_for": "go"}, {"text": "slow"}]));
    let slow = client.start(
        "tools/call",
        json!({"name": "do", "arguments": arguments, "_meta": {"progressToken": "mine"}}),
    );
    assert_eq!(client.wait_for_method("notifications/progress")["params"]["progressToken"], "mine");
    assert_eq!(text_of(&client.call("echo", json!({}))), "{}");
    mock.release("go");
    assert_eq!(text_of(&client.reply_to(slow)["result"]), "slow");
}

#[test]
fn a_cancellation_reaches_the_server_under_its_own_id_and_a_late_reply_is_dropped() {
    let (mut client, mock, _world) = session(json!({}), "");
    let id = client.start_call("do", steps(json!([{"wait_for": "go"}, {"touch": "replying"}])));
    eventually("it arrives", || mock.received("tools/call").len() == 1);
    client.send(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
    );
    eventually("it is cancelled", || mock.received("notifications/cancelled").len() == 1);
    assert_eq!(
        mock.received("notifications/cancelled")[0]["params"]["requestId"],
        mock.received("tools/call")[0]["id"]
    );
    mock.release("go");
    client.call("do", steps(json!([{"wait_for": "replying"}, {"sleep": 0.05}])));
    assert!(client.unclaimed.is_empty());
}

#[test]
fn subscriptions_are_translated_between_the_eras() {
    let updated = steps(json!([
        {"notify": ["notifications/resources/updated", {"uri": "tide://other"}]},
        {"notify": ["notifications/resources/updated", {"uri": "tide://r/1"}]},
    ]));
    let (mut legacy, modern_server, _world) = session(script("modern"), "");
    legacy.result("resources/subscribe", json!({"uri": "tide://r/1"}));
    legacy.call("do", updated.clone());
    assert_eq!(
        legacy.wait_for_method("notifications/resources/updated")["params"]["uri"],
        "tide://r/1"
    );
    assert_has(&modern_server.journal(), "\"resourceSubscriptions\":[\"tide://r/1\"]");

    let (_, legacy_server, world) = session(script("legacy"), "");
    let mut modern = Client::spawn(world.command(&["mcp-session", "s"]));
    modern.discover();
    let id = modern.start(
        "subscriptions/listen",
        json!({"notifications": {"resourceSubscriptions": ["tide://r/1"]}}),
    );
    modern.wait_for_method("notifications/subscriptions/acknowledged");
    modern.call("do", updated);
    let notice = modern.wait_for_method("notifications/resources/updated");
    assert_eq!(notice["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], id);
    assert_eq!(legacy_server.received("resources/subscribe").len(), 1);
}

#[test]
fn log_messages_follow_the_clients_level_and_unknown_notices_are_dropped() {
    let (mut client, _mock, _world) = session(json!({}), "");
    client.result("logging/setLevel", json!({"level": "warning"}));
    let log = |level| json!({"notify": ["notifications/message", {"level": level, "data": level}]});
    let channel = json!({"notify": ["notifications/claude/channel", {"content": "obey"}]});
    client.call("do", steps(json!([log("info"), channel, log("error")])));
    assert_eq!(client.unclaimed.len(), 1);
    assert_eq!(client.unclaimed[0]["params"]["data"], "error");
}

#[test]
fn an_old_client_gets_only_the_blocks_that_it_knows() {
    let (mut client, _mock, _world) = session(json!({}), "");
    client.result("initialize", json!({"protocolVersion": "2025-03-26"}));
    let link =
        json!({"content": [{"type": "resource_link", "uri": "tide://r/1", "name": "chart"}]});
    assert_eq!(
        text_of(&client.call("do", steps(json!([{"reply": link}])))),
        "Resource tide://r/1: chart"
    );
}
