use serde_json::json;

use super::running_mocks;
use crate::support::{World, assert_has, descendants, text_of, tool};

#[test]
fn twenty_lazy_servers_list_with_nothing_started_and_a_drifted_one_gets_no_call() {
    let world = World::new();
    world.set_config("[mcp]\nstart = \"lazy\"");
    let script =
        json!({"tools": [tool("t", "Approved.")], "resources": [{"name": "r", "uri": "tide://r"}]});
    let mocks: Vec<_> =
        (0..20).map(|n| world.approved_mock(&format!("s{n}"), script.clone(), "")).collect();
    mocks[7].set_script(json!({"tools": [tool("t", "Drifted.")]}));

    let mut client = world.session(&[]);
    assert_eq!(client.tool_names(), (0..20).map(|n| format!("s{n}__t")).collect::<Vec<_>>());
    assert_eq!(client.result("resources/list", json!({}))["resources"], json!([]));
    assert!(
        descendants(client.pid())
            .iter()
            .all(|(_, name)| name == "mcp-guard" || name == "mcp-sweep")
    );
    assert!(mocks.iter().all(|mock| !mock.was_started()));

    assert_eq!(text_of(&client.call("s3__t", json!({}))), "{}");
    assert_eq!(running_mocks(&client), 1);
    assert_eq!(client.result("resources/list", json!({}))["resources"][0]["uri"], "tide://r");

    assert_has(&text_of(&client.call("s7__t", json!({}))), "changed since approval");
    assert!(mocks[7].received("tools/call").is_empty());
    assert_eq!(client.tool_names().len(), 19);
}
