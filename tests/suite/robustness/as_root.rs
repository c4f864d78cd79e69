//! Files of other users, which only root can set up.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::support::{Run, World, command_path, is_root, need};

const USER: u32 = 4242;

#[test]
#[ignore = "needs scripts/test"]
fn a_new_lock_and_a_wrapped_client_file_belong_to_the_user() {
    if !need(is_root(), "root") {
        return;
    }
    let world = World::new();
    let client = world.write(".mcp.json", r#"{"mcpServers": {"s": {"command": "x"}}}"#);
    for path in [&client, world.config.parent().unwrap()] {
        chown(path, Some(USER), Some(USER)).unwrap();
    }
    world.approved_mock("s", json!({}), "");
    world.run(&["mcp-trust", "import", ".mcp.json", "--wrap", "--as", "s=s"]).ok();
    assert!(world.read(&client).contains("mcp-session"));
    assert_eq!([client, world.lock].map(|file| file.metadata().unwrap().uid()), [USER; 2]);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_sweep_deletes_what_it_can_of_a_home_and_says_how_to_delete_the_rest() {
    if !need(is_root(), "root") {
        return;
    }
    let world = World::new();
    let [own, foreign] = ["own", "foreign"]
        .map(|folder| world.write(world.data.join("discarded/a").join(folder).join("file"), ""));
    world.program("cp").arg(command_path("mcp-sweep")).arg(&world.root).run().ok();
    world.program("chown").args(["-R", &USER.to_string()]).arg(&world.root).run().ok();
    chown(foreign.parent().unwrap(), Some(USER + 1), None).unwrap();
    let mut sweep = world.program(world.root.join("mcp-sweep"));
    sweep.uid(USER).gid(USER).run().exits(2).says("podman unshare rm -rf");
    assert!(foreign.exists() && !own.exists());
}
