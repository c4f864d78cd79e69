//! Notifications, event streams and their resumption.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::server::{Stateful, answer, stateless};
use super::site::Site;
use super::{echo, undelivered};
use crate::support::{World, assert_has, eventually, text_of};

#[test]
fn any_2xx_accepts_a_notification() {
    for (status, body) in [(202, ""), (204, ""), (200, ""), (200, "null"), (200, "{}")] {
        let site = Site::start(move |request, out| match request.method() {
            "notifications/initialized" => {
                out.reply(status, "Content-Type: application/json\r\n", body);
            }
            _ => stateless(request, out),
        });
        let world = World::with_remote(&site, "");
        let mut client = world.legacy_transport();
        assert_eq!(text_of(&client.result("tools/call", echo())), "hello");
        assert_eq!(client.close(), Some(0));
        assert_eq!((client.stderr().as_str(), client.unclaimed.len()), ("", 0), "{status} {body}");
    }
}

#[test]
fn a_reply_sent_a_byte_at_a_time_ends_the_call_while_the_stream_stays_open() {
    for refusal in [405, 409] {
        let site = Site::start(move |request, out| match request.method() {
            "ping" => {
                out.begin_events();
                let stream = ": hi\r\n\r\nid: 1\r\ndata:\r\n\r\ndata:{\"jsonrpc\":\"2.0\",\r\n\
                              data: \"id\":4.0,\"result\":{}}\r\n\r\n";
                stream.bytes().for_each(|byte| _ = out.raw([byte]));
                out.wait_for_hang_up();
            }
            "GET" => out.reply(refusal, "", ""),
            _ => stateless(request, out),
        });
        let world = World::with_remote(&site, "");
        let mut client = world.legacy_transport();
        eventually("the GET is refused", || !site.seen("GET").is_empty());
        client.send(json!({"jsonrpc": "2.0", "id": 4, "method": "ping"}));
        assert_eq!(client.next_line(), r#"{"jsonrpc":"2.0","id":4,"result":{}}"#);
    }
}

#[test]
fn a_stream_that_ends_early_is_resumed_and_the_call_is_not_sent_again() {
    let pending = Mutex::new(Value::Null);
    let server = Stateful::with(move |request, out| {
        match (request.method(), request.header("last-event-id")) {
            ("tools/call", _) => {
                *pending.lock().unwrap() = answer(request, "");
                out.begin_events();
                out.raw("id: first\nretry: 10\ndata:\n\n")
            }
            ("GET", "first") => {
                out.begin_events();
                out.raw("id: second\ndata:\n\nid: cut short\ndata: {")
            }
            ("GET", "second") => {
                out.begin_events();
                out.event(&pending.lock().unwrap())
            }
            _ => false,
        }
    });
    let world = World::with_remote(&server.site, "");
    assert_eq!(text_of(&world.legacy_transport().result("tools/call", echo())), "hello");
    assert_eq!(server.site.seen("tools/call").len(), 1);
}

#[test]
fn a_session_lost_while_resuming_is_not_a_reason_to_send_again() {
    let server = Stateful::with(|request, out| {
        match request.method() {
            "tools/call" => {
                out.begin_events();
                out.raw("id: 1\nretry: 10\ndata:\n\n");
            }
            "GET" => out.reply(404, "", ""),
            _ => return false,
        }
        true
    });
    let world = World::with_remote(&server.site, "");
    assert_has(
        undelivered(&world.legacy_transport().request("tools/call", echo())),
        "may have run",
    );
}

#[test]
fn the_get_stream_carries_requests_and_a_gap_in_it_asks_for_a_new_list() {
    let opened = AtomicUsize::new(0);
    let server = Stateful::with(move |request, out| {
        if request.verb != "GET" {
            return false;
        }
        out.begin_events();
        if opened.fetch_add(1, Ordering::SeqCst) == 0 {
            out.event(&json!([{"jsonrpc": "2.0", "id": "p", "method": "ping"}]));
        } else {
            out.wait_for_hang_up();
        }
        true
    });
    let world = World::with_remote(&server.site, "");
    let mut client = world.legacy_transport();
    client.wait_for_method("ping");
    client.send(json!({"jsonrpc": "2.0", "id": "p", "result": {}}));
    client.wait_for_method("notifications/tools/list_changed");
    eventually("the answer arrives", || server.site.all().iter().any(|it| it.message["id"] == "p"));
}
