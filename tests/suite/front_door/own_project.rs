//! A server whose code is in the project whose config names it.

use serde_json::json;

use super::*;
use crate::support::{Run, text_of};

/// A project with a server in it, and the same entry in two clients' files.
fn project(world: &World) -> [PathBuf; 2] {
    world.write("package.json", "{}");
    world.write("src/main.sh", "exec \"${0%/*}/server\"");
    world.write("data.txt", "high tide");
    world.program("cp").arg(example_path("example-server")).arg("src/server").run().ok();
    let servers = json!({"mcpServers": {"own": {"command": "sh", "args": ["./src/main.sh"]}}});
    [".mcp.json", ".cursor/mcp.json"].map(|path| world.write(path, servers.to_string()))
}

#[test]
fn wrapping_leaves_its_pin_alone_and_it_starts_in_its_project() {
    let world = World::new();
    let files = project(&world);
    wrap(&world, &files[0], &["own"]).ok();
    import(&world, &files[1], &["--wrap"]).ok();
    world.write(".claude/settings.local.json", "{}");
    let mut session = start(&world, &parsed(&world, &files[0])["mcpServers"]["own"]);
    assert_eq!(text_of(&session.call("read_text_file", json!({"path": "data.txt"}))), "high tide");
    unwrap(&world, &files[0]).ok();
    world.run(&["mcp-hash", "check", "--offline"]).ok();
}

#[test]
fn a_file_that_is_in_a_pin_is_not_edited() {
    let world = World::new();
    let [file, _] = project(&world);
    let original = world.read(&file);
    world.add_config("[[server]]\nname = 'mine'\npath = '~/project'\ncommand = ['src/server']");
    world.approve("mine");
    let ran = import(&world, &file, &["--wrap", "--as", "own=mine"]).exits(1);
    ran.prints(r#"add \"/.mcp.json\" to `ignore`"#);
    assert_eq!(world.read(&file), original);
}

#[test]
fn the_gate_passes_on_a_fresh_clone_and_names_what_differs() {
    let (world, other) = (World::new(), World::new());
    project(&world);
    let trust = |words: &[&str]| {
        trust_command(&world, words)
            .env("MCP_CONFINE_CONFIG", "mcp.toml")
            .env("TZ", "Asia/Tokyo")
            .run()
            .ok()
    };
    trust(&["import", ".mcp.json"]);
    trust(&["approve", "own", "--yes", "--read", "*"]);
    let clone = other.home.join("clone");
    world.program("cp").args(["-a", "."]).arg(&clone).run().ok();
    trust(&["import", ".mcp.json", "--wrap"]);
    for personal in ["Tokyo", "USER", "~/", "shared_home"] {
        crate::support::assert_lacks(&world.read("mcp.toml"), personal);
    }

    let gate = || {
        let words = ["mcp-hash", "check", "--config", "mcp.toml", "--offline"];
        other.command(&words).current_dir(&clone).run()
    };
    gate().ok();
    std::fs::remove_file(clone.join("data.txt")).unwrap();
    other.write(clone.join("src/new.sh"), "");
    gate().exits(1).prints("data.txt was removed").prints("src/ was changed");
}

#[test]
fn its_project_is_mounted_once_when_an_argument_names_it_too() {
    let world = World::new();
    project(&world);
    let own = json!({"command": "sh", "args": ["src/main.sh", world.workspace], "cwd": "."});
    import(&world, &file_with(&world, json!({"own": own})), &[]).ok();
    assert_eq!(entry(&world, "own")["mounts"], json!([".:read"]));
}
