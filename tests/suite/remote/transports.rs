//! What `mcp-http` puts on the wire for each of the three transports.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::server::{Stateful, answer, stateless};
use super::site::Site;
use super::{SESSION_EXPIRED, echo, undelivered};
use crate::support::{Client, Run, World, assert_has, eventually, signal, text_of};

#[test]
fn a_legacy_session_carries_its_id_and_version_and_is_deleted_on_close() {
    let server = Stateful::start();
    let world = World::with_remote(&server.site, "headers = { X-Team = \"blue\" }");
    let mut client = world.legacy_transport();
    assert_eq!(text_of(&client.result("tools/call", echo())), "hello");
    assert_eq!(client.close(), Some(0));
    for method in ["notifications/initialized", "tools/call", "DELETE"] {
        let request = &server.site.seen(method)[0];
        assert_eq!(request.header("mcp-session-id"), "s1");
        assert_eq!(request.header("mcp-protocol-version"), "2025-06-18");
        assert_eq!(request.header("x-team"), "blue");
    }
}

#[test]
fn a_signal_deletes_the_session_even_while_a_call_and_the_delete_hang() {
    let server = Stateful::with(|request, out| {
        let hangs = matches!(request.method(), "tools/call" | "DELETE");
        hangs.then(|| out.wait_for_hang_up()).is_some()
    });
    let world = World::with_remote(&server.site, "");
    let mut client = world.legacy_transport();
    client.start("tools/call", echo());
    eventually("the call arrives", || server.site.seen("tools/call").len() == 1);
    signal(client.pid(), Signal::SIGTERM);
    assert_eq!(client.wait(), Some(0));
    eventually("the session is deleted", || server.site.seen("DELETE").len() == 1);
}

#[test]
fn piped_requests_are_all_answered_and_bad_lines_are_named() {
    let server = Stateful::start();
    let input = [
        json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {}}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!("not a message"),
        json!({"jsonrpc": "2.0", "id": "b", "method": "tools/call", "params": echo()}),
    ];
    let input: String = input.iter().map(|line| format!("{line}\r\n")).collect();
    let world = World::new();
    let ran = world.command(&["mcp-http", "--url", &server.site.mcp()]).run_with(input).ok();
    let replies = ran.json_lines();
    assert_eq!(replies[1]["error"]["code"], -32700);
    assert_eq!(text_of(&replies[2]["result"]), "hello");
}

#[test]
fn a_modern_request_mirrors_its_body_and_a_tool_with_a_bad_mark_is_dropped() {
    let site = Site::start(|request, out| {
        let tool = |name, header| {
            let zone = json!({"type": "string", "x-mcp-header": header});
            json!({"name": name, "inputSchema": {"type": "object", "properties": {"zone": zone}}})
        };
        let tools = json!({"tools": [tool("echo", "Zone"), tool("bad", "Zo ne")]});
        match request.method() {
            "tools/list" => out.json(200, &request.result(tools)),
            _ => stateless(request, out),
        }
    });
    let world = World::with_remote(&site, "");
    let mut client = world.transport();
    client.discover();
    assert_eq!(client.tool_names(), ["echo"]);
    client.wait_for_stderr("the tool `bad` is left out");
    client.call("echo", json!({"text": "x", "zone": "é"}));
    client.close();

    let call = &site.seen("tools/call")[0];
    assert_eq!(call.header("mcp-protocol-version"), "2026-07-28");
    assert_eq!(call.header("mcp-method"), "tools/call");
    assert_eq!(call.header("mcp-name"), "echo");
    assert_eq!(call.header("mcp-param-zone"), "=?base64?w6k=?=");
    assert!(site.all().iter().all(|request| request.verb == "POST"));
}

#[test]
fn calls_run_at_once_and_later_ones_reuse_their_connections() {
    let all_arrived = Barrier::new(8);
    let site = Site::start(move |request, out| {
        if request.method() == "tools/call" {
            all_arrived.wait();
        }
        stateless(request, out);
    });
    let world = World::with_remote(&site, "");
    let mut client = world.transport();
    let ids: Vec<_> =
        (0..8).map(|n| client.start_call("echo", json!({"text": n.to_string()}))).collect();
    for (n, id) in ids.into_iter().enumerate() {
        assert_eq!(text_of(&client.reply_to(id)["result"]), n.to_string());
    }
    (0..30).for_each(|_| drop(client.result("ping", json!({}))));
    assert!(site.all().iter().all(|request| request.connection < 20));
}

#[test]
fn a_call_past_the_limit_in_flight_or_with_a_waiting_id_is_refused() {
    let site = server_of_2024("/messages".to_owned());
    let world = World::with_remote(&site, "");
    let mut client = world.legacy_transport();
    let mut start = |number| {
        let id = client.start("tools/call", json!({"name": "wait"}));
        // In groups, so that this process needs few connections.
        if number % 64 == 0 {
            eventually("the calls arrive", || site.seen("tools/call").len() == number);
        }
        id
    };
    let ids: Vec<_> = (1..=1025).map(&mut start).collect();
    assert_has(&client.reply_to(ids[1024]).to_string(), "more than 1024 calls are in flight");
    client.send(json!({"jsonrpc": "2.0", "id": ids[0], "method": "ping"}));
    assert_has(&client.reply_to(ids[0]).to_string(), "this id is still waiting");
    signal(client.pid(), Signal::SIGTERM);
}

#[test]
fn progress_comes_before_the_reply_and_a_cancelled_stream_is_closed() {
    for is_modern in [true, false] {
        let (hung_up, hang_ups) = channel();
        let site = Site::start(move |request, out| {
            if request.method() != "tools/call" {
                return stateless(request, out);
            }
            out.begin_events();
            let params = json!({"progressToken": 1, "progress": 1});
            out.event(
                &json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}),
            );
            out.wait_for_hang_up();
            hung_up.send(()).unwrap();
        });
        let world = World::with_remote(&site, "");
        let mut client = world.transport();
        if is_modern {
            client.discover()
        } else {
            client.initialize()
        }
        let id = client.start("tools/call", echo());
        client.wait_for_method("notifications/progress");
        let params = json!({"requestId": id});
        client
            .send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}));
        hang_ups.recv_timeout(crate::support::PATIENCE).unwrap();
        client.result("tools/list", json!({}));
        client.close();
        assert_eq!(client.unclaimed, [] as [Value; 0]);
        assert_eq!(site.seen("notifications/cancelled").len(), usize::from(!is_modern));
    }
}

/// `endpoint` is where it asks for messages. The tool `crash` ends its stream, and `wait` never
/// answers.
fn server_of_2024(endpoint: String) -> Site {
    let stream = Mutex::new(None::<Sender<Value>>);
    Site::start(move |request, out| match (&*request.verb, request.path()) {
        ("GET", _) => {
            let (sender, replies) = channel();
            *stream.lock().unwrap() = Some(sender);
            out.begin_events();
            out.raw(format!("event: endpoint\ndata: {endpoint}\n\n"));
            replies.iter().for_each(|reply| _ = out.event(&reply));
        }
        ("POST", "/messages") => {
            out.reply(202, "", "Accepted");
            let mut stream = stream.lock().unwrap();
            if request.message["params"]["name"] == "crash" {
                *stream = None;
            } else if request.message.get("id").is_some()
                && request.message["params"]["name"] != "wait"
            {
                stream.as_ref().unwrap().send(answer(request, "")).unwrap();
            }
        }
        _ => out.reply(405, "", ""),
    })
}

#[test]
fn the_2024_transport_is_found_and_its_stream_is_the_session() {
    let site = server_of_2024("/messages?session=7".to_owned());
    let world = World::with_remote(&site, "");
    let mut client = world.transport();
    assert_eq!(client.request("server/discover", json!({}))["error"]["code"], -32601);
    client.initialize();
    assert_eq!(text_of(&client.result("tools/call", echo())), "hello");
    assert_eq!(site.seen("tools/call")[0].target, "/messages?session=7");

    assert_has(
        undelivered(&client.request("tools/call", json!({"name": "crash"}))),
        "may have run",
    );
    assert_eq!(client.request("tools/call", echo())["error"]["code"], SESSION_EXPIRED);
    client.initialize();
    assert_eq!(text_of(&client.result("tools/call", echo())), "hello");
}

#[test]
fn a_2024_endpoint_at_another_origin_receives_nothing() {
    let other = Site::start(stateless);
    let site = server_of_2024(other.origin() + "/messages");
    let world = World::with_remote(&site, "");
    let response = world.transport().request("initialize", json!({}));
    assert_has(undelivered(&response), &format!("another origin, {}/messages", other.origin()));
    assert!(other.all().is_empty());
}

#[test]
fn a_2024_endpoint_is_held_to_the_sources_of_a_policy() {
    let site = server_of_2024("/messages".to_owned());
    let mut world = World::with_remote(&site, "");
    world.set_policy(&format!("sources = ['{}']", site.mcp()));
    let response = world.transport().request("initialize", json!({}));
    assert_has(undelivered(&response), &format!("forbids the source {}/messages", site.origin()));
    assert!(site.all().iter().all(|request| request.path() != "/messages"));

    world.set_policy(&format!("sources = ['{}', '{}/messages']", site.mcp(), site.origin()));
    world.transport().initialize();
}

#[test]
fn a_spec_cannot_come_on_the_input_that_carries_the_messages() {
    World::new().run(&["mcp-http", "--spec", "-"]).exits(2).says("standard input carries");
}

/// A proxy that wants a password, and leads every tunnel to one port. Gives its own port.
fn proxy_to(port: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own_port = listener.local_addr().unwrap().port();
    let tunnel = move |mut client: TcpStream| -> io::Result<u64> {
        let lines = BufReader::new(&client).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        assert_eq!(head[0], "CONNECT api.tides.test:443 HTTP/1.1");
        assert!(head.contains(&"Proxy-Authorization: Basic Ym9iOnB3".to_owned()));
        let mut origin = TcpStream::connect(("127.0.0.1", port))?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let (mut from, mut to) = (client.try_clone()?, origin.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut origin, &mut client)
    };
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| _ = thread::spawn(move || tunnel(client)));
    });
    own_port
}

#[test]
#[allow(deprecated, reason = "ring is the provider that the product is built with")]
fn https_goes_through_the_persons_proxy_and_trusts_only_their_roots() {
    let made = rcgen::generate_simple_self_signed(["api.tides.test".to_owned()]).unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth()
    .with_single_cert(vec![made.cert.der().clone()], made.signing_key.into())
    .unwrap();
    let site = Site::start_with(Some(Arc::new(tls)), stateless);
    let world = World::new();
    let proxy = format!("http://bob:pw@127.0.0.1:{}", proxy_to(site.port));
    let mut command = world.command(&["mcp-http", "--url", "https://api.tides.test/mcp"]);
    command.env("https_proxy", &proxy).env("no_proxy", "localhost");

    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}).to_string();
    assert_has(undelivered(&command.run_with(ping).ok().json()), "SSL_CERT_FILE");
    assert!(site.all().is_empty());

    command.env("SSL_CERT_FILE", world.write("ca.pem", made.cert.pem()));
    let text = "x".repeat(200_000);
    assert_eq!(text_of(&Client::spawn(command).call("echo", json!({"text": text}))), text);
    assert_eq!(site.all()[0].header("host"), "api.tides.test");
}

#[test]
fn a_header_that_the_transport_sets_is_refused_in_an_entry() {
    let site = Site::start(stateless);
    let world = World::with_remote(&site, "headers = { Host = \"other.test\" }");
    world.run(&["mcp-http", "tides"]).exits(2).says("the header host is set by the transport");
}
