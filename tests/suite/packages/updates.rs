//! `mcp-trust update`, and what becomes of installs that nothing needs any more.

use serde_json::json;

use super::npm::world_with_registry;
use super::registry::{add, trust};
use super::{answer_of, installs};
use crate::support::text_of;

#[test]
#[ignore = "needs scripts/test"]
fn the_old_version_works_until_the_new_one_is_approved() {
    let Some((world, registry)) = world_with_registry() else { return };
    ["rope", "sail"].iter().for_each(|name| registry.publish_library(name, "1.0.0"));
    registry.publish_server("1.0.0", json!({"rope": "1"}), "'old'");
    add(&world, "tide", "npm:tide-mcp@1.0.0").ok();
    let before = (world.read(&world.config), world.read(&world.lock));
    registry.publish_server("2.0.0", json!({"sail": "1"}), "'new'");

    let offered = trust(&world, &["update", "tide"]).exits(1).json();
    let expected = json!({"added": ["sail@1.0.0"], "removed": ["rope"],
        "changed": ["tide-mcp@1.0.0→2.0.0"], "republished": []});
    assert_eq!(offered["review"]["changes"]["dependencies"], expected);
    assert_eq!((world.read(&world.config), world.read(&world.lock)), before);
    assert_eq!(answer_of(&world, "tide"), "old");

    trust(&world, &["update", "tide", "--yes"]).ok();
    assert_eq!(answer_of(&world, "tide"), "new");
    assert_eq!(installs(&world).len(), 2);
    let another = world.write("another/mcp.toml", "");
    world.run(&["mcp-sweep", "--packages", "--config", another.to_str().unwrap()]).ok();
    assert_eq!(installs(&world).len(), 1);
    assert_eq!(answer_of(&world, "tide"), "new");
}

#[test]
#[ignore = "needs scripts/test"]
fn an_update_to_the_same_version_refreshes_its_dependencies() {
    let Some((world, registry)) = world_with_registry() else { return };
    registry.publish_library("rope", "1.0.0");
    registry.publish_server("1.0.0", json!({"rope": "^1"}), "require('rope')");
    add(&world, "tide", "npm:tide-mcp@1.0.0").ok();
    let update = ["update", "tide", "1.0.0", "--format", "text"];
    trust(&world, &update).ok().prints("tide is up to date");

    registry.publish_library("rope", "1.1.0");
    trust(&world, &update).exits(1).prints("rope@1.0.0→1.1.0");
    assert_eq!(answer_of(&world, "tide"), "rope 1.0.0");
    trust(&world, &[&update[..], &["--yes"]].concat()).ok();
    assert_eq!(answer_of(&world, "tide"), "rope 1.1.0");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_tree_stays_for_as_long_as_a_server_runs_from_it() {
    let Some((world, registry)) = world_with_registry() else { return };
    registry.publish_server("1.0.0", json!({}), "require('fs').existsSync(__filename)");
    add(&world, "tide", "npm:tide-mcp@1.0.0").ok();
    let mut client = world.session(&["tide"]);
    assert_eq!(text_of(&client.call("tell", json!({}))), "true");

    // A pull puts another tree in its place, and then no entry needs either.
    world.write(installs(&world)[0].join("stray"), "");
    trust(&world, &["pull"]).ok().says("were changed");
    assert_eq!(text_of(&client.call("tell", json!({}))), "true");
    let mut later = world.session(&["tide"]);
    later.tool_names();
    trust(&world, &["remove", "tide"]).ok();
    world.run(&["mcp-sweep", "--packages"]).ok().says("tide-mcp@1.0.0 is kept");
    assert_eq!(installs(&world).len(), 2);

    assert_eq!((client.close(), later.close()), (Some(0), Some(0)));
    world.run(&["mcp-sweep", "--packages"]).ok();
    assert!(installs(&world).is_empty());
}
