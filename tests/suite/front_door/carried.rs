//! Each part of an entry is carried over, or named in the report.

use serde_json::json;

use super::*;
use crate::remote::{server, site::Site};

#[test]
fn longer_timeouts_are_carried_over_in_each_clients_unit() {
    for (path, keys, start, call) in [
        ("a.json", json!({"startup_timeout_sec": 120, "tool_timeout_sec": 3600}), 120.0, 3600.0),
        ("a.json", json!({"startup_timeout_ms": 90_000, "tool_timeout_sec": 5}), 90.0, 0.0),
        (".gemini/settings.json", json!({"timeout": 900_000}), 900.0, 900.0),
        (".mcp.json", json!({"timeout": 3000}), 0.0, 0.0),
        (".zed/settings.json", json!({"timeout": 700}), 700.0, 700.0),
    ] {
        let (world, mut local) = (World::new(), example(&[]));
        local.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        let file = world.write(path, json!({"mcpServers": {"a": local}}).to_string());
        import(&world, &file, &[]).ok();
        let entry = entry(&world, "a");
        let seconds = |key: &str| entry[key].as_f64().unwrap_or_default();
        assert_eq!((seconds("start_timeout"), seconds("call_timeout")), (start, call), "{keys}");
    }
}

#[test]
fn a_proxy_and_its_ca_stay_in_the_clients_entry() {
    let (world, mut local) = (World::new(), example(&[]));
    let kept =
        json!({"https_proxy": "http://demo:pw@127.0.0.1:9", "NODE_EXTRA_CA_CERTS": "/ca.pem"});
    local["env"] = kept.clone();
    local["env"]["AWS_CA_BUNDLE"] = json!("/ca.pem");
    let file = file_with(&world, json!({"a": local}));
    let ran = import(&world, &file, &[]).ok();
    assert_noted(&ran, "a", "https_proxy stays in the client's entry");
    assert_noted(&ran, "a", "AWS_CA_BUNDLE is left out");
    assert!(["env", "credentials", "network"].iter().all(|key| entry(&world, "a")[key].is_null()));
    wrap(&world, &file, &["a"]).ok();
    assert_eq!(parsed(&world, &file)["mcpServers"]["a"]["env"], kept);
}

#[test]
fn login_settings_become_a_command_and_leave_the_wrapped_entry() {
    let (world, site) = (World::new(), Site::start(server::stateless));
    let text = format!(
        "[mcp_servers.a]\nurl = '{}'\noauth_resource = 'urn:tides'\nscopes = ['read']\n\
         tool_timeout_sec = 9\n[mcp_servers.a.oauth]\nclient_id = 'app'\nodd = 1\n",
        site.mcp()
    );
    let file = world.write(".codex/config.toml", &text);
    let ran = import(&world, &file, &[]).ok();
    assert_noted(
        &ran,
        "a",
        "login a --client-id app --scope read --login-param 'resource=urn:tides'",
    );
    assert_noted(&ran, "a", "`oauth.odd` has no counterpart");
    wrap(&world, &file, &["a"]).ok();
    let wrapped = parsed(&world, &file)["mcp_servers"]["a"].take();
    let keys: Vec<_> = wrapped.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["args", "command", "tool_timeout_sec"]);
    unwrap(&world, &file).ok();
    assert_eq!(world.read(&file), text);
}

#[test]
fn what_has_no_counterpart_is_named() {
    let (world, mut local) = (World::new(), example(&[]));
    local["dev"] = json!({"watch": "src/**"});
    local["headers"] = json!({"X-Region": "north"});
    local["cwd"] = json!(".");
    let remote = json!({"url": "https://notes.test/mcp", "env": {"MODE": "calm"},
        "authProviderType": "google_credentials"});
    let servers = json!({"a": local, "b": remote, "c": {"command": "node dist/main.js"}});
    let ran = import(&world, &file_with(&world, servers), &[]).exits(1);
    for (name, part) in [
        ("a", "`dev`"),
        ("a", "`headers`"),
        ("a", "`cwd`"),
        ("b", "MODE"),
        ("b", "authProviderType"),
    ] {
        assert_noted(&ran, name, part);
    }
    assert_refused(&ran, "c", "project/dist/main.js is not a file");
}

#[test]
fn a_runtimes_env_files_become_variables() {
    let world = World::new();
    world.write_script("bin/node", "");
    world.write("package.json", "{}");
    world.write("main.js", "");
    world.write("a.env", "REGION=north\nMODE=calm\nDEPTH=1\n");
    world.write("b.env", "MODE=rough\nDEPTH=2\n");
    let line = "./bin/node --env-file=a.env -r ./main.js --env-file b.env \
        --env-file-if-exists=c.env main.js --env-file=own";
    let servers = json!({"a": {"command": line, "env": {"DEPTH": "3"}}});
    import(&world, &file_with(&world, servers), &[]).ok();
    let entry = entry(&world, "a");
    assert_eq!(entry["env"], json!({"REGION": "north", "MODE": "rough", "DEPTH": "3"}));
    assert_eq!(entry["command"], json!(["bin/node", "-r", "./main.js", "main.js"]));
    assert_eq!(entry["args"], json!(["--env-file=own"]));
}
