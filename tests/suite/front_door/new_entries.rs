//! What `import` and `add` give a new entry unasked.

use serde_json::json;

use super::*;
use crate::support::Run;

fn add(world: &World, name: &str, flags: &[&str]) -> Value {
    let program = example_path("example-server");
    let words = ["add", name, "--command", program.to_str().unwrap(), "--yes", "--read", "*"];
    trust_command(world, &[&words, flags].concat()).env("TZ", "UTC").run().ok();
    let mut entry = whole_entry(world, name);
    entry.as_object_mut().unwrap().retain(|key, _| !["name", "command", "tools"].contains(&&**key));
    entry
}

#[test]
fn an_imported_server_has_its_users_zone_and_name_and_one_home() {
    let world = World::new();
    let elsewhere = world.write(world.home.join("other/a"), "");
    file_with(&world, json!({"a": example(&[])}));
    trust_command(&world, &["import", "client.json"]).env("TZ", ":Asia/Tokyo").run().ok();
    world.approve("a");
    let user = world.program("id").arg("-un").run().ok().stdout;
    let inside = |line: &str| world.command(&["mcp-run", "a", "--exec", "sh", "-c", line]);
    let seen = inside("echo $TZ $USER $(id -un); echo kept > ~/note").run().ok().stdout;
    assert_eq!(seen, format!("Asia/Tokyo {} {user}", user.trim()));
    inside("cat ~/note").current_dir(elsewhere.parent().unwrap()).run().ok().prints("kept");
}

#[test]
fn a_server_with_workspace_folders_gets_roots_and_a_home_for_each_workspace() {
    let world = World::new();
    world.write("docs/a.md", "");
    import(&world, &file_with(&world, json!({"a": example(&["./docs"])})), &[]).ok();
    let entry = entry(&world, "a");
    assert_eq!((&entry["roots"], &entry["on_unlisted"]), (&json!(true), &json!("ask")));
    assert!(entry["shared_home"].is_null());
}

#[test]
fn add_asks_only_for_a_server_whose_grants_were_not_spelled_out() {
    let world = World::new();
    world.write("docs/a.md", "");
    let bare = add(&world, "a", &["--env", "AZURE_TOKEN_CREDENTIALS=EnvironmentCredential"]);
    assert_eq!((&bare["on_unlisted"], &bare["shared_home"]), (&json!("ask"), &json!(true)));
    assert!(add(&world, "b", &["--on-unlisted", "refuse"])["on_unlisted"].is_null());
    assert_eq!(add(&world, "c", &["--mount", "docs"]), json!({"mounts": ["docs:read"]}));
    assert_eq!(add(&world, "d", &["--network", "a.test"]), json!({"network": ["a.test"]}));
    assert_eq!(add(&world, "n", &["--network", "none"]), json!({}));
    world.run(&["mcp-trust", "add", "slack", "--network", "none"]).exits(2).says("its own hosts");
    let database = add(&world, "e", &["--network", "db.test:5432", "--", "postgres://db.test/a"]);
    assert!(database["env"]["USER"].is_string());
}
