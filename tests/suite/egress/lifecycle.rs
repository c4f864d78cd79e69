//! How the proxy starts and stops.

use std::os::unix::net::UnixStream;

use nix::sys::signal::Signal;
use serde_json::json;

use super::proxy::Proxy;
use super::site::Wire;
use crate::support::{Client, Run, World, descendants, eventually, is_running, signal};

#[test]
fn it_serves_a_unix_socket_until_its_input_ends() {
    let world = World::new();
    let socket = world.root.join("proxy");
    let command = || world.command(&["mcp-egress", "--socket", socket.to_str().unwrap()]);
    let policy = json!({"server": "tides", "allow": []});
    let mut killed = Proxy::spawn(command(), policy.clone());
    killed.process.kill().unwrap();
    drop(killed);

    let mut proxy = Proxy::spawn(command(), policy.clone());
    assert_eq!(proxy.ready, json!({"event": "ready", "listen": socket}));
    command().run_with(policy.to_string()).exits(2).says("cannot listen on");
    let mut wire = Wire::new(UnixStream::connect(&socket).unwrap());
    assert_eq!(wire.ask("CONNECT tides.test:443 HTTP/1.1\r\n\r\n").subject(), "403");
    assert_eq!(proxy.process.wait().unwrap().code(), Some(0));
    assert!(!socket.exists());
}

#[test]
fn a_policy_that_could_mislead_is_refused() {
    let world = World::new();
    let with = |allow: &str| format!(r#"{{"server": "tides", "allow": {allow}}}"#);
    for (policy, message) in [
        (String::new(), "the first line must be like"),
        (with(r#"["https://api.tides.test/v1"]"#), "write `api.tides.test`"),
        (with(r#"["*.test"]"#), "public suffix"),
        (with(r#"["tides.test:0"]"#), "from 1 to 65535"),
        (with(r#"[], "deny": []"#), "unknown field `deny`"),
        (" ".repeat(5 << 20), "limit of 4 MiB"),
    ] {
        let mut command = world.command(&["mcp-egress", "--listen", "127.0.0.1:0"]);
        command.run_with(policy).exits(2).says(message);
    }
    let mut command = world.command(&["mcp-egress", "--listen", "127.0.0.1:0"]);
    command.run_with(format!("\u{feff}{}\r\n", with("[]"))).ok().prints("ready");
}

#[test]
fn the_proxy_starts_at_the_first_use_and_ends_when_mcp_run_is_killed() {
    let world = World::new();
    world.add_mock("tides", json!({}), "network = [\"localhost:1\"]");
    let mut server = Client::spawn(world.command(&["mcp-run", "tides"]));
    server.initialize();
    let find = |pid| descendants(pid).into_iter().find(|p| p.1 == "mcp-egress");
    assert!(find(server.pid()).is_none());
    server.call("do", json!({"steps": [{"run": ["getent", "ahosts", "tides.test"]}]}));
    let (proxy, _) = find(server.pid()).unwrap();
    signal(server.pid(), Signal::SIGKILL);
    eventually("the proxy has ended", || !is_running(proxy));
}

#[test]
fn a_dead_socket_is_replaced_however_long_its_path() {
    let world = World::new();
    let (short, long) = (world.root.join("d"), world.root.join("d".repeat(120)));
    std::fs::create_dir(&short).unwrap();
    drop(std::os::unix::net::UnixListener::bind(short.join("proxy")).unwrap());
    std::fs::rename(&short, &long).unwrap();
    let mut proxy =
        world.command(&["mcp-egress", "--socket", long.join("proxy").to_str().unwrap()]);
    proxy.run_with("{\"server\": \"s\", \"allow\": []}\n").ok().prints("ready");
}
