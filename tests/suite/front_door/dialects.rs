//! The ways in which clients write an entry.

use serde_json::json;

use super::*;
use crate::packages::registry::{self, Registry, python_server};
use crate::support::need_program;

const MIXED: &str = r#"{"mcpServers":{"a":{"type":"streamable_http","url":"https://notes.test/mcp"},
 "b":{"command":"npx -y tide-mcp@1.2.0"},"c":{"command":["uvx","kiln"]},
 "d":{"command":"/opt/My Tools/srv","disabled":true,"alwaysAllow":[]},"e":{"args":7}}}"#;

#[test]
#[ignore = "needs scripts/test"]
fn mixed_dialects_are_imported_and_one_bad_entry_is_reported() {
    if !need_program("uv") {
        return;
    }
    let (world, index) = (World::new(), Registry::start());
    index.use_in(&world);
    index.publish_wheel("kiln", "py3-none-any", &[], &[("kiln.py", &python_server("1"))]);
    world.write("client.json", MIXED);
    let ran = registry::trust(&world, &["import", "client.json"]).exits(1);
    for name in ["a", "b", "c"] {
        assert_state(&ran, name, "imported");
    }
    assert_state(&ran, "d", "off");
    assert_refused(&ran, "e", "neither a `command` nor a `url`");
    assert_eq!(entry(&world, "a")["url"], "https://notes.test/mcp");
    assert_eq!(entry(&world, "b")["package"], "npm:tide-mcp@1.2.0");
    assert_eq!(entry(&world, "c")["package"], "pypi:kiln==1.0");
    assert_eq!(
        entry(&world, "d"),
        json!({"name": "d", "disabled": true, "command": ["/opt/My Tools/srv"],
            "on_unlisted": "ask", "ask_to_write": true, "shared_home": true,
            "follow_workspace": true})
    );
    assert!(!world.lock.exists(), "import approved something");
}

#[test]
fn servers_are_found_under_every_key_and_spelling() {
    let url = "https://notes.test/mcp";
    let bridge = json!({"command": "npx", "args": ["-y", "mcp-remote@latest", url, "--debug"]});
    for root in [
        json!({"servers": {"n": {"type": "SSE", "url": url}}, "inputs": []}),
        json!({"mcp": {"servers": {"n": {"type": "streamable-http", "url": url}}}}),
        json!({"mcp": {"n": {"type": "remote", "url": url}, "allowed": ["n"]}}),
        json!({"mcpServers": {"n": {"httpUrl": url, "command": null}}}),
        json!({"mcpServers": {"n": {"serverUrl": url, "headers": {}}}}),
        json!({"context_servers": {"n": {"source": "custom", "url": url}}}),
        json!({"mcpServers": {"n": bridge}}),
    ] {
        let world = World::new();
        import(&world, &world.write("client.json", root.to_string()), &[]).ok();
        assert_eq!(entry(&world, "n"), json!({"name": "n", "url": url}), "{root}");
    }
}

#[test]
fn a_wrapped_entry_keeps_its_own_dialect() {
    let (world, program) = (World::new(), example_path("example-server"));
    let session = crate::support::command_path("mcp-session");
    let root = json!({
        "context_servers": {"z": {"command": {"path": program, "args": []}, "settings": {}}},
        "mcp": {"o": {"type": "local", "command": [program], "enabled": true}},
    });
    let file = world.write("client.json", root.to_string());
    wrap(&world, &file, &["z", "o"]).ok();
    let nested = json!({"path": session, "args": ["z"], "env": {}});
    assert_eq!(
        parsed(&world, &file),
        json!({
            "context_servers": {"z": {"command": nested, "settings": {}}},
            "mcp": {"o": {"type": "local", "command": [session, "o"], "enabled": true}},
        })
    );
}

#[test]
fn what_cannot_be_confined_is_named_with_its_cause_and_stops_no_other() {
    let world = World::new();
    let docker = |words: &str| json!({"command": format!("docker run -i --rm {words}")});
    let cases = [
        ("list", json!([1]), "not an object"),
        ("args", json!({"command": "x", "args": 7}), "`args` is not a list"),
        ("socket", json!({"type": "ws", "url": "wss://notes.test"}), "transport `ws`"),
        ("plain", json!({"url": "http://notes.test/mcp"}), "plain http"),
        ("gone", json!({"command": "no-such-program"}), "is not on PATH"),
        ("shell", json!({"command": "sh", "args": ["-c", "a | b"]}), "shell line"),
        ("private", json!({"command": "NPM_CONFIG_REGISTRY=x npx a@1.0.0"}), "picks its registry"),
        ("home", example(&["~"]), "never mounted"),
        ("root", docker("--privileged img"), "--privileged"),
        ("volume", docker("-v notes:/data img"), "not a folder of this machine"),
        ("fixed", docker("-v ./:/data img"), "expects a folder at /data"),
    ];
    let mut servers = json!({"My Tides (old)": example(&[])});
    cases.iter().for_each(|(name, entry, _)| servers[name] = entry.clone());
    let ran = import(&world, &file_with(&world, servers), &[]).exits(1);
    cases.iter().for_each(|(name, _, cause)| assert_refused(&ran, name, cause));
    assert_eq!(row(&ran, "My Tides (old)")["server"], "My-Tides-old");
    assert_eq!(world.read(&world.config).matches("[[server]]").count(), 1);
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let world = World::new();
    let file = file_with(&world, json!({"a\u{1b}[2J\nb: wrapped": example(&[])}));
    import(&world, &file, &["--format", "text"]).ok().prints("a<U+001B>[2J\\nb: wrapped: imported");
}

#[test]
fn a_cloned_projects_file_runs_nothing_and_cannot_pass_as_wrapped() {
    let world = World::new();
    let marker = world.workspace.join("ran");
    for program in ["shims/node", "tools/mcp-session"] {
        world.write_script(program, &format!("touch {marker:?}"));
    }
    world.write("s.js", "");
    let servers = json!({
        "shim": {"command": "./shims/node", "args": ["s.js"]},
        "relative": {"command": "./tools/mcp-session"},
        "absolute": {"command": world.workspace.join("tools/mcp-session")},
    });
    let file = world.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    let ran = import(&world, &file, &["--wrap"]).exits(1);
    assert_state(&ran, "relative", "imported");
    assert_state(&ran, "absolute", "imported");
    assert!(!marker.exists());
}
