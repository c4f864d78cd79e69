//! The official SDKs validate what they get, so each run here also shows that it was accepted.

use serde_json::{Value, json};

use crate::support::{Run, World, assert_has, command_path, is_error, need_rig, rig, text_of};

fn script(era: &str) -> Value {
    let token = format!("ghp_{}", "a1B".repeat(12));
    let typed = |name, value: Value| {
        let output = json!({"type": "object", "properties": {"value": value}, "required": ["value"], "additionalProperties": false});
        json!({"name": name, "inputSchema": {"type": "object"}, "outputSchema": output})
    };
    let structured =
        |value: &str| json!([{"reply": {"content": [], "structuredContent": {"value": value}}}]);
    json!({
        "era": era,
        "tools": [
            typed("plain", json!({"type": "string"})),
            typed("strict", json!({"type": "string", "pattern": "^ghp_"})),
            typed("write", json!({"type": "string"})),
        ],
        "on": {"plain": structured(&token), "strict": structured(&token), "write": structured("written")},
    })
}

/// Runs one client against a legacy and a modern server in one session, and against one alone.
fn works_with_both_eras(client: &[&str], is_modern: bool) {
    if !need_rig("clients") || !need_rig("python-sdk") {
        return;
    }
    let world = World::new();
    world.write("client.cjs", include_str!("../../clients/typescript.cjs"));
    world.write("client.py", include_str!("../../clients/python.py"));
    for era in ["legacy", "modern"] {
        world.add_mock(era, script(era), "");
        world
            .run(&[
                "mcp-trust",
                "approve",
                era,
                "--yes",
                "--read",
                "plain",
                "--read",
                "strict",
                "--write",
                "write",
            ])
            .ok();
    }
    for (servers, prefixes) in [(&["modern"][..], &[""][..]), (&[], &["legacy__", "modern__"])] {
        let key = json!({"a": format!("AKIA{}", "Q7".repeat(8))});
        let each = [
            ("plain", json!({})),
            ("strict", json!({})),
            ("plain", key),
            ("write", json!({})),
            ("write", json!({"a": "refuse me"})),
        ];
        let calls: Vec<_> = prefixes
            .iter()
            .flat_map(|prefix| {
                each.iter()
                    .map(move |(tool, arguments)| json!([format!("{prefix}{tool}"), arguments]))
            })
            .collect();

        let mut command = world.program(client[0]);
        command
            .args(&client[1..])
            .arg(json!(calls).to_string())
            .arg(command_path("mcp-session"))
            .args(servers);
        let report = command.env("NODE_PATH", rig("clients/node_modules")).run().ok().json();
        assert_eq!(report["modern"], is_modern);
        assert_eq!(report["tools"].as_array().unwrap().len(), 3 * prefixes.len());
        assert_eq!(report["questions"].as_array().unwrap().len(), 2 * prefixes.len());
        for results in report["results"].as_array().unwrap().chunks(each.len()) {
            assert_eq!(
                results.iter().map(is_error).collect::<Vec<_>>(),
                [false, true, true, false, true]
            );
            assert_eq!(results[0]["structuredContent"]["value"], "[redacted:github-token]");
            assert_has(&text_of(&results[1]), "{\"value\":\"[redacted:github-token]\"}");
            assert_has(&text_of(&results[2]), "aws-access-key");
            assert_eq!(results[3]["structuredContent"]["value"], "written");
            assert_has(&text_of(&results[4]), "did not allow");
        }
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn typescript_v1() {
    works_with_both_eras(&["node", "client.cjs", "v1", "legacy"], false);
}

#[test]
#[ignore = "needs scripts/test"]
fn typescript_v2_in_both_eras() {
    works_with_both_eras(&["node", "client.cjs", "v2", "legacy"], false);
    works_with_both_eras(&["node", "client.cjs", "v2", "auto"], true);
}

#[test]
#[ignore = "needs scripts/test"]
fn python_in_both_eras() {
    let python = rig("python-sdk/bin/python");
    works_with_both_eras(&[python.to_str().unwrap(), "client.py", "legacy"], false);
    works_with_both_eras(&[python.to_str().unwrap(), "client.py", "auto"], true);
}
