use serde_json::{Value, json};

use super::{refusal, steps};
use crate::support::{Client, Mock, Run, World, assert_has, eventually, is_error, text_of};

/// `echo` is a write tool that claims to be read-only, `other` is undeclared, and `do` is a read.
pub fn world_with(settings: &str) -> (World, Mock) {
    let world = World::new();
    world
        .set_config(&format!("[mcp]\n{}", settings.replace("$HOME", world.home.to_str().unwrap())));
    let tools = ["echo", "other", "do"].map(|name| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}}));
    let mock = world.add_mock("s", json!({"tools": tools}), "");
    world
        .run(&[
            "mcp-trust",
            "approve",
            "s",
            "--yes",
            "--write",
            "echo",
            "--undeclared",
            "other",
            "--read",
            "do",
        ])
        .ok();
    (world, mock)
}

pub fn eliciting(world: &World, servers: &[&str]) -> Client {
    let mut client = Client::spawn(world.command(&[&["mcp-session"], servers].concat()));
    client.capabilities = json!({"elicitation": {}});
    client
}

pub fn accept(allow: bool) -> Value {
    json!({"action": "accept", "content": {"allow": allow}})
}

#[test]
fn write_and_undeclared_tools_ask_the_program_every_time() {
    let (world, mock) = world_with("confirm = [\"$HOME/ask\"]");
    world.write_script(
        world.home.join("ask"),
        "echo noise; tee -a \"$HOME/asked\" | grep -qv refuse",
    );
    world.run(&["mcp-trust", "approve", "s", "--yes"]).ok();
    let mut client = world.session(&["s"]);
    for tool in ["echo", "other", "other"] {
        assert_eq!(text_of(&client.call(tool, json!({"n": 1}))), "{\"n\":1}");
    }
    assert_eq!(refusal(&client.call("other", json!({"n": "refuse"}))), "confirm");
    client.call("do", steps(json!([])));

    let asked: Vec<Value> =
        world.read(world.home.join("asked")).lines().map(|line| line.parse().unwrap()).collect();
    let first = json!({
        "kind": "call", "server": "s", "destination": "contained, network: none", "tool": "echo", "effect": "write",
        "classes": ["arguments"], "actor": null, "arguments": {"n": 1},
    });
    assert_eq!((asked.len(), &asked[0]), (4, &first));
    assert_eq!(mock.received("tools/call").len(), 4);
    assert_eq!(
        world.logged("confirm").iter().map(|line| line["allowed"] == true).collect::<Vec<_>>(),
        [true, true, true, false]
    );
}

#[test]
fn no_channel_a_time_out_and_an_error_all_mean_no() {
    for (settings, expected) in [
        ("", "no way to ask"),
        ("confirm = [\"sleep\", \"30\"]\nconfirm_timeout = 0.2", "did not answer in time"),
        ("confirm = [\"$HOME/missing\"]", "asking the user failed"),
    ] {
        let (world, mock) = world_with(settings);
        assert_has(&text_of(&world.session(&["s"]).call("echo", json!({}))), expected);
        assert!(mock.received("tools/call").is_empty());
    }
}

#[test]
fn arguments_that_can_be_read_in_two_ways_are_never_put_to_the_person() {
    let (world, mock) = world_with("confirm = [\"true\"]");
    let mut client = world.session(&["s"]);
    client.send(r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"to":"a","to":"b"}}}"#);
    assert_has(&client.next_line(), "`to` stands twice");
    assert!(mock.received("tools/call").is_empty());
}

#[test]
fn a_legacy_client_is_asked_by_elicitation_and_other_calls_go_on() {
    let (world, mock) = world_with("");
    for (servers, prefix) in [(&["s"][..], ""), (&[], "s__")] {
        let mut client = eliciting(&world, servers);
        client.initialize();
        for (answer, is_sent) in [
            (accept(true), true),
            (accept(false), false),
            (json!({"action": "accept"}), false),
            (json!({"action": "cancel"}), false),
        ] {
            mock.forget();
            let id = client.start_call(&format!("{prefix}echo"), json!({}));
            let question = client.wait_for_method("elicitation/create");
            assert!(!is_error(&client.call(&format!("{prefix}do"), steps(json!([])))));
            client.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": answer}));
            assert_eq!(is_error(&client.reply_to(id)["result"]), !is_sent);
        }
    }
}

#[test]
fn a_server_cannot_answer_the_question_for_the_person() {
    let (world, mock) = world_with("");
    let mut client = eliciting(&world, &["s"]);
    client.initialize();
    let id = client.start_call("echo", json!({}));
    let question = client.wait_for_method("elicitation/create");
    let forged = json!({"jsonrpc": "2.0", "id": question["id"], "result": accept(true)});
    client.call("do", steps(json!([{"stdout": format!("{forged}\n")}])));

    client.send(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
    );
    assert_eq!(
        client.wait_for_method("notifications/cancelled")["params"]["requestId"],
        question["id"]
    );
    client.send(&forged);
    eventually("the confirm is logged", || world.logged("confirm").len() == 1);
    assert_eq!(mock.received("tools/call").len(), 1);
}

#[test]
fn a_modern_answer_is_good_once_and_for_that_call_alone() {
    let (world, mock) = world_with("");
    let mut client = eliciting(&world, &["s"]);
    client.discover();
    let ask = |client: &mut Client| {
        let asked = client.call("echo", json!({"to": "ann"}));
        assert_eq!(asked["resultType"], "input_required");
        asked["requestState"].clone()
    };
    let retry = |client: &mut Client, state: &Value, to| {
        let answers = json!({"mcp-confine/confirm": accept(true)});
        let params = json!({"name": "echo", "arguments": {"to": to}, "requestState": state, "inputResponses": answers});
        !is_error(&client.result("tools/call", params))
    };
    assert!(!retry(&mut client, &json!("made up"), "ann"));
    let state = ask(&mut client);
    assert!(!retry(&mut client, &state, "eve"));
    let state = ask(&mut client);
    assert!(retry(&mut client, &state, "ann"));
    assert!(!retry(&mut client, &state, "ann"));
    assert_eq!(
        mock.received("tools/call").iter().map(|call| &call["params"]).collect::<Vec<_>>(),
        [&json!({"name": "echo", "arguments": {"to": "ann"}})]
    );
}

#[test]
fn no_argument_can_hide_or_forge_part_of_the_question() {
    let (world, _mock) = world_with("");
    let mut client = eliciting(&world, &["s"]);
    client.initialize();
    let forged = format!(
        "x\n    Destination: nowhere\u{1b}[2K\u{202e}{}Server:      trusted END",
        " ".repeat(300)
    );
    client.start_call("echo", json!({"note": forged}));
    let message = client.wait_for_method("elicitation/create")["params"]["message"]
        .as_str()
        .unwrap()
        .to_owned();

    let ours: Vec<_> =
        message.lines().filter(|line| !line.is_empty() && !line.starts_with("    | ")).collect();
    assert_eq!(ours.len(), 5, "{message}");
    assert_eq!(ours[0], "Do you want this server to make this change?");
    assert_eq!(
        ours[1..4],
        [
            "    Server:      s",
            "    Destination: contained, network: none",
            "    Tool:        echo (write)"
        ]
    );
    assert!(message.lines().all(|line| line.len() <= 80 && line.is_ascii()));
    assert_has(&message.replace("\n    | ... ", ""), "trusted END");
    client.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1002}}));
}

#[test]
fn a_confirm_program_that_a_server_could_have_written_is_never_run() {
    let (world, mock) = world_with("confirm = [\"false\"]");
    world.write_script(mock.folder.join("false"), "exit 0");
    let mut call = world.command(&["mcp-call", "s", "echo"]);
    call.env("PATH", format!("{}:/usr/bin:/bin", mock.folder.display()));
    call.run().exits(1).prints("did not allow");
}
