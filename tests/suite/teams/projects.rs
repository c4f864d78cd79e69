//! A project's servers: `import --shared`, `--project` and `mcp-trust join`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::answers;
use crate::packages::npm::world_with_registry;
use crate::packages::registry::trust;
use crate::support::{Run, World, assert_has, assert_lacks, eventually, example_path, text_of};

const KEY: &str = "tide_4Qx81LmZ0aB7cD2eF9gH3iJ6kL5";

/// Shares one entry, named `s`, of the client's `file`.
fn share(world: &World, file: &str, entry: Value) {
    world.write(file, json!({"mcpServers": {"s": entry}}).to_string());
    trust(world, &["import", file, "--shared"]).ok();
    trust(world, &["approve", "s", "--project", "--yes", "--read", "*"]).ok();
    trust(world, &["import", file, "--shared", "--wrap"]).ok();
    for committed in [file, "mcp.toml", "mcp.lock"] {
        for own in [world.root.to_str().unwrap(), "~/", KEY] {
            assert_lacks(&world.read(committed), own);
        }
    }
    assert_eq!(world.read(&world.config), "");
}

/// Another person, with a copy of the project.
fn clone_of(world: &World) -> World {
    let other = World::new();
    world.program("cp").args(["-r", "."]).arg(&other.workspace).run().ok();
    other
}

fn wrapped(world: &World, file: &str) -> Value {
    world.read(file).parse::<Value>().unwrap()["mcpServers"]["s"].take()
}

#[test]
fn a_clone_runs_nothing_until_its_user_joins_and_then_works_in_a_subfolder() {
    let first = World::new();
    let note = first.write("docs/tides.md", "High tide");
    let entry = json!({"command": example_path("example-server"), "args": [note.parent()]});
    share(&first, ".mcp.json", entry);
    let expected = json!({"command": "mcp-session", "args": ["s", "--project"]});
    assert_eq!(wrapped(&first, ".mcp.json"), expected);
    trust(&first, &["import", ".mcp.json", "--shared", "--wrap"]).ok();

    let mut other = clone_of(&first);
    let (top, lock) = (other.workspace.clone(), other.read("mcp.lock"));
    other.workspace = top.join("src/deep");
    fs::create_dir_all(&other.workspace).unwrap();
    let mut client = other.session(&["s", "--project"]);
    assert!(!answers(&mut client, "echo"));
    client.wait_for_stderr("mcp-trust join");
    other.run(&["mcp-trust", "join"]).exits(1).says(&format!("reads {}/docs", top.display()));
    assert!(other.logged("server.start").is_empty());

    assert_eq!(other.run(&["mcp-trust", "join", "--yes"]).ok().json()[0]["state"], "approved");
    eventually("the session has it", || answers(&mut client, "echo"));
    let read = client.call("read_text_file", json!({"path": top.join("docs/tides.md")}));
    assert_eq!(text_of(&read), "High tide");
    assert_eq!(other.read(top.join("mcp.lock")), lock);
    other.run(&["mcp-trust", "join"]).ok();
    other.run(&["mcp-call", "s", "echo"]).exits(2).says("--project");
}

#[test]
fn a_server_that_asks_for_nothing_still_needs_consent_in_each_project() {
    let first = World::new();
    share(&first, ".mcp.json", json!({"command": example_path("example-server")}));
    let mut other = clone_of(&first);
    other.run(&["mcp-run", "s", "--project"]).exits(125).says("mcp-trust join");
    other.run(&["mcp-hash", "check", "--project"]).ok();
    other.run(&["mcp-trust", "join", "--yes"]).ok();
    other.run(&["mcp-trust", "approve", "s", "--config", "mcp.toml", "--yes"]).ok();
    other.run(&["mcp-run", "s", "--project"]).ok();

    // A link to a config that has consent does not pass it to another project.
    let lock = other.write("vendor/mcp.lock", other.read("mcp.lock"));
    symlink("../mcp.toml", lock.with_file_name("mcp.toml")).unwrap();
    other.workspace.push("vendor");
    other.run(&["mcp-run", "s", "--project"]).exits(125).says("mcp-trust join");
}

#[test]
fn the_gate_lets_a_clones_server_write_only_in_ci_or_after_joining() {
    let first = World::new();
    let command = "command = ['sh', '-c', 'touch wrote; exec ./server']";
    first.write("mcp.toml", format!("[[server]]\nname = 's'\n{command}\nmounts = ['.:write']"));
    fs::copy(example_path("example-server"), first.workspace.join("server")).unwrap();
    trust(&first, &["approve", "s", "--project", "--yes", "--read", "*"]).ok();

    let other = clone_of(&first);
    let writes = |ci: &str| {
        other.command(&["mcp-hash", "check", "--project"]).env("CI", ci).run().ok();
        fs::remove_file(other.workspace.join("wrote")).is_ok()
    };
    assert!(!writes("") && writes("true"));
    other.run(&["mcp-trust", "join", "--yes"]).ok();
    fs::remove_file(other.workspace.join("wrote")).unwrap();
    assert!(writes(""));
}

#[test]
fn a_wildcard_over_a_public_suffix_passes_neither_the_gate_nor_joining() {
    let world = World::new();
    world.write("mcp.toml", "");
    let server = example_path("example-server");
    let add = ["add", "s", "--project", "-y", "--network=*.tides.test", "--command"];
    trust(&world, &[&add[..], &[server.to_str().unwrap()]].concat()).ok();
    for file in ["mcp.toml", "mcp.lock"] {
        world.write(file, world.read(file).replace("*.tides.test", "*.co.uk"));
    }
    world.run(&["mcp-hash", "check", "--project", "--offline"]).exits(1).prints("public suffix");
    world.run(&["mcp-trust", "join", "--yes"]).exits(2).says("public suffix");
}

#[test]
fn joining_never_approves_what_the_lock_does_not() {
    let first = World::new();
    first.write("docs/tides.md", "");
    share(
        &first,
        ".mcp.json",
        json!({"command": example_path("example-server"), "args": ["./docs"]}),
    );
    let other = clone_of(&first);
    other.write("mcp.toml", other.read("mcp.toml").replace("docs:read", "docs:write"));
    other.run(&["mcp-trust", "join", "--yes"]).exits(1).says("approve s --project");
    assert_eq!(other.read("mcp.lock"), first.read("mcp.lock"));
    assert!(other.logged("server.start").is_empty());
    World::new().run(&["mcp-trust", "join"]).exits(2).says("no mcp.toml");
}

#[test]
fn a_script_and_a_cwd_in_the_project_are_spelled_from_its_top() {
    let first = World::new();
    first.write("tools/data/a", "");
    first.write("tools/bin/serve.sh", "exit 0");
    let entry = json!({"command": "sh", "args": ["bin/serve.sh", "--root=./data"],
        "cwd": "${workspaceFolder}/tools"});
    let personal =
        json!({"command": example_path("example-server"), "args": [first.home.join("notes")]});
    first.write(first.home.join("notes/a"), "");
    let file = ".cursor/mcp.json";
    first.write(file, json!({"mcpServers": {"s": entry, "own": personal}}).to_string());
    trust(&first, &["import", file, "--shared"]).exits(1).prints("a path of this machine");
    let config = first.read("mcp.toml");
    for part in ["./tools/bin", "\"serve.sh\"", "--root=${workspace}/tools/data", "tools/data:read"]
    {
        assert_has(&config, part);
    }
    assert_lacks(&config, "own");

    let own = first.write(first.home.join(".cursor/mcp.json"), "{}");
    trust(&first, &["import", own.to_str().unwrap(), "--shared"])
        .exits(2)
        .says("inside the project");
}

#[test]
#[ignore = "needs scripts/test"]
fn joining_installs_the_locked_package_and_takes_the_persons_own_key() {
    let Some((first, registry)) = world_with_registry() else { return };
    registry.publish_server("1.0.0", json!({}), "process.env.TIDE_TOKEN.length");
    let entry = json!({"command": "npx", "args": ["-y", "tide-mcp"], "env": {"TIDE_TOKEN": KEY}});
    share(&first, ".cursor/mcp.json", entry);
    let words = ["s", "--project", "--workspace", "${workspaceFolder}"];
    assert_eq!(wrapped(&first, ".cursor/mcp.json")["args"], json!(words));

    let other = clone_of(&first);
    registry.use_in(&other);
    trust(&other, &["join", "--yes"]).exits(2).says("mcp-bind set s-tide-token");
    let mut terminal = other.program("script");
    terminal.args(["-qec", "mcp-trust join", "/dev/null"]);
    terminal.run_with(format!("{KEY}mine\n")).ok().prints("Value of s-tide-token");
    assert_has(&other.read(other.data.join("secrets/s-tide-token.json")), &format!("{KEY}mine"));
    assert!(answers(&mut other.session(&["s", "--project"]), "tell"));
}
