//! `mcp-trust outdated` and `update --all`.

use serde_json::{Value, json};

use crate::packages::npm::world_with_registry;
use crate::packages::registry::{add, node_server, trust};
use crate::support::assert_has;

#[test]
#[ignore = "needs scripts/test"]
fn newer_versions_are_listed_and_then_reviewed_in_turn() {
    let Some((world, registry)) = world_with_registry() else { return };
    let publish = |name: &str, version: &str, scripts: Value| {
        let about = json!({"name": name, "version": version, "bin": "cli.js", "scripts": scripts});
        registry.publish_npm(about, &[("cli.js", &node_server("1"))]);
    };
    for name in ["ebb", "flow"] {
        publish(name, "1.9.0", json!({}));
        add(&world, name, &format!("npm:{name}")).ok();
    }
    world.approved_mock("local", json!({}), "");
    // The tag `latest` now names an older version.
    publish("flow", "1.8.0", json!({}));
    let column = |rows: &Value, key: &str| json!([0, 1, 2].map(|at| &rows[at][key]));
    let rows = trust(&world, &["outdated"]).ok().json();
    assert_eq!(column(&rows, "state"), json!(["current", "current", "not-checked"]));

    publish("ebb", "1.10.0", json!({"postinstall": "true"}));
    publish("flow", "2.0.0", json!({}));
    registry.backdate();
    publish("flow", "3.0.0", json!({}));
    world.set_config(&format!("[mcp]\nmin_release_age = '7d'\n{}", world.read(&world.config)));
    let rows = trust(&world, &["outdated"]).exits(1).json();
    assert_eq!(column(&rows, "newer"), json!(["1.10.0", "2.0.0", null]));
    assert_eq!(column(&rows, "held_back"), json!([null, "3.0.0", null]));

    let outcomes = trust(&world, &["update", "--all", "--yes"]).ok().json_lines();
    let scripts = |at: usize| &outcomes[at]["review"]["changes"]["dependencies"]["install_scripts"];
    assert_eq!([scripts(0), scripts(1)], [&json!(["ebb"]), &Value::Null]);
    for package in ["npm:ebb@1.10.0", "npm:flow@2.0.0"] {
        assert_has(&world.read(&world.config), package);
    }

    registry.empty();
    trust(&world, &["outdated", "ebb", "--format", "text"]).exits(2).prints("could-not-tell");
}
