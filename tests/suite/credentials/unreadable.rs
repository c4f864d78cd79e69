//! A value that is there and cannot be read, as the guard of another server meets it.

use std::fs;

use serde_json::json;

use super::{KEY, set};
use crate::support::{Client, World, assert_has, assert_lacks, eventually, is_error};

fn is_refused(client: &mut Client, text: &str) -> bool {
    is_error(&client.call("echo", json!({"text": text})))
}

#[test]
fn a_damaged_key_or_login_stops_no_other_server_and_is_told_and_logged_once() {
    let world = World::new();
    world.set_config(
        "[[credential]]\nname = \"tide-key\"\n\
         [[credential]]\nname = \"tide-login\"\nsource = \"oauth\"\n\
         [[credential]]\nname = \"unset\"\nsource = \"file:unset.key\"",
    );
    world.approved_mock("boats", json!({}), "");
    for file in ["tide-key.json", "tide-login.oauth"] {
        world.write(world.data.join("secrets").join(file), format!("{{\"value\": \"{KEY}"));
    }
    let mut client = world.session(&["boats"]);
    assert!(!is_refused(&mut client, "high") && !is_refused(&mut client, "low"));
    client.close();

    let fixes = ["`mcp-bind set tide-key`", "`mcp-bind login tide-login`"];
    fixes.iter().for_each(|fix| client.wait_for_stderr(fix));
    assert_eq!(client.stderr().matches("is NOT searched for").count(), 2);
    let logged = world.logged("notice");
    assert_eq!(logged.len(), 2);
    logged.iter().zip(fixes).for_each(|(notice, fix)| assert_has(&notice.to_string(), fix));
    assert_lacks(&(client.stderr() + &json!(logged).to_string()), KEY);
    world.run(&["mcp-bind", "list"]).ok().says("tide-login.oauth is damaged");
}

#[test]
fn a_key_is_searched_for_once_it_is_mended_and_after_it_is_damaged() {
    let world = World::new();
    set(&world, KEY).ok();
    world.approved_mock("boats", json!({}), "");
    let file = world.data.join("secrets/tide-key.json");
    let whole = world.read(&file);
    world.write(&file, "{");
    let mut client = world.session(&["boats"]);
    assert!(!is_refused(&mut client, KEY));

    // In place, so that its folder does not change.
    world.write(&file, whole);
    assert!(is_refused(&mut client, KEY));

    fs::rename(world.write(file.with_extension("new"), "{\"format\": 2}"), file).unwrap();
    assert!(is_refused(&mut client, KEY));
    eventually("it is told", || client.stderr().contains("has format 2"));
}
