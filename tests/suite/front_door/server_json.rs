//! `mcp-trust add --from server.json`.

use serde_json::json;

use super::*;
use crate::packages::registry::Registry;
use crate::remote::{server, site::Site};
use crate::support::{Run, assert_lacks, need_program};

const KEY: &str = "tide-demo-7Qx2Lm9v";

fn add(world: &World, server: &Value, flags: &[&str]) -> Ran {
    world.write("server.json", server.to_string());
    let words = ["add", "--from", "server.json", "--yes", "--read", "*"];
    trust_command(world, &[&words, flags].concat()).run_with(KEY)
}

fn with_package(package: Value) -> Value {
    json!({"name": "test.example/tides", "version": "1.0.0", "packages": [package], "remotes": null})
}

#[test]
fn a_remote_gets_its_address_headers_and_key() {
    let (world, site) = (World::new(), Site::start(server::stateless));
    let token = json!({"token": {"isSecret": true, "isRequired": true}});
    let server = json!({"server": {
        "name": "test.example/tides",
        "packages": [{"registryType": "nuget", "identifier": "Tides"}],
        "remotes": [{
            "type": "streamable-http",
            "url": format!("{}?v={{api}}", site.mcp()),
            "variables": {"api": {"isRequired": true, "choices": ["1", "2"]}},
            "headers": [
                {"name": "Authorization", "value": "Bearer {token}", "variables": token},
                {"name": "X-Region", "default": "north"},
                {"name": "X-Extra", "isSecret": true},
            ],
        }],
    }});
    add(&world, &server, &[]).exits(2).says("give --input api=VALUE");
    add(&world, &server, &["--input", "api=3"]).exits(2).says("one of: 1, 2");
    add(&world, &server, &["--input", "api=2", "--input", "x=1"]).exits(2).says("no `x`");
    add(&world, &server, &["--input", "api=2"]).ok().says("--credential tides-x-extra=header:");
    let list = site.seen("tools/list").remove(0);
    assert!(list.target.ends_with("?v=2"));
    assert_eq!(list.header("authorization"), format!("Bearer {KEY}"));
    assert_eq!(list.header("x-region"), "north");
    assert_lacks(&world.read(&world.config), KEY);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_package_gets_its_arguments_and_no_grant() {
    if !need_program("uv") {
        return;
    }
    let (world, index) = (World::new(), Registry::start());
    index.use_in(&world);
    let code = crate::packages::registry::python_server("1");
    index.publish_wheel("kiln", "py3-none-any", &[], &[("kiln.py", &code)]);
    let server = with_package(json!({
        "registry_type": "pypi", "identifier": "kiln", "version": "1.0",
        "runtimeArguments": [{"type": "named", "name": "--with", "value": "other"}],
        "packageArguments": [
            {"type": "positional", "value": "serve"},
            {"type": "named", "name": "--api", "default": "https://api.tides.test"},
            {"type": "named", "name": "--quiet", "format": "boolean", "isRequired": true},
            {"type": "named", "name": "--port"},
        ],
        "environmentVariables": [
            {"name": "MODE", "default": "calm"},
            {"name": "LEVEL", "isRequired": true},
            {"name": "TIDE_KEY", "isSecret": true, "isRequired": true},
        ],
    }));
    world.write("server.json", server.to_string());
    world.command(&["mcp-bind", "set", "mine"]).run_with(KEY).ok();
    let line = "add --from server.json --yes --env LEVEL=2 --credential mine=env:TIDE_KEY";
    let words: Vec<_> = line.split(' ').collect();
    crate::packages::registry::trust(&world, &words).ok().says("--with is left out");
    let entry = entry(&world, "tides");
    assert_eq!(entry["package"], "pypi:kiln==1.0");
    assert_eq!(entry["args"], json!(["serve", "--api", "https://api.tides.test", "--quiet"]));
    assert_eq!((&entry["env"]["MODE"], &entry["env"]["LEVEL"]), (&json!("calm"), &json!("2")));
    assert_eq!((&entry["credential"], &entry["on_unlisted"]), (&json!("mine"), &json!("ask")));
    assert!(entry["network"].is_null());
}

#[test]
fn what_cannot_be_taken_is_refused_with_its_cause() {
    let world = World::new();
    world.command(&["mcp-bind", "set", "tides-token"]).run_with(KEY).ok();
    let config = world.read(&world.config);
    let secret = json!({"t": {"isSecret": true, "isRequired": true}});
    let option = |name: &str, value: &str| json!([{"type": "named", "name": name, "value": value, "variables": secret}]);
    for (kind, more, cause) in [
        ("mcpb", json!({}), "it lists: mcpb"),
        ("npm", json!({"transport": {"type": "sse"}}), "on stdio"),
        ("npm", json!({"registryBaseUrl": "https://npm.test"}), "is from https://npm.test"),
        ("oci", json!({"identifier": "a.test/b:${VERSION}"}), "is a template"),
        (
            "npm",
            json!({"packageArguments": option("--key", "${credential:tides-token}")}),
            "your key",
        ),
        (
            "npm",
            json!({"packageArguments": [{"valueHint": "token", "isSecret": true, "isRequired": true}]}),
            "already have",
        ),
        ("oci", json!({"runtimeArguments": option("-e", "TOKEN={t}")}), "you already have one"),
    ] {
        let mut package = json!({"registryType": kind, "identifier": "tides", "version": "1.0.0"});
        package.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        add(&world, &with_package(package), &[]).exits(2).says(cause);
    }
    add(&world, &json!({"mcpServers": {}}), &[]).exits(2).says("not a server.json");
    assert_eq!(world.read(&world.config), config);
}
