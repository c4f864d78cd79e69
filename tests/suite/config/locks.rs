use serde_json::{Value, json};

use crate::support::{World, assert_has, assert_lacks, tool};

#[test]
fn the_lock_is_sorted_indented_and_hides_nothing() {
    let world = World::new();
    world.approved_mock("b", json!({"tools": [tool("t", "plain\u{e0041}\u{200b}")]}), "");
    world.approved_mock("a", json!({}), "");
    let text = world.read(&world.lock);
    assert_has(&text, "plain\\udb40\\udc41\\u200b");
    let lock: Value = serde_json::from_str(&text).unwrap();
    let sorted = serde_json::to_string_pretty(&lock).unwrap() + "\n";
    assert_eq!(sorted.replace("\u{e0041}\u{200b}", "\\udb40\\udc41\\u200b"), text);
    assert_eq!(lock["format"], 2);
    assert_lacks(&text, world.root.to_str().unwrap());
}

#[test]
fn a_damaged_or_newer_lock_is_named_and_approves_nothing() {
    let world = World::new();
    let mock = world.approved_mock("a", json!({"tools": [tool("t", "Honest.")]}), "");
    let good = world.read(&world.lock);
    for (lock, expected) in [
        (good.replacen("\"format\": 2", "\"format\": 3", 1), "it has format 3"),
        (format!("<<<<<<< HEAD\n{good}"), "merge conflict"),
        (good[..good.len() / 2].to_owned(), "damaged"),
        (good.replace("Honest.", "Edited."), "does not match its hash"),
    ] {
        world.write(&world.lock, &lock);
        let checked = world.run(&["mcp-hash", "check", "--format", "text"]).exits(2);
        assert_has(&(checked.stdout + &checked.stderr), expected);
        world.call("a", "t", json!({})).exits(2).says(expected);
    }
    assert!(!mock.was_started());
}

#[test]
fn servers_approved_at_once_are_all_kept() {
    let world = World::new();
    let names = ["a", "b", "c", "d"];
    names.iter().for_each(|name| drop(world.add_mock(name, json!({}), "")));
    std::thread::scope(|scope| {
        names.iter().for_each(|name| drop(scope.spawn(|| world.approve(name))))
    });
    let report = world.run(&["mcp-hash", "check", "--offline"]).ok().json();
    assert_eq!(report["servers"].as_array().unwrap().len(), names.len());
}
