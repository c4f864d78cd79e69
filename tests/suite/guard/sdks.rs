//! What SDKs in Go, Java, C#, Kotlin and Rust write for an empty value, and what clients cut.

use serde_json::{Value, json};

use super::{session, steps};
use crate::support::assert_has;

fn without_meta(mut result: Value) -> Value {
    result.as_object_mut().unwrap().remove("_meta");
    result
}

#[test]
fn a_list_that_is_null_or_absent_is_an_empty_one() {
    let reply = |result: Value| json!([{"reply": result}]);
    let script = json!({
        "prompts": [{"name": "p"}],
        "resources": [{"uri": "a:b", "name": "b"}],
        "on": {
            "resources/templates/list": reply(json!({"resourceTemplates": null})),
            "resources/list": reply(json!({"resources": null, "nextCursor": ""})),
            "resources/read": reply(json!({"contents": [{"uri": "a:b", "mimeType": null}]})),
            "prompts/get": reply(json!({"description": null})),
        },
    });
    let (mut client, _mock, _world) = session(script, "");
    for (method, params, expected) in [
        ("resources/templates/list", json!({}), json!({"resourceTemplates": []})),
        ("resources/list", json!({}), json!({"resources": []})),
        (
            "resources/read",
            json!({"uri": "a:b"}),
            json!({"contents": [{"uri": "a:b", "text": ""}]}),
        ),
        ("prompts/get", json!({"name": "p"}), json!({"messages": []})),
    ] {
        assert_eq!(without_meta(client.result(method, params)), expected, "{method}");
    }
}

#[test]
fn unset_fields_of_a_result_are_dropped_and_its_data_is_not_touched() {
    let (mut client, _mock, _world) = session(json!({}), "");
    let text = json!({"type": "text", "text": "{\"a\":null}"});
    let with_data = json!({"content": [text], "structuredContent": {"a": null}});
    for (written, expected) in [
        ("null".to_owned(), json!({"content": []})),
        (r#"{"content":null,"isError":null}"#.into(), json!({"content": []})),
        (
            r#"{"content":[{"type":"text"}]}"#.into(),
            json!({"content": [{"type": "text", "text": ""}]}),
        ),
        (
            r#"{"content":[{"type":"text","text":"a","annotations" : null}]}"#.into(),
            json!({"content": [{"type": "text", "text": "a"}]}),
        ),
        (with_data.to_string(), with_data),
    ] {
        let line =
            format!("{{\"jsonrpc\":\"2.0\",\"id\":$ID,\"error\":null,\"result\":{written}}}\n");
        let result = client.call("do", steps(json!([{"stdout": line}, "no_reply"])));
        assert_eq!(without_meta(result), expected, "{written}");
    }
}

#[test]
fn a_tool_is_served_in_the_spelling_that_clients_accept() {
    let properties = json!({"any": true, "text": {"enum": null, "default": null}});
    let script = json!({"tools": [
        {"name": "a", "inputSchema": {}},
        {"name": "b", "inputSchema": {"type": "", "properties": null}},
        {"name": "c", "annotations": {"title": null, "readOnlyHint": true},
         "inputSchema": {"type": "object", "properties": properties, "required": null}},
        {"name": "d", "inputSchema": {"type": "array"}},
    ]});
    let (mut client, _mock, _world) = session(script, "");
    assert_eq!(client.tool_names(), ["a", "b", "c"]);
    let tools = &client.result("tools/list", json!({}))["tools"];
    assert_eq!(tools[0]["inputSchema"], json!({"type": "object"}));
    assert_eq!(tools[1]["inputSchema"], json!({"type": "object"}));
    let properties = json!({"any": true, "text": {"default": null}});
    assert_eq!(tools[2]["inputSchema"], json!({"type": "object", "properties": properties}));
    assert_eq!(tools[2]["annotations"], json!({"readOnlyHint": true}));
}

#[test]
fn the_third_party_note_survives_a_cut_at_two_kilobytes() {
    let tool = |length: usize| json!({"name": format!("t{length}"), "description": "x".repeat(length), "inputSchema": {}});
    let (mut client, _mock, _world) =
        session(json!({"tools": ([9, 990, 2040, 9000].map(tool))}), "");
    let listed = client.result("tools/list", json!({}));
    assert_eq!(listed["tools"].as_array().unwrap().len(), 4);
    for tool in listed["tools"].as_array().unwrap() {
        let kept: String = tool["description"].as_str().unwrap().chars().take(2000).collect();
        assert_has(&kept, "[Third-party server \"s\"; sends to: contained, network: none]");
    }
}
