//! The limit on connections, just below it and far above, while the proxy's memory is capped.

use std::fs;
use std::process::Command;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::json;

use super::lab;
use super::proxy::Proxy;
use super::site::{Site, Wire};
use crate::support::{Run, assert_has, command_path, eventually};

/// A number from the proxy's `/proc/PID/status`. Sizes are in KiB.
fn status_of(proxy: &Proxy, field: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", proxy.process.id())).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    value.unwrap().parse().unwrap()
}

#[test]
fn the_512th_connection_works_and_thousands_more_are_turned_away_at_no_cost() {
    // Its own process, which may open as many descriptors as it likes.
    if !lab::enter() {
        return;
    }
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, 4096.min(most), most).unwrap();
    // It begins a reply and then says back whatever comes, as a tunnel or as a request's body.
    let site = Site::raw("127.0.0.1:0", |stream| {
        let mut wire = Wire::new(stream);
        wire.head();
        wire.send("HTTP/1.1 200 OK\r\n\r\n").echo();
    });
    let authority = format!("localhost:{}", site.port);
    let mut command = Command::new("prlimit");
    command.args([format!("--data={}", 384 << 20), "--nofile=1024:".to_owned()]);
    command.arg(command_path("mcp-egress")).args(["--listen", "127.0.0.1:0"]);
    let proxy = Proxy::spawn(command, json!({"server": "tides", "allow": [authority]}));

    // A request under way costs the most: two threads, and their buffers.
    let upload = format!("PUT http://{authority}/ HTTP/1.1\r\nContent-Length: 999\r\n\r\n");
    let mut open = Vec::new();
    for number in 0..512 {
        // Each speaks at once, since the proxy does not wait long for a head.
        let mut wire = proxy.wire();
        if number % 8 == 0 {
            assert_eq!(wire.ask(&format!("CONNECT {authority} HTTP/1.1\r\n\r\n")).subject(), "200");
            assert_eq!(wire.ask("\0\r\n\r\n").subject(), "200");
        } else {
            assert_eq!(wire.ask(&upload).subject(), "200");
        }
        open.push(wire);
    }

    let (threads, resident) = (status_of(&proxy, "Threads:"), status_of(&proxy, "VmRSS:"));
    for _ in 0..5 {
        let mut burst: Vec<_> = (0..500).map(|_| proxy.wire()).collect();
        for wire in &mut burst {
            assert_has(&wire.ask(&upload).text(), "limit of 512 connections");
        }
    }
    proxy.refusal("limit of 512 connections");
    assert_eq!((status_of(&proxy, "Threads:"), site.connections()), (threads, 512));
    assert!(status_of(&proxy, "VmRSS:") < resident + 4096);

    assert!(open.iter_mut().all(|wire| wire.send("hi\n").line() == "hi\n"));
    open.pop();
    eventually("there is room again", || proxy.connect(&authority).subject() == "200");
}

#[test]
fn a_connection_for_which_there_is_no_thread_is_told_so() {
    let site = Site::raw("127.0.0.1:0", |stream| Wire::new(stream).echo());
    let (proxy, authority) = (Proxy::to_local(site.port), format!("localhost:{}", site.port));
    let mut first = proxy.tunnel(&authority);
    assert_eq!(first.send("hi\n").line(), "hi\n");
    let cap = |bytes: &str| {
        let (pid, data) = (format!("--pid={}", proxy.process.id()), format!("--data={bytes}:"));
        Command::new("prlimit").args([pid, data]).run().ok();
    };

    // Room for some buffers, and not for another stack.
    cap(&((status_of(&proxy, "VmData:") + 200) << 10).to_string());
    assert_eq!(proxy.connect(&authority).subject(), "503");
    proxy.refusal("no thread can be started");
    assert_eq!(first.send("hi\n").line(), "hi\n");
    cap("unlimited");
    proxy.tunnel(&authority);
}
