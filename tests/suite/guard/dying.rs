use std::fs;

use serde_json::json;

use super::{session, steps};
use crate::support::{World, assert_has, assert_lacks, eventually, text_of};

#[test]
fn the_person_sees_the_end_of_stderr_and_the_model_does_not() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({}), "");
    let noise = json!({"stderr": ["first words\n", 1]});
    mock.set_script(json!({"start": [noise, {"stderr": ["noise\n", 4000]}, {"stderr": ["TIDE_REGION is not set\u{1b}[2J\n", 1]}, {"exit": 3}]}));

    let failed = world
        .call("s", "echo", json!({}))
        .exits(2)
        .says("exited with status 3")
        .says("| TIDE_REGION is not set<U+001B>");
    assert_lacks(&failed.stderr, "first words");
    assert_lacks(&failed.stdout, "TIDE_REGION");
    let mut files =
        fs::read_dir(world.data.join("log")).unwrap().map(|entry| entry.unwrap().path());
    let kept = world.read(files.find(|file| file.extension().unwrap() == "stderr").unwrap());
    assert_has(&kept, "TIDE_REGION is not set");
}

#[test]
fn a_stalled_start_names_its_phase_and_the_key_that_extends_it() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({}), "");
    mock.set_script(json!({"start": [{"sleep": 70}]}));
    // The sandbox must be up by then even on a busy machine, or that is the phase named.
    world.edit_config("mounts", "start_timeout = 3\nmounts");
    world
        .call("s", "echo", json!({}))
        .exits(2)
        .says("did not answer its greeting within 3s; `start_timeout`");
}

#[test]
fn a_greeting_past_a_limit_is_reported_as_that_and_not_as_an_exit() {
    let world = World::new();
    world.set_config("[mcp]\nmax_message = \"1MiB\"");
    world.add_mock("s", json!({"instructions": "x".repeat(1 << 20)}), "");
    world.run(&["mcp-hash", "read", "s"]).exits(2).says("limit of 1 MiB");
}

#[test]
fn a_stalled_call_times_out_and_is_cancelled_at_the_server() {
    let (mut client, mock, _world) = session(json!({}), "call_timeout = 0.3");
    assert_has(
        &text_of(&client.call("do", steps(json!(["no_reply"])))),
        "did not answer within 300ms",
    );
    eventually("it is cancelled", || mock.received("notifications/cancelled").len() == 1);
}
