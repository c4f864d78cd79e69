use serde_json::json;

use crate::support::{World, assert_lacks};

#[test]
fn a_session_logs_names_sizes_and_verdicts_but_no_values() {
    let world = World::new();
    world.approved_mock("s", json!({}), "");
    world.call("s", "echo", json!({"harbour": "Falmouth"})).ok();
    let log = world.read(super::newest_log(&world));
    let lines: Vec<serde_json::Value> = log.lines().map(|line| line.parse().unwrap()).collect();
    let events: Vec<_> = lines.iter().map(|line| line["event"].as_str().unwrap()).collect();
    assert_eq!(
        events,
        ["session.start", "server.start", "mcp.call", "mcp.result", "server.stop", "session.end"]
    );
    assert_eq!(
        (&lines[2]["name"], &lines[2]["bytes"], &lines[2]["allowed"]),
        (&json!("echo"), &json!(22), &json!(true))
    );
    assert_lacks(&log, "Falmouth");
    assert_lacks(&log, "harbour");
}

#[test]
fn events_are_selected_summed_up_and_given_in_time_order() {
    let world = World::new();
    ["a", "b"].iter().for_each(|name| drop(world.approved_mock(name, json!({}), "")));
    let mut client = world.session(&[]);
    for tool in ["a__echo", "b__echo", "a__echo", "b__missing\u{1b}"] {
        client.call(tool, json!({}));
    }
    client.close();
    let servers = |args: &[&str]| -> String {
        let lines = world.run(&[&["mcp-audit"], args].concat()).ok().json_lines();
        lines.iter().map(|line| line["server"].as_str().unwrap()).collect()
    };
    assert_eq!(servers(&["--event", "mcp.call"]), "abab");
    assert_eq!(servers(&["--event", "mcp.call", "--server", "a", "--since", "1h"]), "aa");
    assert_eq!(servers(&["--denied"]), "b");
    assert_eq!(servers(&["--since", "2999-01-01"]), "");
    world.run(&["mcp-audit", "--since", "last week"]).exits(2).says("such as 2h");
    world.run(&["mcp-audit", "--event", "mcp.cal"]).exits(2).says("mcp.call");
    assert_lacks(
        &world
            .run(&["mcp-audit", "--denied", "--format", "text"])
            .prints("b mcp.call DENIED")
            .stdout,
        "\u{1b}",
    );

    let totals = world.run(&["mcp-audit", "summary"]).ok().json()["servers"].take();
    assert_eq!((&totals["a"]["sessions"], &totals["a"]["calls"]), (&json!(1), &json!({"echo": 2})));
    assert_eq!(totals["b"]["refusals"], json!({"not-offered": 1}));
}

#[test]
fn refused_hosts_are_summed_up_and_the_model_is_not_told_which() {
    let world = World::new();
    let ask_proxy = "exec 3<>/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}; printf 'CONNECT b.test:443 HTTP/1.1\\r\\n\\r\\n' >&3; read -r _ <&3";
    let failing = json!([{"run": ["bash", "-c", ask_proxy]}, {"sleep": 0.2}, {"reply": {"content": [], "isError": true}}]);
    world.approved_mock("s", json!({"on": {"echo": failing}}), "network = [\"a.test\"]");
    let failed = world
        .call("s", "echo", json!({}))
        .exits(1)
        .prints("a network connection was refused")
        .says("b.test");
    assert_lacks(&failed.stdout, "b.test");
    assert_eq!(
        world.run(&["mcp-audit", "summary"]).json()["servers"]["s"]["hosts_refused"],
        json!({"b.test:443": 1})
    );
}
