//! What `--wrap` and `unwrap` do at each stage, and when run again.

use serde_json::json;

use super::*;
use crate::support::{assert_has, is_error, text_of};
use crate::trust::dialog::Terminal;

#[test]
fn a_server_is_wrapped_only_once_it_would_work() {
    let world = World::new();
    let secret = world.write("private.md", "not mounted");
    let file = file_with(&world, json!({"a": example(&[]), "b": example(&["-b"])}));
    let original = world.read(&file);

    import(&world, &file, &["--wrap", "--format", "text"])
        .exits(1)
        .prints("`mcp-trust approve a`")
        .prints("Left as they were, and UNCONFINED: a, b");
    world.run(&["mcp-trust", "approve", "a", "--yes"]).ok();
    import(&world, &file, &["--wrap"]).exits(1).prints("none of its tools is on");
    assert_eq!(world.read(&file), original);

    world.approve("a");
    assert_state(&import(&world, &file, &[]).ok(), "a", "ready");
    assert_eq!(world.read(&file), original);
    let ran = import(&world, &file, &["--wrap"]).exits(1);
    assert_state(&ran, "a", "wrapped");
    assert_state(&ran, "b", "imported");
    let servers = parsed(&world, &file)["mcpServers"].take();
    let read =
        |name: &str| start(&world, &servers[name]).call("read_text_file", json!({"path": secret}));
    assert!(is_error(&read("a")));
    assert_eq!(text_of(&read("b")), "not mounted");

    world.approve("b");
    import(&world, &file, &["--wrap"]).ok();
    assert!(import(&world, &file, &["--wrap"]).ok().json()["backup"].is_null());
    assert_eq!(world.read(&world.config).matches("[[server]]").count(), 2);
    unwrap(&world, &file).ok();
    assert_eq!(world.read(&file), original);
    assert_eq!(unwrap(&world, &file).ok().json()["servers"], json!([]));
}

#[test]
fn on_a_terminal_one_command_reviews_and_wraps() {
    let world = World::new();
    let file = file_with(&world, json!({"a": example(&[]), "b": example(&["-b"])}));
    let mut terminal = Terminal::run(&world, &["mcp-trust", "import", "client.json", "--wrap"]);
    assert_has(&terminal.answer("Start the routine ones", "y"), "2 servers to review");
    terminal.answer("Approve 2 servers?", "e");
    terminal.answer("Approve a?", "y");
    terminal.answer("Approve b?", "n");
    terminal.wait_for("UNCONFINED: b");
    assert_eq!(terminal.exit_code(), Some(1));
    let servers = parsed(&world, &file)["mcpServers"].take();
    assert_eq!((&servers["a"]["args"], &servers["b"]), (&json!(["a"]), &example(&["-b"])));
}

#[test]
fn unwrapping_keeps_what_was_edited_since() {
    let world = World::new();
    let file = file_with(&world, json!({"a": example(&["-a"]), "b": example(&[])}));
    wrap(&world, &file, &["a", "b"]).ok();
    let mut root = parsed(&world, &file);
    root["starts"] = json!(2);
    root["mcpServers"]["a"]["timeout"] = json!(9);
    root["mcpServers"]["mine"] = root["mcpServers"]["b"].clone();
    root["mcpServers"]["b"] = json!({"url": "https://notes.test/mcp"});
    world.write(&file, root.to_string());

    assert_eq!(row(&unwrap(&world, &file).exits(1), "mine")["restored"], false);
    root["mcpServers"]["a"] = example(&["-a"]);
    root["mcpServers"]["a"]["timeout"] = json!(9);
    assert_eq!(parsed(&world, &file), root);
}

#[test]
fn an_entry_that_changed_does_not_get_the_old_approval() {
    let world = World::new();
    import(&world, &file_with(&world, json!({"a": example(&[])})), &[]).ok();
    world.approve("a");
    let file = file_with(&world, json!({"a": example(&["--other"])}));
    let ran = import(&world, &file, &["--wrap"]).exits(1).prints("--as 'a=a'");
    assert_eq!(row(&ran, "a")["server"], "a-2");
}

#[test]
fn a_server_that_was_added_by_hand_can_stand_for_an_entry() {
    let world = World::new();
    let file = file_with(&world, json!({"a": {"command": "ssh far server"}, "b": {}}));
    world.add_config(&format!(
        "[[server]]\nname = 'mine'\ncommand = {:?}",
        example_path("example-server")
    ));
    world.approve("mine");
    import(&world, &file, &["--as", "aa=mine"]).exits(2).says("no entry `aa`");
    import(&world, &file, &["--wrap", "--only", "a", "--as", "a=mine"]).ok();
    assert_eq!(parsed(&world, &file)["mcpServers"]["a"]["args"], json!(["mine"]));
}

#[test]
fn edits_to_an_imported_server_outlast_the_next_import() {
    let world = World::new();
    let file = file_with(&world, json!({"a": example(&[])}));
    import(&world, &file, &[]).ok();
    world.add_config("args = ['mine'] # by hand");
    wrap(&world, &file, &["a"]).ok();
    assert_has(&world.read(&world.config), "args = ['mine'] # by hand");
}

#[test]
fn a_dry_run_writes_nothing() {
    let world = World::new();
    let headers = json!({"Authorization": "Bearer tide-demo-7Qx2Lm9v"});
    let file = file_with(&world, json!({"a": {"url": "https://notes.test/", "headers": headers}}));
    assert_state(&import(&world, &file, &["--dry-run"]).ok(), "a", "imported");
    assert_eq!(world.read(&world.config), "");
    assert!(!world.data.join("secrets").exists());
}

#[test]
fn a_wrapped_entry_whose_server_was_removed_is_reported_and_can_be_restored() {
    let world = World::new();
    let file = file_with(&world, json!({"a": example(&[])}));
    wrap(&world, &file, &["a"]).ok();
    world.run(&["mcp-trust", "remove", "a"]).ok();
    import(&world, &file, &[]).exits(1).prints("its server is not in");
    unwrap(&world, &file).ok();
    assert_eq!(parsed(&world, &file)["mcpServers"]["a"], example(&[]));
}
