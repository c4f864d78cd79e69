//! The proxy holds the key, and the server a stand-in.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde_json::{Value, json};

use super::lab::{self, OTHER, TIDES};
use super::proxy::Proxy;
use super::site::{Message, Site, Wire};
use crate::support::{Run, World, assert_has, assert_lacks, eventually};

const KEY: &str = "tide_4Qx81LmZ0aB7/cD2eF9gH3+iJ6kL5";

struct Scene {
    world: World,
    proxy: Proxy,
    stand_in: String,
}

impl Scene {
    /// `grant` is what follows `mcp-bind grant tide-key api.tides.test`.
    fn new(grant: &str) -> Self {
        Self::with_source(grant, json!({"name": "tide-key"}))
    }

    fn with_source(grant: &str, credential: Value) -> Self {
        let world = World::new();
        world.write(world.config.with_file_name("vault"), KEY);
        world.command(&["mcp-bind", "set", "tide-key"]).run_with(KEY).ok();
        let mut command = world.command(&["mcp-bind", "grant", "tide-key", "api.tides.test"]);
        command.args(grant.split(' ')).run().ok();
        let places =
            json!({"config": world.config, "data": world.data, "workspace": world.workspace});
        let stand_ins = json!({
            "places": places,
            "bindings": world.run(&["mcp-bind", "list"]).json()["bindings"],
            "keys": [{"credential": credential, "position": "env:TIDE_KEY"}],
        });
        let allow = ["api.tides.test", "tides.test"];
        let proxy =
            Proxy::start(json!({"server": "tides", "allow": allow, "stand_ins": stand_ins}), &[]);
        let stand_in = proxy.ready["stand_ins"]["env:TIDE_KEY"].as_str().unwrap().to_owned();
        assert!(stand_in.starts_with("tide_") && stand_in.len() == KEY.len() && stand_in != KEY);
        Self { world, proxy, stand_in }
    }

    fn wire(&self) -> Wire {
        let ca = self.proxy.ready["ca"].as_str().unwrap();
        self.proxy.tunnel("api.tides.test:443").into_tls("api.tides.test", ca).unwrap()
    }

    fn request(&self, start: &str, more: &str) -> String {
        format!("{start} HTTP/1.1\r\nAuthorization: Bearer {}\r\n{more}\r\n", self.stand_in)
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        assert_lacks(&Value::from(self.proxy.events()).to_string(), KEY);
    }
}

fn bearer(request: &Message) -> &str {
    request.header("authorization").unwrap().strip_prefix("Bearer ").unwrap()
}

#[test]
fn the_host_gets_the_key_in_authorization_and_nowhere_else() {
    if !lab::enter() {
        return;
    }
    let site = Site::mirror((TIDES, 443));
    let scene = Scene::new("--position env:TIDE_KEY");
    let stand_in = &scene.stand_in;
    let more = format!("X-Note: {stand_in}\r\nContent-Length: {}\r\n", stand_in.len());
    let reply =
        scene.wire().ask(&(scene.request(&format!("POST /?k={stand_in}"), &more) + stand_in));
    let request = site.last_request();
    assert_eq!((bearer(&request), request.text().matches(KEY).count()), (KEY, 1));
    assert_eq!(reply.text().matches(stand_in).count(), 4);
    assert_eq!(scene.proxy.event("egress.check", "bearer")["allowed"], true);
    for place in ["URL or headers", "body"] {
        assert_has(&scene.proxy.event("notice", place).to_string(), "stand_in = false");
    }

    let [given, real] = [stand_in, KEY].map(|key| BASE64_STANDARD.encode(format!("bob:{key}")));
    let reply =
        scene.wire().ask(&format!("GET / HTTP/1.1\r\nAuthorization: Basic {given}\r\n\r\n"));
    assert_eq!(site.last_request().header("authorization"), Some(&*format!("Basic {real}")));
    assert_has(&reply.text(), &given);
}

#[test]
fn a_field_of_a_body_or_a_place_in_the_path_is_swapped_only_where_it_is_named() {
    if !lab::enter() {
        return;
    }
    let site = Site::mirror((TIDES, 443));
    let scene = Scene::new("--position auth --position field:token --position path:/v2/");
    let encoded = |key: &str| key.replace('/', "%2F").replace('+', "%2B");
    let (form, json) = ("application/x-www-form-urlencoded", "application/json; charset=utf-8");
    // REAL must arrive as the key and KEPT as the stand-in. A % before either encodes it.
    let fill = |text: &str, real: &str| {
        let text = text.replace("%REAL", &encoded(real)).replace("REAL", real);
        text.replace("%KEPT", &encoded(&scene.stand_in)).replace("KEPT", &scene.stand_in)
    };
    let mut wire = scene.wire();
    for (path, kind, body) in [
        ("/v2/REAL/KEPT", form, "text=%KEPT&token=%REAL&api_key=%KEPT"),
        ("/v2/%REAL", json, r#"{"n": 1e400, "a": {"token": "KEPT"}, "token" : "REAL"}"#),
        ("/v2/notes/KEPT", form, r#"{"text": "a&token=%KEPT&b"}"#),
        ("/", "text/plain", "token=%KEPT"),
        ("/", json, r#"[{"token": "KEPT"}]"#),
    ] {
        let [start, sent] = [path, body].map(|text| fill(text, &scene.stand_in));
        let head = format!("Content-Type: {kind}\r\nContent-Length: {}", sent.len());
        let reply = wire.ask(&format!("POST {start} HTTP/1.1\r\n{head}\r\n\r\n{sent}"));
        let request = site.last_request();
        assert_eq!(request.subject(), fill(path, KEY));
        assert_eq!(String::from_utf8_lossy(&request.body), fill(body, KEY));
        assert_has(&reply.text(), &sent);
    }
    scene.proxy.event("notice", "--position path:/v2/notes/");
}

#[test]
fn a_binding_that_names_a_header_or_parameter_moves_the_swap_there() {
    if !lab::enter() {
        return;
    }
    let site = Site::mirror((TIDES, 443));
    let scene =
        Scene::new("--position env:TIDE_KEY --position header:X-Api-Key --position query:key");
    let encoded = |key: &str| key.replace('/', "%2F").replace('+', "%2B");
    let start = format!("GET /?a=1&key={0}&other={0}", encoded(&scene.stand_in));
    let reply =
        scene.wire().ask(&scene.request(&start, &format!("x-api-key: {}\r\n", scene.stand_in)));
    let request = site.last_request();
    assert_eq!((request.header("x-api-key"), bearer(&request)), (Some(KEY), &*scene.stand_in));
    let query = format!("/?a=1&key={}&other={}", encoded(KEY), encoded(&scene.stand_in));
    assert_eq!(request.subject(), query);
    assert_has(&reply.text(), &start);
}

#[test]
fn the_key_stays_home_for_other_methods_other_hosts_and_plain_http() {
    if !lab::enter() {
        return;
    }
    let sites = [(TIDES, 443), (TIDES, 80), (OTHER, 443)].map(Site::mirror);
    let scene = Scene::new("--position env:TIDE_KEY --method GET");
    scene.wire().ask(&scene.request("DELETE /", ""));
    scene.proxy.wire().ask(&scene.request("GET http://api.tides.test/", ""));
    // TLS to a host that gets no key is not ended by the proxy.
    let ca = std::fs::read_to_string(lab::file("ca.pem")).unwrap();
    let mut other = scene.proxy.tunnel("tides.test:443").into_tls("tides.test", &ca).unwrap();
    other.ask(&scene.request("GET /", "Host: tides.test\r\n"));
    assert!(sites.iter().all(|site| bearer(&site.last_request()) == scene.stand_in));
    scene.proxy.event("egress.check", "it is not bound for DELETE");
    scene.proxy.event("egress.check", "plain http carries a key only to this machine");

    assert_eq!(scene.wire().ask(&scene.request("TRACE /", "")).subject(), "403");
    let fronted = scene.wire().ask(&scene.request("GET /", "Host: twin.test\r\n"));
    assert_eq!((fronted.subject(), sites[0].requests().len()), ("403", 1));
}

#[test]
fn the_key_is_swapped_back_in_replies_however_they_are_sent() {
    if !lab::enter() {
        return;
    }
    let _site = Site::web((TIDES, 443), |request, wire| {
        assert_eq!(request.header("range"), None, "a key could be fetched in pieces");
        let text = format!("{} bad key {}", "~".repeat(40_000), bearer(request));
        let (plain, level) = (text.as_bytes(), Compression::fast());
        let mut coded = |coding: &str, encoder: &mut dyn Read| {
            let mut body = Vec::new();
            encoder.read_to_end(&mut body).unwrap();
            wire.reply(
                &format!("Content-Encoding: {coding}\r\nX-Seen: {}\r\n", bearer(request)),
                body,
            );
        };
        match request.subject() {
            "/gzip" => coded("gzip", &mut GzEncoder::new(plain, level)),
            "/zlib" => coded("deflate", &mut ZlibEncoder::new(plain, level)),
            "/deflate" => coded("deflate", &mut DeflateEncoder::new(plain, level)),
            "/br" => coded("br", &mut &*plain),
            _ => {
                let mut reply = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n".to_vec();
                text[40_000..].chars().for_each(|c| write!(reply, "1\r\n{c}\r\n").unwrap());
                wire.send(reply).send("0\r\n\r\n");
            }
        }
    });
    let scene = Scene::new("--position env:TIDE_KEY");
    let mut wire = scene.wire();
    for path in ["/gzip", "/zlib", "/deflate", "/bytes"] {
        let reply =
            wire.ask(&scene.request(
                &format!("GET {path}"),
                "Accept-Encoding: br, gzip\r\nRange: bytes=0-9\r\n",
            ));
        assert!(reply.text().ends_with(&format!("bad key {}", scene.stand_in)), "{path}");
        assert!(reply.header("content-encoding").is_none() && !reply.text().contains(KEY));
    }
    let unreadable = wire.ask(&scene.request("GET /br", ""));
    assert!(unreadable.subject() == "502" && !unreadable.text().contains(KEY));
}

#[test]
fn a_range_is_cut_from_the_whole_reply_after_the_key_is_swapped() {
    if !lab::enter() {
        return;
    }
    let _site = Site::web((TIDES, 443), |request, wire| {
        assert_eq!(request.header("range"), None);
        wire.reply("", format!("0123456789{}", bearer(request)));
    });
    let scene = Scene::new("--position env:TIDE_KEY");
    let whole = format!("0123456789{}", scene.stand_in);
    let end = whole.len();
    for (asked, status, part) in [
        ("2-4", "206", 2..5),
        ("-7", "206", end - 7..end),
        ("20-", "206", 20..end),
        ("20-24", "206", 20..25),
        ("900-", "416", 0..0),
        ("0-1,4-5", "200", 0..end),
    ] {
        let reply = scene.wire().ask(&scene.request("GET /", &format!("Range: bytes={asked}\r\n")));
        assert_eq!(
            (reply.subject(), &*reply.body),
            (status, whole[part.clone()].as_bytes()),
            "{asked}"
        );
        if status == "206" {
            let stated = format!("bytes {}-{}/{end}", part.start, part.end - 1);
            assert_eq!(reply.header("content-range"), Some(&*stated));
        }
    }
}

#[test]
fn events_and_websockets_flow_through_and_lose_the_key() {
    if !lab::enter() {
        return;
    }
    let site = Site::web((TIDES, 443), |request, wire| {
        let key = bearer(request);
        match request.header("upgrade") {
            Some(_) => wire.send("HTTP/1.1 101 Go\r\n\r\n").send([0x81, key.len() as u8]).send(key),
            None => wire.send(format!("HTTP/1.1 200 OK\r\n\r\ndata: {key}\n\n")),
        }
        .echo();
    });
    let scene = Scene::new("--position bearer");
    let mut events = scene.wire();
    events.ask(&scene.request("GET /", ""));
    assert_eq!(events.line(), format!("data: {}\n", scene.stand_in));

    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: x\r\n";
    let mut socket = scene.wire();
    assert_eq!(socket.ask(&scene.request("GET /", upgrade)).subject(), "101");
    assert_eq!(socket.take(2 + KEY.len())[2..], *scene.stand_in.as_bytes());
    let long_frame = [&[0x82, 126, 1, 0][..], &[b'x'; 256]].concat();
    assert_eq!(socket.send(&long_frame).take(long_frame.len()), long_frame);
    assert_eq!(site.last_request().header("sec-websocket-extensions"), None);
}

#[test]
fn rotating_revoking_and_removing_take_effect_on_an_open_connection() {
    if !lab::enter() {
        return;
    }
    let site = Site::mirror((TIDES, 443));
    let scene = Scene::new("--position env:TIDE_KEY");
    let (mut wire, request) = (scene.wire(), scene.request("GET /", ""));
    wire.ask(&request);

    let rotated = "a-longer-key-than-before-9Zx81LmZ0aB7cD2eF9gH3";
    scene.world.command(&["mcp-bind", "set", "tide-key"]).run_with(rotated).ok();
    assert_lacks(&wire.ask(&request).text(), rotated);
    assert_eq!(bearer(&site.last_request()), rotated);

    std::fs::remove_file(scene.world.data.join("secrets/tide-key.json")).unwrap();
    assert_has(&scene.wire().ask(&request).text(), "the key cannot be read");
    scene.proxy.event("notice", "the store has no value for it");

    scene.world.run(&["mcp-bind", "revoke", "tide-key", "api.tides.test"]).ok();
    wire.ask(&request);
    assert_eq!(bearer(&site.last_request()), scene.stand_in);
    assert_eq!(scene.proxy.event("egress.check", "revoked")["allowed"], false);
}

#[test]
fn a_command_is_run_again_soon_after_the_host_turns_its_key_down() {
    if !lab::enter() {
        return;
    }
    let _site = Site::web((TIDES, 443), |request, wire| {
        let status = if bearer(request) == KEY { "401 Expired" } else { "200 OK" };
        wire.send(format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n"));
    });
    let credential = json!({"name": "tide-key", "command": ["cat", "vault"]});
    let scene = Scene::with_source("--position env:TIDE_KEY", credential);
    scene.world.write(scene.world.config.with_file_name("vault"), "rotated-9Zx81LmZ0aB7");
    let (mut wire, request) = (scene.wire(), scene.request("GET /", ""));
    eventually("the new key is used", || wire.ask(&request).subject() == "200");
}

#[test]
fn a_command_that_fails_is_not_run_again_for_every_request() {
    if !lab::enter() {
        return;
    }
    let _site = Site::web((TIDES, 443), |_, wire| {
        wire.send("HTTP/1.1 401 Expired\r\nContent-Length: 0\r\n\r\n");
    });
    let command = ["sh", "-c", "cat vault || ! echo >> failures"];
    let scene =
        Scene::with_source("--position bearer", json!({"name": "tide-key", "command": command}));
    std::fs::remove_file(scene.world.config.with_file_name("vault")).unwrap();
    let ask = || scene.wire().ask(&scene.request("GET /", ""));
    eventually("the command has failed", || ask().subject() == "502");
    assert_lacks(&ask().text(), "vault");
    assert_eq!(scene.world.read(scene.world.config.with_file_name("failures")), "\n");
}

#[test]
fn a_script_that_has_changed_since_the_start_is_not_run() {
    if !lab::enter() {
        return;
    }
    let _site = Site::web((TIDES, 443), |_, wire| {
        wire.send("HTTP/1.1 401 Expired\r\nContent-Length: 0\r\n\r\n");
    });
    let command = ["sh", "-c", "cat vault; ./more.sh || true"];
    let scene =
        Scene::with_source("--position bearer", json!({"name": "tide-key", "command": command}));
    scene.world.write_script(scene.world.config.with_file_name("more.sh"), "touch ran");
    let ask = || scene.wire().ask(&scene.request("GET /", ""));
    eventually("the key is due again", || ask().subject() == "502");
    scene.proxy.event("notice", "has changed");
    assert!(!scene.world.config.with_file_name("ran").exists());
}

#[test]
fn a_host_with_an_untrusted_certificate_never_gets_the_key() {
    if !lab::enter() {
        return;
    }
    let site = Site::mirror((TIDES, 443));
    let trusted = std::fs::read(lab::file("ca.pem")).unwrap();
    let stranger = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
    std::fs::write(lab::file("ca.pem"), stranger).unwrap();
    let scene = Scene::new("--position env:TIDE_KEY");
    assert_has(&scene.wire().ask(&scene.request("GET /", "")).text(), "TLS failed");
    assert!(site.requests().is_empty());

    let pinned = String::from_utf8(trusted).unwrap();
    assert!(scene.proxy.tunnel("api.tides.test:443").into_tls("api.tides.test", &pinned).is_err());
    scene.proxy.event("notice", "--real-key tide-key");
}
