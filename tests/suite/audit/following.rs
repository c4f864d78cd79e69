//! `mcp-audit --follow`, and the stderr that it shows.

use std::fs;

use serde_json::json;

use crate::guard::results::{SECRET, world_with_secret};
use crate::support::{Client, World, assert_lacks, text_of};

#[test]
fn events_and_redacted_stderr_are_shown_while_the_server_runs() {
    let world = world_with_secret();
    let (first, second) = SECRET.split_at(9);
    let on = json!({
        "echo": [{"stderr": ["ready\u{1b}[2J\n", 1]}, {"text": "done"}],
        "do": [{"stderr": [format!("{first}\n"), 1]}, {"sleep": 0.3}, {"stderr": [format!("{second}\n"), 1]}, {"text": "done"}],
    });
    world.approved_mock("s", json!({"on": on}), "");
    let follow = |flags: &[&str]| {
        Client::spawn(world.command(&[&["mcp-audit", "--follow"], flags].concat()))
    };
    let mut early = follow(&["--event", "mcp.call", "--event", "server.stderr"]);
    let mut client = world.session(&["s"]);
    client.call("echo", json!({}));
    early.wait_for(|line| line["event"] == "mcp.call" && line["name"] == "echo");
    early.wait_for(|line| line["text"] == "ready<U+001B>[2J" && line["server"] == "s");

    let mut late = follow(&["--event", "server.stderr", "--format", "text"]);
    assert!(late.next_line().contains("s server.stderr text=ready<U+001B>"));
    client.call("do", json!({}));
    assert!(late.next_line().ends_with("text=[redacted:kelp]"));
}

#[test]
fn a_flood_on_stderr_is_bounded_on_disk_and_its_end_is_kept() {
    let world = World::new();
    let burst = [json!({"stderr": ["the tide is high today\n", 20_000]}), json!({"sleep": 0.1})];
    let mut steps: Vec<_> = burst.iter().cycle().take(30).cloned().collect();
    steps.extend([json!({"stderr": ["last words", 1]}), json!({"text": "done"})]);
    world.approved_mock("s", json!({"on": {"echo": steps}}), "");
    let mut client = world.session(&["s"]);
    assert_eq!(text_of(&client.call("echo", json!({}))), "done");
    client.close();
    let files = fs::read_dir(world.data.join("log")).unwrap().map(|it| it.unwrap().path());
    let kept: Vec<_> =
        files.filter(|it| it.extension().unwrap() == "stderr").map(|it| world.read(it)).collect();
    assert!(kept.len() <= 2 && kept.iter().all(|text| text.len() <= 1 << 20));
    assert!(kept.iter().any(|text| text.ends_with("last words\n")));
    assert_lacks(&world.run(&["mcp-audit"]).ok().stdout, "last words");
}
