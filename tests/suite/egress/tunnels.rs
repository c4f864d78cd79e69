//! A tunnel is a plain pipe.

use std::io::Write;
use std::net::Shutdown;
use std::time::Duration;

use serde_json::json;

use super::lab::{self, TIDES};
use super::proxy::Proxy;
use super::site::{Site, Wire};
use crate::support::assert_has;

fn echo_site() -> (Proxy, String) {
    let site = Site::raw("127.0.0.1:0", |stream| Wire::new(stream).echo());
    (Proxy::to_local(site.port), format!("localhost:{}", site.port))
}

#[test]
fn megabytes_pass_unchanged_in_both_directions_at_once() {
    let (proxy, authority) = echo_site();
    let (mut wire, mut socket) = proxy.tunnel_and_socket(&authority);
    let mut sent = vec![0; 8 << 20];
    fastrand::Rng::with_seed(1).fill(&mut sent[1..]);
    std::thread::scope(|scope| {
        scope.spawn(|| socket.write_all(&sent).unwrap());
        assert!(wire.take(sent.len()) == sent);
    });
}

#[test]
fn the_end_of_one_direction_leaves_the_other_open() {
    let site = Site::raw("127.0.0.1:0", |stream| {
        let mut wire = Wire::new(stream);
        let question = wire.rest();
        wire.send(format!("you said {question}"));
    });
    let proxy = Proxy::to_local(site.port);
    let (mut wire, socket) = proxy.tunnel_and_socket(&format!("localhost:{}", site.port));
    wire.send("ahoy");
    socket.shutdown(Shutdown::Write).unwrap();
    assert_eq!(wire.rest(), "you said ahoy");
}

#[test]
fn a_host_may_speak_first() {
    let site = Site::raw("127.0.0.1:0", |stream| Wire::new(stream).send("220 ready\n").echo());
    let proxy = Proxy::to_local(site.port);
    let mut wire = proxy.tunnel(&format!("localhost:{}", site.port));
    assert_eq!(wire.line(), "220 ready\n");
    assert_eq!(wire.send("QUIT\n").line(), "QUIT\n");
}

#[test]
fn other_protocols_are_not_taken_for_http() {
    let (proxy, authority) = echo_site();
    for opening in [
        "ping",
        "GET tide\r\n",
        "SSH-2.0-OpenSSH\r\n",
        "\0\0\0\x08",
        "*1\r\n",
        "{\"via\":\"HTTP/1.1\"}\n",
    ] {
        assert_eq!(proxy.tunnel(&authority).send(opening).take(opening.len()), opening.as_bytes());
    }
    let mut eager = proxy.wire();
    eager.ask(&format!("CONNECT {authority} HTTP/1.1\r\n\r\nearly\n"));
    assert_eq!(eager.line(), "early\n");
}

#[test]
fn ipv6_works_and_every_address_is_tried() {
    if !lab::enter() {
        return;
    }
    let _sites = [("2001:db8::10", 6000), (TIDES, 4000)]
        .map(|address| Site::raw(address, |stream| Wire::new(stream).echo()));
    let rules = ["twin.test:4000", "twin.test:6000", "six.test:6000", "[2001:db8::10]:6000"];
    let proxy = Proxy::allowing(json!(rules));
    for authority in rules {
        assert_eq!(proxy.tunnel(authority).send("hi\n").line(), "hi\n");
    }
}

#[test]
fn success_is_reported_only_after_connecting() {
    if !lab::enter() {
        return;
    }
    let proxy = Proxy::allowing(json!(["api.tides.test", "nowhere.test"]));
    assert_has(&proxy.connect("api.tides.test:443").text(), "502 Bad Gateway");
    assert_has(&proxy.connect("nowhere.test:443").text(), "502 Bad Gateway");
    assert_eq!(proxy.event("mcp.egress", "unreachable: Connection refused")["allowed"], true);
    proxy.event("notice", "nowhere.test port 443: unreachable");
}

/// The proxy's only timers run out after ten seconds, which a slow request shows.
/// `MCP_TEST_IDLE_SECONDS` adds to the wait.
#[test]
fn idle_tunnels_and_websockets_outlast_the_limit_on_slow_requests() {
    let websocket = Site::web(("127.0.0.1", 0), |request, wire| {
        assert_eq!(request.header("upgrade"), Some("websocket"));
        wire.send("HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            .echo();
    });
    let echo = Site::raw("127.0.0.1:0", |stream| Wire::new(stream).echo());
    let [websocket, echo] = [websocket, echo].map(|site| format!("localhost:{}", site.port));
    let proxy = Proxy::allowing(json!([websocket, echo]));

    let upgrade = "HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
    let mut idle =
        [proxy.wire(), proxy.tunnel(&websocket), proxy.tunnel(&echo), proxy.tunnel(&echo)];
    assert_eq!(idle[0].ask(&format!("GET http://{websocket}/ {upgrade}")).subject(), "101");
    assert_eq!(idle[1].ask(&format!("GET / {upgrade}")).subject(), "101");
    assert_eq!(idle[2].send("hi\n").line(), "hi\n");

    let (mut silent, mut slow, mut half_hello) = (proxy.wire(), proxy.wire(), proxy.tunnel(&echo));
    slow.send("GET http://localhost/ HT");
    half_hello.send([22, 3, 1, 2]);
    assert_eq!(proxy.tunnel(&echo).send("others go on\n").line(), "others go on\n");
    assert_eq!([slow.receive().subject(), silent.receive().subject()], ["408", "408"]);
    assert_eq!(half_hello.take(usize::MAX)[0], 21);

    let longer =
        std::env::var("MCP_TEST_IDLE_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    std::thread::sleep(Duration::from_secs(longer));
    for wire in &mut idle {
        let frame = [0x81, 0x82, 0, 0, 0, 0, b'h', b'i'];
        assert_eq!(wire.send(frame).take(frame.len()), frame);
    }
}
