//! Chaining to the person's own proxy.

use std::ffi::OsStr;
use std::net::{Shutdown, TcpStream};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, io};

use serde_json::json;

use super::lab::{self, BEHIND_THE_PROXY, OTHER, TIDES};
use super::proxy::Proxy;
use super::site::{Site, Wire, connect};
use crate::support::{
    Client, Run, World, assert_has, assert_lacks, command_path, eventually, need_program,
};

/// Wants bob's password, tunnels only to port 443, and is alone in knowing one name.
/// Gives its URL, and the first lines that it has accepted.
fn corporate_proxy() -> (String, Arc<Mutex<Vec<String>>>) {
    let accepted: Arc<Mutex<Vec<String>>> = Arc::default();
    let kept = Arc::clone(&accepted);
    let site = Site::raw("127.0.0.1:0", move |mut client| {
        let mut wire = Wire::new(client.try_clone().unwrap());
        let request = wire.receive();
        if request.head.is_empty() {
            return;
        }
        if request.header("proxy-authorization") != Some("Basic Ym9iOnNoaXBAc2Vh") {
            wire.send("HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n");
            return;
        }
        kept.lock().unwrap().push(request.head.lines().next().unwrap().to_owned());
        if request.subject() != format!("{BEHIND_THE_PROXY}:443") {
            return wire.reply(
                "Connection: close\r\n",
                format!("from the corporate proxy: {}", request.head),
            );
        }
        let mut origin = connect((TIDES, 443));
        wire.send("HTTP/1.0 200 Go on\r\n\r\n");
        let (mut from, mut to) = (client.try_clone().unwrap(), origin.try_clone().unwrap());
        std::thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both)));
        let _ = io::copy(&mut origin, &mut client);
    });
    (format!("http://bob:ship%40sea@localhost:{}", site.port), accepted)
}

#[test]
fn the_list_is_checked_first_and_then_the_upstream_is_asked() {
    if !lab::enter() {
        return;
    }
    let (_secure, direct) = (Site::mirror((TIDES, 443)), Site::mirror((OTHER, 80)));
    let (url, accepted) = corporate_proxy();
    let variables = [("HTTPS_PROXY", &*url), ("http_proxy", &url), ("NO_PROXY", ".tidefiles.test")];
    let policy = json!({"server": "tides", "allow": [BEHIND_THE_PROXY, "cdn.tidefiles.test"]});
    let proxy = Proxy::start(policy, &variables);

    let ca = fs::read_to_string(lab::file("ca.pem")).unwrap();
    assert!(proxy.tunnel("inner.tides.test:443").into_tls(BEHIND_THE_PROXY, &ca).is_ok());
    assert_has(&proxy.get("http://inner.tides.test/a").text(), "from the corporate proxy");
    let forwarded = proxy.tunnel("inner.tides.test:80").ask("GET /b HTTP/1.1\r\n\r\n");
    assert_has(&forwarded.text(), "from the corporate proxy");
    assert_lacks(&forwarded.text(), "Ym9iOnNoaXBAc2Vh");
    proxy.tunnel("inner.tides.test:80").ask("OPTIONS * HTTP/1.1\r\n\r\n");
    assert_eq!(
        proxy.wire().ask("TRACE http://inner.tides.test/ HTTP/1.1\r\n\r\n").subject(),
        "403"
    );
    assert_eq!(proxy.connect("api.tides.test:443").subject(), "403");
    proxy.get("http://cdn.tidefiles.test/");
    assert_eq!(direct.last_request().header("proxy-authorization"), None);
    assert_eq!(
        *accepted.lock().unwrap(),
        [
            "CONNECT inner.tides.test:443 HTTP/1.1",
            "GET http://inner.tides.test/a HTTP/1.1",
            "GET http://inner.tides.test/b HTTP/1.1",
            "OPTIONS http://inner.tides.test HTTP/1.1",
        ]
    );
}

#[test]
#[ignore = "needs scripts/test"]
fn real_http_and_socks_proxies_can_be_chained_to() {
    if !need_program("tinyproxy") || !need_program("microsocks") || !lab::enter() {
        return;
    }
    let _sites = [(TIDES, 443), (TIDES, 80)].map(Site::mirror);
    let world = World::new();
    world.write("tiny.conf", "Port 3128\nListen 127.0.0.1\nTimeout 60\nBasicAuth bob ship\n");
    for (line, scheme, port) in [
        ("tinyproxy -d -c tiny.conf", "http", 3128),
        ("microsocks -i 127.0.0.1 -u bob -P ship", "socks5h", 1080),
    ] {
        let mut peer = world.program("sh");
        peer.args(["-c", &format!("{line} >/dev/null & read -r _; kill -KILL $!")]);
        let _peer = Client::spawn(peer);
        eventually("the peer listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        for (password, is_right) in [("ship", true), ("boat", false)] {
            let url = format!("{scheme}://bob:{password}@127.0.0.1:{port}");
            let policy = json!({"server": "tides", "allow": ["api.tides.test"]});
            let proxy = Proxy::start(policy, &[("ALL_PROXY", &url)]);
            for url in ["https://api.tides.test/now", "http://api.tides.test/now"] {
                assert_eq!(proxy.get(url).text().contains("GET /now"), is_right, "{line}: {url}");
            }
        }
    }
}

#[test]
fn public_does_not_reach_private_hosts_through_the_upstream() {
    if !lab::enter() {
        return;
    }
    let (url, accepted) = corporate_proxy();
    let proxy = Proxy::start(json!({"server": "fetch", "allow": "public"}), &[("ALL_PROXY", &url)]);
    for host in ["wiki.corp.test", "10.99.0.1", "rebind.test"] {
        assert_eq!(proxy.get(&format!("http://{host}/")).subject(), "403");
    }
    assert!(accepted.lock().unwrap().is_empty());
}

#[test]
fn an_upstream_that_cannot_be_used_is_named_and_never_gone_round() {
    if !lab::enter() {
        return;
    }
    let site = Site::mirror((TIDES, 443));
    let (url, _) = corporate_proxy();
    for (url, cause) in [
        (url.replace("ship", "boat"), "it wants a name and password (407)"),
        (url.replace("http", "ftp"), "the proxy in HTTPS_PROXY: only"),
        ("bob:ship@localhost:1".into(), "your proxy localhost:1: Connection refused"),
    ] {
        let policy = json!({"server": "tides", "allow": ["api.tides.test"]});
        let proxy = Proxy::start(policy, &[("HTTPS_PROXY", &url)]);
        assert_lacks(&proxy.connect("api.tides.test:443").text(), "bob");
        assert_lacks(&proxy.event("notice", cause).to_string(), "bob");
    }
    let mut command = Command::new(command_path("mcp-egress"));
    let in_latin_1 = OsStr::from_bytes(b"http://bob:caf\xe9@localhost:1");
    command.args(["--listen", "127.0.0.1:0"]).env("HTTPS_PROXY", in_latin_1);
    let proxy = Proxy::spawn(command, json!({"server": "tides", "allow": ["api.tides.test"]}));
    assert_has(&proxy.connect("api.tides.test:443").text(), "your proxy localhost:1");
    assert_eq!(site.connections(), 0);
}

#[test]
fn a_sandbox_gets_the_persons_roots_and_not_their_proxys_password() {
    if !need_program("curl") || !lab::enter() {
        return;
    }
    let _site = Site::mirror((TIDES, 443));
    let world = World::new();
    world.add_mock("tides", json!({}), &format!("network = [\"{BEHIND_THE_PROXY}\"]"));
    let [ca, key] = ["ca.pem", "site.key"].map(|name| fs::read_to_string(lab::file(name)).unwrap());
    let roots = world
        .write(world.root.join("roots.pem"), format!("\u{feff}{key}{ca}").replace('\n', "\r\n"));
    let script = "curl -sS https://inner.tides.test/now; env; grep -c PRIVATE $SSL_CERT_FILE; true";
    let mut command = world.command(&["mcp-run", "tides", "--exec", "sh", "-c", script]);
    command.env("HTTPS_PROXY", corporate_proxy().0).env("SSL_CERT_FILE", roots);
    let ran = command.run().ok().prints("GET /now").prints("\n0\n");
    for variable in ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"] {
        assert_has(&ran.stdout, &format!("{variable}=/"));
    }
    assert_lacks(&ran.stdout, "ship%40");

    command.env("SSL_CERT_FILE", world.write(world.root.join("roots.der"), [0x30, 0x82]));
    command.run().exits(125).says("the CA roots in SSL_CERT_FILE").says("holds no PEM certificate");
}
