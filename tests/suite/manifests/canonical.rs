use serde_json::Value;

use crate::support::{Run, World};

fn hash(manifest: &str) -> Value {
    World::new().command(&["mcp-hash"]).run_with(manifest).ok().json()
}

fn with_schema(schema: &str) -> Value {
    hash(&format!(r#"{{"tools": [{{"name": "dock", "inputSchema": {schema}}}]}}"#))["hash"].clone()
}

#[test]
fn order_and_spelling_do_not_change_the_hash() {
    let first = hash(
        r#"{"tools":[{"name":"dock","inputSchema":{"required":["port","day"],"minimum":1}},{"name":"sail"}]}"#,
    );
    let second = hash(
        "\u{feff}{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"ttlMs\":5,\"nextCursor\":null,\r\n\
         \"tools\":[{\"name\":\"s\\u0061il\"},{\"inputSchema\":{\"minimum\":1.0,\"required\":[\"day\",\"port\"]},\"name\":\"dock\"}]}}",
    );
    assert_eq!(first, second);
    assert_eq!(
        first["items"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["tool:dock", "tool:sail"]
    );
}

#[test]
fn the_hash_is_of_the_canonical_text() {
    use sha2::{Digest, Sha256};
    let canonical =
        r#"{"instructions":"é","prompts":[],"resourceTemplates":[],"tools":[{"a":1,"name":"t"}]}"#;
    let expected: String =
        Sha256::digest(canonical).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(
        hash(r#"{"tools":[{"name":"t","a":1e0}],"instructions":"\u00e9"}"#)["hash"],
        format!("sha256:{expected}")
    );
}

#[test]
fn order_that_has_meaning_changes_the_hash() {
    for (one, other) in [
        (r#"{"default":["a","b"]}"#, r#"{"default":["b","a"]}"#),
        (r#"{"default":{"required":["a","b"]}}"#, r#"{"default":{"required":["b","a"]}}"#),
        (r#"{"prefixItems":[true,false]}"#, r#"{"prefixItems":[false,true]}"#),
        (r#"{"enum":[1,2],"enumNames":["a","b"]}"#, r#"{"enum":[2,1],"enumNames":["a","b"]}"#),
        (r#"{"const":9007199254740993}"#, r#"{"const":9007199254740992}"#),
    ] {
        assert_ne!(with_schema(one), with_schema(other), "{one}");
    }
    assert_eq!(
        with_schema(
            r#"{"properties":{"default":{"anyOf":[{"type":["null","string"],"enum":[2,1]}]}}}"#
        ),
        with_schema(
            r#"{"properties":{"default":{"anyOf":[{"type":["string","null"],"enum":[1,2]}]}}}"#
        )
    );
}

#[test]
fn what_is_not_one_whole_manifest_is_refused() {
    let deep = format!("{{\"tools\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    for (input, expected) in [
        ("", "empty"),
        ("{\"tools\": [", "not JSON"),
        ("{\"mcpServers\": {}}", "has no `tools`"),
        (r#"{"tools":[{"name":"a","title":"x","title":"y"}]}"#, "`title` stands twice"),
        (r#"{"tools":[{"name":"a"},{"name":"a","title":"y"}]}"#, "tool:a is listed twice"),
        (r#"{"tools":[],"nextCursor":"2"}"#, "one page of a longer list"),
        (r#"{"id":1,"error":{"code":1}}"#, "error reply"),
        (&deep, "limit of 128"),
    ] {
        World::new().command(&["mcp-hash"]).run_with(input).exits(2).says(expected);
    }
}
