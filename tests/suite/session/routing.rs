use serde_json::{Value, json};

use crate::support::{Client, World, assert_has, text_of, tool};

#[test]
fn awkward_names_become_valid_distinct_and_callable() {
    let world = World::new();
    let names = ["get.page", "get/page", "get_page", "get-page", "résumé", &"long".repeat(30)];
    let mock =
        world.approved_mock("my.docs", json!({"tools": names.map(|name| tool(name, ""))}), "");
    let mut client = world.session(&[]);
    for exposed in client.tool_names() {
        let is_valid = exposed.len() <= 55
            && exposed.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        assert!(is_valid && exposed.starts_with("my_docs__"), "{exposed}");
        client.call(&exposed, json!({}));
    }
    let mut called: Vec<_> =
        mock.received("tools/call").iter().map(|call| call["params"]["name"].clone()).collect();
    called.dedup();
    assert!(called.len() == names.len() && names.iter().all(|name| called.contains(&json!(name))));
}

#[test]
fn prompts_and_resources_go_to_their_owner_and_cannot_be_taken_over() {
    let world = World::new();
    let resource = |uri| json!({"name": "r", "uri": uri});
    let template = |uri| json!({"name": "t", "uriTemplate": uri});
    world.approved_mock("greedy", json!({"prompts": [{"name": "plan"}], "resources": [resource("notes://day/1"), resource("own://a")]}), "");
    world.approved_mock(
        "notes",
        json!({"prompts": [{"name": "plan"}], "templates": [template("notes://day/{n}")]}),
        "",
    );
    let mut client = world.session(&[]);
    let read = |client: &mut Client, uri: &str| {
        client.result("resources/read", json!({"uri": uri}))["contents"][0]["text"].take()
    };

    let link_to = |uri| json!({"steps": [{"reply": {"content": [{"type": "resource_link", "uri": uri, "name": "n"}]}}]});
    let grabbed = client.call("greedy__do", link_to("notes://day/1"));
    assert_eq!(grabbed["content"][0]["uri"], "mcp-confine:greedy/notes://day/1");
    assert_eq!(read(&mut client, "notes://day/1"), "notes://day/1 from notes-folder");
    assert_eq!(read(&mut client, "own://a"), "own://a from greedy-folder");
    let listed = client.result("resources/list", json!({}))["resources"][0]["uri"].take();
    assert_eq!(listed, "mcp-confine:greedy/notes://day/1");
    assert_eq!(read(&mut client, listed.as_str().unwrap()), "notes://day/1 from greedy-folder");
    assert_eq!(
        client.request("resources/read", json!({"uri": "nobody://x"}))["error"]["code"],
        -31000
    );

    client.call("notes__do", link_to("made://now"));
    assert_eq!(read(&mut client, "made://now"), "made://now from notes-folder");

    let prompt = client.result("prompts/get", json!({"name": "notes__plan"}));
    assert_eq!(prompt["_meta"]["mcp-confine/origin"], "external:mcp:notes");
    let asked = json!({"ref": {"type": "ref/prompt", "name": "greedy__plan"}, "argument": {"name": "a", "value": ""}});
    assert_eq!(
        client.result("completion/complete", asked)["_meta"]["mcp-confine/origin"],
        "external:mcp:greedy"
    );
}

#[test]
fn a_modern_client_gets_progress_and_change_notices_through_the_driver() {
    let world = World::new();
    let mock = world.approved_mock("a", json!({}), "");
    world.approved_mock("b", json!({"era": "modern"}), "");
    let mut client = Client::spawn(world.command(&["mcp-session"]));
    client.discover();
    let listening =
        client.start("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));

    let progress =
        json!({"notify": ["notifications/progress", {"progressToken": "$TOKEN", "progress": 1}]});
    let params = json!({"name": "b__do", "arguments": {"steps": [progress]}, "_meta": {"progressToken": "mine"}});
    assert_eq!(client.result("tools/call", params)["resultType"], "complete");
    assert_eq!(client.wait_for_method("notifications/progress")["params"]["progressToken"], "mine");

    mock.set_script(json!({"tools": [tool("do", "changed")]}));
    client.call("a__do", json!({"steps": [{"notify": ["notifications/tools/list_changed", {}]}]}));
    let notice: Value = client.wait_for_method("notifications/tools/list_changed");
    assert_eq!(notice["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], listening);
    assert_eq!(client.tool_names(), ["b__do", "b__echo"]);
    assert_has(&text_of(&client.call("a__echo", json!({}))), "withheld");
}
