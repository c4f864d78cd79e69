//! A key must be bound for every host that its server can reach, at the start and at each call.

use serde_json::json;

use super::{KEY, set, world_with_source};
use crate::support::{Ran, Run, World, assert_has, is_error, text_of};

fn resolve(world: &World) -> Ran {
    let spec = world.run(&["mcp-trust", "show", "tides"]).ok().stdout;
    world.command(&["mcp-bind", "resolve"]).run_with(spec)
}

#[test]
fn one_unbound_host_stops_the_start_and_is_named() {
    let (world, mock) = world_with_source("");
    set(&world, KEY).ok();
    world.edit_config("[\"api.tides.test\"]", "[\"api.tides.test\", \"cdn.tidefiles.test\"]");
    let fix = "`mcp-bind grant tide-key cdn.tidefiles.test --position env:TIDE_KEY`";
    let verdicts = resolve(&world).exits(1).says(fix).json()["verdicts"].take();
    assert_eq!((&verdicts[0]["allowed"], &verdicts[1]["allowed"]), (&json!(true), &json!(false)));
    world.run(&["mcp-run", "tides"]).exits(125).says(fix);
    assert!(!mock.was_started());

    world.run(&fix.trim_matches('`').split(' ').collect::<Vec<_>>()).ok();
    world.approve("tides");
    world.run(&["mcp-bind", "revoke", "tide-key", "cdn.tidefiles.test"]).ok();
    mock.forget();
    assert_ne!(world.call("tides", "echo", json!({})).says(fix).code, Some(0));
    assert!(!mock.was_started());
    let is_it = |check: &serde_json::Value| {
        check["host"] == "cdn.tidefiles.test" && check["allowed"] == false
    };
    assert!(world.logged("egress.check").iter().any(is_it));
}

#[test]
fn with_a_stand_in_only_the_hosts_that_get_the_key_need_a_binding() {
    let (world, _) = world_with_source("");
    world.edit_config(
        "[\"api.tides.test\"]",
        "[\"api.tides.test\", \"tides.test\"]\nstand_in = true",
    );
    assert_eq!(resolve(&world).ok().json()["verdicts"][0]["position"], "bearer");
    world.run(&["mcp-bind", "revoke", "tide-key"]).ok();
    resolve(&world).exits(1).says("`tide-key` is not bound to api.tides.test");
}

#[test]
fn a_limit_that_nothing_could_enforce_is_refused() {
    let (world, _) = world_with_source("");
    world.edit_config("methods = [\"*\"]", "methods = [\"GET\"]");
    resolve(&world).exits(1).says("not bound to api.tides.test for every method");
    world.edit_config("network = [\"api.tides.test\"]", "network = []");
    resolve(&world).exits(1).says("`tide-key` has nowhere to go");
}

#[test]
fn revoking_a_binding_refuses_the_next_call_of_a_running_session() {
    let (world, mock) = world_with_source("");
    set(&world, KEY).ok();
    world.approve("tides");
    let mut session = world.session(&["tides"]);
    assert!(!is_error(&session.call("echo", json!({}))));

    let sound = world.read(&world.config);
    world.set_config("not [toml");
    assert!(is_error(&session.call("echo", json!({}))));
    world.set_config(&sound);
    assert!(!is_error(&session.call("echo", json!({}))));

    world.run(&["mcp-bind", "revoke", "tide-key", "API.tides.test"]).ok();
    let refusal = session.call("echo", json!({}));
    assert!(is_error(&refusal));
    assert_has(&text_of(&refusal), "bound");
    assert_eq!(mock.received("tools/call").len(), 2);
}

#[test]
fn check_answers_each_question_and_exits_by_the_worst() {
    let (world, _) = world_with_source("");
    world
        .run(&[
            "mcp-bind",
            "grant",
            "tide-key",
            "tides.test",
            "--position",
            "header:X-Key",
            "--method",
            "get",
        ])
        .ok();
    let question = |host: &str, method: &str, position: &str| {
        format!(
            "{}\r\n",
            json!({"class": "tide-key", "host": host, "method": method, "position": position})
        )
    };
    let check = |lines: String| world.command(&["mcp-bind", "check"]).run_with(lines);
    let bound = question("Tides.Test.", "GET", "header:x-key");
    assert_eq!(
        check(format!("\u{feff}{bound}\n")).ok().json(),
        json!({"allowed": true, "reason": "bound"})
    );
    for (refused, reason) in [
        (question("my.tides.test", "GET", "header:x-key"), "not bound to my.tides.test;"),
        (question("tides.test", "POST", "header:x-key"), "not bound to tides.test for POST"),
        (question("tides.test", "GET", "bearer"), "not bound to tides.test at bearer"),
    ] {
        let answers = check(refused + &bound).exits(1).prints(reason).json_lines();
        assert_eq!((&answers[0]["allowed"], &answers[1]["allowed"]), (&json!(false), &json!(true)));
    }
    let answers = check(format!("{{\"class\": 1}}\n{bound}")).exits(2).says("line 1").json_lines();
    assert_eq!((answers.len(), &answers[0]["allowed"]), (2, &json!(false)));
}
