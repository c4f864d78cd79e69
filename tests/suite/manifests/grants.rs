use std::fs;

use serde_json::json;

use crate::support::{World, example_path};

fn approved_world() -> (World, String) {
    let world = World::new();
    for folder in ["docs", "out/keep", "other"] {
        fs::create_dir_all(world.workspace.join(folder)).unwrap();
    }
    world.set_config(&format!(
        "[[credential]]\nname = \"k\"\nsource = \"env:HOME\"\n\
         [[binding]]\nclass = \"k\"\nhost = \"a.test\"\npositions = [\"env:K\", \"argument\"]\n\
         [[binding]]\nclass = \"k\"\nhost = \"b.test\"\npositions = [\"env:K\"]\n\
         [[server]]\nname = \"s\"\ncommand = [{:?}]\nmounts = [\"docs\", \"out:write\", \"out/keep\"]\n\
         network = [\"a.test\", \"b.test\"]\ncredential = \"k\"\nposition = \"env:K\"\nmin_role = \"user\"\n\
         [server.tools]\necho = {{ on = true, effect = \"write\" }}\n",
        example_path("example-server")
    ));
    world.run(&["mcp-trust", "approve", "s", "--yes"]).ok();
    let config = world.read(&world.config);
    (world, config)
}

#[test]
fn only_narrowings_need_no_approval() {
    let (world, config) = approved_world();
    let narrowings = [
        ("\"docs\", ", ""),
        ("out:write", "out"),
        (", \"b.test\"]", "]"),
        ("[\"a.test\", \"b.test\"]", "[\"B.test\", \"a.test\"]"),
        ("credential = \"k\"\nposition = \"env:K\"\n", ""),
        (", \"argument\"", ""),
        ("on = true", "on = false"),
        ("\"write\"", "\"undeclared\""),
        ("min_role = \"user\"", "min_role = \"admin\""),
        ("min_role", "call_timeout = 5\nstart = \"lazy\"\nmin_role"),
    ];
    let widenings = [
        ("\"docs\"", "\"docs:write\"", "mounts"),
        ("\"docs\"", "\"docs\", \"other\"", "other:read"),
        (", \"out/keep\"", "", "out/keep"),
        ("\"b.test\"]", "\"b.test:22\"]", "network"),
        ("env:HOME", "env:PATH", "credential[0].source"),
        (
            "positions = [\"env:K\"]",
            "positions = [\"env:K\", \"argument\"]",
            "binding[1].positions",
        ),
        ("\"write\"", "\"read\"", "tools.echo.effect"),
        ("echo = {", "read_text_file = { on = true }\necho = {", "tools.read_text_file"),
        ("min_role = \"user\"", "", "min_role"),
        ("min_role", "args = [\"-v\"]\nmin_role", "args"),
        ("min_role", "memory = \"2GiB\"\nmin_role", "memory"),
    ];
    let check = |from, to| {
        world.set_config(&config);
        world.edit_config(from, to);
        world.run(&["mcp-hash", "check", "--offline", "--format", "text"])
    };
    for (from, to) in narrowings {
        check(from, to).ok();
    }
    for (from, to, shown) in widenings {
        check(from, to).exits(1).prints("its grants changed").prints(shown);
    }
}

#[test]
fn a_session_starts_nothing_for_changed_grants_or_an_unapproved_server() {
    let world = World::new();
    let mock = world.add_mock("s", json!({}), "");
    world.call("s", "echo", json!({})).exits(1).prints("not approved").says("mcp-trust approve s");
    assert!(!mock.was_started());

    world.approve("s");
    mock.forget();
    world.edit_config("mounts = [", "mounts = [\".\", ");
    world.call("s", "echo", json!({})).exits(1).prints("its grants changed").says("{+\".:read\"");
    assert!(!mock.was_started());
    assert_eq!(world.logged("server.withheld")[1]["changed"], json!(["grants"]));
}

#[test]
fn mounts_are_approved_for_one_workspace_at_a_time() {
    let world = World::new();
    world.approved_mock("s", json!({}), "");
    let elsewhere = world.home.join("elsewhere");
    fs::create_dir_all(elsewhere.join("s-folder")).unwrap();
    let there = ["--workspace", elsewhere.to_str().unwrap()];
    let call = || world.run(&[&["mcp-call", "s", "echo"], &there[..]].concat());

    call().exits(1).says("its mounts are not approved for");
    assert!(!elsewhere.join("s-folder/journal").exists());
    world.run(&[&["mcp-trust", "approve", "s", "--yes"], &there[..]].concat()).ok();
    call().ok();
    world.call("s", "echo", json!({})).ok();
}
