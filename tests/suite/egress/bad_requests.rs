//! Requests that are malformed or too large. Slow ones are in `tunnels`.

use super::proxy::Proxy;
use super::site::Site;
use crate::support::assert_has;

#[test]
fn malformed_and_oversized_requests_get_a_4xx_and_others_go_on() {
    let site = Site::mirror(("127.0.0.1", 0));
    let (proxy, url) = (Proxy::to_local(site.port), format!("http://localhost:{}/", site.port));
    let mut bystander = proxy.wire();
    let post = |headers: &str| format!("POST {url} HTTP/1.1\r\n{headers}\r\n\r\n");
    for (request, status, reason) in [
        ("\x16\x03\x01\x02\0".to_owned(), "400", "not HTTP/1.1"),
        ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".into(), "400", "not HTTP/1.1"),
        ("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n".into(), "400", "not a proxy request"),
        ("GET ftp://localhost/ HTTP/1.1\r\n\r\n".into(), "400", "the URL is not"),
        (format!("GET {}@tides.test/ HTTP/1.1\r\n\r\n", &url[..url.len() - 1]), "400", "user name"),
        ("CONNECT localhost HTTP/1.1\r\n\r\n".into(), "400", "CONNECT needs HOST:PORT"),
        ("CONNECT localhost:99999 HTTP/1.1\r\n\r\n".into(), "400", "CONNECT needs HOST:PORT"),
        (post("Content-Length: 1\r\nTransfer-Encoding: chunked"), "400", "both"),
        (post("Content-Length: 1\r\nContent-Length: 2"), "400", "not one number"),
        (post("Content-Length: +1"), "400", "not one number"),
        (post("Transfer-Encoding: gzip, chunked"), "400", "only Transfer-Encoding"),
        (post("Host: localhost\r\nHost: tides.test"), "400", "several Host"),
        (post("Host : tides.test"), "400", "not HTTP/1.1"),
        (post("X: 1\r\n Host: tides.test"), "400", "not HTTP/1.1"),
        (post(&format!("X: {}", "x".repeat(1 << 20))), "431", "limit of 64 KiB"),
        (post(&["X: 1"; 300].join("\r\n")), "431", "256 headers"),
    ] {
        let mut wire = proxy.wire();
        let reply = wire.ask(&request);
        assert_eq!(reply.subject(), status, "{}", &request[..request.len().min(200)]);
        assert_has(&reply.text(), reason);
        assert_eq!(wire.rest(), "");
        proxy.refusal(reason);
        assert_eq!(bystander.ask(&format!("GET {url} HTTP/1.1\r\n\r\n")).subject(), "200");
    }
    assert_eq!(site.connections(), 1);

    let just_fits = post(&format!("X: {}", "x".repeat(63 << 10)));
    assert_eq!(proxy.wire().ask(&just_fits).subject(), "200");
    let mut bad_chunk = proxy.wire();
    assert_eq!(bad_chunk.send(post("Transfer-Encoding: chunked") + "zz\r\n").rest(), "");
}

#[test]
fn a_host_that_does_not_speak_http_gives_a_502() {
    let site = Site::web(("127.0.0.1", 0), |_, wire| {
        wire.send("-ERR unknown command\r\n");
    });
    let proxy = Proxy::to_local(site.port);
    assert_eq!(proxy.get(&format!("http://localhost:{}/", site.port)).subject(), "502");
}
