//! Requests that the proxy reads and sends on itself.

use std::sync::mpsc::channel;

use serde_json::json;

use super::lab::{self, OTHER, TIDES};
use super::proxy::Proxy;
use super::site::{Message, Site, Wire};
use crate::support::{PATIENCE, assert_has, assert_lacks};

fn before(site: &Site) -> (Proxy, String) {
    (Proxy::to_local(site.port), format!("http://localhost:{}", site.port))
}

#[test]
fn bodies_arrive_whole_and_headers_of_this_hop_do_not() {
    let site = Site::mirror(("127.0.0.1", 0));
    let (proxy, url) = before(&site);
    let mut wire = proxy.wire();
    let hop = "Proxy-Authorization: Basic aG9w\r\nConnection: X-Hop\r\nX-Hop: 1\r\nX-Kept: 1";
    let large = "tide ".repeat(200_000);
    for (framing, body) in [
        ("Content-Length: 4\r\n\r\nhigh".to_owned(), "high"),
        (
            "Transfer-Encoding: chunked\r\n\r\n2;x=y\r\nlo\r\n1\r\nw\r\n0\r\nT: 1\r\n\r\n".into(),
            "low",
        ),
        (format!("Content-Length: {}\r\n\r\n{large}", large.len()), &large),
    ] {
        let reply = wire.ask(&format!("POST {url}/a?b=%20c HTTP/1.1\r\n{hop}\r\n{framing}"));
        let request = site.last_request();
        assert_eq!((request.subject(), &request.body[..]), ("/a?b=%20c", body.as_bytes()));
        assert_eq!(request.header("x-kept"), Some("1"));
        assert_lacks(&request.head.to_lowercase().replace("ag9w", "hop"), "hop");
        assert!(reply.body == request.text().as_bytes());
    }
    assert_eq!(site.connections(), 1);
}

#[test]
fn a_connection_header_cannot_take_away_the_length_or_the_host() {
    let site = Site::mirror(("127.0.0.1", 0));
    let (proxy, url) = before(&site);
    let hidden = "GET / HTTP/1.1\r\nHost: tides.test\r\n\r\n";
    let headers = format!("Connection: content-length, host\r\nContent-Length: {}", hidden.len());
    proxy.wire().ask(&format!("POST {url}/ HTTP/1.1\r\n{headers}\r\n\r\n{hidden}"));
    let request = site.last_request();
    assert_eq!((request.header("host"), &request.body[..]), (Some(&url[7..]), hidden.as_bytes()));
}

#[test]
fn replies_of_every_framing_keep_the_connection_in_step() {
    let site = Site::web(("127.0.0.1", 0), |request: &Message, wire: &mut Wire| {
        wire.send(match request.subject() {
            "/head" => "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n",
            "/none" => "HTTP/1.1 204 No Content\r\n\r\n",
            "/hints" => "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 304 Not Modified\r\n\r\n",
            _ => "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nebb\r\n0\r\n\r\n",
        });
    });
    let (proxy, url) = before(&site);
    let mut wire = proxy.wire();
    assert_has(&wire.send(format!("HEAD {url}/head HTTP/1.1\r\n\r\n")).head(), "Content-Length: 9");
    assert_eq!(wire.ask(&format!("GET {url}/none HTTP/1.1\r\n\r\n")).subject(), "204");
    assert_eq!(wire.ask(&format!("GET {url}/hints HTTP/1.1\r\n\r\n")).subject(), "103");
    assert_eq!(wire.receive().subject(), "304");
    assert_eq!(wire.ask(&format!("GET {url}/ HTTP/1.1\r\n\r\n")).body, b"ebb");
    let old = wire.send(format!("GET {url}/ HTTP/1.0\r\n\r\n")).rest();
    assert!(old.ends_with("Connection: close\r\n\r\nebb"), "{old}");
}

#[test]
fn a_host_may_answer_before_the_body_and_end_its_reply_by_closing() {
    let site = Site::raw("127.0.0.1:0", |stream| {
        let mut wire = Wire::new(stream);
        wire.head();
        let body = wire.send("HTTP/1.1 100 Continue\r\n\r\n").take(4);
        wire.send("HTTP/1.0 200 OK\r\n\r\n").send(body);
    });
    let (proxy, url) = before(&site);
    let mut wire = proxy.wire();
    let head = format!("PUT {url}/ HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n");
    assert_eq!(wire.ask(&head).subject(), "100");
    assert!(wire.send("neap").rest().ends_with("\r\n\r\nneap"));
}

#[test]
fn a_stream_is_passed_on_as_it_comes_and_ends_when_the_client_leaves() {
    let (ended, has_ended) = channel();
    let site = Site::web(("127.0.0.1", 0), move |_, wire| {
        wire.send("HTTP/1.1 200 OK\r\n\r\ndata: first\n\n").rest();
        ended.send(()).unwrap();
    });
    let (proxy, url) = before(&site);
    let mut wire = proxy.wire();
    wire.ask(&format!("GET {url}/ HTTP/1.1\r\n\r\n"));
    assert_eq!(wire.line(), "data: first\n");
    drop(wire);
    has_ended.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn one_connection_may_serve_several_listed_hosts() {
    if !lab::enter() {
        return;
    }
    let sites = [(TIDES, 80), (OTHER, 80)].map(Site::mirror);
    let proxy = Proxy::allowing(json!(["api.tides.test", "tides.test"]));
    let mut wire = proxy.wire();
    for (host, site) in ["api.tides.test", "tides.test"].into_iter().zip(&sites) {
        wire.ask(&format!("GET http://{host}/ HTTP/1.1\r\n\r\n"));
        assert_eq!(site.last_request().header("host"), Some(host));
    }
}

#[test]
fn an_https_url_is_sent_on_over_verified_tls_or_not_at_all() {
    if !lab::enter() {
        return;
    }
    let (secure, plain) = (Site::mirror((TIDES, 443)), Site::mirror((TIDES, 80)));
    let request = "GET https://api.tides.test/v1 HTTP/1.1\r\nHost: api.tides.test\r\n\r\n";
    let policy = json!({"server": "tides", "allow": ["api.tides.test", TIDES]});
    let proxy = Proxy::start(policy.clone(), &[]);
    assert_has(&proxy.wire().ask(request).text(), "GET /v1 HTTP/1.1\r\nHost: api.tides.test\r\n");
    assert_eq!(proxy.get("https://tides.test/").subject(), "403");
    assert_has(&proxy.get("https://203.0.113.10/").text(), "certificate not valid for name");

    let distrustful = Proxy::start(policy, &[("SSL_CERT_FILE", "")]);
    assert_has(&distrustful.wire().ask(request).text(), "SSL_CERT_FILE can name one");
    assert_eq!((secure.requests().len(), plain.connections()), (1, 0));
}
