//! The catalog: searching it, and what `add` takes from a profile. `scripts/catalog` runs the
//! real servers.

use serde_json::{Value, json};

use super::{files_of, trust};
use crate::packages::npm::world_with_registry;
use crate::packages::registry::{Registry, node_server, trust_command};
use crate::support::{Run, World};

#[test]
fn the_catalog_is_searched_by_every_word_in_any_case() {
    let world = World::new();
    let found = trust(&world, &["catalog", "API.Notion.com", "pages"]).ok().json();
    assert_eq!(found.as_array().unwrap().len(), 1);
    assert_eq!(found[0]["network"], json!(["api.notion.com"]));
    assert_eq!(found[0]["keys"][0]["credential"], "notion-token");
    assert_eq!(trust(&world, &["catalog", "notion", "zzz"]).exits(1).json(), json!([]));
    trust(&world, &["catalog", "--format", "text"]).ok().prints("filesystem");
}

#[test]
fn what_a_profile_lacks_is_named_before_anything_is_written() {
    let world = World::new();
    trust(&world, &["add", "notoin"]).exits(2).says("did you mean `notion`?").says("--package");
    trust(&world, &["add", "filesystem", "--yes"]).exits(2).says("--mount docs");
    trust(&world, &["add", "chat", "--profile", "slack"]).exits(2).says("--env SLACK_TEAM_ID=");
    assert!(!world.config.exists() || files_of(&world).0.is_empty());
}

#[test]
fn a_profile_from_a_file_cannot_help_itself_to_a_stored_key() {
    let world = World::new();
    world.command(&["mcp-bind", "set", "work-token"]).run_with("tide-demo-7Qx2Lm9v").ok();
    for (keys, refusal) in [
        (r#"server.args = ["\u0024{credential:work-token}"]"#, "cannot name a credential"),
        ("options = ['--a=${credential:work-token}']", "cannot name a credential"),
        ("server.credential = 'work-token'\nserver.position = 'env:A'", "cannot name a credential"),
        ("keys.TOKEN = {}", "you already have one named `work-token`"),
    ] {
        let server =
            "server.name = 'a'\nserver.package = 'npm:a@1.0.0'\nserver.network = ['a.test']";
        world.write("a.toml", format!("about = ''\ntest = {{}}\n{server}\n{keys}"));
        trust(&world, &["add", "work", "--profile", "./a.toml", "--yes"]).exits(2).says(refusal);
    }
    assert!(!world.read(&world.config).contains("a.test"));
}

/// A made-up server under the name of a catalogued package.
fn publish(registry: &Registry, name: &str, version: &str) {
    let about = json!({"name": name, "version": version, "bin": "cli.js"});
    registry.publish_npm(about, &[("cli.js", &node_server("'high tide'"))]);
}

fn entry(world: &World, name: &str) -> Value {
    trust(world, &["show", name]).ok().json()["entry"].take()
}

#[test]
#[ignore = "needs scripts/test"]
fn a_profile_gives_the_entry_and_its_bindings_and_flags_override_it() {
    let Some((world, registry)) = world_with_registry() else { return };
    publish(&registry, "tide-mcp", "1.0.0");
    world.write(
        "tide.toml",
        r#"about = "Tides"
        test = {}
        keys.API_KEY = { sent_as = ["header:x-key"], not_to = ["docs.tides.test"] }
        keys.OTHER_KEY = { optional = true }
        [server]
        name = "tide"
        package = "npm:tide-mcp@1.0.0"
        network = ["docs.tides.test"]
        env = { API_URL = "https://api.tides.test/v1", UNITS = "metres" }
        tools.tell = { on = true, effect = "read" }"#,
    );
    let add = ["add", "own", "--profile", "./tide.toml", "--env", "API_URL=https://own.test"];
    trust_command(&world, &add).run().exits(1).says("own asks for");
    trust_command(&world, &add).arg("--yes").run_with("tide-demo-7Qx2Lm9v").ok();

    let entry = entry(&world, "own");
    assert_eq!(entry["network"], json!(["docs.tides.test", "own.test"]));
    assert_eq!(entry["env"]["UNITS"], "metres");
    assert_eq!((&entry["credential"], &entry["stand_in"]), (&json!("own-api-key"), &json!(true)));
    let bindings = &world.run(&["mcp-bind", "list"]).ok().json()["bindings"];
    assert_eq!(bindings.as_array().unwrap().len(), 1, "{bindings}");
    assert_eq!(bindings[0]["host"], "own.test");
    assert_eq!(bindings[0]["positions"], json!(["env:API_KEY", "header:x-key"]));
    world.call("own", "tell", json!({})).ok().prints("high tide");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_recognised_package_gets_no_host_that_nobody_has_seen_or_implied() {
    let Some((world, registry)) = world_with_registry() else { return };
    publish(&registry, "tavily-mcp", "99.0.0");
    let add = |name| trust_command(&world, &["add", name, "--package", "npm:tavily-mcp@99.0.0"]);
    add("offline").arg("--yes").run().ok().says("--profile tavily");
    assert!(entry(&world, "offline")["network"].is_null());

    add("keyed").args(["--yes", "--credential", "TAVILY_API_KEY"]).run_with("tide-7Qx2Lm9v").ok();
    add("reviewed").run().exits(1);
    for name in ["keyed", "reviewed"] {
        assert_eq!(entry(&world, name)["network"], json!(["api.tavily.com"]));
        assert!(entry(&world, name)["tools"].is_null());
    }
}
