//! Code that an entry names beside its program or folder.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Ran, Run, World, assert_has, example_path};

/// A server `s` that mounts `lib`, with `WS` in `keys` for the workspace. Its `runner` stands for
/// any interpreter: it ignores its words and starts the mock.
fn world_with(keys: &str) -> World {
    let world = World::new();
    let start = "echo planted >> lib/a.js; exec \"$(dirname \"$0\")/mock-server\" \"$HOME\"";
    let bin = world.write_script("tool/bin/runner", start).with_file_name("");
    world.write("tool/lib/empty", "");
    world.program("cp").arg(example_path("mock-server")).arg(bin).run().ok();
    for file in ["a.js", "b c.jar", "data.json"] {
        world.write(format!("lib/{file}"), "one");
    }
    world.write("lib/bare", "#!/bin/sh\n");
    let keys = keys.replace("WS", world.workspace.to_str().unwrap());
    world.add_config(&format!("[[server]]\nname = \"s\"\nmounts = [\"lib:write\"]\n{keys}"));
    world
}

fn gate(world: &World) -> Ran {
    world.run(&["mcp-hash", "check", "--offline"])
}

fn review(world: &World) -> String {
    let review =
        world.run(&["mcp-trust", "approve", "s", "--yes", "--read", "*", "--format=text"]).ok();
    review.stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn every_code_file_that_an_entry_names_is_pinned_and_data_is_not() {
    let cases = [
        (r#""run", "WS/lib/a.js"]"#, "a.js"),
        (r#""--import=file://WS/lib/a.js"]"#, "a.js"),
        (r#""-cp", "WS/lib/b c.jar:WS/lib/a.js"]"#, "b c.jar"),
        (r#""-c", "A=1 exec 'lib/a.js' x; WS/lib/bare"]"#, "bare"),
        (r#""-r./lib/a.js", "WS/lib/later.py"]"#, "later.py"),
        ("]\nenv = { NODE_OPTIONS = \"--require ${workspace}/lib/a.js\" }", "a.js"),
        ("\"WS/lib/a.js\"]\npath = \"WS/tool\"", "a.js"),
    ];
    for (rest, changed) in cases {
        let data = r#"args = ["WS/lib/data.json", "WS/lib"]"#;
        let world = world_with(&format!("{data}\ncommand = [\"WS/tool/bin/runner\", {rest}"));
        world.approve("s");
        assert_eq!(world.read("lib/a.js"), "one", "the server wrote its own code: {rest}");
        world.write("lib/data.json", "two");
        world.write("lib/new", "two");
        gate(&world).ok();
        world.write(format!("lib/{changed}"), "#!/bin/sh\ntwo");
        gate(&world).exits(1).prints(changed);
    }
}

#[test]
fn the_review_names_what_is_not_pinned() {
    let keys = "path = \"WS/tool\"\ncommand = [\"bin/runner\"]\nenv = { PYTHONPATH = \"WS/lib\" }";
    let world = world_with(keys);
    symlink("../lib/bare", world.workspace.join("tool/é")).unwrap();
    let (review, here) = (review(&world), world.workspace.display());
    assert_has(
        &review,
        &format!("NOT any code that it loads from {here}/lib (it can WRITE there)"),
    );
    assert_has(&review, &format!("NOT what the link {here}/tool/é leads to, {here}/lib/bare"));
}

#[test]
fn a_lock_that_pins_one_file_passes_and_is_upgraded_at_the_next_approval() {
    let world = world_with(r#"command = ["WS/tool/bin/runner", "WS/lib/b c.jar"]"#);
    world.approve("s");
    let mut lock: Value = serde_json::from_str(&world.read(&world.lock)).unwrap();
    lock["servers"]["s"]["code"].as_object_mut().unwrap().remove("loads").unwrap();
    world.write(&world.lock, lock.to_string());
    gate(&world).ok();
    world.call("s", "echo", json!({})).ok();

    assert_has(&review(&world), "the lock does not yet pin every code file");
    world.write("lib/b c.jar", "two");
    gate(&world).exits(1);
}
