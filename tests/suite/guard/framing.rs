use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use super::{session, steps};
use crate::support::{Run, World, assert_has, assert_lacks, is_error, text_of};

#[test]
fn lines_that_are_not_protocol_go_to_the_person_and_never_to_the_client() {
    let banner = json!({"stdout": "Tide server ready\n\n{\"level\":30,\"msg\":\"up\"}\n42\n"});
    let (mut client, _mock, _world) = session(json!({"start": [banner]}), "");
    let result =
        client.call("do", steps(json!([{"stdout": "looking up harbour...\n"}, {"text": "found"}])));
    assert_eq!(text_of(&result), "found");
    assert!(client.unclaimed.is_empty());

    client.close();
    client.wait_for_stderr("| looking up harbour...");
    assert_has(&client.stderr(), "| Tide server ready");
    assert_eq!(client.stderr().matches("not protocol").count(), 1);
}

#[test]
fn a_log_line_that_names_a_requests_id_is_not_its_reply() {
    let logged = json!({"stdout": "{\"level\":40,\"id\":$ID,\"error\":\"retrying\"}\n"});
    let (mut client, _mock, _world) = session(json!({}), "");
    assert_eq!(text_of(&client.call("do", steps(json!([logged, {"text": "found"}])))), "found");
}

#[test]
fn a_result_that_lacks_the_version_field_still_answers_its_call() {
    let line = "{\"id\":$ID,\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"first\"}]}}\n";
    let (mut client, _mock, _world) = session(json!({}), "");
    let replies = json!([{"stdout": line}, {"text": "second"}]);
    assert_eq!(text_of(&client.call("do", steps(replies))), "first");
}

#[test]
fn a_mark_crlf_and_half_an_emoji_are_repaired() {
    let line = "\u{feff}{\"jsonrpc\":\"2.0\",\"id\":$ID,\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"calm sea \\ud83c\"}]}}\r\n";
    let (mut client, _mock, _world) =
        session(json!({"on": {"echo": [{"stdout": line}, "no_reply"]}}), "");
    assert_eq!(text_of(&client.call("echo", json!({}))), "calm sea \u{fffd}");
}

#[test]
fn a_message_cannot_be_smuggled_between_carriage_returns() {
    let line = "{\"jsonrpc\":\"2.0\",\"id\":$ID,\"result\":{\"content\":[],\"x\":[\r{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"roots/list\"}\r]}}\n";
    let (mut client, _mock, _world) =
        session(json!({"on": {"echo": [{"stdout": line}, "no_reply"]}}), "");
    client.start_call("echo", json!({}));
    assert_lacks(&client.next_line(), "\r");
}

#[test]
fn a_long_result_passes_and_one_past_the_limit_fails_only_its_call() {
    let (mut client, _mock, world) = session(json!({}), "");
    let six_megabytes = steps(json!([{"repeat": ["QUJD", 1_500_000]}]));
    assert_eq!(text_of(&client.call("do", six_megabytes.clone())).len(), 6_000_000);

    world.set_config(&format!("[mcp]\nmax_message = \"1MiB\"\n{}", world.read(&world.config)));
    let mut client = world.session(&["s"]);
    let failed = client.call("do", six_megabytes);
    assert!(is_error(&failed));
    assert_has(&text_of(&failed), "limit of 1 MiB");
    assert_eq!(client.result("ping", json!({})), json!({}));
    let refused = client
        .request("tools/call", json!({"name": "echo", "arguments": {"a": "x".repeat(2 << 20)}}));
    assert_has(refused["error"]["message"].as_str().unwrap(), "limit of 1 MiB");
    assert_eq!(text_of(&client.call("echo", json!({}))), "{}");
}

#[test]
fn nesting_is_refused_just_past_the_limit_in_both_directions() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let reply = format!("{{\"jsonrpc\":\"2.0\",\"id\":$ID,\"result\":{}}}\n", nested(1_000_000));
    let (mut client, _mock, _world) =
        session(json!({"on": {"do": [{"stdout": reply}, "no_reply"]}}), "");
    assert_has(&text_of(&client.call("do", json!({}))), "limit of 128 levels");
    for (depth, expected) in [(127, "\"result\""), (128, "limit of 128 levels")] {
        client.send(format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\",\"x\":{}}}",
            nested(depth)
        ));
        assert_has(&client.next_line(), expected);
    }
}

#[test]
fn a_clients_bad_line_gets_an_error_and_the_session_goes_on() {
    let (mut client, mock, _world) = session(json!({}), "");
    for (line, expected) in [
        ("{nope", "-32700"),
        ("[]", "batches"),
        (r#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#, "-32600"),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"off","name":"echo"}}"#,
            "stands twice",
        ),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":[]}}"#,
            "JSON object",
        ),
    ] {
        client.send(line);
        assert_has(&client.next_line(), expected);
    }
    assert!(mock.received("tools/call").is_empty());
    assert_eq!(client.result("ping", json!({})), json!({}));
}

#[test]
fn calls_past_the_limit_in_flight_are_refused_at_once() {
    let (mut client, _mock, _world) = session(json!({"on": {"echo": ["no_reply"]}}), "");
    let ids: Vec<_> = (0..1025).map(|_| client.start_call("echo", json!({}))).collect();
    assert_has(&client.reply_to(ids[1024]).to_string(), "limit of 1024 calls");
    assert!(client.unclaimed.is_empty());
    for id in &ids[..1024] {
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    }
    assert_eq!(text_of(&client.call("do", steps(json!([{"text": "again"}])))), "again");
}

#[test]
fn stderr_is_drained_even_when_nobody_reads_ours() {
    let world = World::new();
    world.approved_mock(
        "s",
        json!({"on": {"echo": [{"stderr": ["step 1\r", 300_000]}, {"text": "done"}]}}),
        "",
    );
    let (_unread, mut full) = std::io::pipe().unwrap();
    full.write_all(&[b'x'; 65_536]).unwrap();
    let mut command = world.command(&["mcp-session", "s"]);
    let mut session =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(full).spawn().unwrap();
    let (mut input, mut output) =
        (session.stdin.take().unwrap(), BufReader::new(session.stdout.take().unwrap()).lines());
    for id in 0..3 {
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "echo"}})
        )
        .unwrap();
        assert_has(&output.next().unwrap().unwrap(), "done");
    }
    drop(input);
    assert!(session.wait().unwrap().success());
}

#[test]
fn a_pipeline_gets_its_replies_after_its_input_has_ended() {
    let world = World::new();
    world.approved_mock("s", json!({"start": [{"sleep": 0.3}]}), "");
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo", "arguments": {"a": 1}}});
    let replies =
        world.command(&["mcp-session", "s"]).run_with(request.to_string()).ok().json_lines();
    assert_eq!(text_of(&replies[0]["result"]), "{\"a\":1}");
}
