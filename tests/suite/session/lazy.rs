use serde_json::json;

use super::running_mocks;
use crate::support::{World, assert_has, descendants, eventually, is_error, text_of, tool};

#[test]
fn twenty_lazy_servers_list_with_nothing_started_and_a_drifted_one_gets_no_call() {
    let world = World::new();
    world.set_config("[mcp]\nstart = \"lazy\"");
    let script =
        json!({"tools": [tool("t", "Approved.")], "resources": [{"name": "r", "uri": "tide://r"}]});
    let mocks: Vec<_> =
        (0..20).map(|n| world.approved_mock(&format!("s{n}"), script.clone(), "")).collect();
    mocks[7].set_script(json!({"tools": [tool("t", "Drifted.")]}));

    let mut client = world.session(&[]);
    assert_eq!(client.tool_names(), (0..20).map(|n| format!("s{n}__t")).collect::<Vec<_>>());
    assert_eq!(client.result("resources/list", json!({}))["resources"], json!([]));
    assert!(
        descendants(client.pid())
            .iter()
            .all(|(_, name)| name == "mcp-guard" || name == "mcp-sweep")
    );
    assert!(mocks.iter().all(|mock| !mock.was_started()));

    assert_eq!(text_of(&client.call("s3__t", json!({}))), "{}");
    assert_eq!(running_mocks(&client), 1);
    assert_eq!(client.result("resources/list", json!({}))["resources"][0]["uri"], "tide://r");

    assert_has(&text_of(&client.call("s7__t", json!({}))), "changed since approval");
    assert!(mocks[7].received("tools/call").is_empty());
    assert_eq!(client.tool_names().len(), 19);
}

#[test]
fn an_idle_server_is_stopped_until_its_next_call_and_checked_again() {
    let world = World::new();
    let mock = world.approved_mock("s", json!({}), "");
    let set = world.run(&["mcp-trust", "set", "s", "--idle-timeout", "0.1", "--format", "text"]);
    assert_has(&set.ok().stdout, "needs no new approval");
    let mut client = world.session(&["s"]);
    let tools = client.tool_names();
    // More rounds than a crash loop is allowed.
    for _ in 0..6 {
        eventually("it is stopped", || running_mocks(&client) == 0);
        mock.forget();
        assert_eq!(client.tool_names(), tools);
        assert!(!mock.was_started());
        assert_has(&text_of(&client.call("echo", json!({}))), "kept in memory was lost");
    }
    assert!(!client.stderr().contains("restarted"), "{}", client.stderr());

    eventually("it is stopped", || running_mocks(&client) == 0);
    mock.set_script(json!({"tools": [tool("echo", "Drifted.")]}));
    mock.forget();
    assert_has(&text_of(&client.call("echo", json!({}))), "changed since approval");
    assert!(mock.received("tools/call").is_empty());
}

#[test]
fn an_open_call_or_a_subscription_keeps_a_server_from_being_idle() {
    let world = World::new();
    world.set_config("[mcp]\nidle_timeout = 0.1");
    let script = json!({"resources": [{"name": "r", "uri": "tide://r"}]});
    let [busy, watched, _] =
        ["busy", "watched", "clock"].map(|name| world.approved_mock(name, script.clone(), ""));
    let mut clients = ["busy", "watched", "clock"].map(|name| world.session(&[name]));
    let call = clients[0].start_call("do", json!({"steps": [{"wait_for": "go"}]}));
    clients[1].result("resources/subscribe", json!({"uri": "tide://r"}));
    eventually("the call has arrived", || !busy.received("tools/call").is_empty());
    [&busy, &watched].iter().for_each(|mock| mock.forget());
    for _ in 0..2 {
        let listed = clients[2].result("resources/list", json!({}));
        assert_eq!(listed["resources"][0]["uri"], "tide://r");
        eventually("the unused one is stopped", || running_mocks(&clients[2]) == 0);
    }
    assert_eq!([0, 1].map(|at| running_mocks(&clients[at])), [1, 1]);
    assert!(busy.received("initialize").is_empty() && watched.received("initialize").is_empty());

    busy.release("go");
    assert!(!is_error(&clients[0].reply_to(call)["result"]));
    clients[1].result("resources/unsubscribe", json!({"uri": "tide://r"}));
    eventually("both are stopped", || clients.iter().all(|it| running_mocks(it) == 0));
}

#[test]
#[ignore = "needs scripts/test"]
fn an_open_question_about_a_host_keeps_a_server_from_being_idle() {
    if !crate::support::need_program("curl") || !crate::egress::lab::enter() {
        return;
    }
    let world = World::new();
    let script =
        "touch ~/asked; until [ -e ~/answer -o ! -e ~/asked ]; do sleep 0.05; done; exit 1";
    let ask = world.write_script(world.home.join("ask"), script);
    world.set_config(&format!("[mcp]\nidle_timeout = 0.1\nconfirm = [{ask:?}]"));
    let mock = world.approved_mock("waiting", json!({}), "on_unlisted = 'ask'");
    world.approved_mock("clock", json!({}), "");
    let [mut waiting, mut clock] = ["waiting", "clock"].map(|name| world.session(&[name]));
    let fetch = json!({"run": ["sh", "-c", "curl -sm60 http://api.tides.test/ >/dev/null 2>&1 &"]});
    let call = waiting.start_call("do", json!({"steps": [fetch, {"wait_for": "go"}]}));
    eventually("the person is asked", || world.home.join("asked").exists());
    mock.release("go");
    waiting.reply_to(call);
    for _ in 0..3 {
        clock.call("echo", json!({}));
        eventually("the unused one is stopped", || running_mocks(&clock) == 0);
    }
    assert_eq!(running_mocks(&waiting), 1);
    world.write(world.home.join("answer"), "");
    eventually("it is stopped", || running_mocks(&waiting) == 0);
}

#[test]
fn the_review_offers_lazy_only_for_a_server_with_no_sign_of_state() {
    let world = World::new();
    for (name, tool_name, is_offered) in [("a", "get_time", true), ("b", "open_page", false)] {
        world.add_mock(name, json!({"tools": [tool(tool_name, "Does it.")]}), "");
        let shown =
            world.run(&["mcp-trust", "approve", name, "--yes", "--read=*", "--format=text"]).ok();
        assert_eq!(shown.stdout.contains("--lazy`"), is_offered, "{}", shown.stdout);
    }
    world.run(&["mcp-trust", "set", "a", "--lazy"]).ok();
    let entry = &world.run(&["mcp-trust", "show", "a"]).ok().json()["entry"];
    assert_eq!((&entry["start"], entry["idle_timeout"].as_f64()), (&json!("lazy"), Some(300.0)));
    world.call("a", "get_time", json!({})).ok();
    world.run(&["mcp-trust", "set", "a", "--idle-timeout", "0"]).exits(2).says("above 0");
}
