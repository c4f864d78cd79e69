//! What the proxy refuses, and the reason that it gives.

use std::fs;

use serde_json::json;

use super::lab::{self, OTHER, OWN, PRIVATE, TIDES};
use super::proxy::Proxy;
use super::site::{Site, Wire};
use crate::support::{PATIENCE, assert_has, assert_lacks};

#[test]
fn an_unlisted_host_port_or_address_is_refused_with_the_line_to_add() {
    if !lab::enter() {
        return;
    }
    let sites = [(OTHER, 443), (TIDES, 8443), (TIDES, 443)].map(Site::mirror);
    let proxy = Proxy::allowing(json!(["api.tides.test"]));
    for (authority, reason) in [
        ("tides.test:443", "not listed; `mcp-trust allow tides tides.test` adds"),
        ("myapi.tides.test:443", "not listed; `mcp-trust allow tides myapi.tides.test` adds"),
        ("api.tides.test:8443", "not listed on this port; `mcp-trust allow tides "),
        ("203.0.113.10:443", "not listed (an address does not stand for a name)"),
        (proxy.address(), "that is the proxy itself"),
    ] {
        let reply = proxy.connect(authority);
        assert_eq!(reply.subject(), "403");
        assert_has(&reply.text(), reason);
        let event = proxy.refusal(reason);
        assert_eq!(format!("{}:{}", event["host"].as_str().unwrap(), event["port"]), authority);
        assert_eq!((&event["server"], &event["method"]), (&json!("tides"), &json!("CONNECT")));
    }
    assert!(sites.iter().all(|site| site.connections() == 0));
}

#[test]
fn every_spelling_of_a_listed_host_is_that_host() {
    if !lab::enter() {
        return;
    }
    let _secure = Site::mirror((TIDES, 443));
    let site = Site::mirror((TIDES, 80));
    let proxy = Proxy::allowing(json!(["API.tides.test."]));
    for host in ["api.tides.test", "API.Tides.Test", "api.tides.test."] {
        assert_eq!(proxy.connect(&format!("{host}:443")).subject(), "200");
        assert_eq!(proxy.get(&format!("HTTP://{host}:80/now")).subject(), "200");
        assert_eq!(site.last_request().header("host"), Some("api.tides.test"));
    }
}

#[test]
fn a_host_header_for_another_host_is_refused() {
    if !lab::enter() {
        return;
    }
    let sites = [(TIDES, 80), (TIDES, 8080)].map(Site::mirror);
    let proxy = Proxy::allowing(json!(["api.tides.test", "api.tides.test:8080"]));
    let other = "HTTP/1.1\r\nHost: twin.test\r\n\r\n";
    for (mut wire, request) in [
        (proxy.wire(), format!("GET http://api.tides.test/ {other}")),
        (proxy.tunnel("api.tides.test:80"), format!("GET / {other}")),
        (proxy.tunnel("api.tides.test:80"), format!("\r\nbrew / {other}")),
        (proxy.tunnel("api.tides.test:8080"), format!("GET / {other}")),
        (proxy.tunnel("api.tides.test:8080"), format!("\r\nPROPFIND / {other}")),
        (proxy.tunnel("api.tides.test:80"), "GET http://twin.test/ HTTP/1.1\r\n\r\n".into()),
    ] {
        assert_eq!(wire.ask(&request).subject(), "403", "{request}");
    }
    proxy.refusal("the Host header names another host, twin.test");
    proxy.refusal("the URL names another host, twin.test");
    assert!(sites.iter().all(|site| site.requests().is_empty()));
}

#[test]
fn no_spelling_of_a_first_request_gets_past_the_check_of_host() {
    let (heard, has_heard) = std::sync::mpsc::channel();
    let site =
        Site::raw("127.0.0.1:0", move |stream| heard.send(Wire::new(stream).rest()).unwrap());
    let proxy = Proxy::to_local(site.port);
    let long = format!("{} / HTTP/1.1", "M".repeat(300));
    for line in [
        "X.Y / HTTP/1.1",
        "!#$%&'*+^`|~ / HTTP/1.1",
        "a(é) / HTTP/1.1",
        "\r\n\nget / http/1.1",
        "GET\x0b/\x0cHTTP/1.1",
        "GET /",
        "PRI * HTTP/2.0",
        &long,
    ] {
        let mut wire = proxy.tunnel(&format!("localhost:{}", site.port));
        let reply = wire.ask(&format!("{line}\r\nHost: twin.test\r\n\r\n"));
        assert!(["400", "403"].contains(&reply.subject()), "{line}");
        assert_eq!(has_heard.recv_timeout(PATIENCE).unwrap(), "", "{line}");
    }
}

#[test]
fn a_request_cannot_pass_as_another_protocol_by_coming_in_pieces() {
    let (heard, has_heard) = std::sync::mpsc::channel();
    let site = Site::raw("127.0.0.1:0", move |stream| {
        let mut wire = Wire::new(stream);
        heard.send(String::from_utf8(wire.take(4)).unwrap()).unwrap();
        heard.send(wire.rest()).unwrap();
    });
    let proxy = Proxy::to_local(site.port);
    let mut wire = proxy.tunnel(&format!("localhost:{}", site.port));
    wire.send("BREW");
    assert_eq!(has_heard.recv_timeout(PATIENCE).unwrap(), "BREW");
    wire.send(" / HTTP/1.1\r\nHost: twin.test\r\n\r\n");
    proxy.refusal("came in pieces");
    assert_eq!(has_heard.recv_timeout(PATIENCE).unwrap(), "");
}

#[test]
fn an_endless_first_line_passes_whole_unless_it_ends_as_a_request() {
    let (heard, has_heard) = std::sync::mpsc::channel();
    let site =
        Site::raw("127.0.0.1:0", move |stream| heard.send(Wire::new(stream).line()).unwrap());
    let proxy = Proxy::to_local(site.port);
    for (end, passes) in [("\n", true), (" / HTTP/1.1\r\n", false)] {
        let line = "wave".repeat(100_000) + end;
        let mut wire = proxy.tunnel(&format!("localhost:{}", site.port));
        wire.send(&line);
        assert_eq!(has_heard.recv_timeout(PATIENCE).unwrap() == line, passes);
    }
}

#[test]
fn a_tls_name_for_another_host_is_refused() {
    if !lab::enter() {
        return;
    }
    let _site = Site::mirror((TIDES, 443));
    let (proxy, ca) = (Proxy::allowing(json!(["api.tides.test"])), lab::file("ca.pem"));
    let ca = fs::read_to_string(ca).unwrap();
    assert!(proxy.tunnel("api.tides.test:443").into_tls("api.tides.test", &ca).is_ok());
    // The host would answer to this name too.
    assert!(proxy.tunnel("api.tides.test:443").into_tls("twin.test", &ca).is_err());
    proxy.refusal("the TLS hello names another host, twin.test");
}

#[test]
fn every_request_of_a_kept_alive_connection_is_checked() {
    if !lab::enter() {
        return;
    }
    let (listed, other) = (Site::mirror((TIDES, 80)), Site::mirror((OTHER, 80)));
    let proxy = Proxy::allowing(json!(["api.tides.test"]));
    let mut wire = proxy.wire();
    wire.send("GET http://api.tides.test/ HTTP/1.1\r\n\r\nGET http://tides.test/ HTTP/1.1\r\n\r\n");
    assert_eq!([wire.receive().subject(), wire.receive().subject()], ["200", "403"]);
    assert_eq!(proxy.refusal("not listed")["host"], "tides.test");

    let mut wire = proxy.tunnel("api.tides.test:80");
    assert_eq!(wire.ask("GET / HTTP/1.1\r\nHost: api.tides.test\r\n\r\n").subject(), "200");
    assert_eq!(wire.ask("GET / HTTP/1.1\r\nHost: twin.test\r\n\r\n").subject(), "403");
    assert_eq!((listed.requests().len(), other.connections()), (2, 0));
}

#[test]
fn a_listed_name_that_resolves_to_loopback_is_refused() {
    if !lab::enter() {
        return;
    }
    let site = Site::mirror(("127.0.0.1", 80));
    let policy = json!({"server": "tides", "allow": ["rebind.test"], "private_network": true});
    let proxy = Proxy::start(policy, &[]);
    assert_eq!(proxy.get("http://rebind.test/").subject(), "403");
    proxy.refusal("rebind.test resolves to 127.0.0.1, a loopback address");
    assert_eq!(site.connections(), 0);
}

#[test]
fn a_private_or_own_address_needs_the_opt_in_that_the_refusal_names() {
    if !lab::enter() {
        return;
    }
    let _sites = [(PRIVATE, 80), (OWN, 80)].map(Site::mirror);
    for (opt_in, statuses) in [
        (json!(false), ["403", "403"]),
        (json!(["wiki.corp.test"]), ["200", "403"]),
        (json!(true), ["200", "200"]),
    ] {
        let hosts = ["wiki.corp.test", "self.test"];
        let proxy =
            Proxy::start(json!({"server": "wiki", "allow": hosts, "private_network": opt_in}), &[]);
        for (host, status) in hosts.into_iter().zip(statuses) {
            let reply = proxy.get(&format!("http://{host}/"));
            assert_eq!(reply.subject(), status, "{host} with {opt_in}");
            if status == "403" {
                assert_has(&reply.text(), &format!("private_network = [\"{host}\"]"));
            }
        }
    }
    assert_eq!(Proxy::allowing(json!([PRIVATE])).get("http://10.99.0.1/").subject(), "200");
}

#[test]
fn public_means_public_addresses_only() {
    if !lab::enter() {
        return;
    }
    let _public = Site::mirror((OTHER, 80));
    let inner = [("127.0.0.1", 80), (PRIVATE, 80), (OWN, 80)].map(Site::mirror);
    let proxy = Proxy::allowing(json!("public"));
    assert_eq!(proxy.get("http://tides.test/").subject(), "200");
    let hosts = "localhost rebind.test wiki.corp.test self.test 127.0.0.1 2130706433 0x7f.1 \
                 [::ffff:127.0.0.1] 10.99.0.1";
    for host in hosts.split(' ') {
        assert_has(&proxy.get(&format!("http://{host}/")).text(), "only public hosts are allowed");
    }
    assert!(inner.iter().all(|site| site.connections() == 0));
}

#[test]
fn events_hold_no_path_and_no_header() {
    let site = Site::mirror(("127.0.0.1", 0));
    let proxy = Proxy::to_local(site.port);
    for host in
        [format!("localhost:{}", site.port), "bob:private@tides.test".into(), "tides.test".into()]
    {
        proxy.wire().ask(&format!("GET http://{host}/private HTTP/1.1\r\nX-Key: private\r\n\r\n"));
    }
    proxy.refusal("not listed");
    assert_eq!(proxy.events().len(), 3);
    assert_lacks(&json!(proxy.events()).to_string(), "private");
}
